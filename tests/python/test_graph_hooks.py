"""Passes and operators that are written with tenon.ir, and the docs' examples of them."""

import re

import numpy as np
import onnx
import pytest

import tenon
from support.onnx_models import make_model, node, random_tensor
from tenon import ir

X = random_tensor(2, 3)
W = random_tensor(3, 40, seed=1)
MODEL = make_model([node("MatMul", ["x", "w"], ["y"])], {"x": X}, constants={"w": W})


def custom_model(name, inputs, outputs, **attributes):
    custom = node(name, inputs, outputs, domain="com.example", **attributes)
    return make_model([custom], {"x": X}, outputs, constants={"w": W})


def test_a_pass_rewrites_each_stretch_of_a_model_with_a_branch():
    graph = ir.Graph()
    x = graph.input("x", (ir.dim("n", (1, 4)), 3))
    start = graph.op("if", condition=x.shape[0] - 1)
    otherwise = graph.op("else", start, ir.tanh(x))
    end = graph.op("end_if", otherwise, -x, **{"dims": (), "then": (), "else": ()})
    graph.output("y", ir.tanh(graph.op("result", end, position=0, shape=x.shape)))

    @ir.graph_pass("mine")
    def swap_tanh(graph):
        return graph.rewrite(lambda each: ir.sin(*each.operands) if each.op == "tanh" else None)

    model = tenon.compile(graph, enable_passes=["mine"])
    np.testing.assert_allclose(model(X), np.sin(np.sin(X)), atol=1e-6)
    np.testing.assert_allclose(model(X[:1]), np.sin(-X[:1]), atol=1e-6)
    np.testing.assert_allclose(swap_tanh(graph).evaluate({"x": X})["y"], model(X), atol=1e-6)


def with_another_output(graph):
    graph.output("z", graph.nodes[0])
    return graph


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (lambda graph: None, TypeError, "'mine' must return a Graph"),
        (with_another_output, tenon.Error, "mine.* changed the model's inputs or outputs"),
        (lambda graph: graph.rewrite(lambda x: x + ir.dim("m", (1, 2))), tenon.Error, "the dim m"),
    ],
)
def test_a_faulty_pass_is_named(function, kind, message):
    ir.graph_pass("mine")(function)
    with pytest.raises(kind, match=message):
        tenon.compile(MODEL, enable_passes=["mine"])


def test_an_operator_gets_operands_and_attributes_and_gives_several_outputs():
    @ir.operator("com.example", "Project")
    def project(x, missing, weights, *, mode, sizes, scale=1.0):
        assert (missing, mode) == (None, "half")
        np.testing.assert_array_equal(weights.array, W)
        return ir.split(x @ weights * scale, -1, sizes)

    attributes = {"mode": "half", "sizes": [10, 30], "scale": 0.5}
    outputs = tenon.compile(custom_model("Project", ["x", "", "w"], ["a", "b"], **attributes))(X)
    assert [each.shape for each in outputs] == [(2, 10), (2, 30)]
    np.testing.assert_allclose(np.hstack(outputs), X @ W / 2, atol=1e-5)


@pytest.mark.parametrize(
    ("definition", "kind", "message"),
    [
        (lambda x: x, TypeError, "unexpected keyword argument 'scale'"),
        (lambda x, scale: W, TypeError, "com.example.Mine must return Values"),
        (lambda x, scale: ir.Graph().constant(W), tenon.Error, "another graph"),
        (lambda x, scale: x.graph.input("z", ()), tenon.Error, "cannot add an input"),
        (lambda x, scale: x + ir.dim("m", (1, 2)), tenon.Error, "the dim m"),
        (lambda x, scale: [], tenon.Error, "output 0"),
    ],
)
def test_a_faulty_operator_says_what_is_wrong(definition, kind, message):
    ir.operator("com.example", "Mine")(definition)
    with pytest.raises(kind, match=message):
        tenon.compile(custom_model("Mine", ["x"], ["y"], scale=2))


def run_examples(text):
    """Runs a page's Python in order, and returns each `model` that a block compiles."""
    onnx.save(MODEL, "model.onnx")
    onnx.save(custom_model("Swish", ["x"], ["y"], beta=2.0), "swish.onnx")
    names, models = {"tenon": tenon}, []
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
        if "model" in names:
            models.append(names.pop("model"))
    return models


def test_the_examples_of_the_page_on_graphs(pytestconfig, capsys):
    page = (pytestconfig.rootpath / "docs/users/graphs.md").read_text()
    rounded, swish = run_examples(page)
    assert abs(X @ W.round(2) - X @ W).max() > 1e-3
    np.testing.assert_allclose(rounded(X), X @ W.round(2), atol=1e-5)
    np.testing.assert_allclose(swish(X), X / (1 + np.exp(-2 * X)), atol=1e-6)
    graph, weights = capsys.readouterr().out.split("\n\n")
    assert f"```\n{graph}\n```" in page
    assert weights.endswith(f"(2, 40) {abs(W).max()!s}\n")


def test_the_example_of_a_raw_hook(pytestconfig, capsys):
    page = (pytestconfig.rootpath / "docs/users/python.md").read_text()
    (model,) = run_examples(page.partition("## The registry")[2])
    np.testing.assert_allclose(model(X), X @ W, atol=1e-5)
    assert capsys.readouterr().out == "3 nodes\n"


def test_a_composite_is_read_back_and_runs_as_its_body():
    body = ir.Graph()
    a = body.input("a", (3,))
    body.output("twice", a * 2)
    body.output("next", a + 1)
    graph = ir.Graph()
    x = graph.input("x", (3,))
    twice, following = graph.composite("my.Pair", body, x, gain=0.5, modes=["a", "b"], at=[1, 2])
    graph.output("y", twice * following)

    name, attributes, read = ir.Graph.from_hook(graph.to_hook()).outputs["y"].operands[1].composite
    assert (name, attributes["modes"], attributes["gain"]) == ("my.Pair", ["a", "b"], 0.5)
    assert attributes["at"].tolist() == [1, 2]
    assert (str(read), x.composite, following.attributes) == (str(body), None, {"result": (1,)})
    assert tenon.compile(graph)([1, 2, 3]).tolist() == [4, 12, 24]
    with pytest.raises(tenon.Error, match=r"my\.Pair"):
        graph.composite("my.Pair", body, x, x)
