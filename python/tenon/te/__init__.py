"""Kernels of one's own: tensor expressions say what to compute, and a schedule says how.

a = te.placeholder((1000,))
b = te.compute(a.shape, lambda i: a[i] * 2)
s = te.create_schedule(b)
s[b].vectorize(s[b].split(b.op.axis[0], 8)[1])
double = te.build(s, [a, b], "llvm")
"""

from tenon.te._build import build, lower, operator
from tenon.te._expression import Axis, Expr, const, reduce_axis, var
from tenon.te._functions import (
    abs,
    all,
    any,
    ceil,
    cos,
    erf,
    exp,
    floor,
    if_then_else,
    log,
    max,
    min,
    power,
    prod,
    round,
    sin,
    sqrt,
    sum,
    tanh,
)
from tenon.te._schedule import Intrinsic, Schedule, Stage, create_schedule, thread_axis
from tenon.te._tensor import Operation, Tensor, compute, placeholder

__all__ = [
    "Axis",
    "Expr",
    "Intrinsic",
    "Operation",
    "Schedule",
    "Stage",
    "Tensor",
    "abs",
    "all",
    "any",
    "build",
    "ceil",
    "compute",
    "const",
    "cos",
    "create_schedule",
    "erf",
    "exp",
    "floor",
    "if_then_else",
    "log",
    "lower",
    "max",
    "min",
    "operator",
    "placeholder",
    "power",
    "prod",
    "reduce_axis",
    "round",
    "sin",
    "sqrt",
    "sum",
    "tanh",
    "thread_axis",
    "var",
]
