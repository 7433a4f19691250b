"""What `tenon verify` passes, what it fails, and what it says that it did not compare."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from support.conformance import install_npu
from support.onnx_models import node, random_tensor


def verify(tenon, model, inputs, *options):
    np.savez(tenon.directory / "in.npz", **inputs)
    return tenon("verify", model, "-i", "in.npz", *options)


def test_a_huge_value_hides_no_wrong_one(tenon, save_model):
    install_npu(tenon)
    x = random_tensor(5, 17)
    x[4, 4] = 1e8
    model = save_model([node("Add", ["x", "b"], ["y"])], {"x": x}, constants={"b": x[0]})
    assert verify(tenon, model, {"x": x}, "--target", "npu").returncode == 0
    process = verify(tenon, model, {"x": x}, "--target", "npu -fault=wrong-result")
    assert process.returncode == 1
    assert "1 of 85 elements differ" in process.stderr


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_cancellation_in_a_sound_model_passes(tenon, save_model, dtype):
    x = random_tensor(64, 256, dtype=dtype) * 10
    weights = {name: random_tensor(256, 256, seed=ord(name), dtype=dtype) / 16 for name in "vw"}
    nodes = [
        node("MatMul", ["x", "v"], ["a"]),
        node("Relu", ["a"], ["b"]),
        node("MatMul", ["b", "w"], ["c"]),
        node("Add", ["c", "x"], ["y"]),
    ]
    model = save_model(nodes, {"x": x}, ["b", "y"], constants=weights)
    process = verify(tenon, model, {"x": x})
    assert process.returncode == 0, process.stdout + process.stderr


def test_a_quantized_model_passes_whichever_way_its_ties_go(tenon, save_model):
    # Each product is within a rounding of a tie, and the next layer spreads every choice.
    w = random_tensor(64, 64, seed=1)
    x = (np.round(random_tensor(32, 64) * 20) + 0.5) @ np.linalg.inv(w.astype(np.float64))
    inputs = {"x": x.astype(np.float32)}
    nodes = [
        node("MatMul", ["x", "w"], ["a"]),
        node("QuantizeLinear", ["a", "one", "zero"], ["q"]),
        node("DequantizeLinear", ["q", "one", "zero"], ["b"]),
        node("MatMul", ["b", "w"], ["y"]),
    ]
    constants = {"w": w, "one": np.float32(1), "zero": np.int8(0)}
    process = verify(tenon, save_model(nodes, inputs, constants=constants), inputs)
    assert process.returncode == 0, process.stdout + process.stderr
    assert "At a rounding tie" in process.stdout


def test_ties_of_a_floor_a_cast_and_a_branch_pass_too(tenon, save_model):
    w = random_tensor(64, 64, seed=1)
    x = (np.round(random_tensor(32, 64) * 20) + 0.5) @ np.linalg.inv(w.astype(np.float64))
    inputs = {"x": x.astype(np.float32), "taken": np.array(True)}
    quantized = [
        node("QuantizeLinear", ["a", "one", "zero"], ["q"]),
        node("DequantizeLinear", ["q", "one", "zero"], ["b"]),
        node("MatMul", ["b", "w"], ["c"]),
    ]
    then, otherwise = (
        helper.make_graph(body, "arm", [], [helper.make_empty_tensor_value_info("c")])
        for body in (quantized, [node("Identity", ["a"], ["c"])])
    )
    nodes = [
        node("MatMul", ["x", "w"], ["a"]),
        node("If", ["taken"], ["y"], then_branch=then, else_branch=otherwise),
    ]
    constants = {"w": w, "one": np.float32(1), "zero": np.int8(0)}
    process = verify(tenon, save_model(nodes, inputs, constants=constants), inputs)
    assert process.returncode == 0, process.stdout + process.stderr

    inputs = {"x": random_tensor(1024, 64) * 40}
    nodes = [
        node("MatMul", ["x", "w"], ["a"]),
        node("Floor", ["a"], ["floor"]),
        node("Cast", ["a"], ["cast"], to=TensorProto.INT32),
    ]
    process = verify(
        tenon, save_model(nodes, inputs, ["floor", "cast"], constants={"w": w}), inputs
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert "At a rounding tie" in process.stdout


def test_nans_are_counted_and_nothing_but_nans_fails(tenon, save_model):
    x = np.float32([-1, 2, 3])
    model = save_model([node("Log", ["x"], ["y"])], {"x": x})
    process = verify(tenon, model, {"x": x})
    assert process.returncode == 0
    assert "Not compared: 1 of 3 elements in 'y': NaN" in process.stdout
    process = verify(tenon, model, {"x": -abs(x)})
    assert process.returncode == 1
    assert "'y' is all NaN" in process.stderr
    assert "matches" not in process.stdout


def test_a_branch_that_is_not_taken_is_named(tenon, save_model):
    def branch(operator):
        output = helper.make_tensor_value_info(operator, 1, [3])
        return helper.make_graph([node(operator, ["x"], [operator], operator)], "b", [], [output])

    inputs = {"x": random_tensor(3), "flag": np.array(True)}
    choice = node("If", ["flag"], ["y"], then_branch=branch("Sin"), else_branch=branch("Cos"))
    process = verify(tenon, save_model([choice], inputs), inputs)
    assert process.returncode == 0
    (line,) = (line for line in process.stdout.splitlines() if "do not reach" in line)
    assert "Cos" in line


def test_the_tail_of_gelu_has_the_errors_of_its_operand(tenon, save_model):
    x = np.linspace(-7, 7, 4000, dtype=np.float32).reshape(-1, 4)
    nodes = [node("Gelu", ["x"], ["g"]), node("MatMul", ["g", "w"], ["y"])]
    model = save_model(nodes, {"x": x}, constants={"w": np.ones((4, 2), np.float32)}, opset=20)
    process = verify(tenon, model, {"x": x})
    assert process.returncode == 0, process.stdout + process.stderr
