"""What is folded and what is left to the run, and how sizes that a run decides are bounded."""

import numpy as np
import onnx
import pytest

from support.control_cases import CONTROL_CASES, floats, parse_graph
from support.onnx_models import random_tensor
from support.oracle import assert_matches_onnxruntime, run_tenon

RAGGED_LOOP = """g (float[{0}] x) => (float[?] y) {{
    count = Constant<value_int = {0}>()
    none = SequenceEmpty()
    made = Loop(count, , none) <
        body = b (int64 i, bool go, seq(float[?]) old) => (bool on, seq(float[?]) new) {{
            on = Identity(go)
            zero = Constant<value_ints = [0]>()
            end = Unsqueeze(i, zero)
            prefix = Slice(x, zero, end)
            new = SequenceInsert(old, prefix)
        }}>
    y = ConcatFromSequence<axis = 0>(made)
}}"""
DOUBLING_LOOP = """g (float[2] x) => (float[2] y) {{
    count = Constant<value_int = {0}>()
    y = Loop(count, , x) <body = b (int64 i, bool go, float[2] h) => (bool on, float[2] next) {{
        on = Identity(go)
        next = Sin(h)
    }}>
}}"""


def compile_model(tenon, model, *options):
    onnx.save(model, tenon.directory / "model.onnx")
    return tenon("compile", "model.onnx", "-o", "model.tenon", *options)


def compile_case(tenon, name, *options):
    return compile_model(tenon, CONTROL_CASES[name].model(), *options)


def step_kinds(tenon):
    return [step["kind"] for step in tenon.json("inspect", "model.tenon")["steps"]]


def refused_run(tenon, **inputs):
    np.savez(tenon.directory / "inputs.npz", **inputs)
    process = tenon("run", "model.tenon", "-i", "inputs.npz")
    assert process.returncode == 1
    return process.stderr


def test_a_short_loop_is_fused_and_a_long_one_is_one_kernel_repeated(tenon):
    compile_model(tenon, parse_graph(DOUBLING_LOOP.format(3)))
    assert step_kinds(tenon) == ["launch"]

    compile_model(tenon, parse_graph(DOUBLING_LOOP.format(1000)))
    profile = tenon.json("bench", "model.tenon", "--repeat", 1, "--profile")["profile"]
    assert [step["runs"] for step in profile if step["kind"] == "launch"] == [1000]
    assert "read_dim" not in step_kinds(tenon)


def test_a_long_loop_is_spelled_out_if_its_sequence_is_ragged(tenon):
    assert_matches_onnxruntime(tenon, parse_graph(RAGGED_LOOP.format(9)), {"x": random_tensor(9)})


def test_sequences_and_optionals_leave_only_their_tensors(tenon):
    model = parse_graph("""g (float[5, 2] x) => (float[?, 2] y, int64 length, bool has) {
        two = Constant<value_int = 2>()
        first = Constant<value_int = 0>()
        parts = SplitToSequence(x, two)
        last = SequenceAt(parts, two)
        fewer = SequenceErase(parts, first)
        more = SequenceInsert(fewer, last, first)
        mapped = SequenceMap(more, last) <
            body = b (float[?, 2] a, float[1, 2] c) => (float[?, 2] d) { d = Mul(a, c) }>
        maybe = Optional(mapped)
        has = OptionalHasElement(maybe)
        items = OptionalGetElement(maybe)
        length = SequenceLength(items)
        y = ConcatFromSequence<axis = 0>(items)
    }""")
    assert_matches_onnxruntime(tenon, model, {"x": random_tensor(5, 2)})


def test_a_loop_that_stacks_keeps_to_a_bound_that_it_is_given(tenon):
    compile_case(tenon, "while-loop", "--dim=collatz=0..7")
    assert run_tenon(tenon, "model.tenon", {"x": np.float32(3)})["path"].shape == (7,)
    assert "'collatz' reached 8, outside its range 0..7" in refused_run(tenon, x=np.float32(6))


def test_a_narrower_range_saves_memory_and_is_checked(tenon):
    model = parse_graph("g (float[1000] x) => (int64[1, ?] y) { [find] y = NonZero(x) }")
    compile_model(tenon, model)
    assert tenon.json("inspect", "model.tenon")["symbols"] == [
        {"name": "find", "min": 0, "max": 1000, "open": False}
    ]

    compile_model(tenon, model, "--dim=find=0..2")
    allocations = tenon.json("inspect", "model.tenon")["allocations"]
    assert [each["bytes"] for each in allocations if each["kind"] == "output"] == [16]
    x = np.pad(floats(0, np.nan, -0.0, 3), (0, 996))
    assert run_tenon(tenon, "model.tenon", {"x": x})["y"].tolist() == [[1, 3]]
    assert "'find' reached 1000" in refused_run(tenon, x=np.ones(1000, np.float32))
    assert "no size that a run decides" in compile_model(tenon, model, "--dim=x=0..2").stderr


