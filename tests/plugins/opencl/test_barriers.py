"""Barriers inside an `if`, which drivers for CPUs must take apart."""

from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon


def test_a_product_of_open_rows_whose_threads_share_their_sums(tenon):
    inputs = {"x": random_tensor(1, 192, 1, 1)}
    nodes = [node("Conv", ["x", "w", "b"], ["c"]), node("Relu", ["c"], ["y"])]
    weights = {"w": random_tensor(48, 192, 1, 1), "b": random_tensor(48)}
    model = make_model(nodes, inputs, constants=weights, shapes={"x": ["rows", 192, 1, 1]})
    (tenon.directory / "model.onnx").write_bytes(model.SerializeToString())
    tenon.ok("compile", "model.onnx", "--target", "opencl")
    assert_outputs_match(run_tenon(tenon, "model.tenon", inputs), run_onnxruntime(model, inputs))
