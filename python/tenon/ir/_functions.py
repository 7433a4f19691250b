"""Functions that add nodes to the graph of their operands. core/ir/graph/op.h defines each node.

A negative axis counts from the end. Images are channels-last: [N, spatial axes..., C].
"""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

from numpy.typing import DTypeLike

from tenon import _native
from tenon._errors import Error
from tenon.ir._dim import Size, dim_handle, dim_handles, integer, integers
from tenon.ir._graph import checked_value, first_value
from tenon.ir._value import AttributeLike, Operand, Value

Axes: TypeAlias = int | Sequence[int]
# One number for every spatial axis, or one for each.
PerAxis: TypeAlias = int | Sequence[int]
Padding: TypeAlias = Size | Sequence[Size]


def op(
    name: str,
    /,
    *operands: Operand,
    dtype: DTypeLike | None = None,
    shape: Iterable[Size] | None = None,
    **attributes: AttributeLike,
) -> Value:
    """`Graph.op`, on the graph of the operands."""
    return first_value(operands).graph.op(name, *operands, dtype=dtype, shape=shape, **attributes)


# Elementwise. Operands have one type, and broadcast as in NumPy.


def sqrt(x: Value) -> Value:
    return op("sqrt", x)


def exp(x: Value) -> Value:
    return op("exp", x)


def log(x: Value) -> Value:
    return op("log", x)


def tanh(x: Value) -> Value:
    return op("tanh", x)


def erf(x: Value) -> Value:
    return op("erf", x)


def sin(x: Value) -> Value:
    return op("sin", x)


def cos(x: Value) -> Value:
    return op("cos", x)


def floor(x: Value) -> Value:
    return op("floor", x)


def ceil(x: Value) -> Value:
    return op("ceil", x)


def round(x: Value) -> Value:
    """Ties go to even."""
    return op("round", x)


def minimum(a: Operand, b: Operand) -> Value:
    return op("min", a, b)


def maximum(a: Operand, b: Operand) -> Value:
    return op("max", a, b)


def clamp(x: Value, low: Operand, high: Operand) -> Value:
    return minimum(maximum(x, low), high)


def equal(a: Operand, b: Operand) -> Value:
    return op("equal", a, b)


def select(condition: Operand, if_true: Operand, if_false: Operand) -> Value:
    return op("select", condition, if_true, if_false)


def log1p(x: Value) -> Value:
    return _added(x, _handle(x).log1p())


def expm1(x: Value) -> Value:
    return _added(x, _handle(x).expm1())


def relu(x: Value) -> Value:
    return _added(x, _handle(x).relu())


def sigmoid(x: Value) -> Value:
    return _added(x, _handle(x).sigmoid())


def softplus(x: Value) -> Value:
    return _added(x, _handle(x).softplus())


def gelu(x: Value, approximate: bool = False) -> Value:
    """With erf, or with tanh if `approximate`."""
    return _added(x, _handle(x).gelu(bool(approximate)))


# Movement.


def broadcast(x: Value, shape: Iterable[Size]) -> Value:
    return _added(x, _handle(x).broadcast(dim_handles(shape)))


def reshape(x: Value, shape: Iterable[Size]) -> Value:
    return _added(x, _handle(x).reshape(dim_handles(shape)))


def transpose(x: Value, permutation: Sequence[int]) -> Value:
    """Axis i of the result is axis `permutation[i]` of `x`."""
    return _added(x, _handle(x).transpose(_axes(x, permutation)))


def transpose_matrix(x: Value) -> Value:
    """Swaps the last two axes."""
    return _added(x, _handle(x).transpose_matrix())


def move_axis(x: Value, source: int, destination: int) -> Value:
    return _added(x, _handle(x).move_axis(_axis(x, source), _axis(x, destination)))


def unsqueeze(x: Value, axes: Axes) -> Value:
    """Adds axes of size 1. `axes` are those of the result."""
    added = integers(axes)
    resolved = _native.resolve_axes(added, checked_value(x).ndim + len(added))
    return _added(x, _handle(x).unsqueeze(resolved))


