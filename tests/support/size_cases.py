"""Models with open sizes, in the forms that exporters write them. None needs an option."""

import numpy as np

from support.control_cases import ControlCase, floats
from support.onnx_models import random_tensor


def tensors(*shapes):
    return tuple(random_tensor(*shape, seed=seed) for seed, shape in enumerate(shapes))


SIZE_CASES = {
    "one-name-two-sizes": ControlCase(
        "g (float[n] a, float[n] b) => (float[?] y) { y = Concat<axis = 0>(a, b) }",
        [tensors([3], [0]), tensors([0], [0]), tensors([2], [700])],
    ),
    "names-that-name-nothing": ControlCase(
        "g (float[None, None] x) => (float[?, ?] y) { y = Softmax(x) }",
        [tensors([2, 5]), tensors([0, 3]), tensors([1, 5000])],
    ),
    "either-side-broadcasts": ControlCase(
        "g (float[a, b] x, float[c, d] z) => (float[?, ?] y) { y = Sub(x, z) }",
        [
            tensors([3, 40], [3, 40]),
            tensors([1, 40], [3, 1]),
            tensors([3, 1], [1, 1]),
            tensors([0, 2], [1, 2]),
        ],
    ),
    "two-broadcasts-agree": ControlCase(
        """g (float[2, a] x, float[2, b] z, float[2, c] w) => (float[?, ?] y, float[?, ?] y2) {
            first = Mul(x, z)
            second = Max(first, w)
            y = Concat<axis = 0>(first, second)
            third = Add(x, w)
            y2 = Concat<axis = 0>(third, first)
        }""",
        [tensors([2, 1], [2, 7], [2, 7]), tensors([2, 5], [2, 1], [2, 1])],
    ),
    "two-broadcasts-have-as-many-elements": ControlCase(
        """g (float[a, b] x, float[c, d] z, float[e, f] w) => (float[?, ?] y) {
            first = Mul(x, z)
            second = Add(x, w)
            shape = Shape(second)
            y = Reshape(first, shape)
        }""",
        [
            tensors([1, 1], [3, 4], [3, 4]),
            tensors([3, 4], [1, 1], [3, 1]),
            tensors([1, 1], [3, 4], [2, 6]),
        ],
    ),
    "a-size-broadcasts-to-a-constant": ControlCase(
        """g (float[n, 2] x) => (float[?, ?] y) <float[3, 2] c = {1, 0, -1, 0, 2, -2}> {
            y = Min(x, c)
        }""",
        [tensors([1, 2]), tensors([3, 2])],
    ),
    "product": ControlCase(
        "g (float[a, b, c] x, float[d, e, f] z) => (float[?, ?, ?] y) { y = MatMul(x, z) }",
        [
            tensors([2, 1, 9], [2, 9, 70]),
            tensors([1, 67, 300], [3, 300, 5]),
            tensors([2, 0, 4], [1, 4, 3]),
        ],
    ),
    "feature-pyramid": ControlCase(
        """g (float[1, 1, h] x) => (float[1, 1, ?] y) <float[3] twice = {1, 1, 2}> {
            fine = MaxPool<kernel_shape = [3], strides = [2], pads = [1, 1]>(x)
            coarse = MaxPool<kernel_shape = [3], strides = [2], pads = [1, 1]>(fine)
            grown = Resize(coarse, , twice)
            y = Add(fine, grown)
        }""",
        [tensors([1, 1, length]) for length in (4, 63, 64, 1000)],
    ),
    "padding-to-windows": ControlCase(
        """g (float[h, 4] x) => (float[?, 4, 4] y)
          <int64[1] zero = {0}, int64[1] four = {4}, int64[3] windows = {-1, 4, 4}> {
            height = Shape<end = 1>(x)
            over = Mod(height, four)
            short = Sub(four, over)
            added = Mod(short, four)
            pads = Concat<axis = 0>(zero, zero, added, zero)
            padded = Pad(x, pads)
            y = Reshape(padded, windows)
        }""",
        [tensors([height, 4]) for height in (1, 8, 13)],
    ),
    "root-of-a-size": ControlCase(
        """g (float[n] x) => (float[?, ?] y) {
            length = Shape(x)
            area = Cast<to = 1>(length)
            root = Sqrt(area)
            side = Cast<to = 7>(root)
            square = Concat<axis = 0>(side, side)
            y = Reshape(x, square)
        }""",
        [tensors([length]) for length in (1, 49, 196)],
    ),
    "resize-by-an-input": ControlCase(
        """g (float[1, 1, n] x, float[3] scales) => (float[1, 1, ?] y) {
            y = Resize<mode = "linear">(x, , scales)
        }""",
        [
            (random_tensor(1, 1, length), floats(1, 1, scale))
            for length, scale in [(5, 2), (7, 1.5), (600, 1 / 300)]
        ],
    ),
    "predicted-durations": ControlCase(
        """g (float[n, 2] x, int64[n] durations) => (float[?, 2] y)
          <int64 zero = {0}, int64 one = {1}, int64[1] last = {1}> {
            ends = CumSum(durations, zero)
            total = ReduceSum<keepdims = 0>(durations)
            frames = Range(zero, total, one)
            column = Unsqueeze(frames, last)
            is_past = GreaterOrEqual(column, ends)
            counts = Cast<to = 7>(is_past)
            sources = ReduceSum<keepdims = 0>(counts, last)
            y = Gather(x, sources)
        }""",
        [
            (random_tensor(len(durations), 2), np.array(durations))
            for durations in ([2, 0, 3], [900], [0, 0])
        ],
    ),
    "top-k-of-an-input": ControlCase(
        "g (float[n] x, int64[1] k) => (float[?] y, int64[?] i) { y, i = TopK(x, k) }",
        [(random_tensor(length), [k]) for length, k in [(5, 5), (300, 7), (4, 0)]],
    ),
    "loop-over-a-length": ControlCase(
        """g (float[t, 4] x) => (float[?, 3] y, int64 end, float[4, 3] same) <
            int64 zero = {0},
            int64 one = {1},
            float[4, 3] weights = {1, 0, -1, 2, 0, 1, -2, 1, 0, 1, 1, 3}
        > {
            shape = Shape(x)
            length = Gather(shape, zero)
            starts = Less(zero, length)
            same, end, y = Loop(, starts, weights, zero) <
                body = b (int64 n, bool go, float[4, 3] w, int64 i)
                       => (bool on, float[4, 3] again, int64 next, float[3] row) {
                    again = Identity(w)
                    next = Add(i, one)
                    on = Less(next, length)
                    picked = Gather(x, i)
                    row = MatMul(picked, w)
                }>
        }""",
        [tensors([steps, 4]) for steps in (1, 5, 300)],
    ),
    "a-state-that-broadcasts-and-is-stacked": ControlCase(
        """g (float[a, 2] start, float[t, b, 2] x) => (float[?, ?, 2] y) {
            end, y = Scan(start, x) <
                num_scan_inputs = 1,
                body = s (float[?, 2] h, float[?, 2] row) => (float[?, 2] next, float[?, 2] kept) {
                    next = Add(h, row)
                    kept = Neg(next)
                }>
        }""",
        [tensors([3, 2], [5, 3, 2]), tensors([3, 2], [40, 1, 2])],
    ),
    "a-branch-that-suits-only-its-own-runs": ControlCase(
        """g (bool joins, float[n, k] x, float[m, l] past) => (float[?, ?] y) {
            y = If(joins) <
                then_branch = t () => (float[?, ?] a) { a = Concat<axis = 0>(past, x) },
                else_branch = e () => (float[?, ?] b) { b = Neg(x) }>
        }""",
        [(True, *tensors([1, 4], [6, 4])), (False, *tensors([3, 4], [0, 9]))],
    ),
}
