"""Lavapipe, the layers over it, and a small compiled model."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime
from support.vulkan import LAVAPIPE, LAVAPIPE_MANIFEST

SPY = "VK_LAYER_TENON_spy"
VALIDATION = "VK_LAYER_KHRONOS_validation"
SYNCHRONIZATION = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION"


@pytest.fixture
def tenon(tenon):
    tenon.environment |= LAVAPIPE
    return tenon


@pytest.fixture(scope="session")
def helpers(tenon_binary):
    """The folder of what tests/plugins/vulkan/CMakeLists.txt builds."""
    folder = tenon_binary.parent.parent / "tests/plugins/vulkan"
    assert (folder / "vulkan_sessions").exists(), "run `make test`, which builds it"
    return folder


@dataclass(frozen=True)
class Spy:
    """See spy_layer.cc."""

    layers: Path
    directory: Path

    def env(self, flaw="", **settings):
        """Starts a new log."""
        log = self.directory / "spy.log"
        log.write_text("")
        env = {"VK_ADD_LAYER_PATH": self.layers, "VK_INSTANCE_LAYERS": SPY}
        if flaw == "discrete":
            twin = shutil.copy(LAVAPIPE_MANIFEST, self.directory / "twin.json")
            env["VK_DRIVER_FILES"] = f"{LAVAPIPE_MANIFEST}:{twin}"
        return env | {"SPY_LOG": log, "SPY_FLAW": flaw} | settings

    def calls(self):
        return (self.directory / "spy.log").read_text().split()

    def last_shader(self):
        return self.directory / "spy.log.spv"

    def last_recording(self):
        """The commands of the last command buffer."""
        return " ".join(self.calls()).rpartition("record")[2].partition("submit")[0].split()


@pytest.fixture
def spy(helpers, tmp_path):
    return Spy(helpers, tmp_path)


@dataclass(frozen=True)
class Validation:
    """Khronos's layer, with its checks of synchronisation."""

    directory: Path

    def env(self, spy_env=None):
        """With `spy_env`, the spy stands between Tenon and the validation."""
        settings = self.directory / "vk_layer_settings.txt"
        settings.write_text(
            "khronos_validation.debug_action = VK_DBG_LAYER_ACTION_LOG_MSG\n"
            f"khronos_validation.log_filename = {self.directory / 'validation.log'}\n"
            "khronos_validation.report_flags = error,warn,info\n"
            f"khronos_validation.enables = {SYNCHRONIZATION}_EXT\n"
        )
        layers = f"{SPY}:{VALIDATION}" if spy_env else VALIDATION
        return (spy_env or {}) | {"VK_INSTANCE_LAYERS": layers, "VK_LAYER_SETTINGS_PATH": settings}

    def complaints(self):
        """Requires that the layer was active in the last run."""
        log = (self.directory / "validation.log").read_text()
        assert f"Current Enables: {SYNCHRONIZATION}" in log
        return [
            line
            for line in log.splitlines()
            if "Validation Error" in line or "Validation Warning" in line
        ]


@pytest.fixture
def validation(tmp_path):
    return Validation(tmp_path)


class Example:
    """A model and its inputs in the test's directory, compiled."""

    def __init__(self, tenon, model, inputs, *options, target="vulkan"):
        self.tenon = tenon
        self.expected = run_onnxruntime(model, inputs)
        onnx.save(model, tenon.directory / "model.onnx")
        np.savez(tenon.directory / "inputs.npz", **inputs)
        tenon.ok("compile", "model.onnx", "--target", target, *options)

    def inspect(self):
        return self.tenon.json("inspect", "model.tenon")

    def check(self, *options, env=None):
        """Runs it, and requires the right result."""
        self.tenon.ok("run", "model.tenon", "-i", "inputs.npz", "-o", "out.npz", *options, env=env)
        with np.load(self.tenon.directory / "out.npz") as outputs:
            assert_outputs_match(dict(outputs), self.expected)

    def refusal(self, status, *options, env=None):
        """Runs it, requires this exit status and no result, and returns the message."""
        arguments = ("run", "model.tenon", "-i", "inputs.npz", "-o", "refused.npz", *options)
        process = self.tenon(*arguments, env=env)
        assert process.returncode == status, process.stderr
        assert not (self.tenon.directory / "refused.npz").exists()
        return process.stderr


@pytest.fixture
def example(tenon):
    """Makes an Example."""
    return lambda *arguments, **keywords: Example(tenon, *arguments, **keywords)


@pytest.fixture
def dense(example):
    """Two kernels, of which the second reads what the first wrote. llvm is listed, but not used."""
    inputs = {"x": random_tensor(3, 8)}
    nodes = [node("MatMul", ["x", "w"], ["h"]), node("Softmax", ["h"], ["y"])]
    model = make_model(nodes, inputs, constants={"w": random_tensor(8, 300, seed=1)})
    return example(model, inputs, target="vulkan, llvm")
