"""Graphs as objects: reading, building, rewriting, loading and compiling them."""

import gc
import inspect
import itertools
import random
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tenon
from support.onnx_models import make_model, node, random_tensor
from tenon import ir

X = random_tensor(2, 3)
W = random_tensor(3, 40, seed=1)
MODEL = make_model(
    [node("MatMul", ["x", "w"], ["h"], name="dense"), node("Softmax", ["h"], ["y"])],
    {"x": X},
    constants={"w": W},
)
N = ir.dim("n", (1, 8))


def dense():
    graph = ir.Graph()
    x = graph.input("x", (N, 3))
    with graph.origin("dense"):
        product = x @ W
    graph.output("y", ir.softmax(product * product))
    return graph


def test_nodes_can_be_read():
    graph = dense()
    x, weights, product, square, y = graph.nodes
    assert [each.op for each in graph.nodes] == ["input", "constant", "matmul", "mul", "softmax"]
    assert [each.origin for each in graph.nodes] == ["x", "dense", "dense", "", ""]
    assert (graph.inputs, graph.outputs, graph.dims) == ({"x": x}, {"y": y}, (N,))
    assert (product.operands, product.dtype, product.shape) == ((x, weights), "float32", (N, 40))
    assert (y.attributes, y.is_output, square.is_output) == ({"axis": (1,)}, True, False)
    assert (product.users, y.users) == ((square, square), ())
    negated = -y
    assert y.users == (negated,)
    assert len({*graph.nodes, *graph.nodes, *dense().nodes}) == 11
    assert '%2: f32[n, 40] = matmul(%0, %1) from "dense"' in str(graph).splitlines()


def test_a_constant_is_a_read_only_view_that_outlives_its_graph():
    source = W.copy()
    value = ir.Graph().constant(source)
    source[:] = 0
    array = value.array
    assert np.shares_memory(array, value.array)
    with pytest.raises(ValueError, match="read-only"):
        array[0] = 1
    with pytest.raises(ValueError, match="WRITEABLE"):
        array.flags.writeable = True
    del value
    gc.collect()
    others = [ir.Graph().constant(source) for _ in range(8)]
    np.testing.assert_array_equal(array, W, strict=True)
    assert not others[0].array.any()


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        (0.5, None, np.float32(0.5)),
        ([[1, 2]], None, np.array([[1, 2]], np.int64)),
        (np.ones(2), None, np.ones(2)),
        (2**70, "float32", np.float32(2**70)),
        (0.1, "f64", np.float64(0.1)),
        ([1, 2], "bfloat16", np.array([1, 2], ml_dtypes.bfloat16)),
        (np.zeros((0, 3), np.int8), np.int8, np.zeros((0, 3), np.int8)),
        (W.T.astype(">f4"), None, W.T),
        (np.array([0, 7], np.uint8).view(bool), None, np.array([False, True])),
    ],
)
def test_constants_get_their_types(value, dtype, expected):
    array = ir.Graph().constant(value, dtype).array
    assert (array.dtype, array.shape) == (expected.dtype, expected.shape)
    assert array.tobytes() == expected.tobytes()


def test_a_value_keeps_its_graph_alive():
    y = dense().outputs["y"]
    gc.collect()
    y.graph.output("z", -y)
    outputs = y.graph.evaluate({"x": X})
    np.testing.assert_array_equal(outputs["z"], -outputs["y"])


def test_dims_are_simplified():
    assert (6 * N + 3) // 3 - 2 * N == 1
    assert (4 * N + 1) % 2 == 1
    assert (ir.min_size(N, 8), ir.max_size(N, 9), -(1 - N)) == (N, 9, N - 1)
    assert (np.int64(2) * N + 1).bounds == (3, 17)
    assert (N.name, (N + 1).name, str(N * N + 1)) == ("n", None, "n*n + 1")
    assert len({N + 1, 1 + N, N, ir.dim("n", (1, 9))}) == 3


