"""What ONNX leaves open and docs/users/onnx.md settles."""

import numpy as np
import onnx
import pytest

from support.control_cases import parse_graph
from support.onnx_models import random_tensor
from support.oracle import run_tenon


def failure(cases, *options):
    np.savez(cases.tenon.directory / "inputs.npz", **cases.inputs)
    process = cases.tenon("run", cases.save(), "-i", "inputs.npz", *options)
    assert process.returncode == 1
    return process.stderr


@pytest.mark.parametrize("target", ["llvm", "vulkan"])
@pytest.mark.parametrize("index", [-6, 2**32])
def test_a_scatter_out_of_range_is_an_error(cases, target, index):
    cases.add("ScatterElements", random_tensor(5), np.array([index]), random_tensor(1))
    assert "an index is out of range" in failure(cases, "--target", target)


@pytest.mark.parametrize("target", ["llvm", "vulkan"])
@pytest.mark.parametrize("table", ["x", "table"])
def test_a_constant_index_out_of_range_fails_only_if_its_branch_runs(tenon, target, table):
    model = parse_graph(f"""choose (bool flag, float[3] x) => (float[3] y)
        <float[3] table = {{1, 2, 3}}, int64 index = {{7}}> {{
            y = If (flag) <
                then_branch = bad () => (float[3] a) {{
                    item = Gather({table}, index)
                    negated = Neg(item)
                    a = Add(x, negated)
                }},
                else_branch = good () => (float[3] b) {{ b = Neg(x) }}>
        }}""")
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "-o", "model.tenon", "--target", target)
    x = random_tensor(3)

    outputs = run_tenon(tenon, "model.tenon", {"flag": np.array(False), "x": x})
    np.testing.assert_array_equal(outputs["y"], -x)
    np.savez(tenon.directory / "inputs.npz", flag=np.array(True), x=x)
    process = tenon("run", "model.tenon", "-i", "inputs.npz")
    assert process.returncode == 1
    assert "an index is out of range" in process.stderr


def test_interpolated_integers_are_rounded(cases):
    x = np.array([0, 3, 255], np.uint8)
    name = cases.add("Resize", x, None, [2.0], mode="linear")
    cases.compare(cases.run(), {name: np.array([0, 1, 2, 66, 192, 255], np.uint8)})


def test_a_long_running_sum_stays_accurate(cases):
    name = cases.add("CumSum", np.full(1_000_000, 0.1, np.float32), 0)
    assert cases.run()[name][-1] == pytest.approx(100_000, rel=1e-6)


def test_long_transforms_stay_accurate(cases):
    expected = {}
    for length in [400, 48000, 10007]:
        x = random_tensor(1, length, 1)
        spectrum = np.fft.rfft(x.astype(np.float64), axis=1)
        expected[cases.add("DFT", x, onesided=1)] = spectrum.view(np.float64).astype(np.float32)
    cases.compare(cases.run(), expected, rtol=0, atol=1e-3)


def test_a_flag_may_be_a_scalar_in_one_place_and_a_vector_in_another(tenon):
    model = parse_graph("""double (float[1] x) => (float[1] y)
        <int64 most = {9}, bool yes = {1}, bool no = {0}, float[1] limit = {20}> {
            y, ended = Loop (most, yes, x, no) <body = body
                (int64 i, bool on, float[1] before, bool done)
                => (bool go, float[1] after, bool end) {
                    after = Add(before, before)
                    is_large = Greater(after, limit)
                    end = If (is_large) <
                        then_branch = a () => (bool[1] p) { p = Identity(is_large) },
                        else_branch = b () => (bool q) { q = Identity(done) }>
                    go = Not(end)
                }>
        }""")
    assert run_tenon(tenon, model, {"x": np.float32([3])})["y"].tolist() == [24]


def test_a_variable_that_a_loop_only_assigns_may_start_as_a_scalar(cases, tenon):
    model = parse_graph("""last (int64 count, float[n] x) => (float[n] y) <float nothing = {0}> {
        sum, y = Loop (count, , x, nothing) <body = body
            (int64 i, bool on, float[n] before, float unread)
            => (bool go, float[n] after, float[n] last) {
                go = Identity(on)
                after = Add(before, before)
                last = Neg(after)
            }>
    }""")
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx")
    x = np.float32([1, 2])
    assert run_tenon(tenon, "model.tenon", {"count": np.array(3), "x": x})["y"].tolist() == [
        -8,
        -16,
    ]
    assert "must run once to give 'unread' its rank" in cases.refused_run(count=np.array(0), x=x)
