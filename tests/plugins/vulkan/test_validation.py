"""The operator suite under spirv-val and Khronos's validation layer."""

import re
import subprocess

import numpy as np
import pytest

from support.onnx_models import make_model, node
from support.operator_cases import CASES, TEMPLATE_CASES
from support.oracle import run_tenon

# One for each template. `make test-full` has the rest.
SAMPLE = TEMPLATE_CASES | {"concat-first", "concat-many"}
assert CASES.keys() >= SAMPLE


def run_tool(*arguments):
    process = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def check_case(tenon, example, validation, name, target="vulkan"):
    """Returns the shaders' GLSL."""
    model, inputs, dims = CASES[name].build()
    case = example(model, inputs, *dims, "--dump-code", "code", target=target)
    binaries = list((tenon.directory / "code").glob("*.spv"))
    assert binaries
    for binary in binaries:
        run_tool("spirv-val", "--target-env", "vulkan1.2", binary)
        text = run_tool("spirv-dis", binary)
        widths = sorted(re.findall(r"OpTypeFloat (\d+)", text))
        assert sorted(re.findall(r"SignedZeroInfNanPreserve (\d+)", text)) == widths
    case.check(env=validation.env())
    assert validation.complaints() == []
    return "".join(path.read_text() for path in (tenon.directory / "code").glob("*.comp"))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name in SAMPLE else pytest.mark.slow) for name in CASES]
)
def test_kernels_and_commands_are_valid(tenon, example, validation, name):
    assert "void main()" in check_case(tenon, example, validation, name)


@pytest.mark.parametrize("name", ["layer-norm-2x3x257", "reduce-million", "softmax-5x33"])
def test_subgroup_reductions_are_valid(tenon, example, validation, name):
    # Lavapipe's subgroups are as wide as its vectors.
    tenon.environment["LP_NATIVE_VECTOR_WIDTH"] = "128"
    source = check_case(tenon, example, validation, name, "vulkan -subgroup-size=4")
    assert "subgroupShuffleXor" in source


def test_the_layer_notices_a_missing_barrier(tenon, dense, spy, validation):
    tenon("run", "model.tenon", "-i", "inputs.npz", env=validation.env(spy.env("no-barriers")))
    assert any("SYNC-HAZARD-READ-AFTER-WRITE" in line for line in validation.complaints())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_shader_compiler_keeps_special_values(tenon, dtype):
    x = np.array([np.nan, np.inf, -np.inf, 0, -0.0, -4, 4], dtype)
    nodes = [
        node("Sub", ["x", "x"], ["difference"]),
        node("Mul", ["x", "zero"], ["product"]),
        node("Neg", ["x"], ["negated"]),
        node("Sqrt", ["x"], ["root"]),
        node("Div", ["one", "x"], ["inverse"]),
        node("Div", ["zero", "x"], ["quotient"]),
        node("Floor", ["x"], ["floor"]),
        node("Abs", ["x"], ["magnitude"]),
    ]
    constants = {"zero": dtype(0), "one": dtype(1)}
    model = make_model(nodes, {"x": x}, [each.output[0] for each in nodes], constants=constants)
    outputs = run_tenon(tenon, model, {"x": x}, "--target", "vulkan")
    with np.errstate(all="ignore"):
        expected = [x - x, x * 0, -x, np.sqrt(x), 1 / x, 0 / x, np.floor(x), np.abs(x)]
    # As text, so that the zeros differ and the NaNs are equal.
    assert {name: str(values.tolist()) for name, values in outputs.items()} == {
        each.output[0]: str(values.tolist()) for each, values in zip(nodes, expected, strict=True)
    }
