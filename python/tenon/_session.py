"""ONNX Runtime's InferenceSession."""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tenon._artifact import seed_option
from tenon._cache import open_cache
from tenon._compile import Targets, compiler_settings
from tenon._context import (
    FilePath,
    open_compiler_context,
    open_runtime_context,
    python_functions,
)
from tenon._errors import Error, InputError, UnsupportedError
from tenon._forms import Feed, InputForms
from tenon._io_binding import IOBinding
from tenon._metadata import ModelMetadata, NodeArg
from tenon._ort_settings import OrtMemoryInfo, host_memory
from tenon._ort_value import OrtValue, unwrapped
from tenon._profile import Profile
from tenon._programs import Program, Programs, Recipe, RunExtras, advised_dims
from tenon._providers import Provider, provider_options_of, targets_for
from tenon._session_options import RunOptions, SessionOptions, process_options
from tenon._snapshot import Snapshot
from tenon._source import Dims, Source, to_ranges
from tenon._specialization import Call
from tenon._warnings import session_log

_COMPILER_HOOKS = ("codegen.", "import.", "op.", "pass.")
_NO_EXTRAS: RunExtras = (None, None, None)

ProviderOptions = Sequence[Mapping[str, Any]]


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
        provider_options: ProviderOptions | None = None,
        *,
        target: Targets | None = None,
        dims: Dims | None = None,
        opt_level: int | None = None,
        enable_passes: Iterable[str] | None = None,
        disable_passes: Iterable[str] | None = None,
        threads: int | None = None,
        config: FilePath | None = None,
        cache: bool | None = None,
        seed: int | None = None,
        # ONNX Runtime's own keywords, which have no effect.
        disabled_optimizers: object = None,
        enable_fallback: object = None,
        read_config_from_model: object = None,
    ) -> None:
        self._options = options = sess_options or SessionOptions()
        self._profile = Profile(options.profile_file_prefix) if options.enable_profiling else None
        self._source, self._target, self._dims, self._cache = path_or_bytes, target, dims, cache
        self._config = config
        self._providers: dict[str, dict[str, str]] = {}
        self._seed = process_options.seed if seed is None else seed
        shared_threads = 0 if options.use_per_session_threads else process_options.threads
        self._threads = threads
        if threads is None:
            self._threads = shared_threads or options.intra_op_num_threads or None
        self._settings = compiler_settings(
            None, None, opt_level, enable_passes, disable_passes, self._threads
        )
        self.set_providers(providers or getattr(options, "_providers", None), provider_options)
        # Holding a model's bytes would hold its weights twice.
        if not isinstance(path_or_bytes, str | os.PathLike):
            self._source = b""
        if self._profile:
            self._profile.add_span("session_initialization", self._profile.start_time_ns)

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: ProviderOptions | None = None,
    ) -> None:
        """Compiles the model again if the providers differ, for which it needs the model's file."""
        with session_log(self._options.log_severity_level, self._options.logid):
            self._open(providers, provider_options)

    def get_inputs(self) -> list[NodeArg]:
        """Returns the inputs that have no initializer."""
        return [NodeArg.of_port(port) for port in self._description["inputs"]]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [NodeArg.of_port(port) for port in self._description["optional_inputs"]]

    def get_outputs(self) -> list[NodeArg]:
        return [NodeArg.of_port(port) for port in self._description["outputs"]]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(**self._description["metadata"])

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {name: dict(options) for name, options in self._providers.items()}

    def get_session_options(self) -> SessionOptions:
        return self._options

    def disable_fallback(self) -> None:
        """A run that fails is never tried again on another provider."""

    def enable_fallback(self) -> None:
        """Providers that cannot run here are passed over when the session is made."""

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        """A run takes its inputs in host memory, whatever the targets are."""
        return [host_memory() for _ in self.get_inputs()]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [host_memory() for _ in self.get_outputs()]

    def set_ep_dynamic_options(self, options: Mapping[str, str]) -> None:
        """They trade a provider's speed for power, and change no result."""

    def release_captured_graph(self, graph_annotation_id: int = 0) -> None:
        """Tenon captures and releases a device's graphs by itself."""

    def get_profiling_start_time_ns(self) -> int:
        return self._profile.start_time_ns if self._profile else 0

    def end_profiling(self) -> str:
        """Writes the profile, and returns its file's name, or "" if there is none."""
        profile, self._profile = self._profile, None
        return profile.save() if profile else ""

    def run(
        self,
        output_names: Collection[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Returns the outputs that are named, or all of them. Tensors are NumPy arrays."""
        if type(input_feed) is not dict:
            if not isinstance(input_feed, Mapping):
                raise TypeError(
                    "run takes the outputs' names or None, and then a dict of the inputs"
                )
            input_feed = dict(input_feed)
        return self._select(output_names, self._run(input_feed, None, run_options))

    def run_with_ort_values(
        self,
        output_names: Collection[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: unwrapped(value) for name, value in input_dict_ort_values.items()}
        return [OrtValue(each) for each in self.run(output_names, feed, run_options)]

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        names = list(iobinding._outputs)
        if not names:
            raise InputError("the binding has no outputs; call bind_output for each that you need")
        outputs = self._run(dict(iobinding._inputs), iobinding._rooms(), run_options)
        iobinding._results = [OrtValue(each) for each in self._select(names, outputs)]

    def run_async(
        self,
        output_names: Collection[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread runs, and calls back with the outputs, `user_data` and an error or ""."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                outputs, error = self.run(output_names, feed, run_options), ""
            except Exception as raised:
                outputs, error = [], str(raised)
            callback(outputs, user_data, error)

        threading.Thread(target=work, name="tenon-run").start()

    def _open(self, providers: Sequence[Provider] | None, options: ProviderOptions | None) -> None:
        runtime = open_runtime_context(self._config, self._threads)
        target = self._target
        if target is None and providers:
            target = targets_for(runtime, providers, options)
        compiler = open_compiler_context(self._config, compiler_settings(target) | self._settings)
        if provider_options_of(compiler) == self._providers:
            return
        if self._providers and self._source == b"":
            raise UnsupportedError("a session does not keep a model's bytes; make a new session")
        model = Snapshot(self._source, compiler)
        if self._options.optimized_model_filepath:
            model.save(Path(self._options.optimized_model_filepath))

        # ONNX Runtime ignores a name that the model lacks. Its own options do not show theirs.
        named = {dim for port in model.description["inputs"] for dim in port["shape"] or []}
        fixed = {k: v for k, v in getattr(self._options, "_dims", {}).items() if k in named}
        dims = to_ranges({**fixed, **(self._dims or {})})
        weights = {k: v.numpy() for k, v in getattr(self._options, "_weights", {}).items()}
        # No key can stand for what a Python function will do.
        is_repeatable = not any(name.startswith(_COMPILER_HOOKS) for name in list(python_functions))
        disk = None
        if is_repeatable and (self._cache or (self._cache is None and not weights)):
            digests = {k: hashlib.sha256(v.tobytes()).hexdigest() for k, v in weights.items()}
            may_keep = model.is_on_disk or bool(self._cache)
            disk = open_cache(compiler, lambda: [model.digests(), dims, digests], may_keep=may_keep)
        recipe = Recipe(dims, weights, compiler, runtime, seed_option(self._seed))
        try:
            self._programs = Programs(model, recipe, disk)
        except Error as error:
            if not model.description["unsupported"]:
                raise
            raise UnsupportedError(str(error)) from None

        self._providers = provider_options_of(compiler)
        self._description = model.description
        self._input_forms = InputForms.of_model(model.description)
        # A model may list an output twice, and a program has it once.
        self._output_names = [port["name"] for port in model.description["outputs"]]
        self._positions = {name: i for i, name in enumerate(dict.fromkeys(self._output_names))}
        self._optional_inputs = {port["name"] for port in model.description["optional_inputs"]}

    def _select(self, names: Collection[str] | None, outputs: list[Any]) -> list[Any]:
        positions = self._positions
        try:
            return [outputs[positions[name]] for name in names or self._output_names]
        except KeyError as error:
            raise InputError(
                f"the model has no output named {error}; give a list of {list(positions)}"
            ) from None

    def _run(
        self, inputs: dict[str, Any], rooms: dict[str, Any] | None, options: RunOptions | None
    ) -> list[Any]:
        extras, profile = _NO_EXTRAS, self._profile
        if rooms or options or profile:
            start_ns, steps = time.time_ns(), list[str]()
            extras = rooms, getattr(options, "_flag", None), steps if profile else None
        feed = None
        if self._input_forms:
            feed = self._input_forms.flatten({k: unwrapped(v) for k, v in inputs.items()})
            inputs = feed.arrays
        try:
            program, outputs = self._execute(inputs, feed, extras)
        except Error:
            if options and options.terminate:
                raise Error("the run was ended, because its terminate flag is set") from None
            raise
        if profile:
            profile.add_run(start_ns, steps[-1])
        if program.forms:
            return program.forms.assemble(outputs, feed.new_texts if feed else {})
        return outputs

    def _execute(
        self, inputs: dict[str, Any], feed: Feed | None, extras: RunExtras
    ) -> tuple[Program, list[Any]]:
        dims = feed.dims if feed else None
        general = self._programs.general
        if general and not dims and self._optional_inputs.isdisjoint(inputs):
            try:
                return general, general.runner.run(inputs, *extras)
            except Error as error:
                if not (dims := advised_dims(error)):
                    raise
        call = Call(inputs, feed.ports if feed else self._description["inputs"])
        with session_log(self._options.log_severity_level, self._options.logid):
            return self._programs.run(call, dims or {}, extras)
