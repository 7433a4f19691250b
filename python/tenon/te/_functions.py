"""Functions of elements, and reductions."""

import functools
from collections.abc import Sequence

from tenon._errors import Error
from tenon.te._expression import Axis, Expr, Operand, ReduceAxis, elementwise, handle_of, loop_of

Axes = Axis | Sequence[Axis]

abs = functools.partial(elementwise, "abs")
ceil = functools.partial(elementwise, "ceil")
cos = functools.partial(elementwise, "cos")
erf = functools.partial(elementwise, "erf")
exp = functools.partial(elementwise, "exp")
floor = functools.partial(elementwise, "floor")
log = functools.partial(elementwise, "log")
power = functools.partial(elementwise, "pow")
round = functools.partial(elementwise, "round")
sin = functools.partial(elementwise, "sin")
sqrt = functools.partial(elementwise, "sqrt")
tanh = functools.partial(elementwise, "tanh")


def if_then_else(condition: Operand, then: Operand, otherwise: Operand) -> Expr:
    """The branch that is not taken may read outside its tensors."""
    return elementwise("select", condition, then, otherwise)


def all(first: Expr, *others: Expr) -> Expr:
    return functools.reduce(Expr.__and__, others, first)


def any(first: Expr, *others: Expr) -> Expr:
    return functools.reduce(Expr.__or__, others, first)


def sum(term: Operand, axis: Axes) -> Expr:
    return _reduce("add", term, axis)


def prod(term: Operand, axis: Axes) -> Expr:
    return _reduce("mul", term, axis)


def max(a: Operand, b: "Operand | None" = None, *, axis: Axes | None = None) -> Expr:
    """Returns the greater of two, or with `axis` the greatest along it. NaN wins."""
    return _extreme("max", a, b, axis)


def min(a: Operand, b: "Operand | None" = None, *, axis: Axes | None = None) -> Expr:
    """Returns the lesser of two, or with `axis` the least along it. NaN wins."""
    return _extreme("min", a, b, axis)


def _extreme(op: str, a: Operand, b: "Operand | None", axis: Axes | None) -> Expr:
    if b is not None and axis is None:
        return elementwise(op, a, b)
    if b is None and axis is not None:
        return _reduce(op, a, axis)
    raise TypeError(f"te.{op} takes two operands, or one and axis=")


def _reduce(combiner: str, term: Operand, axis: Axes) -> Expr:
    axes = axis if isinstance(axis, Sequence) else [axis]
    for each in axes:
        # One from `op.reduce_axis` or a schedule has lost the start of its range.
        if not isinstance(each, ReduceAxis):
            raise Error(f"cannot reduce over {each!r}; give an axis that te.reduce_axis returned")
    return Expr(handle_of(term).reduce(combiner, [loop_of(each) for each in axes]))
