"""Each target keeps the rules on numbers: exact steps, and float32 inside a 16-bit formula."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from support.layers import Layers
from support.onnx_models import random_tensor
from support.oracle import run_tenon
from support.step_cases import patterns_behind_steps

on_each_target = pytest.mark.parametrize("target", ["llvm", "c", "opencl", "vulkan"])


@pytest.mark.parametrize(
    ("target", "seed", "rounds"),
    [
        ("llvm", 0, 4),
        ("dnnl, llvm", 1, 2),
        ("vulkan", 2, 1),
        pytest.param("c", 3, 4, marks=pytest.mark.slow),
        pytest.param("opencl", 4, 4, marks=pytest.mark.slow),
        *(pytest.param("llvm", seed, 20, marks=pytest.mark.slow) for seed in range(5, 10)),
    ],
)
def test_nothing_flips_a_comparison_a_rounding_or_a_cast(tenon, target, seed, rounds):
    m, expected = patterns_behind_steps(seed, rounds)
    actual = run_tenon(tenon, m.model(), m.inputs, "--target", target)
    for name, values in expected.items():
        np.testing.assert_array_equal(actual[name], values, err_msg=name)


class Float16Formulas(Layers):
    """Squares and sums of `x` pass 65,504, and no result does."""

    def __init__(self):
        super().__init__()
        self.inputs["x"] = (random_tensor(3, 96) * 300).astype(np.float16)
        x = self.inputs["x"].astype(np.float64)
        last = np.array([-1])
        centred = x - x.mean(-1, keepdims=True)
        length = np.linalg.norm(x, axis=-1, keepdims=True)

        difference = self.step("Sub", "x", self.step("ReduceMean", "x", last))
        variance = self.step("ReduceMean", self.step("Pow", difference, 2), last)
        self.op("norm", "Div", difference, self.step("Sqrt", self.step("Add", variance, 1e-5)))

        total = self.step("ReduceSum", self.step("Mul", "x", "x"), last, keepdims=0)
        root = self.step("Sqrt", self.step("Clip", self.step("Unsqueeze", total, last), 1e-4))
        self.op("unit", "Mul", "x", self.step("Reciprocal", root))
        self.op("guarded", "Where", self.step("Greater", total, 0), self.step("Sqrt", total), 0)

        self.op("picked", "Sqrt", self.step("Gather", total, np.array([2, 0])))
        self.op("hypot", "Sqrt", self.step("Add", *(self.step("Mul", "x", "x") for _ in "ab")))
        self.op("ratio", "Div", self.step("Mul", "x", 1000), 2000)
        rows = self.step("Unsqueeze", "x", np.array([1]))
        self.op("dot", "Sqrt", self.step("MatMul", rows, self.step("Unsqueeze", "x", last)))
        norms = self.step("Sqrt", self.step("ReduceSumSquare", self.inputs["x"], last))
        self.op("by weights", "Div", "x", norms)
        self.expected = {
            "norm": centred / centred.std(-1, keepdims=True),
            "unit": x / length,
            "guarded": length[:, 0],
            "picked": length[[2, 0], 0],
            "hypot": np.hypot(x, x),
            "ratio": x / 2,
            "dot": length[:, None],
            "by weights": x / length,
        }

    def step(self, op_type, *operands, **attributes):
        operands = [x if isinstance(x, str | np.ndarray) else np.array(x, "f2") for x in operands]
        return super().op(f"step{len(self.nodes)}", op_type, *operands, **attributes)

    def op(self, name, op_type, *operands):
        return super().op(name, "Identity", self.step(op_type, *operands))


@pytest.mark.parametrize("target", ["llvm", "llvm -O0", "c", "opencl", "vulkan"])
def test_a_formula_in_float16_does_not_overflow(tenon, target):
    m = Float16Formulas()
    actual = run_tenon(tenon, m.model(), m.inputs, "--target", *target.split())
    for name, values in m.expected.items():
        assert actual[name].dtype == np.float16
        np.testing.assert_allclose(actual[name], values, rtol=1e-3, atol=1e-5, err_msg=name)


def test_an_embedding_before_a_formula_stays_16_bit(tenon):
    m = Layers()
    m.inputs["ids"] = np.array([3, 1])
    table = random_tensor(4096, 16).astype(np.float16)
    m.op("y", "ReduceSum", m.op("rows", "Gather", table, "ids"))
    onnx.save(m.model(), tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx")
    assert tenon.json("inspect", "model.tenon")["constant_bytes"] < 1.1 * table.nbytes


def test_the_reference_keeps_float32_too(tenon):
    m = Float16Formulas()
    onnx.save(m.model(), tenon.directory / "model.onnx")
    np.savez(tenon.directory / "inputs.npz", **m.inputs)
    tenon.ok("verify", "model.onnx", "-i", "inputs.npz")


@pytest.mark.parametrize("target", ["llvm", "vulkan"])
def test_a_cast_or_a_step_gets_the_rounded_value(tenon, target):
    m = Layers()
    m.inputs["x"] = x = np.arange(1, 1000).astype(np.float16)
    tenth = np.array(0.1, np.float16)
    roots = np.sqrt(x)
    m.op("cast", "Cast", m.op("root", "Sqrt", "x"), to=TensorProto.FLOAT)
    wide = m.op("wide", "Sqrt", m.op("widened", "Cast", "x", to=TensorProto.FLOAT))
    narrow = m.op("narrow", "Cast", wide, to=TensorProto.FLOAT16)
    m.op("error", "Sub", m.op("square", "Pow", narrow, np.array(2, np.float16)), "x")
    scaled = m.op("scaled", "Mul", "x", tenth)
    m.op("fraction", "Sub", scaled, m.op("floor", "Floor", scaled))

    actual = run_tenon(tenon, m.model(), m.inputs, "--target", target)

    np.testing.assert_array_equal(actual["cast"], roots)
    np.testing.assert_array_equal(actual["error"], (roots.astype("f4") ** 2 - x).astype("f2"))
    np.testing.assert_array_equal(actual["fraction"], x * tenth - np.floor(x * tenth))


@on_each_target
def test_a_batch_norm_keeps_the_distance_from_a_large_mean(tenon, target):
    m = Layers()
    m.inputs["x"] = (1e6 + random_tensor(2, 3, 5)).astype(np.float32)
    parameters = [np.full(3, each, np.float32) for each in (0.7, 0.01, 1e6, 1)]
    m.op("y", "BatchNormalization", "x", *parameters, epsilon=0.0)
    actual = run_tenon(tenon, m.model(), m.inputs, "--target", target)["y"]
    np.testing.assert_allclose(actual, (m.inputs["x"] - 1e6) * 0.7 + 0.01, rtol=1e-5, atol=1e-6)