def squeeze(x: Value, axes: Axes) -> Value:
    return _added(x, _handle(x).squeeze(_axes(x, axes)))


def slice(
    x: Value, starts: Sequence[Size], sizes: Sequence[Size], steps: Sequence[int] | None = None
) -> Value:
    """Takes `sizes` elements along each axis, all of which must lie inside `x`."""
    strides = [1] * checked_value(x).ndim if steps is None else integers(steps)
    return _added(x, _handle(x).slice(_each_axis(x, starts), dim_handles(sizes), strides))


def slice_axis(x: Value, axis: int, start: Size, size: Size, step: int = 1) -> Value:
    extent = dim_handle(start), dim_handle(size), integer(step)
    return _added(x, _handle(x).slice_axis(_axis(x, axis), *extent))


def split(x: Value, axis: int, sizes: Sequence[Size]) -> list[Value]:
    """The sizes must add up to that of the axis."""
    return [_added(x, part) for part in _handle(x).split(_axis(x, axis), dim_handles(sizes))]


def concat(parts: Sequence[Operand], axis: int) -> Value:
    return op("concat", *parts, axis=_axis(first_value(parts), axis))


def pad(
    x: Value,
    low: Sequence[Size],
    high: Sequence[Size],
    fill: Operand = 0,
    interior: Sequence[int] = (),
) -> Value:
    """Adds `low` and `high` elements around each axis, and `interior` between its elements."""
    amounts = _each_axis(x, low), _each_axis(x, high), integers(interior)
    return _added(x, _handle(x).pad(_beside(x, fill, x.dtype), *amounts))


def repeat(x: Value, axis: int, times: Size) -> Value:
    """Repeats each element along the axis, as numpy.repeat does."""
    return _added(x, _handle(x).repeat(_axis(x, axis), dim_handle(times)))


def gather(x: Value, indices: Operand, axis: int = 0) -> Value:
    """As numpy.take. An index out of range is an error when the model runs."""
    return _added(x, _handle(x).gather(_beside(x, indices, "int64"), _axis(x, axis)))


def gather_elements(x: Value, indices: Operand, axis: int) -> Value:
    """As numpy.take_along_axis."""
    return _added(x, _handle(x).gather_elements(_beside(x, indices, "int64"), _axis(x, axis)))


# Reductions. Without `axes`, they reduce every axis.


def reduce_sum(x: Value, axes: Axes | None = None, keepdims: bool = False) -> Value:
    return _reduce("reduce_sum", x, axes, keepdims)


def reduce_product(x: Value, axes: Axes | None = None, keepdims: bool = False) -> Value:
    return _reduce("reduce_product", x, axes, keepdims)


def reduce_min(x: Value, axes: Axes | None = None, keepdims: bool = False) -> Value:
    return _reduce("reduce_min", x, axes, keepdims)


def reduce_max(x: Value, axes: Axes | None = None, keepdims: bool = False) -> Value:
    return _reduce("reduce_max", x, axes, keepdims)


def mean(x: Value, axes: Axes | None = None, keepdims: bool = False) -> Value:
    reduced = _axes(x, axes)
    # A sum or a count of 16-bit floats would overflow long before the mean does.
    result = _added(x, _handle(x).widen().mean(reduced)).astype(x.dtype)
    return result if keepdims else squeeze(result, reduced)


def argmin(x: Value, axis: int, keepdims: bool = False) -> Value:
    return _position_of_extreme("reduce_min", x, axis, keepdims)


def argmax(x: Value, axis: int, keepdims: bool = False) -> Value:
    return _position_of_extreme("reduce_max", x, axis, keepdims)


# Layers.


def softmax(x: Value, axis: int = -1) -> Value:
    return _added(x, _handle(x).softmax(_axis(x, axis)))


