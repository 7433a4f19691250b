"""Tensors: those that are given, and those that are computed."""

import inspect
from collections.abc import Callable, Sequence

from numpy.typing import DTypeLike

from tenon import _native
from tenon.ir._arrays import dtype_name
from tenon.te._expression import Axis, Expr, Operand, Size, handle_of, size_of


class Tensor:
    # Without it, Python would iterate by subscripts from 0 on.
    __iter__ = None

    def __init__(self, handle: _native.Tensor) -> None:
        self._handle = handle

    @property
    def name(self) -> str:
        return self._handle.name()

    @property
    def dtype(self) -> str:
        return self._handle.dtype()

    @property
    def shape(self) -> tuple[Size, ...]:
        return tuple(size_of(size) for size in self._handle.shape())

    @property
    def op(self) -> "Operation":
        return Operation(self, *self._handle.axes())

    def __getitem__(self, subscripts: "Operand | tuple[Operand, ...]") -> Expr:
        return self(*subscripts) if isinstance(subscripts, tuple) else self(subscripts)

    def __call__(self, *subscripts: Operand) -> Expr:
        return Expr(self._handle.at([handle_of(each) for each in subscripts]))

    def __repr__(self) -> str:
        return f"<te.Tensor {self.name}: {self.dtype}{list(self.shape)}>"


class Operation:
    """The axes of a computed tensor. A schedule takes it wherever it takes the tensor."""

    def __init__(
        self, tensor: Tensor, axes: list[_native.Axis], reduce_axes: list[_native.Axis]
    ) -> None:
        self._handle = tensor._handle
        self.axis = [Axis(each) for each in axes]
        self.reduce_axis = [Axis(each) for each in reduce_axes]


def placeholder(
    shape: "Size | Sequence[Size]", dtype: DTypeLike = "float32", name: str = "placeholder"
) -> Tensor:
    return Tensor(_native.Tensor.placeholder(_sizes(shape), dtype_name(dtype), name))


def compute(
    shape: "Size | Sequence[Size]", fcompute: Callable[..., Operand], name: str = "compute"
) -> Tensor:
    """Returns the tensor whose elements `fcompute` gives. It is called once, with the axes."""
    parameters = inspect.signature(fcompute).parameters.values()
    names = [each.name for each in parameters if each.kind < inspect.Parameter.VAR_POSITIONAL]

    def element(axes: list[_native.Axis]) -> _native.Expr:
        return handle_of(fcompute(*map(Axis, axes)))

    return Tensor(_native.Tensor.compute(_sizes(shape), element, name, names))


def tensor_of(tensor: Tensor | Operation) -> _native.Tensor:
    if not isinstance(tensor, Tensor | Operation):
        raise TypeError(f"expected a te.Tensor, not {tensor!r}")
    return tensor._handle


def tensors_of(tensors: Tensor | Operation | Sequence[Tensor | Operation]) -> list[_native.Tensor]:
    return [tensor_of(each) for each in (tensors if isinstance(tensors, Sequence) else [tensors])]


def _sizes(shape: "Size | Sequence[Size]") -> list[_native.Expr]:
    return [handle_of(size) for size in (shape if isinstance(shape, Sequence) else [shape])]
