"""Grows a graph a node at a time, and keeps it valid and well conditioned.

ONNX Runtime computes each node as it is added, and once more from operands with a little noise. A
node is refused if that noise grows large or changes a decision, as in the comparison of two sums
that are equal but for rounding. So any correct compiler gives nearly the same outputs.
"""

import math
from dataclasses import dataclass

import numpy as np
import onnxruntime
from onnx import helper

from support.onnx_models import make_model
from system.random_graphs.graph import OPSET, SAMPLES, Graph, is_fixed, sizes_of

MOST_ELEMENTS = 40_000
LARGEST_VALUE = 1e5
LEAST_SCALE = 1e-3
# As shares of a tensor's largest value: what each inexact node adds, and what may build up.
NOISE = 2e-6
MOST_NOISE = 4e-5
# Small multiples of this are added and multiplied exactly, in any order and in any float type.
GRID = 1 / 16
LARGEST_EXACT = 64
AWKWARD_SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 33, 64, 67]


class UnfitError(Exception):
    """The step cannot be taken here, and another is drawn."""


def require(condition):
    if not condition:
        raise UnfitError


@dataclass(frozen=True)
class Value:
    name: str
    arrays: list
    # As rounding might have left them. These are `arrays` themselves if the value is exact.
    noisy: list

    @property
    def dtype(self):
        return self.arrays[0].dtype

    @property
    def rank(self):
        return self.arrays[0].ndim

    @property
    def shape(self):
        """An integer for a fixed size, and otherwise a tuple with one for each sample."""
        return [size[0] if is_fixed(size) else size for size in sizes_of(self.arrays)]

    @property
    def least_shape(self):
        return [min(size) for size in sizes_of(self.arrays)]

    @property
    def is_never_empty(self):
        return all(array.size > 0 for array in self.arrays)

    @property
    def is_exact(self):
        return self.noisy is self.arrays

    def mirrored(self, sample):
        """With the opposite noise."""
        array = self.arrays[sample]
        return array if self.is_exact else np.asarray(array + (array - self.noisy[sample]))


def at_sample(shape, sample):
    return [size if isinstance(size, int) else size[sample] for size in shape]


def largest(array):
    return float(np.abs(array.astype(np.float64)).max(initial=0))


def has_vanished(array):
    return array.dtype.kind == "f" and array.size > 0 and largest(array) <= LEAST_SCALE


