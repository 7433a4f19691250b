"""ONNX Runtime's InferenceSession."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from tenon._cache import open_cache
from tenon._compile import Targets, compiler_settings
from tenon._context import (
    FilePath,
    open_compiler_context,
    open_runtime_context,
    python_functions,
)
from tenon._errors import Error, InputError
from tenon._programs import Programs, advised_dims
from tenon._session_options import Provider, SessionOptions, providers_of, targets_for
from tenon._snapshot import Snapshot
from tenon._source import Dims, Source, to_ranges
from tenon._specialization import Call

_COMPILER_HOOKS = ("codegen.", "import.", "op.", "pass.")
_ONNX_TYPES = {"float32": "float", "float64": "double"}


@dataclasses.dataclass(frozen=True)
class NodeArg:
    """An input or an output, with a type such as "tensor(float)"."""

    __module__ = "tenon"

    name: str
    type: str
    shape: list[Any]  # Sizes, the names of dims, and None for a dim that has no name.


class InferenceSession:
    """Runs an ONNX model as onnxruntime.InferenceSession does, from several threads if wanted.

    A model is compiled once, for every size. Only a rank or an axis that depends on the run takes
    another compile. Programs are kept on disk for later sessions if `cache` is true, which by
    default it is only for a model in a file. The other keywords are those of `compile`, and
    `target` wins over `providers`.
    """

    __module__ = "tenon"

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        *,
        target: Targets | None = None,
        dims: Dims | None = None,
        opt_level: int | None = None,
        enable_passes: Iterable[str] | None = None,
        disable_passes: Iterable[str] | None = None,
        threads: int | None = None,
        config: FilePath | None = None,
        cache: bool | None = None,
        # ONNX Runtime's own keywords, which have no effect.
        disabled_optimizers: object = None,
        enable_fallback: object = None,
        read_config_from_model: object = None,
    ) -> None:
        if threads is None and sess_options is not None:
            threads = sess_options.intra_op_num_threads or None
        runtime = open_runtime_context(config, threads)
        if target is None and providers:
            target = targets_for(runtime, providers, provider_options)
        settings = compiler_settings(
            target, None, opt_level, enable_passes, disable_passes, threads
        )
        compiler = open_compiler_context(config, settings)
        self._providers = providers_of(compiler)

        model = Snapshot(path_or_bytes, compiler)
        self._inputs: list[dict[str, Any]] = model.description["inputs"]
        self._outputs: list[dict[str, Any]] = model.description["outputs"]
        self._dims = to_ranges({**_overridden_dims(sess_options, self._inputs), **(dims or {})})
        # No key can stand for what a Python function will do.
        is_repeatable = not any(name.startswith(_COMPILER_HOOKS) for name in list(python_functions))
        disk = None
        if is_repeatable and (cache is None or cache):
            disk = open_cache(compiler, model, self._dims, even_from_memory=bool(cache))
        self._programs = Programs(model, self._dims, compiler, runtime, disk)

        # A model may list an output twice, and a program has it once.
        self._output_names = [port["name"] for port in self._outputs]
        self._positions = {name: i for i, name in enumerate(dict.fromkeys(self._output_names))}
        self._optional_inputs = {port["name"] for port in model.description["optional_inputs"]}

    def get_inputs(self) -> list[NodeArg]:
        """Returns the inputs that have no initializer."""
        return [_node_arg(port) for port in self._inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._outputs]

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def run(
        self,
        output_names: Collection[str] | None,
        input_feed: Mapping[str, Any],
        run_options: object = None,
    ) -> list[Any]:
        """Returns the outputs that are named, or all of them, as NumPy arrays."""
        if type(input_feed) is not dict:
            if not isinstance(input_feed, Mapping):
                raise TypeError(
                    "run takes the outputs' names or None, and then a dict of the inputs"
                )
            input_feed = dict(input_feed)
        outputs = self._run(input_feed)
        positions = self._positions
        try:
            return [outputs[positions[name]] for name in output_names or self._output_names]
        except KeyError as error:
            raise InputError(
                f"the model has no output named {error}; give a list of {list(positions)}"
            ) from None

    def _run(self, feed: dict[str, Any]) -> list[Any]:
        dims: dict[str, int] = {}
        general = self._programs.general
        if general and self._optional_inputs.isdisjoint(feed):
            try:
                return general.run(feed)
            except Error as error:
                if not (dims := advised_dims(error)):
                    raise
        return self._programs.run(Call(feed, self._inputs), dims)


def _overridden_dims(options: object, inputs: list[dict[str, Any]]) -> dict[str, int]:
    """ONNX Runtime ignores a name that the model lacks. Its own options do not show theirs."""
    if not isinstance(options, SessionOptions):
        return {}
    named = {dim for port in inputs for dim in port["shape"] or []}
    return {name: size for name, size in options._dims.items() if name in named}


def _node_arg(port: dict[str, Any]) -> NodeArg:
    shape = [None if dim == "?" else dim for dim in port["shape"] or []]
    return NodeArg(port["name"], f"tensor({_ONNX_TYPES.get(port['dtype'], port['dtype'])})", shape)
