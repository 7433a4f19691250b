"""tenon.onnxruntime, beside the package that it stands for."""

import importlib
import json
import queue
import re
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import tenon.onnxruntime
from support.onnx_models import make_model, node, random_tensor

X = random_tensor(2, 3)
# They are about ONNX Runtime's own providers, compiled formats and sparse kernels.
LEFT_OUT = re.compile(
    "sparse|tuning|ep_?(context|devices)|graph_assignment|delegate|load_cancel|vector$|^create_ortvalue"
)
# These tests hold for both, so they state what ONNX Runtime does.
both = pytest.mark.parametrize("ort", [onnxruntime, tenon.onnxruntime], ids=["peer", "tenon"])


@pytest.fixture(autouse=True)
def model(isolated):
    """y = x + bias, whose initializer a run may override."""
    bias = np.ones(3, np.float32)
    nodes, inputs = [node("Add", ["x", "bias"], ["y"], name="add")], {"x": X, "bias": bias}
    proto = make_model(nodes, inputs, constants={"bias": bias}, shapes={"x": ["rows", 3]})
    proto.producer_name, proto.model_version, proto.doc_string = "tests", 7, "Adds."
    onnx.helper.set_model_props(proto, {"characters": "aé\n"})
    onnx.save(proto, "model.onnx")


@pytest.mark.parametrize(
    "name",
    [
        "InferenceSession",
        "IOBinding",
        "ModelMetadata",
        "NodeArg",
        "OrtValue",
        "RunOptions",
        "SessionOptions",
    ],
)
def test_the_classes_have_the_public_names(name):
    def names(ort):
        kind = getattr(ort, name)
        sample = kind() if name.endswith("Options") else kind
        return {each for each in dir(sample) if each[0] != "_"} | set(
            getattr(kind, "__annotations__", ())
        )

    missing = names(onnxruntime) - names(tenon.onnxruntime)
    assert [each for each in missing if not LEFT_OUT.search(each)] == []


@both
def test_metadata_and_ports(ort):
    session = ort.InferenceSession("model.onnx")
    meta = session.get_modelmeta()
    assert (meta.producer_name, meta.version, meta.description) == ("tests", 7, "Adds.")
    assert (meta.graph_name, meta.custom_metadata_map) == ("test", {"characters": "aé\n"})
    ports = [*session.get_inputs(), *session.get_overridable_initializers()]
    assert [(each.name, each.type, each.shape) for each in ports] == [
        ("x", "tensor(float)", ["rows", 3]),
        ("bias", "tensor(float)", [3]),
    ]


@both
def test_initializers_can_be_overridden(ort):
    session = ort.InferenceSession("model.onnx")
    assert (session.run(None, {"x": X, "bias": X[0]})[0] == X + X[0]).all()
    assert (session.run(None, {"x": X})[0] == X + 1).all()


@both
def test_a_binding_reads_and_writes_the_callers_memory(ort):
    session = ort.InferenceSession("model.onnx")
    x, y = X.copy(), np.zeros_like(X)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    for _ in range(2):
        x += 1
        session.run_with_iobinding(binding)
        assert (y == x + 1).all()
    assert binding.get_outputs()[0].data_ptr() == y.ctypes.data

    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert (binding.copy_outputs_to_cpu()[0] == y).all()


@both
def test_values(ort):
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.device_name()) == (
        [2, 3],
        "tensor(float)",
        "cpu",
    )
    value.update_inplace(-X)
    assert (array == -X).all()
    session = ort.InferenceSession("model.onnx")
    assert (session.run_with_ort_values(["y"], {"x": value})[0].numpy() == 1 - X).all()
    assert (session.run(None, {"x": value})[0] == 1 - X).all()


@both
def test_run_async_calls_back_from_another_thread(ort):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 2
    session, calls = ort.InferenceSession("model.onnx", options), queue.Queue()
    session.run_async(["y"], {"x": X}, lambda *given: calls.put((threading.get_ident(), *given)), 5)
    thread, (y,), data, error = calls.get(timeout=60)
    assert (thread != threading.get_ident(), data, error) == (True, 5, "")
    assert (y == X + 1).all()


@both
def test_terminate_ends_a_run_until_it_is_cleared(ort):
    session, options = ort.InferenceSession("model.onnx"), ort.RunOptions()
    options.terminate = True
    with pytest.raises(Exception, match="terminate"):
        session.run(None, {"x": X}, options)
    options.terminate = False
    assert (session.run(None, {"x": X}, options)[0] == X + 1).all()


@both
def test_a_profile_is_a_trace_of_runs_and_nodes(ort):
    options = ort.SessionOptions()
    options.enable_profiling = True
    session = ort.InferenceSession("model.onnx", options)
    for _ in range(3):
        session.run(None, {"x": X})
    names = [event["name"] for event in json.loads(Path(session.end_profiling()).read_text())]
    assert names.count("model_run") == names.count("add_kernel_time") == 3


@both
def test_errors_have_their_types(ort):
    state = importlib.import_module(f"{ort.__name__}.capi.onnxruntime_pybind11_state")
    with pytest.raises(state.NoSuchFile):
        ort.InferenceSession("missing.onnx")
    with pytest.raises(state.InvalidProtobuf):
        ort.InferenceSession(b"not a model")
    with pytest.raises(state.InvalidArgument):
        ort.InferenceSession("model.onnx").run(None, {"x": X[:, :2]})


def test_runs_draw_new_numbers_and_a_seed_repeats_them(monkeypatch):
    noise = make_model([node("RandomNormal", [], ["y"], shape=[8])], {})
    monkeypatch.setattr(tenon._session_options.process_options, "seed", None)

    def two_runs():
        tenon.onnxruntime.set_seed(3)
        session = tenon.onnxruntime.InferenceSession(noise)
        return [session.run(None, {})[0].tolist() for _ in range(2)]

    first, second = two_runs()
    assert first != second
    assert two_runs() == [first, second]


def test_what_needs_onnx_runtime_says_so():
    with pytest.raises(tenon.Error, match="run Tenon inside it"):
        tenon.onnxruntime.SessionOptions().register_custom_ops_library("ops.so")


SCRIPT = """
import importlib.metadata, multiprocessing, sys
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail

def engine():
    return onnxruntime.get_build_info().split()[0]

if __name__ == "__main__":
    assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(engine(), pool.apply(engine), sys.argv[1:])
    sys.exit(3)
"""


@pytest.mark.parametrize("form", [["script.py"], ["-m", "script"]])
def test_a_script_and_its_children_run_unchanged(form):
    Path("script.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "tenon.onnxruntime", *form, "--flag"]
    process = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (process.returncode, process.stdout) == (3, "Tenon Tenon ['--flag']\n"), process.stderr


def test_onnx_runtimes_own_tools_stay_available(python):
    script = """
        import logging, tenon.onnxruntime
        logging.disable()
        tenon.onnxruntime.install()
        from onnxruntime.quantization import quantize_dynamic
        quantize_dynamic("product.onnx", "small.onnx")
    """
    nodes, weights = [node("MatMul", ["x", "w"], ["y"])], {"w": random_tensor(3, 4)}
    onnx.save(make_model(nodes, {"x": X}, constants=weights), "product.onnx")
    python(script)
    assert "MatMulInteger" in [each.op_type for each in onnx.load("small.onnx").graph.node]
