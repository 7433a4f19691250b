"""`tenon run`, `bench` and `verify`."""

import re

import numpy as np
import pytest

from support.onnx_models import node, random_tensor
from support.oracle import assert_outputs_match, run_tenon


@pytest.mark.parametrize("file", ["model", "artifact"])
def test_run(tenon, dense, file):
    outputs = run_tenon(tenon, getattr(dense, file), dense.inputs, "--threads", 3)
    assert_outputs_match(outputs, dense.expected)


@pytest.mark.parametrize("command", ["run", "bench", "verify"])
def test_compiling_first_leaves_no_file(tenon, tmp_path, dense, command):
    (tmp_path / "tmp").mkdir()
    arguments = (command, dense.model, "-i", dense.inputs_file)
    environment = {"TMPDIR": tmp_path / "tmp"}
    tenon.ok(*arguments, env=environment)
    assert tenon(*arguments, "--variant", 9, env=environment).returncode == 1
    assert list(tmp_path.rglob("*")) == [tmp_path / "tmp"]


def test_an_input_may_decide_a_shape(tenon, tmp_path, save_model):
    inputs = {"x": random_tensor(2, 6), "shape": np.array([3, 4])}
    model = save_model([node("Reshape", ["x", "shape"], ["y"])], inputs)
    assert_outputs_match(run_tenon(tenon, model, inputs), {"y": inputs["x"].reshape(3, 4)})
    for command in ("bench", "verify"):
        tenon.ok(command, model, "-i", tmp_path / "inputs.npz")


def test_an_input_may_replace_its_default(tenon, save_model):
    x, default, given = (random_tensor(3, seed=seed) for seed in range(3))
    model = save_model(
        [node("Add", ["x", "bias"], ["y"])], {"x": x, "bias": default}, constants={"bias": default}
    )
    assert_outputs_match(run_tenon(tenon, model, {"x": x}), {"y": x + default})
    assert_outputs_match(run_tenon(tenon, model, {"x": x, "bias": given}), {"y": x + given})


def test_run_summarises_outputs(tenon, tmp_path, save_model):
    inputs = {
        "a": np.arange(12, dtype=np.float32).reshape(3, 4),
        "b": np.array([1.5, np.nan, -2.5], np.float32),
        "c": np.array(-(2**62) - 1),
        "d": np.array([65, -1], np.int8),
    }
    nodes = [node("Identity", [name], [name.upper()]) for name in inputs]
    np.savez(tmp_path / "in.npz", **inputs)
    process = tenon.ok("run", save_model(nodes, inputs, list("ABCD")), "-i", "in.npz")
    assert process.stdout.splitlines() == [
        "A: float32 [3, 4]",
        "  0, 1, 2, ..., 9, 10, 11",
        "  min 0, max 11 at [2, 3], mean 5.5",
        "B: float32 [3]",
        "  1.5, nan, -2.5",
        "  min -2.5, max 1.5 at [0], mean -0.5, leaving out 1 NaN",
        "C: int64 []",
        "  -4611686018427387905",
        "D: int8 [2]",
        "  65, -1",
        "  min -1, max 65 at [0], mean 32",
    ]


def test_run_says_which_variant_it_took(tenon, tmp_path, dense):
    (tmp_path / "tenon.toml").write_text('variants = [["llvm"], ["llvm"]]\n')
    tenon.ok("compile", dense.model, "--dim", "batch=2")
    run = ("run", "dense.tenon", "-i", dense.inputs_file)
    assert tenon.ok(*run).stderr == "Using variant 0 (llvm)\n"
    assert tenon.ok(*run, "--variant", 1).stderr == "Using variant 1 (llvm)\n"
    assert "Variant 1" in tenon.ok("inspect", "dense.tenon").stdout
    assert tenon.ok("run", dense.artifact, "-i", dense.inputs_file).stderr == ""