def test_a_rewrite_makes_a_new_graph_and_keeps_origins():
    graph = dense()
    before = str(graph)
    seen = []

    def rule(node):
        seen.append(node)
        if node.op == "mul" and len(node.operands[0].original.users) == 2:
            return node.operands[0] + 1
        return node.graph.constant(-node.array) if node.op == "constant" else None

    changed = graph.rewrite(rule)
    assert str(graph) == before
    assert [each.op for each in changed.nodes] == [
        "input",
        "constant",
        "matmul",
        "constant",
        "add",
        "softmax",
    ]
    assert changed.nodes[1].origin == "dense"
    powers = np.exp(-X @ W)
    np.testing.assert_allclose(
        changed.evaluate({"x": X})["y"], powers / powers.sum(1, keepdims=True), rtol=1e-4
    )
    assert [each.original for each in seen] == list(graph.nodes[1:])
    del graph, changed
    gc.collect()
    assert [each.op for each in seen] == ["constant", "matmul", "mul", "softmax"]


def test_a_rule_that_raises_leaves_its_values_valid():
    def rule(node):
        if node.op == "matmul":
            raise LookupError(node)

    with pytest.raises(LookupError) as caught:
        dense().rewrite(rule)
    np.testing.assert_array_equal(caught.value.args[0].operands[1].array, W)


def test_a_graph_crosses_to_a_hook_and_back():
    graph = dense()
    text, constants = graph.to_hook()
    assert (text.decode(), constants) == (str(graph), [W.tobytes()])
    copy = ir.Graph.from_hook([text, constants])
    assert str(copy) == str(graph)
    assert np.shares_memory(copy.nodes[1].array, np.frombuffer(constants[0]))


def test_a_loaded_graph_compiles_to_the_models_own_artifact():
    tenon.compile(MODEL).save("direct.tenon")
    tenon.compile(ir.load(MODEL), report="report.html").save("loaded.tenon")
    assert Path("loaded.tenon").read_bytes() == Path("direct.tenon").read_bytes()
    assert "dense" in Path("report.html").read_text()


def test_loading_takes_dims_and_bound_inputs():
    model = make_model([node("Add", ["a", "b"], ["y"])], {"a": X, "b": X[0]})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    graph = ir.load(model, dims={"n": (1, 8)}, bind={"b": [1, 2, 3]})
    assert (list(graph.inputs), graph.outputs["y"].shape) == (["a"], (N, 3))
    np.testing.assert_array_equal(graph.evaluate({"a": X})["y"], X + np.float32([1, 2, 3]))


def test_a_pin_finds_its_operator_in_a_rewritten_graph():
    Path("tenon.toml").write_text(
        'targets = ["llvm", "c"]\n[[pin]]\nops = ["MatMul"]\ntarget = "c"\n'
    )
    model = tenon.compile(ir.load(MODEL).rewrite(lambda node: None), config="tenon.toml")
    assert (
        model.description["placement"]
        == tenon.compile(MODEL, config="tenon.toml").description["placement"]
    )
    assert "'c'" in str(model.description["placement"])


def finished(x, y):
    x.graph.output("z", y)
    return x.graph


