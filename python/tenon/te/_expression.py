"""Single elements, and the axes that index them."""

import numbers
from typing import NoReturn, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from tenon import _native
from tenon._errors import Error
from tenon.ir._arrays import dtype_name

Operand: TypeAlias = "Expr | int | float"
Size: TypeAlias = "Expr | int"


class Expr:
    """One element. Numbers and indices take the type of what they meet."""

    # So that NumPy's scalars leave an operation with an Expr to it.
    __array_ufunc__ = None

    def __init__(self, handle: _native.Expr) -> None:
        self._handle = handle

    @property
    def dtype(self) -> str:
        return self._handle.dtype()

    def astype(self, dtype: DTypeLike) -> "Expr":
        return Expr(self._handle.cast(dtype_name(dtype)))

    def __add__(self, other: Operand) -> "Expr":
        return elementwise("add", self, other)

    def __radd__(self, other: Operand) -> "Expr":
        return elementwise("add", other, self)

    def __sub__(self, other: Operand) -> "Expr":
        return elementwise("sub", self, other)

    def __rsub__(self, other: Operand) -> "Expr":
        return elementwise("sub", other, self)

    def __mul__(self, other: Operand) -> "Expr":
        return elementwise("mul", self, other)

    def __rmul__(self, other: Operand) -> "Expr":
        return elementwise("mul", other, self)

    def __truediv__(self, other: Operand) -> "Expr":
        return _divide(self, other)

    def __rtruediv__(self, other: Operand) -> "Expr":
        return _divide(other, self)

    def __floordiv__(self, other: Operand) -> "Expr":
        return Expr(self._handle.floor_quotient(handle_of(other)))

    def __rfloordiv__(self, other: Operand) -> "Expr":
        return Expr(handle_of(other).floor_quotient(self._handle))

    def __mod__(self, other: Operand) -> "Expr":
        return Expr(self._handle.floor_remainder(handle_of(other)))

    def __rmod__(self, other: Operand) -> "Expr":
        return Expr(handle_of(other).floor_remainder(self._handle))

    def __neg__(self) -> "Expr":
        return elementwise("neg", self)

    def __invert__(self) -> "Expr":
        return elementwise("not", self)

    def __and__(self, other: Operand) -> "Expr":
        return elementwise("and", self, other)

    def __or__(self, other: Operand) -> "Expr":
        return elementwise("or", self, other)

    def __xor__(self, other: Operand) -> "Expr":
        return elementwise("xor", self, other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __lshift__(self, other: Operand) -> "Expr":
        return elementwise("shift_left", self, other)

    def __rshift__(self, other: Operand) -> "Expr":
        return elementwise("shift_right", self, other)

    def __lt__(self, other: Operand) -> "Expr":
        return elementwise("less", self, other)

    def __le__(self, other: Operand) -> "Expr":
        return elementwise("less_equal", self, other)

    def __gt__(self, other: Operand) -> "Expr":
        return elementwise("less", other, self)

    def __ge__(self, other: Operand) -> "Expr":
        return elementwise("less_equal", other, self)

    def __eq__(self, other: Operand) -> "Expr":  # type: ignore[override]
        return elementwise("equal", self, other)

    def __ne__(self, other: Operand) -> "Expr":  # type: ignore[override]
        return ~(self == other)

    __hash__ = object.__hash__

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "an expression has no value until its kernel runs; use te.if_then_else, te.all, "
            "te.any, te.min and te.max in place of if, and, or, min, max and a < b < c"
        )

    def __repr__(self) -> str:
        index = self._handle.index()
        return f"<te.Expr of {self.dtype}>" if index is None else str(index)


class Axis(Expr):
    """An index in an expression, and a loop in a schedule."""

    def __init__(self, loop: _native.Axis) -> None:
        super().__init__(loop)
        self._loop = loop

    @property
    def name(self) -> str:
        return self._loop.name()

    @property
    def extent(self) -> Size:
        return size_of(self._loop.extent())

    def __repr__(self) -> str:
        return f"<te.Axis {self.name} of {self.extent}>"


class ReduceAxis(Axis):
    """What `reduce_axis` gives. Its value counts from `start`, and its loop from 0."""

    def __init__(self, loop: _native.Axis, start: Size) -> None:
        super().__init__(loop)
        self._handle = _native.Expr.elementwise("add", [loop, handle_of(start)])


def var(name: str, sizes: tuple[int, int]) -> Expr:
    """Returns a size that the inputs give when the kernel runs, from `sizes[0]` to `sizes[1]`."""
    least, most = sizes
    if not 0 <= least <= most:
        raise Error(f"the sizes of '{name}' must be (least, most), from 0 up, not {sizes}")
    return Expr(_native.Expr.dim(name, least, most))


def const(value: float, dtype: DTypeLike) -> Expr:
    return Expr(handle_of(value)).astype(dtype)


def reduce_axis(dom: tuple[Size, Size], name: str = "k") -> Axis:
    """Returns an axis to reduce over, from `dom[0]` up to but without `dom[1]`."""
    if not isinstance(dom, tuple | list):
        raise TypeError(f"reduce_axis takes a range, such as (0, {dom!r})")
    start, stop = dom
    return ReduceAxis(_native.Axis.to_reduce(handle_of(stop - start), name), start)


def elementwise(op: str, *operands: Operand) -> Expr:
    return Expr(_native.Expr.elementwise(op, [handle_of(each) for each in operands]))


def handle_of(value: object) -> _native.Expr:
    if isinstance(value, Expr):
        return value._handle
    if isinstance(value, bool | np.bool_):
        return _native.Expr.integer(int(value)).cast("bool")
    if isinstance(value, numbers.Integral):
        if not -(2**63) <= int(value) < 2**63:
            raise Error(f"the integer {value} does not fit int64")
        return _native.Expr.integer(int(value))
    if isinstance(value, numbers.Real):
        return _native.Expr.real(float(value))
    raise TypeError(f"expected a number or an expression, such as a[i], not {value!r}")


def loop_of(axis: Axis) -> _native.Axis:
    if not isinstance(axis, Axis):
        raise TypeError(f"expected an axis, not {axis!r}")
    return axis._loop


def size_of(handle: _native.Expr) -> Size:
    index = handle.index()
    return index if isinstance(index, int) else Expr(handle)


def _divide(a: Operand, b: Operand) -> Expr:
    quotient = elementwise("div", a, b)
    if "float" not in quotient.dtype:
        raise Error("/ is for floats; divide integers with //, or cast them with astype")
    return quotient
