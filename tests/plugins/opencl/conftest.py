"""Drivers for the OpenCL tests, each as the environment that selects it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.cli import Tenon
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime


@pytest.fixture
def tenon(tenon, tmp_path_factory):
    """Sees PoCL alone, whatever GPU the machine has. The tests share PoCL's own cache."""
    tenon.environment["OCL_ICD_VENDORS"] = "/etc/OpenCL/vendors/pocl.icd"
    tenon.environment["POCL_CACHE_DIR"] = str(tmp_path_factory.getbasetemp() / "pocl")
    return tenon


@pytest.fixture
def oclgrind():
    """A simulated device, whose limits the environment sets."""
    return {"OCL_ICD_VENDORS": "/usr/lib/oclgrind/liboclgrind-rt-icd.so"}


@dataclass(frozen=True)
class Layer:
    """See layer.c."""

    library: Path
    log: Path

    def env(self, flaw=""):
        self.log.write_text("")
        return {"OPENCL_LAYERS": self.library, "LAYER_LOG": self.log, "LAYER_FLAW": flaw}

    def created(self):
        return self.log.read_text().split()


@pytest.fixture
def built(tenon_binary):
    """The folder of what CMakeLists.txt builds."""
    folder = tenon_binary.parent.parent / "tests/plugins/opencl"
    assert (folder / "concurrent_sessions").exists(), "run `make test`, which builds it"
    return folder


@pytest.fixture
def layer(built, tmp_path):
    return Layer(built / "libopencl_test_layer.so", tmp_path / "layer.log")


@dataclass(frozen=True)
class Example:
    """A model with its inputs, compiled for opencl alone, and with llvm as a second variant."""

    model: Path
    inputs: Path
    artifact: Path
    variants: Path
    expected: dict

    def check(self, tenon, *options, env=None, artifact=None):
        """Runs it, and requires the right result."""
        arguments = (artifact or self.artifact, "-i", self.inputs, "-o", "outputs.npz", *options)
        process = tenon.ok("run", *arguments, env=env)
        with np.load(tenon.directory / "outputs.npz") as outputs:
            assert_outputs_match(dict(outputs), self.expected)
        return process


@pytest.fixture(scope="session")
def softmax(tenon_binary, tmp_path_factory):
    """One kernel with shared memory, and two tensors of 16 KiB."""
    folder = tmp_path_factory.mktemp("softmax")
    inputs = {"x": random_tensor(4, 1024)}
    model = make_model([node("Softmax", ["x"], ["y"])], inputs)
    names = ("model.onnx", "inputs.npz", "model.tenon", "variants.tenon")
    example = Example(*(folder / name for name in names), run_onnxruntime(model, inputs))
    onnx.save(model, example.model)
    np.savez(example.inputs, **inputs)
    (folder / "variants.toml").write_text('variants = [["opencl"], ["llvm"]]')
    tenon = Tenon(tenon_binary, folder, folder)
    tenon.ok("compile", example.model, "-o", example.artifact, "--target", "opencl")
    tenon.ok("compile", example.model, "-o", example.variants, "--config", "variants.toml")
    return example
