"""Tenon as an execution provider in the stock ONNX Runtime."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import tenon.provider
from support.control_cases import parse_graph
from support.onnx_models import make_model, node, random_tensor

X = random_tensor(5, 16)
DENSE = [node("MatMul", ["x", "w"], ["product"]), node("Relu", ["product"], ["y"])]


@pytest.fixture(scope="module", autouse=True)
def registered():
    onnxruntime.register_execution_provider_library("tenon", tenon.provider.library_path())
    yield
    onnxruntime.unregister_execution_provider_library("tenon")


def save(nodes, outputs=None, seed=0, **options):
    weights = {"w": random_tensor(16, 80, seed=seed)}
    model = make_model(nodes, {"x": X}, outputs, constants=weights, shapes={"x": ["rows", 16]})
    onnx.save(model, "model.onnx", **options)


def open_session(**provider_options):
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == tenon.provider.NAME]
    options.add_provider_for_devices(devices, provider_options)
    return onnxruntime.InferenceSession("model.onnx", options, enable_fallback=False)


def check(feeds=({"x": X},), **provider_options):
    """Requires ONNX Runtime's own results, and returns who ran each node of the first run."""
    session, peer = open_session(**provider_options), onnxruntime.InferenceSession("model.onnx")
    for feed in feeds:
        for actual, expected in zip(session.run(None, feed), peer.run(None, feed), strict=True):
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, 1e-4, 1e-4, strict=True)
            else:
                np.testing.assert_array_equal(actual, expected, strict=True)
    events = json.loads(Path(session.end_profiling()).read_text())
    nodes = {event["name"]: event["args"] for event in events if event["cat"] == "Node"}
    is_ours = {tenon.provider.NAME: "Tenon"}
    return [is_ours.get(each["provider"], each["op_name"]) for each in nodes.values()]


@pytest.mark.parametrize("target", ["llvm", "vulkan"])
def test_a_whole_model_is_one_node_for_every_size(target):
    save(DENSE, save_as_external_data=True)
    feeds = [{"x": random_tensor(rows, 16)} for rows in (5, 0, 300, 1)]
    assert check(feeds, target=target) == ["Tenon"]


def test_an_operator_that_tenon_lacks_is_left_to_onnx_runtime():
    square = node("Einsum", ["y", "y"], ["square"], equation="ik,jk->ij")
    inverse = node("Inverse", ["square"], ["inverse"], domain="com.microsoft")
    save([*DENSE, square, inverse, node("MatMul", ["inverse", "product"], ["z"])])
    assert check() == ["Tenon", "Inverse", "Tenon"]


def test_a_node_that_tenon_refuses_is_left_too():
    there = node("Cast", ["whole"], ["text"], to=onnx.TensorProto.STRING)
    save([*DENSE, node("ArgMax", ["y"], ["whole"], axis=1), there], ["text", "y"])
    assert check() == ["Tenon", "Cast"]


def test_sizes_that_the_data_decides_and_branches():
    model = parse_graph("""pick (bool flag, float[n] x) => (int64[1, m] found) {
        y = If (flag) <then_branch = a () => (float[n] p) { p = Relu(x) },
                       else_branch = b () => (float[n] q) { q = Neg(x) }>
        found = NonZero(y)
    }""")
    onnx.save(model, "model.onnx")
    feeds = [
        {"flag": np.array(flag), "x": random_tensor(n)} for flag in (True, False) for n in (9, 40)
    ]
    assert check(feeds) == ["Tenon"]


def test_runs_from_several_threads():
    save(DENSE)
    session, weights = open_session(), random_tensor(16, 80)

    def is_right(rows):
        x = random_tensor(rows, 16, seed=rows)
        return np.allclose(session.run(None, {"x": x})[0], np.maximum(x @ weights, 0), 1e-4, 1e-4)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(1, 400, 3)))


def test_the_cache_serves_a_model_until_its_weights_change(monkeypatch, tmp_path):
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))

    def entries_after_a_session(seed):
        save(DENSE, seed=seed)
        check()
        files = (tmp_path / "cache").rglob("*")
        return {
            each.stat().st_ino for each in files if each.is_file() and each.stat().st_size > 5000
        }

    first = entries_after_a_session(0)
    assert len(first) == 1
    assert entries_after_a_session(0) == first
    assert len(entries_after_a_session(1)) == 2


def test_a_target_that_does_not_exist_is_an_error():
    save(DENSE)
    with pytest.raises(Exception, match="nonesuch"):
        open_session(target="nonesuch")
