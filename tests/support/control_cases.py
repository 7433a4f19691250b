"""Models whose branches, loops and sizes are decided as they run, in ONNX's text syntax."""

from dataclasses import dataclass

import numpy as np
import onnx.parser

from support.onnx_models import random_tensor


@dataclass(frozen=True)
class ControlCase:
    text: str
    # The inputs of each run of one artifact, in the graph's order.
    runs: list[tuple]
    options: tuple[str, ...] = ()

    def model(self):
        return parse_graph(self.text)

    def inputs(self):
        names = [each.name for each in self.model().graph.input]
        return [dict(zip(names, map(np.asarray, run), strict=True)) for run in self.runs]


def parse_graph(text, opset=18):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> {text}')


def floats(*values):
    return np.array(values, np.float32)


def boxes(batches, count, seed):
    """Returns corners in either order, close enough together for many boxes to overlap."""
    centres = random_tensor(batches, count, 2, seed=seed)
    sizes = random_tensor(batches, count, 2, seed=seed + 1) * 0.3 + [1, -1]
    return np.concatenate([centres - sizes, centres + sizes], axis=2, dtype=np.float32)


def few_values(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 2, shape).astype(np.float32)


CONTROL_CASES = {
    "if-on-data": ControlCase(
        """g (float[4] x, int64 i) => (float[?] y, float[4] z) {
            four = Constant<value_int = 4>()
            inside = Less(i, four)
            y, z = If(inside) <
                then_branch = t () => (float[?] a, float[4] b) {
                    picked = Gather(x, i)
                    axes = Constant<value_ints = [0]>()
                    a = Unsqueeze(picked, axes)
                    b = Relu(x)
                },
                else_branch = e () => (float[?] c, float[4] d) {
                    c = Concat<axis = 0>(x, x)
                    d = Identity(x)
                }>
        }""",
        [(random_tensor(4), 2), (random_tensor(4), 9)],
    ),
    "if-on-a-dim": ControlCase(
        """g (float[n] x) => (float[n] y) {
            size = Size(x)
            two = Constant<value_int = 2>()
            long = Greater(size, two)
            y = If(long) <
                then_branch = t () => (float[n] a) { a = Neg(x) },
                else_branch = e () => (float[n] b) { b = Exp(x) }>
        }""",
        [(random_tensor(2),), (random_tensor(3),)],
        ("--dim=n=1..8",),
    ),
    "ranges-of-inputs": ControlCase(
        """g (int64 first, int64 limit, int64 step, float low, float high)
              => (int64[?] whole, float[?] real) {
            one = Constant<value_float = 1.0>()
            [integers] whole = Range(first, limit, step)
            [floats] real = Range(low, high, one)
        }""",
        [
            (2**40, -(2**40), -(2**38), *floats(0.2, 3.2)),
            (3, 11, 3, *floats(0.1, 3.1)),
            (3, 3, 1, *floats(2, -1)),
        ],
        ("--dim=integers=0..9", "--dim=floats=0..9"),
    ),
    "counted-loop": ControlCase(
        """g (int64 count, float[2, 3] x, float[3, 3] w) => (float[2, 3] y, float[?, 2, 3] all) {
            y, all = Loop(count, , x) <
                body = b (int64 i, bool go, float[2, 3] h)
                       => (bool on, float[2, 3] next, float[2, 3] row) {
                    on = Identity(go)
                    product = MatMul(h, w)
                    step = Cast<to = 1>(i)
                    row = Add(product, step)
                    next = Tanh(row)
                }>
        }""",
        [(count, random_tensor(2, 3), random_tensor(3, 3)) for count in (1, 6, 40)],
        ("--dim=count=0..40",),
    ),
    "while-loop": ControlCase(
        """g (float x) => (float y, float[?] path) {
            one = Constant<value_float = 1.0>()
            start = Greater(x, one)
            [collatz] y, path = Loop(, start, x) <
                body = b (int64 i, bool go, float n) => (bool on, float next, float row) {
                    two = Constant<value_float = 2.0>()
                    rest = Mod<fmod = 1>(n, two)
                    odd = Equal(rest, one)
                    next = If(odd) <
                        then_branch = t () => (float up) { up = Sum(n, n, n, one) },
                        else_branch = e () => (float down) { down = Div(n, two) }>
                    row = Identity(next)
                    on = Greater(next, one)
                }>
        }""",
        [(np.float32(start),) for start in (1, 2, 27)],
        ("--dim=collatz=0..200",),
    ),
    "growing-loop": ControlCase(
        """g (float[n] x, float limit) => (float[?] y) {
            most = Constant<value_int = 12>()
            start = Constant<value = bool {1}>()
            y = Loop(most, start, x) <
                body = b (int64 i, bool go, float[?] seen) => (bool on, float[?] more) {
                    total = ReduceSum(seen)
                    more = Concat<axis = 0>(seen, total)
                    last = ReduceMax<keepdims = 0>(total)
                    on = Less(last, limit)
                }>
        }""",
        [(floats(1), np.float32(20)), (floats(1, 2, 3), np.float32(np.inf))],
        ("--dim=n=1..3",),
    ),
    "loop-that-appends": ControlCase(
        """g (float[n, 3] x) => (float[?] y) {
            rows = SplitToSequence<keepdims = 0>(x)
            count = SequenceLength(rows)
            none = SequenceEmpty()
            made = Loop(count, , none) <
                body = b (int64 i, bool go, seq(float[3]) old) => (bool on, seq(float[3]) new) {
                    on = Identity(go)
                    row = SequenceAt(rows, i)
                    soft = Softmax(row)
                    new = SequenceInsert(old, soft)
                }>
            y = ConcatFromSequence<axis = 0>(made)
        }""",
        [(random_tensor(rows, 3),) for rows in (1, 5)],
        ("--dim=n=1..6",),
    ),
    "scan": ControlCase(
        """g (float[2] h, float[2, n] x, float[n, 2] z) => (float[2] last, float[2, n] y) {
            last, y = Scan(h, x, z) <
                num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [0, 1],
                scan_output_axes = [1], scan_output_directions = [1],
                body = b (float[2] s, float[2] a, float[2] c) => (float[2] next, float[2] row) {
                    scaled = Mul(s, a)
                    next = Add(scaled, c)
                    row = Sub(next, a)
                }>
        }""",
        [(floats(1, 2), random_tensor(2, n), random_tensor(n, 2, seed=1)) for n in (1, 9)],
        ("--dim=n=1..9",),
    ),
    "two-selections-by-one-mask": ControlCase(
        """g (float[n, 3] x, float[n, 3] w) => (float[?] y, int64[2, ?] at) {
            zero = Constant<value_float = 0.0>()
            mask = Greater(x, zero)
            again = Greater(x, zero)
            at = NonZero(mask)
            other = NonZero(again)
            first = Transpose(at)
            second = Transpose(other)
            a = GatherND(x, first)
            b = GatherND(w, second)
            y = Mul(a, b)
        }""",
        [(x, x + 1) for x in (random_tensor(7, 3), -np.ones((2, 3), np.float32))],
        ("--dim=n=1..9",),
    ),
    "compress": ControlCase(
        """g (float[3, 5] x, bool[4] keep) => (float[3, ?] y, float[?] flat) {
            y = Compress<axis = -1>(x, keep)
            flat = Compress(x, keep)
        }""",
        [(random_tensor(3, 5), keep) for keep in ([True, False, True, True], [False] * 4)],
    ),
    "unique": ControlCase(
        """g (float[n, 3] x) => (float[?] y, int64[?] first, int64[?] inverse, int64[?] counts,
             float[?, 3] y2, int64[?] first2, int64[?] inverse2, int64[?] counts2) {
            y, first, inverse, counts = Unique(x)
            y2, first2, inverse2, counts2 = Unique<axis = 0, sorted = 0>(x)
        }""",
        [(few_values(rows, 3),) for rows in (1, 12)],
        ("--dim=n=1..12",),
    ),
    "suppression": ControlCase(
        """g (float[2, n, 4] boxes, float[2, 3, n] scores, int64[1] most, float[1] least)
             => (int64[?, 3] y) {
            overlap = Constant<value_floats = [0.3]>()
            y = NonMaxSuppression(boxes, scores, most, overlap, least)
        }""",
        [
            (boxes(2, n, n), random_tensor(2, 3, n), [most], floats(least))
            for n, most, least in [(30, 2**62, -1), (30, 3, 0), (5, 0, 0), (1, 2, 9)]
        ],
        ("--dim=n=1..30",),
    ),
    "slice-at-run-time": ControlCase(
        """g (float[6] x, int64[1] start, int64[1] end) => (float[?] y) {
            y = Slice(x, start, end)
        }""",
        [(random_tensor(6), [start], [end]) for start, end in [(1, 4), (-2, 2**62), (5, -9)]],
    ),
}
