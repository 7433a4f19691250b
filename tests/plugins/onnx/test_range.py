"""Range gives the same numbers whichever of its operands only the run knows."""

import numpy as np
import onnx
import pytest

from support.control_cases import parse_graph
from support.oracle import run_tenon

OPERANDS = ("start", "limit", "step")
INPUTS = [OPERANDS, ("start", "limit"), ("limit",), ("start",), ("step",), ()]
INTEGERS = [
    (np.int64, 0, 2**53 + 1, 2**53),
    (np.int64, 2**60, 2**60 + 3, 1),
    (np.int64, 0, 2**40, 2**38),
    (np.int64, -(2**62), 2**62, 2**61),
    (np.int64, 2**63 - 1, -(2**63), -(2**62)),
    (np.int64, 2**62, -(2**63), 1),
    (np.int64, 5, 0, -(2**63)),
    (np.int64, 10, 0, -3),
    (np.int64, 2, 5, -1),
    (np.int64, 4, 4, 2),
    (np.int32, -2 * 10**9, 2 * 10**9, 10**9),
    (np.int32, 2 * 10**9, -2 * 10**9, 1),
    (np.int32, 1_700_000_000, 1_700_000_005, 2),
    (np.int16, -30_000, 30_000, 20_000),
]
# With the length, which is counted in double precision.
FLOATS = [
    (np.float64, 0, 3.0000000001, 1, 4),
    (np.float64, 0, 1e-60, 1, 1),
    (np.float32, 0.1, 3.1, 1, 3),
    (np.float32, 0.2, 3.2, 1, 4),
    (np.float32, -1e-8, 3, 1, 4),
    (np.float32, 2, 5, 1, 3),
    (np.float32, 5, 2, 1, 0),
    (np.float32, -0.5, 2**24, 2**22, 5),
]


def compile_and_run(tenon, model, inputs, *options):
    """`tenon run` on a model would take the inputs as constants."""
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "-o", "model.tenon", *options)
    return run_tenon(tenon, "model.tenon", inputs)


def add_range(cases, inputs, dtype, *numbers):
    operands = {name: np.array(each, dtype) for name, each in zip(OPERANDS, numbers, strict=True)}
    return cases.add(
        "Range", *(cases.input(x) if name in inputs else x for name, x in operands.items())
    )


@pytest.mark.parametrize("inputs", INPUTS, ids="-".join)
def test_integers_are_counted_exactly(cases, inputs):
    expected = {add_range(cases, inputs, *each): list(range(*each[1:])) for each in INTEGERS}
    outputs = compile_and_run(cases.tenon, cases.model(), cases.inputs)
    assert {name: y.tolist() for name, y in outputs.items()} == expected


@pytest.mark.parametrize("inputs", INPUTS, ids="-".join)
def test_floats_are_counted_in_double_precision(cases, inputs):
    expected = {add_range(cases, inputs, *each): length for *each, length in FLOATS}
    outputs = compile_and_run(cases.tenon, cases.model(), cases.inputs)
    assert {name: len(y) for name, y in outputs.items()} == expected


def range_of(type_name):
    return parse_graph(f"""g ({type_name} start, {type_name} limit, {type_name} step)
        => ({type_name}[?] y) {{ y = Range(start, limit, step) }}""")


@pytest.mark.parametrize(
    ("type_name", "numbers", "message"),
    [
        ("int64", np.array([0, 5, 0]), "has a step of 0"),
        ("int64", np.array([0, 2**62, 1]), "outside its range"),
        ("int64", np.array([-(2**63), 2**63 - 1, 1]), "outside its range"),
        ("double", np.array([0.0, 0.0, 0.0]), "has no end"),
        ("double", np.array([0.0, np.nan, 1.0]), "has no end"),
    ],
)
def test_a_run_refuses_a_range_without_an_end(tenon, type_name, numbers, message):
    with pytest.raises(AssertionError, match=message):
        compile_and_run(tenon, range_of(type_name), dict(zip(OPERANDS, numbers, strict=True)))


def test_a_limit_is_checked_beside_a_start_whose_range_lies_beyond_it(tenon):
    model = parse_graph("""g (int64 start, int64 limit) => (int64[?] y) {
        one = Constant<value_int = 1>()
        y = Range(start, limit, one)
    }""")
    inputs = {"start": 2**31, "limit": 2**31 + 2}
    start, limit = (f"--dim={name}={2**31}..{2**31 + 9}" for name in inputs)

    with pytest.raises(AssertionError, match="'limit' reached"):
        compile_and_run(tenon, model, inputs, start)
    assert compile_and_run(tenon, model, inputs, start, limit)["y"].tolist() == [2**31, 2**31 + 1]
