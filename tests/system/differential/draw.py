"""What a generator draws a random node with."""

import zlib

import numpy as np
import onnx
from onnx import helper

GENERATORS = {}
FLOATS = ["float16", "float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, *FLOATS]
ONNX_NAMES = {"float32": "float", "float64": "double"}
SPECIAL_FLOATS = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, 2.5]


def generates(*operators):
    """Registers a function from a Draw to the result of its `node`."""

    def register(function):
        GENERATORS.update(dict.fromkeys(operators, function))
        return function

    return register


def type_code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _as_array(operand):
    return np.array(operand, np.int64 if isinstance(operand, int | list) else None)


class Draw:
    """One node of one operator at one opset. Equal arguments give an equal node."""

    def __init__(self, operator, opset, seed):
        self.operator = operator
        self.opset = opset
        self.name = f"{operator}_{opset}_{seed}"
        self.schema = onnx.defs.get_schema(operator, opset)
        self.random = np.random.default_rng(zlib.crc32(self.name.encode()))

    def integer(self, low, high):
        """Both ends are included."""
        return int(self.random.integers(low, high + 1))

    def integers(self, low, high, count):
        return [self.integer(low, high) for _ in range(count)]

    def pick(self, *choices):
        return choices[self.integer(0, len(choices) - 1)]

    def flag(self):
        return self.integer(0, 1)

    def maybe(self, value):
        return self.pick(value, None)

    def has(self, name):
        return name in self.schema.attributes or any(i.name == name for i in self.schema.inputs)

    def dtype(self, position=0, among=DTYPES):
        """One that the input takes at this opset; float32 about half of the time."""
        allowed = self.schema.inputs[position].types
        names = [each for each in among if f"tensor({ONNX_NAMES.get(each, each)})" in allowed]
        return np.dtype("float32" if "float32" in names and self.flag() else self.pick(*names))

    def shape(self, least_rank=0, most_rank=4, empty=True):
        shape = [self.pick(1, 2, 3, 4, 5, 9) for _ in range(self.integer(least_rank, most_rank))]
        if shape and empty and self.integer(0, 7) == 0:
            shape[self.integer(0, len(shape) - 1)] = 0
        return shape

    def broadcasting_to(self, shape):
        return [self.pick(size, size, 1) for size in shape[self.integer(0, len(shape)) :]]

    def signed(self, axis, rank):
        """The same axis, perhaps counted from the end, as opset 11 began to allow."""
        return axis - rank * self.flag() * (self.opset >= 11)

    def axis(self, rank):
        return self.signed(self.integer(0, rank - 1), rank)

    def axes(self, rank, least=1):
        chosen = self.random.permutation(rank)[: self.integer(least, rank)]
        return [self.signed(int(axis), rank) for axis in chosen]

    def indices(self, size, shape, dtype=np.int64):
        low = -size if self.opset >= 11 else 0
        return np.array(self.random.integers(low, size, shape), dtype)

    def tensor(self, shape=None, dtype=None, special=False):
        """With `special`, floats may be NaN or infinite, and integers span their whole range."""
        shape = self.shape() if shape is None else shape
        dtype = self.dtype() if dtype is None else np.dtype(dtype)
        special = special and self.flag()
        if dtype.kind == "b":
            return np.array(self.random.integers(0, 2, shape), dtype)
        if dtype.kind != "f":
            limits = np.iinfo(dtype)
            low, high = (limits.min, limits.max) if special else (max(limits.min, -5), 5)
            return np.array(self.random.integers(low, high, shape, dtype, endpoint=True))
        values = self.random.standard_normal(shape)
        if special:
            is_replaced = self.random.random(shape) < 0.3
            values = np.where(is_replaced, self.random.choice(SPECIAL_FLOATS, shape), values)
        return np.array(values, dtype)

    def uniform(self, low, high, shape, dtype=np.float32):
        return np.array(self.random.uniform(low, high, shape), dtype)

    def node(self, *operands, outputs=1, **named):
        """Returns the node and its operands by name.

        A named argument becomes an input or an attribute, whichever it is at this opset, and is
        dropped if it is neither or is None.
        """
        operands = list(operands)
        for formal in self.schema.inputs[len(operands) :]:
            operands.append(named.pop(formal.name, None))
        while operands and operands[-1] is None:
            operands.pop()
        names = ["" if each is None else f"{self.name}_in{i}" for i, each in enumerate(operands)]
        node = helper.make_node(
            self.operator,
            names,
            [f"{self.name}_out{i}" for i in range(min(outputs, self.schema.max_output))],
            self.name,
            **{
                name: value.tolist() if isinstance(value, np.ndarray) else value
                for name, value in named.items()
                if name in self.schema.attributes
            },
        )
        pairs = zip(names, operands, strict=True)
        return node, {name: _as_array(operand) for name, operand in pairs if name}


def draws_at(opset, seeds):
    for operator in sorted(GENERATORS):
        if onnx.defs.has(operator, opset) and not onnx.defs.get_schema(operator, opset).deprecated:
            yield from (Draw(operator, opset, seed) for seed in seeds)
