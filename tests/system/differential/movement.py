"""Generators for the operators that make, move and pick elements."""

import math

import numpy as np
from onnx import numpy_helper

from system.differential.draw import DTYPES, generates, type_code


def data(d, least_rank=1, most_rank=4, empty=True):
    return d.tensor(d.shape(least_rank, most_rank, empty), special=True)


def resized(shape, axis, size):
    shape = list(shape)
    shape[axis] = size
    return shape


@generates("Shape", "Size")
def shape_of(d):
    return d.node(data(d, 0), start=d.maybe(d.integer(-5, 5)), end=d.maybe(d.integer(-5, 5)))


@generates("Constant")
def constant(d):
    return d.node(value=numpy_helper.from_array(d.tensor(dtype=np.float32, special=True)))


@generates("ConstantOfShape")
def constant_of_shape(d):
    return d.node(d.shape(), value=d.maybe(numpy_helper.from_array(d.tensor([1], d.pick(*DTYPES)))))


@generates("EyeLike")
def eye_like(d):
    return d.node(data(d, 2, 2), k=d.integer(-4, 4), dtype=d.maybe(type_code(np.int32)))


@generates("Range")
def arithmetic_range(d):
    dtype = d.dtype()
    step = d.pick(-3, -1, 1, 2) * (0.75 if dtype.kind == "f" else 1)
    return d.node(*(np.array(each, dtype) for each in (d.integer(-9, 9), d.integer(-9, 9), step)))


@generates("Reshape")
def reshape(d):
    x = data(d, 1, empty=False)
    shape = d.pick([-1], [0, -1], list(x.shape[::-1]), [1, -1, x.shape[-1]])
    return d.node(x, shape, allowzero=int(0 not in shape and d.flag()))


@generates("Flatten")
def flatten(d):
    x = data(d)
    return d.node(x, axis=d.pick(x.ndim, d.axis(x.ndim)))


@generates("Squeeze")
def squeeze(d):
    shape = d.shape(1)
    axes = d.axes(len(shape))
    for axis in axes:
        shape[axis] = 1
    return d.node(d.tensor(shape), axes=d.maybe(axes))


@generates("Unsqueeze")
def unsqueeze(d):
    rank = d.integer(1, 4)
    axes = d.axes(rank)
    return d.node(data(d, rank - len(axes), rank - len(axes)), axes=axes)


@generates("Transpose")
def transpose(d):
    x = data(d)
    return d.node(x, perm=d.maybe(d.random.permutation(x.ndim)))


@generates("Expand")
def expand(d):
    shape = d.shape()
    return d.node(d.tensor(d.broadcasting_to(shape)), d.pick(shape, d.broadcasting_to(shape)))


@generates("Tile")
def tile(d):
    x = data(d, 1, 3)
    return d.node(x, d.integers(0, 3, x.ndim))


@generates("Concat")
def concat(d):
    x = data(d)
    axis = d.axis(x.ndim)
    others = [
        d.tensor(resized(x.shape, axis, size), x.dtype)
        for size in d.integers(0, 3, d.integer(0, 5))
    ]
    return d.node(x, *others, axis=axis)


@generates("Split")
def split(d):
    shape, count = d.shape(1, empty=False), d.integer(1, 3)
    axis = d.axis(len(shape))
    if d.flag():
        sizes = [*d.integers(0, 3, count - 1), 2]
        x = d.tensor(resized(shape, axis, sum(sizes)))
        return d.node(x, split=sizes, axis=axis, outputs=count)
    x = d.tensor(resized(shape, axis, 3 * count - d.flag() * d.has("num_outputs")))
    return d.node(x, axis=axis, num_outputs=count, outputs=count)


@generates("Slice")
def strided_slice(d):
    x = data(d)
    axes = d.axes(x.ndim)
    starts = [d.integer(-x.shape[axis], 6) for axis in axes]
    ends = [d.pick(d.integer(-6, 6), 2**62, -(2**62)) for _ in axes]
    steps = d.maybe([d.pick(1, 2, 3, -1, -2) for _ in axes])
    return d.node(x, starts=starts, ends=ends, axes=axes, steps=steps)


@generates("Pad")
def pad(d):
    mode = d.pick("constant", "edge", "reflect", "wrap" if d.opset >= 19 else "constant")
    x = data(d, 1, 3, empty=mode == "constant")
    axes = d.maybe(d.axes(x.ndim)) if d.has("axes") else None
    sizes = [x.shape[axis] for axis in axes or range(x.ndim)] * 2
    pads = [d.integer(0, size - 1 if mode == "reflect" else 4) for size in sizes]
    if mode == "constant" and sizes[0] > 1 and d.flag():
        pads[0] = -1
    fill = d.maybe(d.tensor([], x.dtype))
    return d.node(x, pads=pads, mode=mode, axes=axes, value=fill, constant_value=fill)


@generates("CenterCropPad")
def center_crop_pad(d):
    x = data(d, 1, 3, empty=False)
    axes = d.maybe(d.axes(x.ndim))
    return d.node(x, d.integers(1, 8, len(axes or x.shape)), axes=axes)


