"""From a schedule to a model, or to an operator of one."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tenon import _native, registry
from tenon._artifact import Artifact
from tenon._compile import Targets, compiler_settings
from tenon._context import FilePath, open_compiler_context, open_runtime_context
from tenon._model import Model
from tenon._warnings import warn
from tenon.te._schedule import Schedule, create_schedule
from tenon.te._tensor import Tensor, tensors_of

_Definition = TypeVar("_Definition", bound=Callable[..., Schedule | Tensor | Sequence[Tensor]])


def build(
    schedule: Schedule,
    args: Sequence[Tensor],
    target: Targets | None = None,
    *,
    host: str | None = None,
    threads: int | None = None,
    config: FilePath | None = None,
) -> Model:
    """Compiles a model whose inputs are the placeholders among `args`, and outputs the rest.

    The other parameters are those of `tenon.compile`.
    """
    context = open_compiler_context(config, compiler_settings(target, host, threads=threads))

    def write(artifact: bytes) -> None:
        for warning in schedule._handle.compile(tensors_of(args), context, artifact):
            warn(warning)

    return Model(Artifact.written_by(write), open_runtime_context(config, threads))


def lower(schedule: Schedule, args: Sequence[Tensor]) -> str:
    """Returns the IR that `build` compiles, with each kernel's loops for a CPU and for a GPU."""
    return schedule._handle.lower(tensors_of(args))


def operator(domain: str, name: str) -> Callable[[_Definition], _Definition]:
    """Makes the decorated function the meaning of an ONNX operator, for the compiles that follow.

    It takes a placeholder for each input, or None for one that is left out, and the attributes as
    keywords. It returns a schedule of the operator's outputs, or just those tensors.
    """

    def register(definition: _Definition) -> _Definition:
        def hook(operands: object, attributes: list[Any]) -> object:
            keywords = registry._keywords_of(attributes)

            def define(handles: list[_native.Tensor | None]) -> _native.Schedule:
                given = definition(*[each and Tensor(each) for each in handles], **keywords)
                return (given if isinstance(given, Schedule) else create_schedule(given))._handle

            return _native.answer_operator(operands, define)

        registry.register(f"op.{domain}.{name}", hook)
        return definition

    return register
