"""The kernels of the CPU's templates, which a small model gets only when it asks for them."""

import numpy as np
import onnx
import pytest

from support.onnx_models import make_model, node, random_tensor
from support.operator_cases import CASES, OWN_RULE_CASES, TEMPLATE_CASES
from support.oracle import assert_matches_onnxruntime, assert_outputs_match, run_tenon

TILED = "c -vector-bytes=32"


def source_for(tenon, target, model):
    onnx.save(model, tenon.directory / "case.onnx")
    tenon.ok("compile", "case.onnx", "--target", target, "--dump-code", "code")
    (source,) = (tenon.directory / "code").iterdir()
    return source.read_text()


@pytest.mark.parametrize(
    ("vector_bytes", "name"),
    [
        *(
            pytest.param(32, name, marks=() if name in TEMPLATE_CASES else pytest.mark.slow)
            for name in CASES
        ),
        *(
            pytest.param(size, name, marks=pytest.mark.slow)
            for size in (16, 64)
            for name in sorted(TEMPLATE_CASES)
        ),
    ],
)
def test_matches_onnxruntime(tenon, vector_bytes, name):
    model, inputs, dims = CASES[name].build()
    target = f"c -vector-bytes={vector_bytes}"
    assert_matches_onnxruntime(tenon, model, inputs, "--target", target, "--threads", 3, *dims)


@pytest.mark.slow
@pytest.mark.parametrize("name", OWN_RULE_CASES)
def test_follows_tenons_own_rules(tenon, name):
    case, expected = OWN_RULE_CASES[name]
    model, inputs, dims = case.build()
    outputs = run_tenon(tenon, model, inputs, "--target", TILED, *dims)
    assert_outputs_match(outputs, expected, tolerance=0)


@pytest.mark.parametrize(("rows", "vector_bytes", "other"), [(256, 0, 32), (512, 32, 0)])
def test_the_amount_of_arithmetic_chooses_the_default(tenon, rows, vector_bytes, other):
    inputs = {"x": random_tensor(rows, 256), "w": random_tensor(256, 256)}
    model = make_model([node("MatMul", ["x", "w"], ["y"])], inputs)
    default = source_for(tenon, "c", model)
    assert default == source_for(tenon, f"c -vector-bytes={vector_bytes}", model)
    assert default != source_for(tenon, f"c -vector-bytes={other}", model)


def test_winograd_enlarges_exported_weights_only_on_request(tenon):
    inputs = {"x": random_tensor(1, 64, 28, 28)}
    weights = random_tensor(64, 64, 3, 3)
    conv = node("Conv", ["x", "w"], ["y"], pads=[1] * 4)
    model = make_model([conv], inputs, constants={"w": weights})

    def growth(target):
        source = source_for(tenon, target, model)
        return ((tenon.directory / "case.tenon").stat().st_size - len(source)) / weights.nbytes

    def exported_bytes(target):
        tenon.ok("compile", "case.onnx", "--target", target, "--export", "out")
        return (tenon.directory / "out/model.c").stat().st_size

    assert growth("c -winograd=false") < 1.1
    assert growth("c") > 1.7
    assert (
        exported_bytes("c") == exported_bytes("c -winograd=false") < exported_bytes("c -winograd")
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["conv-3x3-wide", "conv-3x3-deep", "residual-block"])
def test_winograd_matches_onnxruntime(tenon, name):
    model, inputs, _ = CASES[name].build()
    assert_matches_onnxruntime(tenon, model, inputs, "--target", TILED + " -winograd")


def test_an_index_out_of_range_in_one_lane_fails_the_run(tenon):
    at = np.arange(40)
    at[21] = 40
    inputs = {"x": random_tensor(40), "at": at}
    model = make_model([node("Gather", ["x", "at"], ["y"])], inputs)
    with pytest.raises(AssertionError, match="an index is out of range"):
        run_tenon(tenon, model, inputs, "--target", TILED)
