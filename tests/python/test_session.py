"""InferenceSession: what ONNX Runtime's scripts do with it, and what it compiles."""

from collections import UserDict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import tenon
from support.onnx_models import make_model, node, random_tensor

X = random_tensor(2, 3)
NEGATE = make_model([node("Neg", ["x"], ["y"])], {"x": X})
OPEN = make_model([node("Neg", ["x"], ["y"])], {"x": X}, shapes={"x": ["n", 3]})


def text_model(positions):
    """Adds a row of a table for each position, so it takes no more than that many."""
    nodes = [
        node("Shape", ["x"], ["length"], start=1, end=2),
        node("Slice", ["table", "zero", "length"], ["rows"]),
        node("Add", ["x", "rows"], ["y"]),
    ]
    table = random_tensor(positions, 4)
    constants = {"zero": np.array([0]), "table": table}
    inputs = {"x": random_tensor(1, 1, 4)}
    return make_model(nodes, inputs, constants=constants, shapes={"x": ["batch", "seq", 4]}), table


def run_lengths(session, table, lengths):
    for length in lengths:
        x = random_tensor(1, length, 4)
        np.testing.assert_array_equal(session.run(None, {"x": x})[0], x + table[:length])


def negate_rows(session, *counts):
    for count in counts:
        x = random_tensor(count, 3)
        np.testing.assert_array_equal(session.run(None, {"x": x})[0], -x, strict=True)


def test_a_script_needs_only_another_import():
    nodes = [node("Cast", ["ids"], ["f"], to=onnx.TensorProto.DOUBLE), node("Neg", ["x"], ["y"])]
    inputs = {"ids": np.array([[1, 2]]), "x": X, "unused": np.array([True])}
    shapes = {"ids": ["batch", None]}
    onnx.save(make_model(nodes, inputs, ["y", "f"], shapes=shapes), "model.onnx")

    def script(ort):
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = ort.InferenceSession(
            Path("model.onnx"), sess_options=options, providers=["CPUExecutionProvider"]
        )
        arrays = [
            *session.run(None, inputs),
            *session.run([], inputs),
            *session.run(["f", "y", "f"], inputs, None),
            *session.run(output_names=("f",), input_feed=inputs | {"ids": [[3], [4]]}),
        ]
        return (
            [(each.name, each.type, each.shape) for each in session.get_inputs()],
            [(each.name, each.type, len(each.shape)) for each in session.get_outputs()],
            session.get_providers(),
            ort.get_available_providers()[-1],
            [(each.dtype, each.tolist()) for each in arrays],
        )

    assert script(tenon) == script(onnxruntime)


def test_a_model_may_be_bytes_or_a_file_of_any_name():
    Path("weights.bin").write_bytes(NEGATE.SerializeToString())
    for source in (NEGATE, NEGATE.SerializeToString(), "weights.bin"):
        session = tenon.InferenceSession(source, onnxruntime.SessionOptions())
        negate_rows(session, 2)
        np.testing.assert_array_equal(session.run(None, UserDict(x=X))[0], -X)


def test_providers_that_cannot_run_are_passed_over():
    Path("tenon.toml").write_text('targets = ["absent"]\n[plugins]\ndisable = ["cuda"]')
    providers = [("CUDAExecutionProvider", {"device_id": "1"}), "OpenVINOExecutionProvider"]
    with pytest.warns(RuntimeWarning, match="is passed over") as caught:
        session = tenon.InferenceSession(NEGATE, None, providers)
    assert len(caught) == 2
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert "CUDAExecutionProvider" not in tenon.get_available_providers()
    negate_rows(session, 2)


def test_a_model_without_open_dims_is_compiled_once_by_the_constructor(compiles):
    inputs = {"x": X, "unused": X}
    session = tenon.InferenceSession(make_model([node("Neg", ["x"], ["y"])], inputs), cache=False)
    assert compiles == [{}]
    for seed in range(3):
        session.run(None, {"x": X, "unused": random_tensor(2, 3, seed=seed)})
    assert compiles == [{}]


def test_the_constructor_refuses_what_no_input_can_mend():
    unknown = make_model([node("Odd", ["x"], ["y"], domain="my")], {"x": X}, shapes={"x": ["n", 3]})
    with pytest.raises(tenon.Error, match="unsupported operators"):
        tenon.InferenceSession(unknown)
    with pytest.raises(tenon.Error, match="cannot read absent: there is no such file"):
        tenon.InferenceSession("absent")


def test_the_constructor_compiles_once_for_every_length(compiles):
    model, table = text_model(512)
    session = tenon.InferenceSession(model, cache=True)
    assert compiles == [{}]
    run_lengths(session, table, range(513))
    with pytest.raises(tenon.Error, match=r"Add.*\[1, 513, 4\] and \[512, 4\]"):
        session.run(None, {"x": random_tensor(1, 513, 4)})
    run_lengths(tenon.InferenceSession(model, cache=True), table, [300, 1, 77])
    assert compiles == [{}]


