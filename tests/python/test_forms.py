"""Values that are no plain tensors: narrow numbers, sequences and optionals."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import tenon
from support.node_cases import node_cases
from support.onnx_models import make_model, node, random_tensor

NARROW_FLOATS = [
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "float4_e2m1fn",
]


def onnx_type(name):
    return helper.np_dtype_to_tensor_dtype(np.dtype(getattr(ml_dtypes, name)))


def is_same(actual, expected):
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(is_same, actual, expected))
    if expected is None:
        return actual is None
    expected = np.asarray(expected)
    return (actual.dtype, actual.shape) == (expected.dtype, expected.shape) and np.allclose(
        actual.astype(float), expected.astype(float), 1e-3, equal_nan=True
    )


@pytest.mark.parametrize("target", ["llvm", "vulkan"])
@pytest.mark.parametrize("name", NARROW_FLOATS)
def test_every_float16_rounds_as_in_ml_dtypes(name, target):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
    dtype = getattr(ml_dtypes, name)
    x = x[np.abs(x) <= float(ml_dtypes.finfo(dtype).max)]
    there = node("Cast", ["x"], ["narrow"], to=onnx_type(name))
    back = node("Cast", ["narrow"], ["wide"], to=TensorProto.FLOAT)
    model = make_model([there, back], {"x": x}, ["narrow", "wide"], opset=25)

    narrow, wide = tenon.InferenceSession(model, target=target).run(None, {"x": x})

    assert narrow.dtype == dtype
    np.testing.assert_array_equal(narrow.view(np.uint8), x.astype(dtype).view(np.uint8))
    np.testing.assert_array_equal(wide, x.astype(dtype).astype(np.float32))


@pytest.mark.parametrize(
    ("name", "bits"), [("int4", 4), ("uint2", 2), ("float4_e2m1fn", 4), ("float8_e5m2", 8)]
)
def test_narrow_weights_stay_packed(name, bits):
    weights = np.clip(random_tensor(512, 256) * 2, 0, 3).astype(getattr(ml_dtypes, name))
    x = random_tensor(3, 512)
    nodes = [
        node("DequantizeLinear", ["w", "scale"], ["wide"]),
        node("MatMul", ["x", "wide"], ["y"]),
    ]
    constants = {"w": weights, "scale": np.float32(0.5)}

    compiled = tenon.compile(make_model(nodes, {"x": x}, constants=constants, opset=25))

    np.testing.assert_allclose(compiled(x), x @ (weights.astype(np.float32) / 2), 1e-4, 1e-4)
    assert compiled.description["constant_bytes"] < 1.1 * weights.size * bits / 8


def test_the_node_tests_with_sequences_and_optionals():
    def has_forms(case):
        ports = [*case.model.graph.input, *case.model.graph.output]
        return any(
            port.type.WhichOneof("value") in ("sequence_type", "optional_type") for port in ports
        )

    refused = []
    for case in filter(has_forms, node_cases()):
        try:
            actual = tenon.InferenceSession(case.model).run(None, case.inputs)
        except tenon.Error:
            refused.append(case.name)
        else:
            assert is_same(actual, list(case.outputs.values())), case.name
    # In these, the run decides where items of unlike shapes are.
    assert refused == ["test_loop13_seq", "test_loop16_seq_none", "test_sequence_insert_at_front"]


def test_a_sequence_takes_any_number_of_items_and_an_optional_none():
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 18]>
        join (seq(float[n]) items, optional(float[1]) extra) => (float[m] y, bool has) {
            y = ConcatFromSequence <axis = 0> (items)
            has = OptionalHasElement(extra)
        }""")
    session = tenon.InferenceSession(model)
    types = [each.type for each in session.get_inputs()]
    assert types == ["seq(tensor(float))", "optional(tensor(float))"]
    for count, extra in [(1, None), (3, random_tensor(1)), (1, None)]:
        items = [random_tensor(size + 1) for size in range(count)]
        y, has = session.run(None, {"items": items, "extra": extra})
        assert (y.tolist(), bool(has)) == (np.concatenate(items).tolist(), extra is not None)