def test_bench_json(tenon, dense):
    result = tenon.json(
        "bench", dense.artifact, "-i", dense.inputs_file, "--repeat", 7, "--threads", 3
    )
    assert (result["runs"], result["threads"]) == (7, 3)
    assert result["input_shapes"] == {"features": [2, 16], "offset": [5]}
    times = [result[f"{key}_ms"] for key in ("min", "p10", "median", "p90", "max")]
    assert times == sorted(times)
    assert times[0] > 0


def test_bench_profile(tenon, dense):
    arguments = ("bench", dense.artifact, "-i", dense.inputs_file, "--repeat", 3, "--profile")
    steps = tenon.json(*arguments)["profile"]
    assert len(steps) == len(tenon.json("inspect", dense.artifact)["steps"])
    assert sum(step["share"] for step in steps) == pytest.approx(1)
    assert max(step["flops"] for step in steps) >= 2 * 2 * 16 * 5
    for step in steps:
        nanoseconds = step["median_ms"] * 1e6
        assert step["gflop_per_s"] * nanoseconds == pytest.approx(step["flops"])
        assert step["gb_per_s"] * nanoseconds == pytest.approx(step["bytes"])
    text = tenon.ok(*arguments).stdout
    for word in (
        "GFLOP/s",
        "GB/s",
        "Of peak",
        "Measured peak of llvm",
        "To gain",
        "/dense/MatMul",
        "Median",
    ):
        assert word in text


def test_a_profile_gives_shares_of_the_measured_peaks(tenon, dense):
    arguments = ("bench", dense.artifact, "-i", dense.inputs_file, "--repeat", 3)
    assert "peaks" not in tenon.json(*arguments)
    result = tenon.json(*arguments, "--profile", "--threads", 3)
    peaks = result["peaks"]["llvm"]
    assert peaks.keys() == {"gflop_per_s", "gb_per_s"}
    for step in result["profile"]:
        shares = {rate: step[rate] / peak for rate, peak in peaks.items()}
        assert step["share_of_peak"] == pytest.approx(shares)
        left = step["median_ms"] * max(1 - max(shares.values()), 0)
        assert step["ms_to_gain"] == pytest.approx(left)
    # No three cores reach these, unless the compiler has removed the measuring loops.
    assert 0 < peaks["gflop_per_s"] < 3000
    assert 0 < peaks["gb_per_s"] < 1000


def test_bench_makes_up_inputs_at_their_largest(tenon, dense):
    result = tenon.json("bench", dense.artifact, "--repeat", 1)
    assert result["input_shapes"] == {"features": [4, 16], "offset": [5]}


def test_made_up_integers_are_valid_indices(tenon, save_model):
    model = save_model(
        [node("Gather", ["table", "ids"], ["y"])],
        {"ids": np.zeros(50, np.int64)},
        constants={"table": random_tensor(2, 3)},
        shapes={"ids": ["token count"]},
    )
    bound = ("--dim", "token count=1..50")
    assert tenon.json("bench", model, *bound, "--repeat", 1)["input_shapes"] == {"ids": [50]}
    assert "Every output matches" in tenon.ok("verify", model, *bound).stdout


def test_verify_passes_a_right_model(tenon, dense):
    process = tenon.ok("verify", dense.model, "-i", dense.inputs_file)
    assert re.search(r"^scores .* ok$", process.stdout, re.MULTILINE)


def test_verify_names_the_first_node_that_differs(tenon, save_model):
    # Relu is exact, while the generated Erf rounds otherwise than the evaluator's.
    nodes = [
        node("Relu", ["x"], ["a"], name="exact"),
        node("Erf", ["a"], ["b"], name="rounded"),
        node("Neg", ["b"], ["y"], name="later"),
    ]
    model = save_model(nodes, {"x": random_tensor(1000)})
    process = tenon("verify", model, "--rtol", 0, "--atol", 0)
    assert process.returncode == 1
    assert "'rounded'" in process.stderr
    tenon.ok("verify", model, "--rtol", 0, "--atol", 1e-4)
    tenon.ok("verify", model, "--rtol", 1e-4, "--atol", 0)
