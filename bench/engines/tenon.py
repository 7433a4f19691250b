"""Tenon, through its command line."""

import json
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from bench.catalog import Model
from bench.engines.interface import EngineError
from bench.tensors import Tensors, load_tensors


def call_tenon(binary: Path, command: str, *arguments: object) -> str:
    process = subprocess.run(
        [binary, command, *map(str, arguments)], capture_output=True, text=True, check=False
    )
    if process.returncode != 0:
        raise EngineError(
            f"`tenon {command}` exited with {process.returncode}: {process.stderr.strip()}"
        )
    return process.stdout


@dataclass(frozen=True)
class TenonRunner:
    binary: Path
    artifact: Path
    inputs: Path
    threads: int

    def outputs(self) -> Tensors:
        path = self.artifact.with_suffix(".outputs.npz")
        self.execute("run", "-o", path)
        outputs = load_tensors(path)
        path.unlink()
        return outputs

    def median_ms(self, repeat: int) -> float:
        return float(json.loads(self.execute("bench", "--repeat", repeat, "--json"))["median_ms"])

    def execute(self, command: str, *options: object) -> str:
        common = (self.artifact, "-i", self.inputs, "--threads", self.threads)
        return call_tenon(self.binary, command, *common, *options)


@dataclass(frozen=True)
class TenonEngine:
    binary: Path
    target: str
    # Where each model is compiled once, for all its runners; else each compiles it anew.
    artifacts: Path | None = None
    build: str = "Tenon"

    @property
    def name(self) -> str:
        return f"{self.build} ({self.target})"

    def version(self) -> str:
        return call_tenon(self.binary, "--version").strip()

    def prepare(self, model: Model, threads: int, scratch: Path) -> TenonRunner:
        return replace(self, artifacts=self.artifacts or scratch).runner(model, threads)

    def runner(self, model: Model, threads: int) -> TenonRunner:
        return TenonRunner(self.binary, self.compiled(model), model.inputs_path, threads)

    def artifact_path(self, model: Model) -> Path:
        assert self.artifacts is not None
        return self.artifacts / f"{model.name}.tenon"

    def compiled(self, model: Model) -> Path:
        path = self.artifact_path(model)
        if not path.exists():
            call_tenon(self.binary, "compile", model.onnx_path, "--target", self.target, "-o", path)
        return path
