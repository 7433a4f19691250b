"""Compiles for a library with `llvm` behind it, and runs where that library does."""

from dataclasses import dataclass

import onnx
import pytest

from support.aarch64 import COMPUTE_LIBRARY, EmulatedTenon
from support.cli import Tenon
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon


@dataclass
class Library:
    name: str
    targets: str
    compiler: Tenon
    runner: Tenon
    # Of the last compile.
    summary: str = ""
    steps: list | None = None

    def compile(self, model, *options):
        onnx.save(model, self.compiler.directory / "model.onnx")
        process = self.compiler.ok("compile", "model.onnx", "--target", self.targets, *options)
        self.summary = process.stdout + process.stderr
        self.steps = self.compiler.json("inspect", "model.tenon")["steps"]

    def run(self, inputs, threads=2):
        return run_tenon(self.runner, "model.tenon", inputs, "--threads", threads)

    def check(self, layers, *options, threads=(2,), **model_options):
        """Requires ONNX Runtime's results."""
        model = layers.model(**model_options)
        self.compile(model, *options)
        expected = run_onnxruntime(model, layers.inputs)
        for count in threads:
            assert_outputs_match(self.run(layers.inputs, count), expected)

    @property
    def calls(self):
        """For each of the library's calls, by the name of its main node, the operations in it."""
        calls = {}
        for step in self.steps:
            # A node may also leave a reshape behind, where it had a transpose.
            if step["target"] == self.name and calls.get(step["origin"], "reshape") == "reshape":
                calls[step["origin"]] = step["label"]
        return calls


@pytest.fixture
def dnnl(tenon):
    return Library("dnnl", "dnnl, llvm", tenon, tenon)


@pytest.fixture
def compute_library(tenon):
    return Library("compute-library", COMPUTE_LIBRARY, tenon, EmulatedTenon(tenon))


@pytest.fixture(params=["dnnl", "compute_library"])
def library(request):
    return request.getfixturevalue(request.param)
