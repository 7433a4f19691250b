"""Sizes that are known only when a model runs."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import NoReturn, SupportsIndex, TypeAlias

from tenon import _native
from tenon._errors import Error

_Arithmetic: TypeAlias = Callable[[_native.Dim, _native.Dim], _native.Dim]


class Dim:
    """A formula over named, bounded dims. A formula that simplifies to a number is an int.

    `==` compares the simplified formulas.
    """

    __module__ = "tenon.ir"
    # So that NumPy's scalars leave an operation with a Dim to the Dim.
    __array_ufunc__ = None

    def __init__(self, handle: _native.Dim) -> None:
        if not isinstance(handle, _native.Dim):
            raise TypeError('make a dim with tenon.ir.dim("batch", (1, 8))')
        self._handle = handle

    @property
    def name(self) -> str | None:
        """The dim's name, or None for any other formula."""
        return self._handle.name()

    @property
    def bounds(self) -> tuple[int, int]:
        """A range, with both ends included, that holds every value of the formula."""
        return self._handle.bounds()

    def __add__(self, other: Size) -> Size:
        return _apply(_native.Dim.add, self, other) if is_size(other) else NotImplemented

    def __radd__(self, other: int) -> Size:
        return _apply(_native.Dim.add, other, self)

    def __sub__(self, other: Size) -> Size:
        return _apply(_native.Dim.subtract, self, other) if is_size(other) else NotImplemented

    def __rsub__(self, other: int) -> Size:
        return _apply(_native.Dim.subtract, other, self)

    def __mul__(self, other: Size) -> Size:
        return _apply(_native.Dim.multiply, self, other) if is_size(other) else NotImplemented

    def __rmul__(self, other: int) -> Size:
        return _apply(_native.Dim.multiply, other, self)

    def __floordiv__(self, other: Size) -> Size:
        return _divide(_native.Dim.floor_div, self, other)

    def __rfloordiv__(self, other: int) -> Size:
        return _divide(_native.Dim.floor_div, other, self)

    def __mod__(self, other: Size) -> Size:
        return _divide(_native.Dim.mod, self, other)

    def __rmod__(self, other: int) -> Size:
        return _divide(_native.Dim.mod, other, self)

    def __neg__(self) -> Size:
        return 0 - self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dim) and self._handle.equals(other._handle)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __bool__(self) -> NoReturn:
        raise TypeError(f"the size {self} has no value until the model runs; test its `bounds`")

    def __repr__(self) -> str:
        return self._handle.text()


Size: TypeAlias = int | Dim


def dim(name: str, sizes: tuple[int, int]) -> Size:
    """Returns a size that an input gives when the model runs, from `sizes[0]` to `sizes[1]`."""
    if not isinstance(sizes, tuple | list) or len(sizes) != 2:
        raise TypeError(f"the sizes of the dim {name!r} are (min, max), not {sizes!r}")
    least, most = integers(sizes)
    if not 0 <= least <= most:
        raise Error(f"the sizes of the dim {name!r} must be (min, max), from 0 up, not {sizes}")
    return size_of(_native.Dim.named(checked_name(name), least, most))


def min_size(a: Size, b: Size) -> Size:
    return _apply(_native.Dim.min, a, b)


def max_size(a: Size, b: Size) -> Size:
    return _apply(_native.Dim.max, a, b)


def checked_name(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a name is a str, not {name!r}")
    # This refuses a lone surrogate, which UTF-8 cannot hold.
    name.encode()
    return name


def integer(number: SupportsIndex) -> int:
    value = operator.index(number)
    if not -(2**63) <= value < 2**63:
        raise OverflowError(f"{value} does not fit 64 bits")
    return value


def integers(numbers: int | Iterable[int]) -> list[int]:
    """One number stands for a list of one."""
    return [integer(each) for each in (numbers if isinstance(numbers, Iterable) else [numbers])]


def is_size(value: object) -> bool:
    return isinstance(value, Dim) or hasattr(value, "__index__")


def size_of(handle: _native.Dim) -> Size:
    constant = handle.constant()
    return Dim(handle) if constant is None else constant


def sizes_of(handles: list[_native.Dim]) -> tuple[Size, ...]:
    return tuple(map(size_of, handles))


def dim_handle(size: Size) -> _native.Dim:
    if not is_size(size):
        raise TypeError(f"a size is an int or a formula of tenon.ir.dim, not {size!r}")
    return size._handle if isinstance(size, Dim) else _native.Dim(integer(size))


def dim_handles(sizes: Size | Iterable[Size]) -> list[_native.Dim]:
    """One size stands for a list of one."""
    return [dim_handle(size) for size in (sizes if isinstance(sizes, Iterable) else [sizes])]


def _apply(arithmetic: _Arithmetic, a: Size, b: Size) -> Size:
    return size_of(arithmetic(dim_handle(a), dim_handle(b)))


def _divide(arithmetic: _Arithmetic, a: Size, divisor: Size) -> Size:
    least, most = dim_handle(divisor).bounds()
    if least < 0:
        raise Error(f"cannot divide a size by {divisor}, which may be negative")
    if most == 0:
        raise ZeroDivisionError(f"cannot divide the size {a} by zero")
    return _apply(arithmetic, a, divisor)
