"""The runtime for Windows, installed, and run under Wine on artifacts that are compiled here."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from bench.accuracy import TOLERANCE
from bench.catalog import BENCHMARK_MODELS
from bench.tensors import load_tensors
from support.commands import build_project, run
from support.onnx_models import make_model, node, random_tensor
from support.operator_cases import CASES
from support.oracle import assert_outputs_match, run_onnxruntime
from support.vulkan import LAVAPIPE

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[3]
FOR_WINDOWS = ("--host", "x86_64-windows-gnu")
UNAVAILABLE = 3


class Windows:
    def __init__(self, folder):
        prefix = folder / "Program Files/Tenon"
        run("cmake", "--install", ROOT / "build-windows", "--prefix", prefix)
        options = (
            f"-DTenon_DIR={prefix}/lib/cmake/Tenon",
            f"-DCMAKE_TOOLCHAIN_FILE={ROOT}/cmake/x86_64-windows-gnu.cmake",
        )
        build_project(Path(__file__).parent / "application", folder / "build", prefix, *options)
        run("cmake", "--install", folder / "build", "--prefix", prefix)
        self.program = prefix / "bin/run_model.exe"
        wine = {"WINEPREFIX": str(folder / "wine"), "WINEDEBUG": "-all"}
        # Or else it would offer to download .NET and a browser.
        self.environment = os.environ | LAVAPIPE | wine | {"WINEDLLOVERRIDES": "mscoree,mshtml="}

    def start(self, tenon, load_options=None):
        context = {"settings": {"runtime": {"threads": 2}}}
        arguments = ("model.tenon", json.dumps(context), json.dumps(load_options or {}))
        # Wine's server, which outlives the program, would hold a pipe open.
        out, errors = tenon.directory / "stdout", tenon.directory / "stderr"
        with out.open("w") as stdout, errors.open("w") as stderr:
            status = subprocess.call(
                ["wine", self.program, *arguments],
                cwd=tenon.directory,
                env=self.environment,
                stdout=stdout,
                stderr=stderr,
                timeout=600,
            )
        return subprocess.CompletedProcess([], status, out.read_text(), errors.read_text())

    def run(self, tenon, inputs, load_options=None):
        """Returns the outputs of model.tenon, and its description."""
        for index, port in enumerate(tenon.json("inspect", "model.tenon")["inputs"]):
            (tenon.directory / f"input{index}").write_bytes(inputs[port["name"]].tobytes())
        process = self.start(tenon, load_options)
        assert process.returncode == 0, process.stderr
        program = json.loads(process.stdout)
        outputs = {}
        for index, port in enumerate(program["outputs"]):
            elements = np.fromfile(tenon.directory / f"output{index}", port["dtype"])
            outputs[port["name"]] = elements.reshape(port["shape"])
        return outputs, program


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    machine = Windows(tmp_path_factory.mktemp("windows"))
    server = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(server, stdout=subprocess.PIPE, text=True) as display:
        machine.environment["DISPLAY"] = f":{display.stdout.readline().strip()}"
        yield machine
        subprocess.run(["wineserver", "--kill"], env=machine.environment, check=False)
        display.terminate()


@pytest.fixture
def small(tenon):
    inputs = {"x": random_tensor(5, 33)}
    nodes = [node("MatMul", ["x", "w"], ["h"]), node("Softmax", ["h"], ["y"])]
    model = make_model(nodes, inputs, constants={"w": random_tensor(33, 17)})
    onnx.save(model, tenon.directory / "model.onnx")
    return model, inputs


@pytest.mark.parametrize("target", ["llvm -mcpu=native", "vulkan"])
def test_mobilenet_v2_on_two_threads(tenon, windows, target):
    model = BENCHMARK_MODELS["mobilenet-v2"]
    assert model.is_cached(), f"{model.onnx_path} is missing: run `make test-full PART=windows`"
    tenon.ok("compile", model.onnx_path, "-o", "model.tenon", "--target", target, *FOR_WINDOWS)
    inputs = load_tensors(model.inputs_path)
    outputs, program = windows.run(tenon, inputs)
    assert (program["threads"], list(program["placement"])) == (2, target.split()[:1])
    assert_outputs_match(outputs, run_onnxruntime(model.onnx_path, inputs), TOLERANCE)


# With SSE2 alone, generated code calls the most of C's library.
@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.build()[2]])
def test_an_operator_case(tenon, windows, name):
    model, inputs, _ = CASES[name].build()
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", *FOR_WINDOWS)
    assert_outputs_match(windows.run(tenon, inputs)[0], run_onnxruntime(model, inputs))


# A thread's first sleep is its slowest to begin, so only new processes show a missed wake-up.
def test_the_threads_end_in_every_process(tenon, windows, small):
    tenon.ok("compile", "model.onnx", *FOR_WINDOWS)
    windows.run(tenon, small[1])
    assert {windows.start(tenon).returncode for _ in range(150)} == {0}


def test_a_mapped_artifact(tenon, windows, small):
    tenon.ok("compile", "model.onnx", "--host", "x86_64-w64-mingw32")
    outputs, _ = windows.run(tenon, small[1], {"mmap": True})
    assert_outputs_match(outputs, run_onnxruntime(*small))


@pytest.mark.usefixtures("small")
def test_each_system_refuses_the_others_code(tenon, windows):
    tenon.ok("compile", "model.onnx")
    assert "with --host x86_64-windows-gnu" in windows.start(tenon).stderr
    tenon.ok("compile", "model.onnx", *FOR_WINDOWS)
    process = tenon("bench", "model.tenon")
    assert process.returncode == UNAVAILABLE
    assert "with --host x86_64-linux-gnu" in process.stderr


def test_a_missing_file_is_explained(tenon, windows):
    assert "cannot read model.tenon: File not found" in windows.start(tenon).stderr