class Builder:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.graph = Graph()
        # What later steps may read.
        self.pool = []
        self.open_sizes = [self._open_size() for _ in range(self.pick(0, 1, 1, 2, 2, 3))]

    def _open_size(self):
        """In any order, so that one dim's least size meets another's largest."""
        low = self.pick(0, 0, 1, 1, 2)
        middle = low + self.integer(2, 9)
        sizes = [low, low + 1, middle, middle + self.pick(1, 2, 7, 23)]
        return tuple(map(int, self.random.permutation(sizes)))

    def sometimes_one(self, size):
        """A size that broadcasts to `size` in some samples, and equals it in the others."""
        sizes = tuple(self.pick(1, *at_sample([size], i)) for i in range(SAMPLES))
        return sizes[0] if is_fixed(sizes) else sizes

    def integer(self, low, high):
        """Both ends are included."""
        return int(self.random.integers(low, high + 1))

    def pick(self, *choices):
        require(choices)
        return choices[self.integer(0, len(choices) - 1)]

    def chance(self, share):
        return self.random.random() < share

    def size(self):
        if self.open_sizes and self.chance(0.4):
            return self.pick(*self.open_sizes)
        return 0 if self.chance(0.004) else self.pick(*AWKWARD_SIZES)

    def array(self, shape, dtype=np.float32):
        require(math.prod(shape) <= MOST_ELEMENTS)
        whole = np.asarray(self.random.integers(-8, 9, shape))
        kind = np.dtype(dtype).kind
        numbers = {"b": whole > 0, "u": np.abs(whole), "i": whole, "f": whole / 4}[kind]
        return np.array(numbers, dtype)

    def _named(self, prefix, arrays, noisy=None):
        name = f"{prefix}{len(self.graph.values)}"
        self.graph.values[name] = arrays
        return Value(name, arrays, noisy or arrays)

    def constant(self, array, dtype=None):
        value = self._named("c", [np.array(array, dtype)] * SAMPLES)
        self.graph.constants[value.name] = value.arrays[0]
        return value

    def input(self, shape, dtype=np.float32):
        return self._named("x", [self.array(at_sample(shape, i), dtype) for i in range(SAMPLES)])

    def operand(self, shape, dtype=np.float32):
        """An earlier value, a new input or a constant."""
        alike = [each for each in self.pool if (each.shape, each.dtype) == (list(shape), dtype)]
        if alike and self.chance(0.6):
            return self.pick(*alike)
        if all(isinstance(size, int) for size in shape) and self.chance(0.65):
            return self.constant(self.array(shape, dtype))
        return self.input(shape, dtype)

    def earlier(self, ranks=range(7), kinds="biuf"):
        """Mostly the latest value that fits, which makes chains for fusion to take."""
        fitting = [each for each in self.pool if each.rank in ranks and each.dtype.kind in kinds]
        return self.pick(*fitting[-1 if self.chance(0.7) else 0 :])

    def node(self, operator, *operands, exact=False, **attributes):
        """Integers and their lists become int64 constants, and None is an input left out.

        `exact` says that the operator never rounds operands that lie on the grid.
        """
        operands = [
            each if each is None or isinstance(each, Value) else self.constant(each, np.int64)
            for each in operands
        ]
        names = [each.name if each else "" for each in operands]
        node = helper.make_node(operator, names, ["result"], **attributes)
        given = [each for each in operands if each]
        run = self._runner(node, given)
        arrays = [run({each.name: each.arrays[i] for each in given}) for i in range(SAMPLES)]
        require(all(each.size <= MOST_ELEMENTS for each in arrays))
        require(all(largest(each) <= LARGEST_VALUE for each in arrays))
        # ONNX Runtime's approximations cut off their tails: its sigmoid of -30 is 0, not 1e-13.
        require(exact or not any(map(has_vanished, arrays)))

        noisy = None
        if not (exact and all(each.is_exact for each in given) and all(map(on_grid, arrays))):
            noisy = [
                self._add_noise(run({each.name: each.noisy[i] for each in given}), arrays[i])
                for i in range(SAMPLES)
            ]
            # A decision that is near a tie withstands the noise in only one direction.
            for i in range(SAMPLES if arrays[0].dtype.kind != "f" else 0):
                require(np.array_equal(run({v.name: v.mirrored(i) for v in given}), arrays[i]))
        value = self._named("v", arrays, noisy if arrays[0].dtype.kind == "f" else None)
        node.name = node.output[0] = value.name
        self.graph.nodes.append(node)
        return value

    def _runner(self, node, operands):
        inputs = {each.name: each.arrays[0] for each in operands}
        shapes = {name: [None] * array.ndim for name, array in inputs.items()}
        model = make_model([node], inputs, shapes=shapes, opset=OPSET).SerializeToString()
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        # It lacks some types and sizes of each operator, and says so by errors of many classes.
        try:
            session = onnxruntime.InferenceSession(model, options)
        except Exception:
            raise UnfitError from None

        def run(feed):
            try:
                return session.run(None, feed)[0]
            except Exception:
                raise UnfitError from None

        return run

    def _add_noise(self, noisy, clean):
        if clean.dtype.kind != "f":
            require(np.array_equal(noisy, clean))
            return noisy
        # Each compiler rounds 16-bit floats at places of its own.
        require(clean.dtype != np.float16)
        scale = largest(clean)
        require(scale > LEAST_SCALE or np.array_equal(noisy, clean))
        require(largest(noisy - clean) <= MOST_NOISE * scale)
        noise = self.random.uniform(-NOISE, NOISE, clean.shape) * max(scale, 0.1)
        return np.array(noisy + noise, clean.dtype)


def on_grid(array):
    return array.dtype.kind != "f" or (largest(array) <= LARGEST_EXACT and not np.any(array % GRID))
