"""Seeded models that put a comparison, a rounding or a cast behind what compilers like to rewrite.

Every operation is exact or rounded once, so NumPy gives the results to the bit.
"""

import numpy as np
from onnx import TensorProto

from support.layers import Layers

ROWS, WIDTH = 12, 16


class Patterns(Layers):
    """Each pattern returns a value's name and its elements, at or beside whole numbers."""

    def __init__(self, seed):
        super().__init__()
        self.random = np.random.default_rng(seed)

    def given(self, values):
        name = f"input{len(self.inputs)}"
        self.inputs[name] = np.asarray(values, np.float32)
        return name

    def step(self, op_type, *operands, **attributes):
        return self.op(f"{op_type}{len(self.nodes)}", op_type, *operands, **attributes)

    def multiples(self, unit, *shape):
        return (self.random.integers(-99, 100, shape) * unit).astype(np.float32)

    def layer(self, unit):
        """The rows that no input picks decide whether the weights look trained."""
        weights = self.multiples(unit, WIDTH, WIDTH)
        if self.random.integers(2):
            weights[ROWS:] = self.random.standard_normal((WIDTH - ROWS, WIDTH))
        return self.step("MatMul", self.given(np.eye(ROWS, WIDTH)), weights), weights[:ROWS]

    def quotient(self, n):
        name, values = self.layer(n)
        return self.step("Div", name, n), values / n

    def quotient_with_a_bias(self, n):
        name, values = self.layer(n)
        bias, divisors = self.multiples(n, WIDTH), np.full(WIDTH, n)
        return self.step("Div", self.step("Add", name, bias), divisors), (values + bias) / n

    def reciprocal(self, n):
        name, values = self.layer(n)
        return self.step("Mul", name, 1 / n), values * (1 / n)

    def big_addend(self, _):
        name, values = self.layer(0.25)
        big = np.float32(1.5 * 2**23)
        return self.step("Sub", self.step("Add", name, big), big), values + big - big

    def plus_zero(self, _):
        total = self.step("Add", self.given([-0.0, 0.0, 1.0]), 0.0)
        return self.step("Clip", self.step("Reciprocal", total), -2, 2), np.float32([2, 2, 1])

    def average(self, n):
        side = 3 + int(n) % 9
        values = self.multiples(1, 1, 8, 1, 1)
        image = self.given(np.broadcast_to(values, (1, 8, side, side)))
        return self.step("AveragePool", image, kernel_shape=[side, side]), values

    def layer_norm(self, n):
        signs = np.resize(np.float32([1, -1]), (ROWS, WIDTH))
        scale = np.ones(WIDTH, np.float32)
        return self.step("LayerNormalization", self.given(signs * n), scale, epsilon=0.0), signs

    def group_norm(self, n):
        signs = np.resize(np.float32([1, -1]), (1, 8, 3, 6))
        image = self.step("Conv", self.given(signs * n), np.eye(8, dtype="f4")[..., None, None])
        scale, bias = np.ones(2, np.float32), np.zeros(2, np.float32)
        groups = self.step("Reshape", image, np.array([1, 2, 72]))
        result = self.step("InstanceNormalization", groups, scale, bias, epsilon=0.0)
        return result, signs.reshape(1, 2, 72)

    def box_filter(self, _):
        mask = self.random.integers(0, 2, (1, 16, 20, 20)).astype(np.float32)
        counts = self.step("Conv", self.given(mask), np.ones((16, 16, 3, 3), np.float32))
        windows = np.lib.stride_tricks.sliding_window_view(mask, (3, 3), (2, 3))
        return counts, np.repeat(windows.sum((1, 4, 5))[:, None], 16, 1)

    def behind_any_step(self, name, values):
        whole = np.round(values)
        return [
            lambda: (self.step("Floor", name), np.floor(values)),
            lambda: (self.step("Ceil", name), np.ceil(values)),
            lambda: (self.step("Round", self.step("Mul", name, 0.5)), np.round(values / 2)),
            lambda: (self.step("Cast", name, to=TensorProto.INT32), values.astype(np.int32)),
            lambda: (self.step("Equal", name, self.given(whole)), values == whole),
            lambda: (self.step("Less", name, self.given(whole)), values < whole),
        ][self.random.integers(6)]()


def patterns_behind_steps(seed, rounds):
    """Returns the layers, with each pattern `rounds` times, and their outputs by name."""
    m = Patterns(seed)
    patterns = [m.quotient, m.quotient_with_a_bias, m.reciprocal, m.big_addend, m.plus_zero]
    patterns += [m.average, m.layer_norm, m.group_norm, m.box_filter]
    # In float32, n * (1 / n) is less than 1 for each.
    divisors = np.float32([41, 47, 55, 61, 82, 83, 94, 97])
    results = [m.behind_any_step(*each(m.random.choice(divisors))) for each in patterns * rounds]
    return m, dict(results)
