"""What is recorded and submitted, and when."""

import numpy as np
import onnx
import pytest

from support.cli import Tenon
from support.onnx_models import make_model, node, random_tensor


def test_commands_are_recorded_once_and_replayed(tenon, dense, spy):
    tenon.ok("bench", "model.tenon", "--repeat", 10, env=spy.env())
    # Once to upload the weights, and once for all runs.
    assert spy.calls().count("record") == 2
    assert spy.calls().count("submit") > 11


def test_a_barrier_stands_between_kernels_that_depend_on_each_other(dense, spy):
    dense.check(env=spy.env())
    assert " ".join(spy.last_recording()) == (
        "copy barrier dispatch barrier dispatch barrier copy host-barrier"
    )


def test_independent_kernels_get_no_barrier(example, spy):
    inputs = {"x": random_tensor(5, 64)}
    nodes = [
        node("Softmax", ["x"], ["rows"], axis=1),
        node("Softmax", ["x"], ["columns"], axis=0),
        node("Neg", ["x"], ["negated"]),
    ]
    example(make_model(nodes, inputs, ["rows", "columns", "negated"]), inputs).check(env=spy.env())
    assert " ".join(spy.last_recording()) == (
        "copy barrier dispatch dispatch dispatch barrier copy copy copy host-barrier"
    )


def test_a_kernel_waits_before_it_reuses_memory_that_another_reads(example, spy, validation):
    inputs = {"x": random_tensor(4, 64)}
    nodes = [
        node("Softmax", ["x"], ["h"], axis=1),
        node("ReduceMax", ["h", "axes"], ["small"]),
        node("Softmax", ["x"], ["large"], axis=0),
    ]
    model = make_model(nodes, inputs, ["small", "large"], constants={"axes": [1]})
    reusing = example(model, inputs)
    described = reusing.inspect()
    first, _, last = (step for step in described["steps"] if step["kind"] == "launch")
    assert described["slices"][first["writes"][0]] == described["slices"][last["writes"][0]]

    reusing.check(env=validation.env(spy.env()))
    assert "dispatch barrier dispatch barrier dispatch" in " ".join(spy.last_recording())
    assert validation.complaints() == []


def test_a_tensor_larger_than_the_staging_memory_passes_in_pieces(example, spy, validation):
    inputs = {"x": np.arange((17 << 20) + 3, dtype=np.int32)}
    large = example(make_model([node("Neg", ["x"], ["y"])], inputs), inputs)
    large.check(env=validation.env(spy.env()))
    assert spy.calls().count("submit") == 3
    assert validation.complaints() == []


def test_an_index_out_of_range_fails_the_run(tenon, example):
    inputs = {"x": random_tensor(4, 3), "at": np.array([0, 3])}
    gather = example(make_model([node("Gather", ["x", "at"], ["y"])], inputs), inputs)
    np.savez(tenon.directory / "inputs.npz", **inputs | {"at": np.array([0, 1 << 32])})
    assert "an index is out of range" in gather.refusal(1)


def test_a_profile_times_each_kernel(tenon, dense):
    steps = tenon.json("bench", "model.tenon", "--profile", "--repeat", 3)["profile"]
    kernels = [step for step in steps if step["kind"] == "launch"]
    assert [step["target"] for step in kernels] == ["vulkan", "vulkan"]
    assert all(step["median_ms"] > 0 for step in kernels)


@pytest.fixture
def sessions(tenon, helpers):
    """Runs sessions.cc on its model, and returns the number of allocations in each run."""
    nodes = [
        node("ReduceSum", ["x"], ["sum"]),
        node("Add", ["x", "sum"], ["shifted"]),
        node("Add", ["shifted", "shifted"], ["y"]),
    ]
    model = make_model(nodes, {"x": random_tensor(1)}, shapes={"x": ["n"]})
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "--target", "vulkan", "--dim", "n=0..5000")
    program = Tenon(helpers / "vulkan_sessions", tenon.directory, tenon.directory)
    program.environment = tenon.environment

    def run(count, sizes, env=None):
        return list(map(int, program.ok("model.tenon", count, *sizes, env=env).stdout.split()))

    return run


def test_dims_that_were_seen_before_need_no_recording_and_no_allocation(sessions, spy):
    allocations = sessions(1, [5000, 7, 5000, 5000, 7], spy.env())
    assert [count > 0 for count in allocations] == [True, True, False, False, False]
    assert spy.calls().count("record") == 2


def test_old_recordings_are_dropped(sessions):
    sizes = [*range(1, 5001), 5000, 1]
    assert [count > 0 for count in sessions(1, sizes)[-2:]] == [False, True]


def test_sessions_run_at_once_with_sizes_down_to_zero(sessions, validation):
    assert len(sessions(4, [5000, 0, 1, 257] * 25, validation.env())) == 100
    assert validation.complaints() == []
