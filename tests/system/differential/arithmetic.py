"""Generators for elementwise operators, reductions, products and losses."""

import numpy as np

from system.differential.draw import DTYPES, FLOATS, generates, type_code

UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Cos Cosh Exp Floor HardSwish
Identity IsNaN Log Mish Neg Not Reciprocal Relu Round Sigmoid Sign Sin Sinh Softplus Softsign Sqrt
Tan Tanh"""
BINARY = """Add And BitwiseAnd BitwiseOr BitwiseXor Equal Greater GreaterOrEqual Less LessOrEqual
Mul Or Sub Xor"""
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"


def operands(d, count, dtype, special=True):
    shape = d.shape()
    return [d.tensor(d.pick(shape, d.broadcasting_to(shape)), dtype, special) for _ in range(count)]


def nonzero(x):
    return np.where(x == 0, x.dtype.type(3), x)


@generates(*UNARY.split())
def unary(d):
    return d.node(d.tensor(special=True))


@generates("Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu", "Swish", "ThresholdedRelu")
def activation(d):
    return d.node(
        d.tensor(special=True), alpha=d.maybe(0.75), beta=d.maybe(0.25), gamma=d.maybe(2.0)
    )


@generates("Erf", "Gelu", "IsInf")
def function_of_floats(d):
    x = d.tensor(dtype=d.dtype(among=FLOATS), special=True)
    signs = {"detect_negative": d.flag(), "detect_positive": d.flag()}
    return d.node(x, approximate=d.maybe("tanh"), **signs)


@generates("Shrink")
def shrink(d):
    return d.node(d.tensor(), bias=d.maybe(1.0), lambd=d.maybe(1.5))


@generates("Dropout")
def dropout(d):
    return d.node(d.tensor(special=True), outputs=1 + (d.opset >= 12))


@generates(*BINARY.split())
def binary(d):
    return d.node(*operands(d, 2, d.dtype()))


@generates("Div", "Mod")
def division(d):
    dtype = d.dtype()
    is_float = dtype.kind == "f"
    a, b = operands(d, 2, dtype, special=is_float)
    return d.node(a, b if is_float else nonzero(b), fmod=int(is_float or d.flag()))


@generates("Pow")
def power(d):
    base, exponent = operands(d, 2, d.dtype())
    if base.dtype.kind != "f":
        return d.node(base % 5, (exponent % 4).astype(d.dtype(1)))
    return d.node(base, exponent if d.opset < 12 else d.tensor(exponent.shape, d.dtype(1)))


@generates("BitShift")
def bit_shift(d):
    x, count = operands(d, 2, d.dtype())
    return d.node(x, count % (8 * x.itemsize), direction=d.pick("LEFT", "RIGHT"))


@generates("Max", "Mean", "Min", "Sum")
def variadic(d):
    count, dtype, shape = d.integer(1, 4), d.dtype(), d.shape()
    if d.opset < 8:
        return d.node(*(d.tensor(shape, dtype) for _ in range(count)))
    return d.node(*operands(d, count, dtype))


@generates("PRelu")
def prelu(d):
    x = d.tensor()
    return d.node(x, d.tensor(d.broadcasting_to(x.shape), x.dtype))


@generates("Where")
def where(d):
    a, b = operands(d, 2, d.dtype(1))
    return d.node(d.tensor(d.broadcasting_to(a.shape), bool), a, b)


@generates("Clip")
def clip(d):
    x = d.tensor(special=d.opset >= 11)
    return d.node(x, min=d.maybe(d.tensor([], x.dtype)), max=d.maybe(d.tensor([], x.dtype)))


@generates("Cast", "CastLike")
def cast(d):
    source, to = d.dtype(), np.dtype(d.pick(*DTYPES))
    # A float that an integer cannot hold has no defined result.
    is_partial = source.kind == "f" and to.kind in "iu"
    x = d.tensor(dtype=source, special=not is_partial)
    x = np.array(np.abs(x) * 9 if to.kind == "u" else x * 9, source) if is_partial else x
    return d.node(x, to=type_code(to), target_type=d.tensor([1], to))


@generates("BitCast")
def bit_cast(d):
    x = d.tensor()
    to = d.pick(*(each for each in DTYPES[1:] if np.dtype(each).itemsize == x.itemsize))
    return d.node(x, to=type_code(to))


@generates(*(f"Reduce{each}" for each in REDUCTIONS.split()))
def reduction(d):
    takes_logarithm = "Log" in d.operator
    dtype = d.dtype(among=FLOATS if takes_logarithm else DTYPES)
    # The mean of nothing is undefined.
    shape = d.shape(1, 3, empty=d.operator != "ReduceMean")
    x = d.tensor(shape, dtype, special=dtype.kind == "f")
    x = np.abs(x) if d.operator == "ReduceLogSum" else x
    return d.node(x, axes=d.maybe(d.axes(x.ndim)), keepdims=d.flag(), noop_with_empty_axes=d.flag())


@generates("ArgMax", "ArgMin")
def arg_extreme(d):
    x = np.round(d.tensor(d.shape(1, empty=False)))
    return d.node(x, axis=d.axis(x.ndim), keepdims=d.flag(), select_last_index=d.flag())


@generates("CumProd", "CumSum")
def running_total(d):
    dtype = d.dtype()
    x = d.tensor(d.shape(1), dtype, special=dtype.kind == "f")
    return d.node(x, d.axis(x.ndim), exclusive=d.flag(), reverse=d.flag())


@generates("TopK")
def top_k(d):
    x = np.round(d.tensor([*d.shape(0, 2, empty=False), d.pick(1, 7, 40)]) * 2)
    axis = d.axis(x.ndim)
    k = d.integer(int(d.opset < 11), x.shape[axis])
    return d.node(x, K=[k], k=k, axis=axis, largest=d.flag(), outputs=2)


@generates("Hardmax", "LogSoftmax", "Softmax")
def softmax(d):
    x = d.tensor(d.shape(1))
    return d.node(x, axis=d.axis(x.ndim))


@generates("MatMul")
def matmul(d):
    dtype, batch = d.dtype(), d.shape(0, 2)
    rows, depth, columns = (d.pick(0, 1, 2, 3, 5, 7, 17, 33) for _ in range(3))
    left = d.pick([depth], [*batch, rows, depth], [rows, depth])
    right = d.pick([depth], [*d.broadcasting_to(batch), depth, columns], [depth, columns])
    return d.node(d.tensor(left, dtype), d.tensor(right, dtype))


@generates("Gemm")
def gemm(d):
    dtype, (rows, depth, columns) = d.dtype(), d.integers(1, 9, 3)
    flips = {"transA": d.flag(), "transB": d.flag()}
    a = d.tensor([depth, rows] if flips["transA"] else [rows, depth], dtype)
    b = d.tensor([columns, depth] if flips["transB"] else [depth, columns], dtype)
    c = d.tensor(d.broadcasting_to([rows, columns]), dtype)
    c = c if d.opset < 11 else d.maybe(c)
    return d.node(a, b, c, alpha=d.maybe(2.0), beta=d.maybe(3.0), **flips)


@generates("Einsum")
def einsum(d):
    equations = (
        "ij,jk ji ii->i ii bij,bkj->bik ...ij,...jk->...ik i,j->ij ij,ij-> ij,jk,kl->li i...->..."
    )
    equation, dtype = d.pick(*equations.split()), d.dtype(among=["float32", "float64", "int64"])
    sizes = dict(zip("bijkl.", d.integers(1, 4, 6), strict=True))
    terms = equation.split("->")[0].split(",")
    return d.node(*(d.tensor([sizes[c] for c in term], dtype) for term in terms), equation=equation)


@generates("Det")
def determinant(d):
    side = d.integer(1, 5)
    return d.node(np.round(d.tensor([*d.shape(0, 2, empty=False), side, side], np.float32)))


@generates("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
def loss(d):
    scores = d.tensor(d.shape(2, empty=False), d.dtype(among=FLOATS[1:]))
    batch, classes, *rest = scores.shape
    labels = np.array(d.random.integers(0, classes, [batch, *rest]), d.dtype(1))
    ignored = d.pick(None, -100, classes - 1)
    if ignored is not None:
        labels[d.random.random(labels.shape) < 0.3] = ignored
    weights = d.maybe(d.uniform(0.5, 2, classes, scores.dtype))
    reduction = d.pick("mean", "sum", "none")
    return d.node(scores, labels, weights, ignore_index=ignored, reduction=reduction, outputs=2)
