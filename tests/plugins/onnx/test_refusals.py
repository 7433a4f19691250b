"""What the importer cannot do is refused, with the cause and the fix."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from support.onnx_models import random_tensor

IMAGE = random_tensor(1, 2, 4, 4)


def test_all_unsupported_operators_are_listed_at_once(cases):
    x = cases.input(IMAGE)
    for index in range(5):
        cases.add("ImageDecoder", x, name=f"/find.{index}")
    cases.add("StringSplit", x)
    cases.add("Relu", x, domain="com.example", name="custom")

    error = cases.refusal()

    assert "ImageDecoder: nodes '/find.0', '/find.1', '/find.2' and 2 more" in error
    assert "StringSplit: node 'StringSplit_StringSplit5_0'" in error
    assert "com.example.Relu: node 'custom'" in error


@pytest.mark.parametrize("opset", [-1, 30])
def test_an_unknown_opset_is_refused(cases, tenon, opset):
    cases.add("Relu", IMAGE)
    model = cases.model()
    model.opset_import[0].version = opset
    onnx.save(model, tenon.directory / "model.onnx")

    process = tenon("compile", "model.onnx")

    assert process.returncode == 1
    assert f"opset {opset}, and Tenon reads 1 to 29" in process.stderr


@pytest.mark.parametrize(
    ("op_type", "operands", "attributes", "message"),
    [
        ("Relu", [], {"slope": 2.0}, "the attribute 'slope' is not supported"),
        ("Relu", [1.0], {}, "input 1 ('constant0') is not supported"),
        ("Softmax", [], {"axis": 1.0}, "the attribute 'axis' must be an integer"),
        ("Softmax", [], {"axis": 4}, "axis 4 is out of range for rank 4"),
        ("Pad", [[0] * 8], {"mode": "mirror"}, "mode='mirror' is not supported"),
        ("SpaceToDepth", [], {"blocksize": 2, "mode": "CRD"}, "not supported at opset 18"),
        ("Pad", [[0] * 3], {}, "the pads must have 8 values, not 3"),
        ("Relu", [], {"outputs": 2}, "output 1"),
        ("TopK", [[5]], {"outputs": 2}, "cannot take 5 elements along axis 3"),
        ("ScatterND", [[[0]], [1.0]], {}, "the updates must have the shape [1, 2, 4, 4]"),
        ("MaxPool", [], {"kernel_shape": [5, 5]}, "the window is larger than its input"),
        ("MaxPool", [], {"kernel_shape": [2, 2], "strides": [-1, 1]}, "'strides' must be at least"),
        ("MaxPool", [], {"kernel_shape": [1, 1], "strides": [2**63 - 1, 1]}, "at most 16777216"),
        ("LRN", [], {"size": 2**40}, "'size' must be at least 1 and at most 16777216"),
        ("GlobalLpPool", [], {"p": 0}, "'p' must be at least 1"),
        ("Resize", [None, None, [1, 2, 4, -1]], {}, "must not be negative"),
        ("Einsum", [1.0] * 64, {"equation": "abcd" + "," * 64}, "at most 64 inputs"),
        ("Cast", [], {"to": TensorProto.COMPLEX64}, "complex64 is not supported"),
        ("Add", [[1.0, 2.0, 3.0]], {}, "shapes [1, 2, 4, 4] and [3] do not broadcast"),
        ("Add", ["nowhere"], {}, "'nowhere' is not an input"),
        ("Reshape", [[5, -1]], {}, "cannot reshape f32[1, 2, 4, 4] to [5, -1]"),
        ("Reshape", [[-1, -1]], {}, "cannot reshape"),
        ("Expand", [[2**20, 2**20, 2**10, 1, 1, 1, 1]], {}, "can exceed the limit"),
    ],
)
def test_a_bad_node_is_named(cases, tenon, op_type, operands, attributes, message):
    cases.add(op_type, IMAGE, *operands, name="/block/é", **attributes)

    error = cases.refusal()

    assert f"node '/block/é' ({op_type}): " in error
    assert message in error


def test_a_complex_input_is_refused(cases):
    cases.add("Relu", cases.input(IMAGE.astype(np.complex64), name="image"))
    assert "the input 'image' has the type complex64" in cases.refusal()


@pytest.fixture
def open_model(cases):
    ids = cases.input(random_tensor(2, 3), ["batch", "seq len"], "ids")
    mask = cases.input(random_tensor(2, 3), ["batch", "seq len"], "mask")
    cases.add("Add", ids, mask)
    cases.add("Relu", cases.input(IMAGE, [None, 2, -1, 4], "image"))
    return cases


def test_one_shape_fixes_the_dims_of_other_inputs(open_model, tenon):
    options = ["--shape", "ids=5x7", "--shape", "image=1x2x3x4"]
    tenon.ok("compile", open_model.save(), "-o", "model.tenon", *options)

    inputs = tenon.json("inspect", "model.tenon")["inputs"]

    assert [each["shape"] for each in inputs] == [[5, 7], [5, 7], [1, 2, 3, 4]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--dim=btach=1"], "no dim 'btach'; their named dims are: 'batch', 'seq len'"),
        (["--shape=id=1x1"], "no input 'id'; its inputs are: 'ids', 'mask', 'image'"),
        (
            ["--shape=image=1x3x4x4"],
            "must have the shape [?, 2, ?, 4], but --shape is [1, 3, 4, 4]",
        ),
        (["--shape=ids=4"], "must have the shape [batch, seq len], but --shape is [4]"),
        (["--dim=batch=1..4", "--shape=ids=1x3", "--shape=mask=2x3"], "'ids' makes 'batch' 1"),
        (["--dim=batch=1..4", "--shape=ids=5x3"], "where --dim makes 'batch' 1..4"),
        (["--bind=ids=ids.npy"], "'ids' must be float32, but --bind is int64"),
    ],
)
def test_options_that_contradict_the_model(open_model, tenon, options, message):
    np.save(tenon.directory / "ids.npy", np.zeros((2, 3), np.int64))
    assert message in open_model.refusal(*options)
