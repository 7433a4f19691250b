"""The generated source, and launching it."""

import numpy as np
import onnx
import pytest

from support.cli import Tenon
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_matches_onnxruntime, run_tenon


def source_of(tenon, model, *options):
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "--target", "opencl", "--dump-code", "code", *options)
    (path,) = (tenon.directory / "code").rglob("*.cl")
    return path.read_text()


def test_no_name_from_the_model_reaches_the_source(tenon):
    inputs = {"zebra */ {}": random_tensor(3, 5)}
    nodes = [node("Softmax", list(inputs), ['zebra"\n'], name="zebra\\")]
    model = make_model(nodes, inputs, shapes={"zebra */ {}": ["zebra; int", 5]})
    source = source_of(tenon, model, "--dim", "zebra; int=1..9")
    assert "void kernel_0(" in source
    assert "zebra" not in source
    assert_matches_onnxruntime(tenon, model, inputs, "--target", "opencl")


def test_indices_have_32_bits_and_loads_are_vectors(tenon):
    inputs = {"a": random_tensor(128, 128), "b": random_tensor(128, 128)}
    source = source_of(tenon, make_model([node("MatMul", ["a", "b"], ["y"])], inputs))
    assert "long" not in source
    assert "(global float4*)" in source
    assert "barrier(" in source


def limits(dtype):
    if np.issubdtype(dtype, np.integer):
        return [np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max // 3]
    info = np.finfo(dtype)
    ordinary = [0.1, -1 / 3, 1e10, 7.038531e-26, 2.0**24, np.nextafter(dtype(1), dtype(2))]
    return [*ordinary, info.min, info.tiny, info.smallest_subnormal, -0.0, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize(
    "dtype", [np.float32, np.float64, np.int8, np.uint16, np.int32, np.int64, np.uint64]
)
def test_literals_are_exact(tenon, dtype):
    values = np.array(limits(dtype), dtype)
    inputs = {"x": np.ones(1, dtype), "pick": np.array([False])}
    constants = {f"c{i}": value for i, value in enumerate(values)}
    nodes = [node("Where", ["pick", "x", name], [f"y{name}"]) for name in constants]
    nodes.append(node("Concat", [f"y{name}" for name in constants], ["y"], axis=0))
    source_of(tenon, make_model(nodes, inputs, constants=constants))
    allocations = tenon.json("inspect", "model.tenon")["allocations"]
    assert "constant" not in [each["kind"] for each in allocations]
    assert run_tenon(tenon, "model.tenon", inputs)["y"].tobytes() == values.tobytes()


def test_an_index_out_of_range_fails_the_run(tenon, oclgrind):
    inputs = {"x": random_tensor(4, 3), "at": np.array([1, 4])}
    source_of(tenon, make_model([node("Gather", ["x", "at"], ["y"])], inputs))
    np.savez(tenon.directory / "inputs.npz", **inputs)
    for env in ({}, oclgrind):
        process = tenon("run", "model.tenon", "-i", "inputs.npz", env=env)
        assert (process.returncode, process.stdout) == (1, "")
        assert "an index is out of range" in process.stderr
        assert "Invalid read" not in process.stderr


def test_sessions_share_neither_arguments_nor_faults(tenon, built):
    nodes = [node("Gather", ["squares", "at"], ["y"])]
    constants = {"squares": np.arange(16, dtype=np.int32) ** 2}
    source_of(tenon, make_model(nodes, {"at": np.zeros(1, np.int32)}, constants=constants))
    sessions = Tenon(built / "concurrent_sessions", tenon.directory, tenon.environment["HOME"])
    process = sessions.ok("model.tenon", env=tenon.environment)
    assert process.stdout == "640 right, 40 refused, 0 wrong\n"


def test_runs_create_nothing_on_the_device(tenon, softmax, layer):
    def created(runs):
        tenon.ok("bench", softmax.artifact, "--repeat", runs, env=layer.env())
        return [each for each in layer.created() if each in ("buffer", "kernel")]

    assert created(1) == created(50) != []


def test_the_profile_times_each_kernel_and_copy(tenon, softmax):
    result = tenon.json("bench", softmax.artifact, "--repeat", 3, "--profile")
    steps = result["profile"]
    assert "peaks" not in result
    assert [step["kind"] for step in steps] == ["copy", "launch", "copy"]
    assert all(step["target"] == "opencl" and step["median_ms"] > 0 for step in steps)
