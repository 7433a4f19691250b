"""Generators for convolutions, pools, resampling and normalisation."""

import math

import numpy as np

from system.differential.draw import FLOATS, generates

SAME = ["SAME_UPPER", "SAME_LOWER"]


def floats(d, *shape):
    return d.tensor(shape, np.float32)


def image(d, rank, channels=None, dtype=np.float32):
    sizes = d.integers(5, 8 if rank < 3 else 6, rank)
    return d.tensor([d.integer(1, 2), channels or d.integer(1, 3), *sizes], dtype)


def sliding(d, rank, automatic=True):
    """Padding is smaller than the kernel, so that no window is empty."""
    kernel = d.integers(1, 3, rank)
    attributes = {"kernel_shape": kernel, "strides": d.integers(1, 3, rank)}
    if automatic and d.integer(0, 2) == 0:
        strides = [d.integer(1, size) for size in kernel]
        return attributes | {"auto_pad": d.pick("VALID", *SAME), "strides": strides}
    pads = [d.integer(0, size - 1) for size in kernel * 2]
    return attributes | {"pads": pads, "dilations": d.integers(1, 2, rank)}


@generates("Conv", "ConvTranspose")
def convolution(d):
    rank, (group, inputs, filters) = d.integer(1, 3), d.integers(1, 3, 3)
    window = sliding(d, rank)
    if d.operator == "Conv":
        weights = floats(d, group * filters, inputs, *window["kernel_shape"])
    else:
        weights = floats(d, group * inputs, filters, *window["kernel_shape"])
        if "pads" in window:
            window["output_padding"] = [d.integer(0, step - 1) for step in window["strides"]]
    bias = d.maybe(floats(d, group * filters))
    return d.node(image(d, rank, group * inputs), weights, bias, group=group, **window)


