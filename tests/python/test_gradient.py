"""tenon.gradient on ONNX models and graphs. tests/pytorch compares far more with PyTorch."""

import numpy as np
import pytest

import tenon
from support.onnx_models import make_model, node, random_tensor
from tenon import ir

IMAGE = random_tensor(2, 2, 7, 6).astype(np.float64)
FILTERS = random_tensor(3, 2, 3, 3).astype(np.float64)


def classifier():
    nodes = [
        node("Conv", ["image", "filters"], ["features"], strides=[2, 1], pads=[1, 0, 1, 2]),
        node("MaxPool", ["features"], ["pooled"], kernel_shape=[2, 2]),
        node("Softmax", ["pooled"], ["shares"], axis=1),
        node("Mul", ["shares", "pooled"], ["weighted"]),
        node("ReduceMean", ["weighted"], ["loss"], keepdims=0),
    ]
    shapes = {"image": ["batch", 2, "height", 6]}
    return make_model(
        nodes, {"image": IMAGE}, ["loss", "shares"], constants={"filters": FILTERS}, shapes=shapes
    )


@pytest.mark.parametrize("target", ["llvm", "opencl"])
def test_the_gradient_is_the_slope_in_any_direction(target):
    model = tenon.gradient(classifier(), target, of="loss", wrt=["filters", "image"])
    assert [port.name for port in model.outputs] == ["loss", "grad.filters", "grad.image"]
    draws = np.random.default_rng(0)
    for image in (IMAGE, IMAGE[:1, :, :4]):
        inputs = {"image": image, "filters": 2 * FILTERS}
        outputs = model.run(inputs)
        for name, array in inputs.items():
            step = 1e-6 * draws.normal(size=array.shape)
            ahead, behind = (model.run(inputs | {name: array + s})["loss"] for s in (step, -step))
            assert (outputs[f"grad.{name}"] * step).sum() == pytest.approx(
                (ahead - behind) / 2, rel=1e-5
            )


def test_a_broadcast_over_many_open_sizes_is_summed():
    nodes = [node("Flatten", ["x"], ["flat"], axis=3), node("Mul", ["flat", "w"], ["y"])]
    nodes.append(node("ReduceSum", ["y"], ["loss"]))
    inputs = {"x": IMAGE, "w": np.ones(6)}
    model = make_model(nodes, inputs, shapes={"x": ["a", "b", "c", 6]})
    outputs = tenon.gradient(model, of="loss", wrt="w").run(inputs)
    np.testing.assert_allclose(outputs["grad.w"], IMAGE.sum((0, 1, 2)))


def test_state_goes_on_beside_the_gradient():
    graph = ir.Graph()
    x, total = graph.input("x", ()), graph.input("total", ())
    graph.output("next", total + x)
    graph.output("loss", total * x)
    session = tenon.gradient(graph, of="loss", wrt="x", state={"total": "next"}).session()
    assert [session(x)[1] for x in (2.0, 3.0, 4.0)] == [0, 2, 5]


@pytest.mark.parametrize(
    ("of", "wrt", "message"),
    [
        ("shares", ["image"], "a gradient is that of one float, and 'shares' is f64"),
        ("los", ["image"], "output 'los', which the model lacks; its outputs are: 'loss'"),
        ("loss", ["filter"], "input 'filter', which the model lacks"),
        ("loss", ["image", "image"], "names 'image' twice"),
        ("loss", [], "name at least one"),
    ],
)
def test_a_wrong_request_is_named(of, wrt, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.gradient(classifier(), of=of, wrt=wrt)


def test_an_operation_without_a_gradient_is_named():
    nodes = [
        node("QuantizeLinear", ["x", "scale"], ["whole"], name="rounding"),
        node("DequantizeLinear", ["whole", "scale"], ["y"]),
        node("ReduceSum", ["y"], ["loss"]),
    ]
    model = make_model(
        nodes, {"x": random_tensor(3)}, constants={"scale": np.array(0.1, np.float32)}
    )
    with pytest.raises(tenon.Error, match="the quantize from 'rounding' has no gradient"):
        tenon.gradient(model, of="loss", wrt="x")