def log_softmax(x: Value, axis: int = -1) -> Value:
    return _added(x, _handle(x).log_softmax(_axis(x, axis)))


def layer_norm(x: Value, epsilon: Operand = 1e-5) -> Value:
    """To mean 0 and variance 1 along the last axis, with no scale or bias."""
    return _added(x, _handle(x).layer_norm(_scalar_beside(x, epsilon)))


def attention(
    q: Value, k: Operand, v: Operand, scale: Operand, mask: "Operand | None" = None
) -> Value:
    """softmax(q @ transposed k * scale + mask) @ v, for q [..., M, D] and k [..., N, D]."""
    dtype = checked_value(q).dtype
    keys, values = _beside(q, k, dtype), _beside(q, v, dtype)
    added = None if mask is None else _beside(q, mask, dtype)
    return _added(q, _handle(q).attention(keys, values, _scalar_beside(q, scale), added))


def conv(
    x: Value,
    weights: Operand,
    *,
    strides: PerAxis = 1,
    dilations: PerAxis = 1,
    low: Padding = 0,
    high: Padding = 0,
    groups: int = 1,
) -> Value:
    """The weights are [window..., C / groups, filters]. `low` and `high` pad with zeros."""
    sliding = _sliding(x, 1, strides, dilations, low, high)
    return _added(x, _handle(x).conv(_beside(x, weights, x.dtype), sliding, integer(groups)))


def max_pool(
    x: Value,
    sizes: PerAxis,
    *,
    strides: PerAxis = 1,
    dilations: PerAxis = 1,
    low: Padding = 0,
    high: Padding = 0,
) -> Value:
    return _added(x, _handle(x).pool("max_pool", _sliding(x, sizes, strides, dilations, low, high)))


def sum_pool(
    x: Value,
    sizes: PerAxis,
    *,
    strides: PerAxis = 1,
    dilations: PerAxis = 1,
    low: Padding = 0,
    high: Padding = 0,
) -> Value:
    return _added(x, _handle(x).pool("sum_pool", _sliding(x, sizes, strides, dilations, low, high)))


def windows(
    x: Value,
    sizes: PerAxis,
    *,
    strides: PerAxis = 1,
    dilations: PerAxis = 1,
    low: Padding = 0,
    high: Padding = 0,
    fill: float = 0,
) -> Value:
    """Returns [N, positions..., window..., C], after padding with `fill`."""
    sliding = _sliding(x, sizes, strides, dilations, low, high)
    return _added(x, _handle(x).windows(sliding, float(fill)))


# Ordering.


def running_sum(x: Value, axis: int) -> Value:
    return _added(x, _handle(x).running_total("running_sum", _axis(x, axis)))


def running_product(x: Value, axis: int) -> Value:
    return _added(x, _handle(x).running_total("running_product", _axis(x, axis)))


def arg_sort(
    keys: Value, axis: int = -1, count: Size | None = None, descending: bool = False
) -> Value:
    """Returns the positions of the first `count` keys in sorted order. The sort is stable."""
    along = _axis(keys, axis)
    kept = dim_handle(keys.shape[along] if count is None else count)
    return _added(keys, _handle(keys).arg_sort(along, kept, bool(descending)))


def search_sorted(rows: Value, values: Operand) -> Value:
    """For each value, counts the elements of its sorted row that are no greater."""
    return _added(rows, _handle(rows).search_sorted(_beside(rows, values, rows.dtype)))


def scatter(
    x: Value,
    indices: Operand,
    updates: Operand,
    axis: int,
    combine: Literal["sum", "product", "min", "max"] | None = None,
) -> Value:
    """Places each update at its index along the axis, or combines it with the element there."""
    name = "scatter" if combine is None else f"scatter_{combine}"
    operands = _beside(x, indices, "int64"), _beside(x, updates, x.dtype)
    return _added(x, _handle(x).scatter(name, *operands, _axis(x, axis)))


