"""Seeded tensor expressions with NumPy's results, and seeded schedules for them."""

import contextlib
import random
from dataclasses import dataclass, field

import numpy as np

import tenon
from tenon import te

THREAD_AXES = ["threadIdx.x", "threadIdx.y", "threadIdx.z"]
BLOCK_AXES = ["blockIdx.x", "blockIdx.y", "blockIdx.z"]


@dataclass
class Case:
    """`reads` has each computed tensor, after those that it reads."""

    draw: random.Random
    dtype: str
    placeholders: list = field(default_factory=list)
    arrays: list = field(default_factory=list)
    reads: dict = field(default_factory=dict)
    expected: np.ndarray | None = None

    def size(self):
        return self.draw.choice([1, 2, 3, 5, 7, 8, 12, 16, 17, 23, 33])

    def rows(self):
        """Returns a size that may be left open, and its value."""
        size = self.size()
        is_open = self.draw.random() < 0.3
        return te.var("rows", (self.draw.randint(0, 1), size + 6)) if is_open else size, size

    def input(self, shape, sizes=None, below=None):
        values = np.random.default_rng(self.draw.getrandbits(32))
        if below:
            array = values.integers(-below, below, sizes or shape).astype("int32")
        else:
            array = (values.standard_normal(sizes or shape) * 3).astype(self.dtype)
        self.placeholders.append(te.placeholder(shape, array.dtype))
        self.arrays.append(array)
        return self.placeholders[-1], array

    def compute(self, shape, element, *reads):
        tensor = te.compute(shape, element, f"t{len(self.reads)}")
        self.reads[tensor] = list(reads)
        return tensor

    @property
    def result(self):
        return list(self.reads)[-1]


def dense_layer(case):
    (m, rows), depth, n = case.rows(), case.size(), case.size()
    (a, x), (b, w) = case.input((m, depth), (rows, depth)), case.input((depth, n))
    k = te.reduce_axis((0, depth))
    product = case.compute((m, n), lambda i, j: te.sum(a[i, k] * b[k, j], k), a, b)
    if case.draw.random() < 0.5:
        return x @ w
    case.compute((m, n), lambda i, j: te.max(product[i, j] + 1, 0), product)
    return np.maximum(x @ w + 1, 0)