@generates("DepthToSpace", "SpaceToDepth")
def blocks(d):
    block = d.integer(1, 3)
    shape = np.array(d.integers(1, 3, 4)) * [1, block * block, block, block]
    return d.node(d.tensor(shape), blocksize=block, mode=d.pick("DCR", "CRD"))


@generates("Trilu")
def triangle(d):
    return d.node(data(d, 2), d.maybe(d.integer(-6, 6)), upper=d.flag())


@generates("ReverseSequence")
def reverse_sequence(d):
    x, time = data(d, 2, empty=False), d.flag()
    lengths = d.integers(1, x.shape[time], x.shape[1 - time])
    return d.node(x, lengths, time_axis=time, batch_axis=1 - time)


@generates("OneHot")
def one_hot(d):
    depth = d.integer(1, 5)
    indices = d.indices(depth, d.shape(1, 3))
    values = d.tensor([2], d.pick(np.float32, np.int64))
    return d.node(indices, depth, values, axis=d.maybe(d.axis(indices.ndim + 1)))


@generates("Gather")
def gather(d):
    x = data(d, 1, 3, empty=False)
    axis = d.axis(x.ndim)
    return d.node(x, d.indices(x.shape[axis], d.shape(0, 2), d.dtype(1)), axis=axis)


def element_indices(d, x, axis):
    shape = d.pick(x.shape, [d.integer(1, size) for size in x.shape])
    return d.indices(x.shape[axis], resized(shape, axis, d.integer(0, 7)), d.dtype(1))


def index_tuples(d, sizes, shape):
    return np.stack([d.indices(size, shape) for size in sizes], axis=-1)


@generates("GatherElements")
def gather_elements(d):
    x = data(d, 1, 3, empty=False)
    axis = d.axis(x.ndim)
    return d.node(x, element_indices(d, x, axis), axis=axis)


@generates("GatherND")
def gather_nd(d):
    x = data(d, empty=False)
    batch = d.integer(0, x.ndim - 1) if d.has("batch_dims") else 0
    sizes = x.shape[batch : d.integer(batch + 1, x.ndim)]
    indices = index_tuples(d, sizes, [*x.shape[:batch], *d.shape(0, 2, empty=False)])
    return d.node(x, indices, batch_dims=batch)


def scatter_reduction(d):
    return d.pick(*["none", "add", "mul", "min", "max"][: 5 if d.opset >= 18 else 3])


@generates("Scatter", "ScatterElements")
def scatter_elements(d):
    x = d.tensor(d.shape(1, 3, empty=False))
    axis = d.axis(x.ndim)
    indices = element_indices(d, x, axis)
    updates = d.tensor(indices.shape, x.dtype)
    return d.node(x, indices, updates, axis=axis, reduction=scatter_reduction(d))


@generates("ScatterND")
def scatter_nd(d):
    x = d.tensor(d.shape(1, 3, empty=False))
    depth, places = d.integer(1, x.ndim), d.shape(1, 2)
    updates = d.tensor([*places, *x.shape[depth:]], x.dtype)
    return d.node(
        x, index_tuples(d, x.shape[:depth], places), updates, reduction=scatter_reduction(d)
    )


@generates("TensorScatter")
def tensor_scatter(d):
    cache = data(d, 2, empty=False)
    axis, mode = d.integer(1, cache.ndim - 1), d.pick("linear", "circular")
    room = cache.shape[axis]
    count = d.integer(1, room)
    starts = d.integers(0, room - count if mode == "linear" else 2 * room, len(cache))
    update = d.tensor(resized(cache.shape, axis, count), cache.dtype)
    return d.node(cache, update, d.maybe(starts), axis=d.signed(axis, cache.ndim), mode=mode)


@generates("Col2Im")
def columns_to_image(d):
    rank = d.integer(2, 3)
    image, block = d.integers(5, 7, rank), d.integers(1, 3, rank)
    strides, dilations, pads = (
        d.integers(1, 3, rank),
        d.integers(1, 2, rank),
        d.integers(0, 2, 2 * rank),
    )
    count = math.prod(
        (image[i] + pads[i] + pads[rank + i] - (block[i] - 1) * dilations[i] - 1) // strides[i] + 1
        for i in range(rank)
    )
    x = d.tensor([d.integer(1, 2), 2 * math.prod(block), count], np.float32)
    return d.node(x, image, block, strides=strides, dilations=dilations, pads=pads)


@generates("TfIdfVectorizer")
def n_grams(d):
    tokens = np.array(d.random.integers(0, 3, d.pick([9], [2, 7], [3, 1])), d.dtype())
    shortest, weights = d.integer(1, 3), d.maybe(d.uniform(0, 1, 6))
    return d.node(
        tokens,
        mode=d.pick("TF", "IDF", "TFIDF"),
        pool_int64s=[0, 2, 0, 1, 2, 2, 1, 0, 0, 1, 2],
        ngram_counts=[0, 2, 8],
        ngram_indexes=d.random.permutation(6) if weights is None else list(range(6)),
        weights=weights,
        min_gram_length=shortest,
        max_gram_length=d.integer(shortest, 3),
        max_skip_count=d.integer(0, 3),
    )