@pytest.mark.parametrize(
    "nodes",
    [
        "[many] found = NonZero(x)",
        """zero = Constant<value_float = 0.0>()
           one = Constant<value_float = 1.0>()
           total = ReduceSum<keepdims = 0>(x)
           [many] found = Range(zero, total, one)""",
        """total = ReduceSum<keepdims = 0>(x)
           count = Cast<to = 7>(total)
           [many] found = Loop(count, ) <body = b (int64 i, bool go) => (bool on, int64 row) {
               on = Identity(go)
               row = Identity(i)
           }>""",
    ],
    ids=["NonZero", "Range", "Loop"],
)
def test_a_range_is_checked_where_it_has_decided_every_use_of_the_size(tenon, nodes):
    model = parse_graph(f"""g (float[9] x) => (bool y) {{
        {nodes}
        size = Size(found)
        five = Constant<value_int = 5>()
        y = Greater(size, five)
    }}""")
    compile_model(tenon, model, "--dim=many=0..3")

    assert not run_tenon(tenon, "model.tenon", {"x": np.pad(floats(1, 1), (0, 7))})["y"]
    assert "outside its range 0..3" in refused_run(tenon, x=np.ones(9, np.float32))


def test_a_tensor_with_a_range_may_decide_a_shape(tenon):
    model = parse_graph(
        "g (float[9] x, int64[1] k) => (float[?] y, int64[?] i) {y, i = TopK(x, k)}"
    )
    compile_model(tenon, model, "--dim=k=1..5")
    x = np.arange(9, dtype=np.float32)

    assert run_tenon(tenon, "model.tenon", {"x": x, "k": [2]})["y"].tolist() == [8, 7]
    assert "'k' reached 6" in refused_run(tenon, x=x, k=[6])


def test_branches_of_different_ranks_need_their_condition(tenon):
    model = parse_graph("""g (bool c, float[1, 2] x) => (float y) {
        y = If(c) <then_branch = t () => (float a) { a = Squeeze(x) },
                   else_branch = e () => (float b) { b = Neg(x) }>
    }""")
    assert "one branch gives f32[2], and the other f32[1, 2]" in compile_model(tenon, model).stderr
    inputs = {"c": np.array(True), "x": random_tensor(1, 2)}
    assert run_tenon(tenon, model, inputs)["y"].shape == (2,)


@pytest.mark.parametrize(
    ("name", "options"), [("total", ["--dim=total=2..12"]), ("past + new", [])]
)
def test_a_mask_as_long_as_two_inputs_together_is_checked(cases, tenon, name, options):
    past, new = cases.input(floats(1), ["past"]), cases.input(floats(2), ["new"])
    mask = cases.input(floats(3, 4), [name], "mask")
    y = cases.add("Mul", cases.step("Concat", past, new, axis=0), mask)
    compile_model(tenon, cases.model(), "--dim=past=1..8", "--dim=new=1..4", *options)

    assert run_tenon(tenon, "model.tenon", cases.inputs)[y].tolist() == [3, 8]
    assert "give sizes that agree" in refused_run(tenon, **cases.inputs | {mask: floats(3)})


def test_sizes_that_must_divide_take_the_multiples_in_their_range(cases, tenon):
    x = cases.input(random_tensor(1, 2, 8, 8), ["batch", 2, "height", "width"], "x")
    coarse = cases.step("MaxPool", x, kernel_shape=[4, 2], strides=[4, 2])
    cases.add("Concat", x, cases.step("Resize", coarse, None, [1.0, 1.0, 4.0, 2.0]), axis=1)
    cases.add("SpaceToDepth", x, blocksize=4)
    ranges = {"batch": (1, 5), "height": (4, 22), "width": (4, 32)}

    cases.check_sizes(ranges, [(1, 4, 4), (3, 20, 12), (5, 8, 32)])

    assert "[1, 2, 6, 4] and [1, 2, 4, 4]" in refused_run(tenon, x=random_tensor(1, 2, 6, 4))


def test_verify_follows_the_control_flow(tenon):
    case = CONTROL_CASES["while-loop"]
    onnx.save(case.model(), tenon.directory / "model.onnx")
    np.savez(tenon.directory / "inputs.npz", **case.inputs()[-1])

    process = tenon.ok("verify", "model.onnx", "-i", "inputs.npz", *case.options)

    assert "Every output matches" in process.stdout


def test_a_node_may_have_the_name_of_a_dim(cases):
    x = cases.input(np.array([0, 2, 0, 3], np.float32), ["n"])
    found = cases.add("NonZero", x, name="n")
    cases.add("Neg", x)

    actual = cases.run("--dim", "n=0..4")

    np.testing.assert_array_equal(actual[found], [[1, 3]])
