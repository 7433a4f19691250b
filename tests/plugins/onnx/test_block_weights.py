"""MatMulNBits and GatherBlockQuantized with weights that stay packed."""

import numpy as np
import pytest

from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

ROWS, DEPTH = 200, 384


def tied_model(bits, block, has_zero_points, level=0):
    random = np.random.default_rng(0)
    blocks = DEPTH // block
    constants = {
        "codes": random.integers(0, 256, (ROWS, blocks, block * bits // 8), np.uint8),
        "flat": np.array([ROWS, -1]),
        "scales": random_tensor(ROWS, blocks),
    }
    if has_zero_points:
        constants["zeros"] = random.integers(0, 256, (ROWS, -(-blocks * bits // 8)), np.uint8)
    parameters = ["scales", "zeros"][: 1 + has_zero_points]
    named = {"bits": bits, "block_size": block, "domain": "com.microsoft"}
    nodes = [
        node("Reshape", ["codes", "flat"], ["table"]),
        node("GatherBlockQuantized", ["table", "ids", *parameters], ["x"], **named),
        node(
            "MatMulNBits",
            ["x", "codes", *parameters],
            ["y"],
            K=DEPTH,
            N=ROWS,
            accuracy_level=level,
            **named,
        ),
    ]
    inputs = {"ids": np.array([[0, 199, -3], [31, 32, 7]])}
    return make_model(nodes, inputs, ["x", "y"], constants=constants), inputs


@pytest.mark.parametrize(
    ("bits", "block", "has_zero_points"),
    [(4, 32, False), (4, 128, True), (8, 16, True), (2, 64, False)],
)
@pytest.mark.parametrize("target", ["llvm", pytest.param("vulkan", marks=pytest.mark.slow)])
def test_a_tied_embedding_is_exact_and_stored_once(tenon, target, bits, block, has_zero_points):
    model, inputs = tied_model(bits, block, has_zero_points)
    assert_outputs_match(
        run_tenon(tenon, model, inputs, "--target", target), run_onnxruntime(model, inputs)
    )
    tenon.ok("compile", "model.onnx", "--target", target)
    assert tenon.json("inspect", "model.tenon")["constant_bytes"] < 1.3 * model.ByteSize()


@pytest.mark.parametrize(("bits", "block"), [(4, 16), (8, 128)])
def test_accuracy_level_4_rounds_the_activations(tenon, bits, block):
    exact, inputs = tied_model(bits, block, True)
    rounding, _ = tied_model(bits, block, True, level=4)
    expected = run_onnxruntime(exact, inputs)
    assert_outputs_match(run_tenon(tenon, rounding, inputs), expected, 1e-2)
    assert_outputs_match(
        run_tenon(tenon, rounding, inputs, "--target", "llvm -activations=float"), expected
    )
