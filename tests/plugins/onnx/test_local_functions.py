"""Functions that a model defines for itself."""

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto, helper

from support.onnx_models import node, random_tensor
from support.oracle import run_tenon

X = random_tensor(2, 5)
STANDARD, LOCAL = helper.make_opsetid("", 18), helper.make_opsetid("local", 1)


def function(name, nodes, inputs=("x",), outputs=("y",), **keywords):
    opsets = [STANDARD, LOCAL]
    return helper.make_function("local", name, inputs, outputs, nodes, opsets, **keywords)


def call(callee, inputs=("x",), outputs=("y",), **keywords):
    return node(callee, inputs, outputs, domain="local", **keywords)


def passing_on(formal, target, name):
    target.attribute.add(name=name, ref_attr_name=formal, type=AttributeProto.FLOAT)
    return target


def model_of(nodes, functions):
    """It does not import the standard domain, which only its functions use."""
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, X.shape)]
    outputs = [
        helper.make_empty_tensor_value_info(name) for each in nodes for name in each.output if name
    ]
    graph = helper.make_graph(nodes, "test", inputs, outputs)
    return helper.make_model(graph, functions=functions, opset_imports=[LOCAL])


def refusal(tenon, nodes, functions):
    onnx.save(model_of(nodes, functions), tenon.directory / "model.onnx")
    process = tenon("compile", "model.onnx")
    assert process.returncode == 1
    return process.stderr


def test_attributes_pass_through_calls_and_take_their_defaults(tenon):
    leak = [passing_on("slope", node("LeakyRelu", ["x"], ["y"]), "alpha")]
    functions = [
        function("Outer", [passing_on("amount", call("Leak"), "slope")], attributes=["amount"]),
        function("Leak", leak, attribute_protos=[helper.make_attribute("slope", 0.25)]),
        function("Bare", leak, attributes=["slope"]),
    ]
    nodes = [
        call("Outer", outputs=["given"], amount=0.5),
        call("Outer", outputs=["function's"]),
        call("Bare", outputs=["operator's"]),
    ]

    actual = run_tenon(tenon, model_of(nodes, functions), {"x": X})

    for name, slope in {"given": 0.5, "function's": 0.25, "operator's": 0.01}.items():
        np.testing.assert_allclose(actual[name], np.where(X < 0, X * slope, X), rtol=1e-6)


def test_overloads_and_omitted_operands(tenon):
    body = [node("Clip", ["x", "low"], ["clipped"]), node("Neg", ["clipped"], ["y"])]
    functions = [
        function("F", body, ["x", "low"], ["clipped", "y"], overload="negate"),
        function("F", [node("Abs", ["x"], ["y"])], overload="magnitude"),
    ]
    nodes = [
        call("F", outputs=["", "y"], overload="negate"),
        call("F", ["y"], ["clipped"], overload="magnitude"),
    ]

    actual = run_tenon(tenon, model_of(nodes, functions), {"x": X})

    np.testing.assert_array_equal(actual["y"], -X)
    np.testing.assert_array_equal(actual["clipped"], np.abs(X))


def test_a_branch_sees_its_functions_names(tenon):
    def arm(inner):
        return helper.make_graph([inner], "arm", [], [helper.make_empty_tensor_value_info("r")])

    arms = {
        "then_branch": arm(call("Negate", ["a"], ["r"])),
        "else_branch": arm(node("Abs", ["a"], ["r"])),
    }
    body = [
        node("Constant", [], ["x"], value=onnx.numpy_helper.from_array(np.array(True))),
        node("If", ["x"], ["y"], **arms),
    ]
    functions = [function("Choose", body, ["a"]), function("Negate", [node("Neg", ["x"], ["y"])])]

    actual = run_tenon(tenon, model_of([call("Choose")], functions), {"x": X})

    np.testing.assert_array_equal(actual["y"], -X)


def test_an_error_names_the_call_and_the_node(tenon):
    functions = [function("F", [node("Softmax", ["x"], ["y"], name="inner", axis=7)])]
    assert "node 'block/inner' (Softmax)" in refusal(tenon, [call("F", name="block")], functions)


def test_recursion_is_refused(tenon):
    functions = [function("F", [call("G")]), function("G", [call("F")])]
    assert "calls itself" in refusal(tenon, [call("F")], functions)


def test_extra_operands_are_refused(tenon):
    functions = [function("F", [node("Neg", ["x"], ["y"])])]
    assert "more inputs or outputs" in refusal(tenon, [call("F", ["x", "x"])], functions)


def test_functions_that_double_without_end_are_refused(tenon):
    functions = [function("F0", [node("Neg", ["x"], ["y"])])]
    for level in range(40):
        twice = [call(f"F{level}", outputs=["half"]), call(f"F{level}", ["half"])]
        functions.append(function(f"F{level + 1}", twice))
    assert "expand to over" in refusal(tenon, [call("F40")], functions)