MISUSES = [
    (lambda x: x + dense().nodes[0], tenon.Error, "belongs to another graph"),
    (lambda x: ir.gather(x, ir.Graph().constant([0])), tenon.Error, "belongs to another graph"),
    (lambda x: ir.Graph().output("y", x), tenon.Error, "belongs to another graph"),
    (lambda x: x.graph.rewrite(lambda node: x), tenon.Error, "a rule may use only the values"),
    (
        lambda x: x.graph.rewrite(lambda node: node.astype("int8")),
        tenon.Error,
        "keep each node's type",
    ),
    (lambda x: x.graph.rewrite(lambda node: W), TypeError, "a Value or None"),
    (lambda x: x.graph.rewrite(lambda node: node.users), tenon.Error, r"original\.users"),
    (lambda x: x.graph.rewrite(lambda node: node.graph.input("z", ())), tenon.Error, "cannot add"),
    (lambda x: x @ x, tenon.Error, "the inner sizes differ"),
    (lambda x: x + np.ones(3), tenon.Error, "cannot mix float32 and float64"),
    (lambda x: x.astype("int8") + 300, tenon.InputError, "does not fit int8"),
    (lambda x: x.astype("int8") * 0.5, tenon.InputError, "does not fit int8"),
    (lambda x: x.astype("int8") / 2, tenon.Error, "/ is for floats"),
    (lambda x: x + None, tenon.InputError, "NoneType"),
    (lambda x: x.graph.constant(W, "int8"), tenon.InputError, "convert it with astype"),
    (lambda x: x.astype("complex64"), tenon.Error, "no element type"),
    (lambda x: np.asarray(x), TypeError, "is no array"),
    (lambda x: x.array, tenon.Error, "is no constant"),
    (lambda x: bool(x < 0), TypeError, "neither true nor false"),
    (lambda x: ir.exp(W), TypeError, "Graph.constant"),
    (lambda x: ir.mean(x, 2), tenon.Error, "axis 2 is out of range"),
    (lambda x: ir.op("relu", x), tenon.Error, "no operation 'relu'"),
    (lambda x: ir.op("exp", x, axis=1), tenon.Error, "no attribute 'axis'"),
    (lambda x: ir.op("softmax", x), tenon.Error, "lacks the attribute 'axis'"),
    (lambda x: ir.op("softmax", x, axis=0.5), TypeError, "a size is an int"),
    (lambda x: ir.op("exp", x, dtype="int8"), tenon.Error, "not the dtype or the shape"),
    (lambda x: x.graph.op("constant"), tenon.Error, r"Graph\.constant"),
    (lambda x: x.graph.input("x", (1,)), tenon.Error, "already has an input"),
    (lambda x: x.graph.input("z", ("n", 3)), TypeError, r"tenon\.ir\.dim"),
    (lambda x: x.graph.input("z", (-1, 3)), tenon.Error, "negative size"),
    (lambda x: N // 0, ZeroDivisionError, "by zero"),
    (lambda x: 8 % (N - 2), tenon.Error, "may be negative"),
    (lambda x: ir.dim("m", (4, 2)), tenon.Error, r"\(min, max\)"),
    (lambda x: x.graph.evaluate({"z": X}), tenon.InputError, r"takes the inputs \['x'\]"),
    (lambda x: x.graph.evaluate({"x": W}), tenon.InputError, r"must be f32\[n, 3\]"),
    (lambda x: x.graph.evaluate({"x": X.repeat(5, 0)}), tenon.InputError, "outside its range"),
    (lambda x: tenon.compile(ir.Graph()), tenon.Error, "has no outputs"),
    (lambda x: tenon.compile(x.graph, dims={"n": 2}), tenon.Error, r"tenon\.ir\.load"),
    (
        lambda x: tenon.compile(finished(x, x + ir.dim("m", (1, 2)))),
        tenon.Error,
        "nothing gives it",
    ),
    (lambda x: tenon.compile(finished(x, x + ir.dim("n", (1, 2)))), tenon.Error, "two ranges"),
    (lambda x: ir.Graph.from_hook(None), tenon.Error, "is no graph"),
    (lambda x: ir.Graph.from_hook([str(x.graph), [b""]]), tenon.Error, "cannot have 0 bytes"),
    (lambda x: ir.Value(x.graph, 99).op, tenon.Error, "has no node"),
]


@pytest.mark.parametrize(("misuse", "kind", "message"), MISUSES)
def test_a_misuse_says_what_is_wrong(misuse, kind, message):
    with pytest.raises(kind, match=message) as caught:
        misuse(dense().inputs["x"])
    assert not isinstance(caught.value, tenon.InternalError)


def test_random_arguments_are_taken_or_refused():
    """Whatever is taken must leave a graph that the text's parser accepts."""
    choose = random.Random(0)
    functions = [
        each
        for each in vars(ir).values()
        if inspect.getmodule(each) is ir._functions and callable(each)
    ]
    taken = 0
    for function, _ in itertools.product(functions, range(60)):
        graph = ir.Graph()
        values = [
            graph.input("a", (N, 3, 4)),
            graph.input("b", ()),
            graph.input("c", (0, 2), "int64"),
        ]
        others = [
            0,
            1,
            -1,
            7,
            2**62,
            2**64,
            N,
            0.5,
            None,
            "add",
            (),
            (1, 0),
            (2, -9, N),
            W,
            dense().nodes[0],
        ]
        rest = choose.choices(values + others, k=choose.randrange(4))
        try:
            function(choose.choice(values), *rest)
            taken += 1
        except (tenon.Error, TypeError, ValueError, OverflowError) as error:
            assert not isinstance(error, tenon.InternalError)
            assert "incompatible function arguments" not in str(error)
        assert str(ir.Graph.from_hook(graph.to_hook())) == str(graph)
    assert taken > 200
