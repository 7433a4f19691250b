"""Kernels with barriers, which drivers for CPUs must take apart."""

from pathlib import Path

import pytest

from support.onnx_models import make_model, node, random_tensor
from support.operator_cases import CASES
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

POCL_6 = Path(__file__).resolve().parents[3] / ".cache" / "pocl-6"


def test_a_product_of_open_rows_whose_threads_share_their_sums(tenon):
    inputs = {"x": random_tensor(1, 192, 1, 1)}
    nodes = [node("Conv", ["x", "w", "b"], ["c"]), node("Relu", ["c"], ["y"])]
    weights = {"w": random_tensor(48, 192, 1, 1), "b": random_tensor(48)}
    model = make_model(nodes, inputs, constants=weights, shapes={"x": ["rows", 192, 1, 1]})
    (tenon.directory / "model.onnx").write_bytes(model.SerializeToString())
    tenon.ok("compile", "model.onnx", "--target", "opencl")
    assert_outputs_match(run_tenon(tenon, "model.tenon", inputs), run_onnxruntime(model, inputs))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["conv-3x3-wide", "float16-attention-97x80"])
def test_kernels_that_pocl_6_would_miscompile(tenon, name):
    if not POCL_6.exists():
        pytest.skip("conda-forge's PoCL 6 is absent; `make test-full PART=opencl` installs it")
    tenon.environment["OCL_ICD_VENDORS"] = str(POCL_6 / "etc/OpenCL/vendors/pocl.icd")
    tenon.environment["PATH"] = f"{POCL_6 / 'bin'}:{tenon.environment['PATH']}"
    model, inputs, _ = CASES[name].build()
    outputs = run_tenon(tenon, model, inputs, "--target", "opencl")
    assert_outputs_match(outputs, run_onnxruntime(model, inputs))