@generates("DeformConv")
def deformable_convolution(d):
    group, offset_group = d.integers(1, 2, 2)
    x, window = image(d, 2, 4), sliding(d, 2, automatic=False)
    kernel, pads = np.array(window["kernel_shape"]), np.array(window["pads"])
    travel = x.shape[2:] + pads[:2] + pads[2:] - (kernel - 1) * window["dilations"] - 1
    outputs, taps = travel // window["strides"] + 1, offset_group * kernel.prod()
    return d.node(
        x,
        floats(d, 2, 4 // group, *kernel),
        floats(d, len(x), 2 * taps, *outputs),
        d.maybe(floats(d, 2)),
        d.maybe(floats(d, len(x), taps, *outputs)),
        group=group,
        offset_group=offset_group,
        **window,
    )


@generates("AveragePool", "LpPool", "MaxPool")
def pool(d):
    rank = d.integer(1, 3)
    window = sliding(d, rank)
    return d.node(
        image(d, rank),
        ceil_mode=d.flag() if "pads" in window else None,
        count_include_pad=d.flag(),
        p=d.integer(1, 3),
        storage_order=d.flag(),
        outputs=d.integer(1, 2),
        **window,
    )


@generates("GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool")
def global_pool(d):
    return d.node(image(d, d.integer(1, 3)), p=d.integer(1, 3))


@generates("MaxUnpool")
def unpool(d):
    x = image(d, d.integer(1, 2))
    shape = [*x.shape[:2], *(2 * size + 1 for size in x.shape[2:])]
    indices = d.random.permutation(math.prod(shape))[: x.size].reshape(x.shape)
    window = {"kernel_shape": [3] * (x.ndim - 2), "strides": [2] * (x.ndim - 2)}
    return d.node(x, indices, d.maybe(shape), **window)


@generates("Resize", "Upsample")
def resize(d):
    x = image(d, 2, 1)
    scales = np.array([1, 1, *(d.pick(1, 1.25, 2, 3, 0.75, 0.5) for _ in range(2))], np.float32)
    if d.opset < 11:
        return d.node(x, scales=np.maximum(scales, 1), mode=d.pick("nearest", "linear"))
    modes = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    coordinates = d.pick(*modes, "tf_crop_and_resize", *["half_pixel_symmetric"] * (d.opset >= 19))
    mode, is_cropped = d.pick("nearest", "linear", "cubic"), coordinates == "tf_crop_and_resize"
    roi = np.array([0, 0, *d.uniform(-0.2, 0.4, 2), 1, 1, *d.uniform(0.6, 1.2, 2)], np.float32)
    # Which pixel is nearest to a midpoint is a matter of rounding, unless the scales are exact.
    has_sizes = is_cropped or (mode != "nearest" and d.flag())
    if mode == "nearest":
        scales[2:] = [d.pick(0.5, 2, 4) for _ in range(2)]
    return d.node(
        x,
        roi if is_cropped else np.zeros(0, np.float32),
        np.zeros(0, np.float32) if has_sizes else scales,
        [*x.shape[:2], *d.integers(2, 11, 2)] if has_sizes else None,
        mode=mode,
        coordinate_transformation_mode=coordinates,
        nearest_mode=d.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        cubic_coeff_a=d.maybe(-0.5),
        exclude_outside=int(mode == "cubic" and d.flag()),
        antialias=int(mode != "nearest" and not is_cropped and d.flag()),
        extrapolation_value=d.maybe(7.0),
    )


@generates("GridSample")
def grid_sample(d):
    mode = d.pick("nearest", "linear", "cubic")
    rank = d.integer(2, 3) if d.opset >= 20 and mode != "cubic" else 2
    x = image(d, rank, 2)
    return d.node(
        x,
        d.uniform(-1.6, 1.6, [len(x), *d.integers(1, 3, rank), rank]),
        mode=f"bi{mode}" if d.opset < 20 and mode != "nearest" else mode,
        padding_mode=d.pick("zeros", "border", "reflection"),
        align_corners=d.flag(),
    )


@generates("AffineGrid")
def affine_grid(d):
    rank = d.integer(2, 3)
    size = [2, 1, *d.integers(2, 5, rank)]
    return d.node(floats(d, 2, rank, rank + 1), size, align_corners=d.flag())


@generates("MaxRoiPool", "RoiAlign")
def regions(d):
    x, count, bins = image(d, 2), d.integer(1, 4), d.integers(1, 3, 2)
    starts = d.uniform(-2, 6, [count, 2])
    boxes = np.hstack([starts, starts + d.uniform(0.1, 8, [count, 2])])
    batches, scale = d.integers(0, len(x) - 1, count), d.maybe(0.5)
    if d.operator == "MaxRoiPool":
        boxes = np.column_stack([batches, boxes]).astype(np.float32)
        return d.node(x, boxes, pooled_shape=bins, spatial_scale=scale)
    return d.node(
        x,
        boxes,
        batches,
        mode=d.pick("avg", "max"),
        output_height=bins[0],
        output_width=bins[1],
        sampling_ratio=d.integer(0, 2),
        spatial_scale=scale,
        coordinate_transformation_mode=d.pick("half_pixel", "output_half_pixel"),
    )


@generates("BatchNormalization")
def batch_normalization(d):
    x = image(d, d.integer(0, 2), dtype=d.dtype(among=FLOATS[1:]))
    scale, bias, mean = (d.tensor([x.shape[1]], x.dtype) for _ in range(3))
    variance = d.uniform(0.1, 2, x.shape[1], x.dtype)
    trains = int(d.has("training_mode") and d.flag())
    options = {
        "training_mode": trains,
        "momentum": 0.5 if trains else None,
        "outputs": 1 + 2 * trains,
    }
    return d.node(x, scale, bias, mean, variance, epsilon=d.maybe(0.01), **options)


@generates("GroupNormalization", "InstanceNormalization")
def group_normalization(d):
    x = image(d, d.integer(1, 2), 6)
    return d.node(x, floats(d, 6), floats(d, 6), num_groups=d.pick(1, 2, 6), epsilon=d.maybe(0.01))


@generates("LayerNormalization", "RMSNormalization")
def layer_normalization(d):
    x = d.tensor([*d.shape(0, 2, empty=False), 7], np.float32)
    axis = d.axis(x.ndim)
    scale, bias = floats(d, *x.shape[axis:]), d.maybe(floats(d, *x.shape[axis:]))
    return d.node(x, scale, B=bias, axis=axis, epsilon=d.maybe(0.01), outputs=d.pick(1, 3))


@generates("LpNormalization")
def lp_normalization(d):
    x = d.tensor(d.shape(1, empty=False))
    return d.node(x, axis=d.axis(x.ndim), p=d.integer(1, 2))


@generates("MeanVarianceNormalization")
def mean_variance_normalization(d):
    return d.node(image(d, 2), axes=d.pick(None, [2, 3], [0, 1, 2, 3]))


@generates("LRN")
def local_response_normalization(d):
    return d.node(
        image(d, 2, 4), size=d.pick(1, 3, 5), alpha=0.5, beta=d.maybe(0.5), bias=d.maybe(2.0)
    )