def update_slice(
    x: Value, start: Operand, updates: Operand, axis: int, *, wraps: bool = False
) -> Value:
    """Replaces the elements from `start` on along the axis, in place if x has no later use.

    `start` is a scalar, or has x's rank with size 1 along the axis. With `wraps`, the updates
    continue at the axis's beginning.
    """
    starts = _beside(x, start, "int64")
    if not starts.shape():
        starts = starts.reshape(dim_handles([1] * x.ndim))
    new = _beside(x, updates, x.dtype)
    return _added(x, _handle(x).update_slice(starts, new, _axis(x, axis), bool(wraps)))


# Sparse matrices are in compressed rows, as SciPy's (data, indices, indptr).


def sparse_matmul(matrix: Sequence[Operand], dense: Value) -> Value:
    """Multiplies (values, columns, starts) by a dense matrix."""
    values, columns, starts = _sparse_beside(dense, matrix, checked_value(dense).dtype)
    return _added(dense, values.sparse_matmul(columns, starts, _handle(dense)))


def sparse_transpose(matrix: Sequence[Operand], columns: Size) -> tuple[Value, ...]:
    """Returns (values, columns, starts) of the transpose of a matrix with so many columns."""
    x = first_value(matrix)
    values, indices, starts = _sparse_beside(x, matrix, "float32")
    results = values.sparse_transpose(indices, starts, dim_handle(columns))
    return tuple(_added(x, each) for each in results)


def _sparse_beside(x: Value, matrix: Sequence[Operand], like: str) -> list[_native.Value]:
    values, columns, starts = matrix
    return [_beside(x, values, like), _beside(x, columns, "int64"), _beside(x, starts, "int64")]


def _handle(x: Value) -> _native.Value:
    return checked_value(x)._handle


def _added(x: Value, result: _native.Value) -> Value:
    return x.graph._wrap(result)


def _beside(x: Value, operand: Operand, like: str) -> _native.Value:
    """Returns another operand in the graph of `x`. Python's numbers take the type `like`."""
    return checked_value(x).graph._operand(operand, like)._handle


def _scalar_beside(x: Value, scalar: Operand) -> _native.Value:
    """A 16-bit float could not hold an epsilon, so the scalars of layers are wider."""
    return _beside(x, scalar, "float64" if x.dtype == "float64" else "float32")


def _axes(x: Value, axes: Axes | None) -> list[int]:
    rank = checked_value(x).ndim
    return list(range(rank)) if axes is None else _native.resolve_axes(integers(axes), rank)


def _axis(x: Value, axis: int) -> int:
    return _axes(x, [axis])[0]


def _each_axis(x: Value, sizes: Sequence[Size]) -> list[_native.Dim]:
    handles = dim_handles(sizes)
    if len(handles) != checked_value(x).ndim:
        raise Error(f"{sizes} must have one size for each axis of {x!r}")
    return handles


def _reduce(name: str, x: Value, axes: Axes | None, keepdims: bool) -> Value:
    reduced = _axes(x, axes)
    result = _added(x, _handle(x).reduce(name, reduced))
    return result if keepdims else squeeze(result, reduced)


def _position_of_extreme(name: str, x: Value, axis: int, keepdims: bool) -> Value:
    result = _added(x, _handle(x).position_of_extreme(name, _axis(x, axis), False))
    return result if keepdims else squeeze(result, axis)


def _sliding(
    x: Value, sizes: PerAxis, strides: PerAxis, dilations: PerAxis, low: Padding, high: Padding
) -> _native.Sliding:
    count = checked_value(x).ndim - 2
    if count < 1:
        raise Error(f"{x!r} is no image, which is [N, spatial axes..., C]")

    def copies(given: object) -> int:
        return 1 if isinstance(given, Iterable) else count

    return _native.Sliding(
        integers(sizes) * copies(sizes),
        integers(strides) * copies(strides),
        integers(dilations) * copies(dilations),
        dim_handles(low) * copies(low),
        dim_handles(high) * copies(high),
    )