def padded_convolution(case):
    (n, length), channels, filters = case.rows(), case.draw.randint(1, 5), case.size()
    a, x = case.input((n, channels), (length, channels))
    b, w = case.input((3, channels, filters))
    padded = case.compute(
        (n + 2, channels), lambda i, c: te.if_then_else(te.all(i > 0, i <= n), a[i - 1, c], 0), a
    )
    t, c = te.reduce_axis((0, 3)), te.reduce_axis((0, channels))
    case.compute(
        ((n + 1) // 2, filters),
        lambda i, f: te.sum(padded[2 * i + t, c] * b[t, c, f], [t, c]),
        padded,
        b,
    )
    wide = np.pad(x, [(1, 1), (0, 0)])
    return sum(wide[tap : tap + length : 2] @ w[tap] for tap in range(3))


def stencils(case):
    (m, rows), n = case.rows(), case.size() + 2
    a, x = case.input((m, n), (rows, n))
    across = case.compute((m, n - 2), lambda i, j: a[i, j] + a[i, j + 2] * 2, a)
    down = case.compute(
        (m, n - 2),
        lambda i, j: across[te.max(i - 1, 0), j] - across[te.min(i + 1, m - 1), j],
        across,
    )
    case.compute((n - 2, m), lambda j, i: down[i, n - 3 - j] + across[i, j], down, across)
    first = x[:, :-2] + x[:, 2:] * 2
    edged = np.pad(first, [(1, 1), (0, 0)], "edge")
    return ((edged[:-2] - edged[2:])[:, ::-1] + first).T


def centred_rows(case):
    (m, rows), n = case.rows(), case.size() * 3
    a, x = case.input((m, n), (rows, n))
    k, r = te.reduce_axis((0, n)), te.reduce_axis((1, n))
    most = case.compute((m,), lambda i: te.max(a[i, k], axis=k), a)
    below = case.compute((m, n), lambda i, j: a[i, j] - most[i], a, most)
    case.compute((m,), lambda i: te.sum(below[i, r], r), below)
    return (x - x.max(1, keepdims=True))[:, 1:].sum(1, dtype=x.dtype)


def gathered_and_reshaped(case):
    m, n, count = case.size(), case.size(), case.size()
    (a, x), (at, where) = case.input((m, n)), case.input((count,), below=m)
    twice = case.compute((m, n), lambda i, j: a[i, j] * 2, a)
    picked = case.compute((count, n), lambda i, j: twice[at[i], j], twice, at)
    case.compute((count * n,), lambda i: picked[i // n, i % n] + i % 3, picked)
    return (x * 2)[where].ravel() + (np.arange(count * n) % 3).astype(x.dtype)


def total(case):
    (m, rows), n = case.rows(), case.size()
    a, x = case.input((m, n), (rows, n))
    i, j = te.reduce_axis((0, m)), te.reduce_axis((0, n))
    case.compute((), lambda: te.sum(a[i, j], [i, j]), a)
    return x.sum(dtype=x.dtype)


COMPUTATIONS = [
    dense_layer,
    dense_layer,
    padded_convolution,
    stencils,
    centred_rows,
    gathered_and_reshaped,
    total,
]


class Scheduler:
    """Applies random primitives, and lists those that were taken in `log`."""

    def __init__(self, case):
        self.draw, self.result = case.draw, case.result
        self.order = list(case.reads)
        self.reads = {tensor: list(reads) for tensor, reads in case.reads.items()}
        self.schedule = te.create_schedule(self.result)
        self.log = []
        # For each tensor that has loops, those at which another may be computed.
        self.places = {}
        # Of a statement, were all the unrolled loops nested. Drivers take long over many.
        self.copies = 1
        self.binds = self.draw.random() < 0.5
        for tensor in list(self.order):
            self.add_stages(tensor)
        for tensor in reversed(self.order):
            self.arrange(tensor)

    def chance(self, share):
        return self.draw.random() < share

    def do(self, owner, primitive, *arguments, **keywords):
        result = getattr(owner, primitive)(*arguments, **keywords)
        self.log.append((primitive, arguments, keywords))
        return result

    def insert(self, new, reads, reader):
        self.order.insert(self.order.index(reader), new)
        self.reads[new] = reads

    def add_stages(self, tensor):
        scopes = ["local", "shared"]
        for index, source in enumerate(self.reads[tensor]):
            while self.chance(0.3):
                cache = self.do(
                    self.schedule, "cache_read", source, self.draw.choice(scopes), tensor
                )
                self.insert(cache, [source], tensor)
                self.reads[tensor][index] = source = cache
        stage = self.schedule[tensor]
        if stage.op.reduce_axis and self.chance(0.35):
            loop = stage.fuse(*stage.op.reduce_axis)
            parts = stage.split(loop, self.draw.randint(1, 9))
            position = self.draw.randint(0, len(tensor.shape))
            new = self.do(self.schedule, "rfactor", tensor, self.draw.choice(parts), position)
        elif self.chance(0.35):
            new = self.do(self.schedule, "cache_write", tensor, self.draw.choice(scopes))
        else:
            return
        self.insert(new, self.reads[tensor], tensor)
        self.reads[tensor] = [new]
        if self.chance(0.2):
            self.add_stages(new)

    def readers_of(self, tensor):
        """Those with loops, seeing through the inlined."""
        direct = [each for each in self.order if any(x is tensor for x in self.reads[each])]
        return [y for x in direct for y in ([x] if x in self.places else self.readers_of(x))]

    def arrange(self, tensor):
        stage = self.schedule[tensor]
        around = []
        if tensor is not self.result:
            if not stage.op.reduce_axis and self.chance(0.25):
                self.do(stage, "compute_inline")
                return
            first, *others = [self.places[each] for each in self.readers_of(tensor)]
            shared = [x for x in first if all(any(x is y for y in each) for each in others)]
            if shared and self.chance(0.85):
                around = shared[: self.draw.randint(1, len(shared))]
                self.do(stage, "compute_at", *around[-1])
        loops = self.transform(stage)
        self.places[tensor] = around + self.annotate(stage, loops, is_root=not around)

    def transform(self, stage):
        """Returns the loops, each with whether it reduces."""
        loops = [(x, False) for x in stage.op.axis] + [(x, True) for x in stage.op.reduce_axis]
        for _ in range(self.draw.randint(0, 5) if loops else 0):
            at = self.draw.randrange(len(loops))
            (loop, reduces), after = loops[at], loops[at + 1 : at + 2]
            action = self.draw.choice(["split", "split", "fuse", "tile", "reorder"])
            factor = self.draw.choice([1, 2, 3, 4, 4, 5, 8, 16])
            if action == "split":
                way = self.draw.choice(["factor", "factor", "nparts"])
                parts = self.do(stage, "split", loop, **{way: factor})
                loops[at : at + 1] = [(each, reduces) for each in parts]
            elif action == "fuse" and after and after[0][1] == reduces:
                loops[at : at + 2] = [(self.do(stage, "fuse", loop, after[0][0]), reduces)]
            elif action == "tile" and after:
                parts = self.do(stage, "tile", loop, after[0][0], factor, self.draw.randint(1, 8))
                loops[at : at + 2] = zip(parts, [reduces, after[0][1]] * 2, strict=True)
            elif action == "reorder":
                self.draw.shuffle(loops)
                self.do(stage, "reorder", *[each for each, _ in loops])
        return loops

    def annotate(self, stage, loops, is_root):
        places = []
        is_outermost, is_in_vector, threads = is_root, False, 1
        for loop, reduces in loops:
            extent = loop.extent if isinstance(loop.extent, int) else 1000
            # A second loop on one thread axis is refused, and then stays serial.
            with contextlib.suppress(tenon.Error):
                if is_outermost and not reduces and self.chance(0.25):
                    self.do(stage, "parallel", loop)
                elif self.binds and is_root and not reduces and self.chance(0.3):
                    self.do(stage, "bind", loop, self.draw.choice(BLOCK_AXES))
                elif self.binds and not reduces and threads * extent <= 16 and self.chance(0.5):
                    self.do(stage, "bind", loop, self.draw.choice(THREAD_AXES))
                    threads *= extent
                elif not reduces and not is_in_vector and self.chance(0.25):
                    self.do(stage, "vectorize", loop)
                    is_in_vector = True
                elif self.copies * extent <= 12 and self.chance(0.4):
                    self.do(stage, "unroll", loop)
                    self.copies *= extent
                    is_outermost = False
            is_outermost &= not reduces and not is_in_vector
            if not is_in_vector:
                places.append((stage, loop))
        return places


def random_case(seed):
    """Returns a case, and a scheduler that has scheduled it."""
    draw = random.Random(seed)
    case = Case(draw, draw.choice(["float32", "int32"]))
    case.expected = draw.choice(COMPUTATIONS)(case)
    return case, Scheduler(case)
