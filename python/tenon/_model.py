"""Compiled models."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from tenon import _native
from tenon._artifact import Artifact, seed_option
from tenon._context import FilePath, open_runtime_context
from tenon._errors import InputError
from tenon._forks import cached_property
from tenon._forms import InputForms, OutputForms

# Which of the two depends on the model, so a union would only make callers cast.
ArrayOrTuple: TypeAlias = Any


class TensorInfo(NamedTuple):
    """An input or an output. A size that is not fixed is a formula of the model's dims."""

    name: str
    dtype: str
    shape: tuple[int | str, ...]


class _Runnable:
    _runner: _native.Runner

    def __call__(self, /, *inputs: object, **named_inputs: object) -> ArrayOrTuple:
        """Takes inputs in order or by name, and returns the only output or a tuple of them all."""
        if not self._forms:
            return self._runner.call(inputs, named_inputs)
        names = self._forms[0].names
        if len(inputs) > len(names):
            raise InputError(f"the model takes {len(names)} inputs, not {len(inputs)}")
        outputs = tuple(self.run(dict(zip(names, inputs, strict=False), **named_inputs)).values())
        return outputs[0] if len(outputs) == 1 else outputs

    def run(
        self,
        inputs: Mapping[str, Any],
        out: Mapping[str, Any] | None = None,
        *,
        on_device: bool | Iterable[str] = False,
    ) -> dict[str, Any]:
        """Takes inputs and returns outputs by name.

        out: arrays to write outputs to. One may be an input, which is then updated in place.
        on_device: the other outputs that stay on the device as DeviceArrays, or True for all.
        """
        given = None if out is None and on_device is False else self._rooms(out or {}, on_device)
        if not self._forms:
            return dict(zip(self._output_names, self._runner.run(dict(inputs), given), strict=True))
        input_forms, output_forms = self._forms
        feed = input_forms.flatten(inputs)
        outputs = output_forms.assemble(self._runner.run(feed.arrays, given), feed.new_texts)
        return dict(zip(output_forms.names, outputs, strict=True))

    def _rooms(self, out: Mapping[str, Any], on_device: bool | Iterable[str]) -> dict[str, Any]:
        names = self._output_names
        if isinstance(on_device, bool):
            on_device = names if on_device else []
        kept = [on_device] if isinstance(on_device, str) else on_device
        for name, array in out.items():
            if array is None:
                raise InputError(f"the output {name!r} in `out` must be an array, not None")
        given = dict.fromkeys(kept) | dict(out)
        for name in given.keys() - names:
            raise InputError(f"the model has no output named {name!r}; it has {names}")
        return given

    @cached_property
    def _forms(self) -> tuple[InputForms, OutputForms] | None:
        forms = self._runner.description["forms"]
        return (InputForms.of_program(forms), OutputForms(forms)) if forms else None

    @cached_property
    def _output_names(self) -> list[str]:
        return [port["name"] for port in self._runner.description["outputs"]]


class Session(_Runnable):
    """A model with state of its own, from `Model.session`. It is for one thread at a time."""

    __module__ = "tenon"

    def __init__(self, runner: _native.Runner) -> None:
        self._runner = runner

    @property
    def length(self) -> int:
        """How many positions its caches hold."""
        return self._runner.length()

    def reset(self) -> None:
        """Makes the state that of a new session."""
        self._runner.reset()

    def rewind(self, length: int) -> None:
        """Keeps only the first positions of its caches."""
        self._runner.rewind(operator.index(length))


class Model(_Runnable):
    """A compiled model, from `compile` or `load`. Several threads may call it at once.

    Inputs are NumPy arrays or DLPack tensors, which are read in place if they are dense and
    row-major. Outputs are new NumPy arrays.
    """

    __module__ = "tenon"

    def __init__(
        self, artifact: Artifact, context: _native.Context, seed: int | None = None
    ) -> None:
        self._seed = seed
        self._artifact = artifact
        self._context = context

    # Not before the first call, since a model may be compiled for another machine.
    @cached_property
    def _runner(self) -> _native.Runner:
        return self._artifact.load(self._context, seed_option(self._seed))

    @cached_property
    def description(self) -> dict[str, Any]:
        """What `tenon inspect --json` prints, such as `placement` and `workspace_bytes`."""
        return self._artifact.describe()

    @cached_property
    def inputs(self) -> tuple[TensorInfo, ...]:
        return self._ports("inputs")

    @cached_property
    def outputs(self) -> tuple[TensorInfo, ...]:
        return self._ports("outputs")

    def session(self) -> "Session":
        """Starts a session, which keeps the model's state from one run to the next."""
        return Session(self._runner.with_state())

    def to_device(self, array: object, target: str | None = None) -> ArrayOrTuple:
        """Copies an array to the device of a target, by default the first that has one.

        The result is a DeviceArray, or a NumPy array if the model uses no device.
        """
        source = array.numpy() if isinstance(array, _native.DeviceArray) else array
        return self._runner.to_device(source, target)

    def save(self, path: FilePath) -> None:
        """Writes the artifact, whole or not at all, for `load`, the command or the C API."""
        self._artifact.save(path)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{name}: {dtype}{list(shape)}" for name, dtype, shape in ports)
            for ports in (self.inputs, self.outputs)
        )
        return f"<tenon.Model ({inputs}) -> ({outputs})>"

    def _ports(self, role: str) -> tuple[TensorInfo, ...]:
        return tuple(
            TensorInfo(port["name"], port["dtype"], tuple(port["shape"]))
            for port in self.description[role]
        )


def load(
    path: FilePath,
    *,
    threads: int | None = None,
    devices: Mapping[str, int | str] | None = None,
    variant: int | None = None,
    config: FilePath | None = None,
    mmap: bool = False,
    seed: int | None = None,
    native_code: bool = True,
) -> Model:
    """Loads an artifact. It may hold native code, so load only those that you trust.

    The keywords are the options of `tenon run`; `devices={"cuda": 1}` is `--device cuda=1`.

    mmap: share the file's pages instead of copying them. The file must then never be written to.
    native_code: False takes only a variant whose targets all interpret bytecode.
    """
    options: dict[str, Any] = {"devices": {k: str(v) for k, v in (devices or {}).items()}}
    options["native_code"] = native_code
    if variant is not None:
        options["variant"] = operator.index(variant)
    context = open_runtime_context(config, threads)
    artifact = Artifact(path, will_not_change=bool(mmap))
    if not mmap:
        artifact.detach()
    model = Model(artifact, context)
    model._runner = artifact.load(context, options | seed_option(seed))
    return model
