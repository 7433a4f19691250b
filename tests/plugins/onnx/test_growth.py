"""Long, deep or disordered graphs take time in step with their size, or are refused."""

import numpy as np
import onnx
from onnx import helper

from support.onnx_models import node, random_tensor

X = random_tensor(3)


def subgraph(nodes, inputs, outputs):
    inputs, outputs = (map(helper.make_empty_tensor_value_info, each) for each in (inputs, outputs))
    return helper.make_graph(nodes, "body", list(inputs), list(outputs))


def test_a_long_chain_is_imported(cases):
    x = cases.input(X)
    for _ in range(100_000):
        x = cases.step("Identity", x)
    cases.add("Neg", x)

    (result,) = cases.run().values()

    np.testing.assert_array_equal(result, -X)


def test_a_cycle_of_nodes_is_refused(cases):
    cases.input(X, name="x")
    cases.nodes = [node("Neg", ["later"], ["y"]), node("Neg", ["y"], ["later"])]
    cases.outputs = ["y"]
    assert "its nodes form a cycle" in cases.refusal()


def test_nested_loops_that_multiply_without_end_are_refused(cases):
    cases.constants["count"] = np.array(4)
    inner = node("Identity", ["x0"], ["y0"])
    for level in range(16):
        inputs = [f"i{level}", f"go{level}", f"x{level}"]
        body = subgraph([inner], inputs, [f"go{level}", f"y{level}"])
        inner = node("Loop", ["count", "", f"x{level + 1}"], [f"y{level + 1}"], body=body)
    cases.input(X, name="x16")
    cases.nodes, cases.outputs = [inner], ["y16"]
    assert "with its loops spelled out, the model has over" in cases.refusal()


def test_subgraphs_that_functions_nest_are_limited(cases, tenon):
    """Each function wraps the graph that it is given in ten more, and passes it on."""

    def wrapped():
        inner = node("If", ["x"], ["y"])
        inner.attribute.add(name="then_branch", ref_attr_name="g", type=onnx.AttributeProto.GRAPH)
        for _ in range(10):
            inner = node("If", ["x"], ["y"], then_branch=subgraph([inner], [], ["y"]))
        return inner

    bodies = [wrapped()] + [
        node(f"F{level}", ["x"], ["y"], domain="local", g=subgraph([wrapped()], [], ["y"]))
        for level in range(20)
    ]
    cases.add("F20", X, domain="local", g=subgraph([], [], []))
    model = cases.model()
    for level, body in enumerate(bodies):
        model.functions.append(
            helper.make_function("local", f"F{level}", ["x"], ["y"], [body], [], ["g"])
        )
    onnx.save(model, tenon.directory / "model.onnx")

    process = tenon("compile", "model.onnx")

    assert process.returncode == 1
    assert "lie over 100 deep" in process.stderr


def test_a_shape_that_takes_long_to_compute_is_refused(cases):
    matrix = cases.step("Expand", 1.0, [4000, 4000])
    least = cases.step("ReduceMin", cases.step("MatMul", matrix, matrix), keepdims=0)
    cases.add("Range", 0, cases.step("Cast", least, to=onnx.TensorProto.INT64), 1)
    assert "computing it takes too much memory or time" in cases.refusal()


def test_a_count_of_passes_must_be_one_number(cases):
    body = subgraph([], ["i", "go", "x"], ["go", "x"])
    cases.add("Loop", cases.constant(np.zeros(0, np.int64)), None, X, body=body)
    assert "must be a scalar" in cases.refusal()