def test_a_rank_that_depends_on_the_call_takes_a_compile_for_each(compiles):
    model = make_model([node("Squeeze", ["x"], ["y"])], {"x": X}, shapes={"x": ["n", 3]})
    for _ in range(2):
        session = tenon.InferenceSession(model, cache=True)
        for rows in (2, 1, 7, 1, 0):
            x = random_tensor(rows, 3)
            np.testing.assert_array_equal(session.run(None, {"x": x})[0], x.squeeze(), strict=True)
    assert compiles == [{}, {"x[0]": (1, 1)}]


def test_an_input_of_unknown_rank_takes_a_compile_for_each(compiles):
    session = tenon.InferenceSession(make_model(NEGATE.graph.node, {"x": X}, shapes={"x": None}))
    for shape in [(2,), (2, 3), (9,), (1, 0), ()]:
        x = random_tensor(*shape)
        np.testing.assert_array_equal(session.run(None, {"x": x})[0], -x, strict=True)
    assert len(compiles) == 3


def test_an_empty_input_is_a_size_like_any_other():
    negate_rows(tenon.InferenceSession(OPEN), 3, 0, 5, 0, 1)


def test_given_dims_are_compiled_by_the_constructor(compiles):
    session = tenon.InferenceSession(OPEN, dims={"n": (1, 100)})
    negate_rows(session, 1, 50, 100)
    with pytest.raises(tenon.InputError, match="from 1 to 100"):
        negate_rows(session, 101)
    options = tenon.SessionOptions()
    options.add_free_dimension_override_by_name("n", 4)
    options.add_free_dimension_override_by_name("absent", 4)
    tenon.InferenceSession(OPEN, options)
    assert compiles == [{"n": (1, 100)}, {"n": (4, 4)}]


def test_values_that_decide_a_shape_need_no_compile(compiles):
    model = make_model([node("Reshape", ["x", "to"], ["y"])], {"x": X, "to": np.array([3, 2])})
    session = tenon.InferenceSession(model)
    for shape in [(3, 2), (6, 1), (-1, 2), (1, -1)]:
        (y,) = session.run(None, {"x": X, "to": np.array(shape)})
        np.testing.assert_array_equal(y, X.reshape(shape), strict=True)
    assert len(compiles) == 1


def test_values_that_name_an_axis_choose_the_program(compiles):
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    model = make_model([node("CumSum", ["x", "axis"], ["y"])], {"x": x, "axis": np.array(0)})

    def check(session, *axes):
        for axis in axes:
            (y,) = session.run(None, {"x": x, "axis": np.array(axis)})
            np.testing.assert_array_equal(y, x.cumsum(axis), strict=True)

    session = tenon.InferenceSession(model, cache=True)
    check(session, 0, 1, 0)
    check(tenon.InferenceSession(model, cache=True), 1, 0)
    assert len(compiles) == 2
    with pytest.warns(RuntimeWarning, match="again and again.*the values of the input 'axis'"):
        check(session, 2, -1, -2, -3)


def test_an_initializer_can_be_overridden_and_an_output_listed_twice():
    model = make_model([node("Add", ["x", "w"], ["y"])], {"x": X}, "yy", constants={"w": X})
    model.graph.input.append(helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, X.shape))
    session = tenon.InferenceSession(model)
    assert [each.name for each in session.get_inputs()] == ["x"]
    for feed, expected in [({}, X + X), ({"w": X * 3}, X + X * 3), ({"w": -X}, X - X), ({}, X + X)]:
        np.testing.assert_array_equal(session.run(None, {"x": X} | feed), [expected] * 2)


@pytest.mark.parametrize("operator", ["Neg", "Det"], ids=["compiled", "needs-sizes"])
def test_wrong_inputs_are_refused_without_a_compile(compiles, operator):
    shapes = {"x": ["n", 3] if operator == "Neg" else ["n", "n", "n"]}
    session = tenon.InferenceSession(
        make_model([node(operator, ["x"], ["y"])], {"x": X}, shapes=shapes)
    )
    compiles.clear()
    for feed, message in [
        ({"z": X}, "'x'.*'z'|'z'.*'x'"),
        ({"x": X.T}, r"has shape \[3, 2\], but the model wants \['?n"),
        ({"x": X[0]}, r"has shape \[3\]"),
        ({"x": X.astype("f8")}, "convert it to float32"),
    ]:
        with pytest.raises(tenon.Error, match=message):
            session.run(None, feed)
    assert not compiles


def test_unknown_names_are_refused():
    session = tenon.InferenceSession(OPEN)
    with pytest.raises(tenon.InputError, match="no input named 'z'"):
        session.run(None, {"x": X, "z": X})
    with pytest.raises(tenon.InputError, match=r"no output named 'z'; give a list of \['y'\]"):
        session.run(["z"], {"x": X})


def test_the_models_file_may_be_replaced_once_the_session_is_made():
    onnx.save(OPEN, "model.onnx")
    session = tenon.InferenceSession("model.onnx")
    onnx.save(
        make_model([node("Abs", ["x"], ["y"])], {"x": X}, shapes={"x": ["n", 3]}), "model.onnx"
    )
    negate_rows(session, 4)


def test_threads_that_meet_new_sizes_together_share_one_program(compiles):
    session = tenon.InferenceSession(OPEN, cache=False)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda rows: negate_rows(session, rows), [*range(1, 9)] * 20))
    assert len(compiles) == 1
