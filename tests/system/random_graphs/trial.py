"""Compiles a graph in one way, and says what is wrong with the result."""

import json
import re
from dataclasses import dataclass

import numpy as np
import onnx

from bench.accuracy import relative_errors
from support.oracle import run_onnxruntime
from system.random_graphs.graph import SAMPLES

TOLERANCE = 3e-4


@dataclass(frozen=True)
class Setup:
    targets: list[str]
    opt_level: int
    # The targets of some nodes, by their kinds.
    pins: dict[str, str]
    # Whether --dim gives each open size its range.
    is_bounded: bool

    @staticmethod
    def draw(seed, targets, graph, split):
        """Seeds take the opt levels in turn. With `split`, runs of nodes go to random targets."""
        random = np.random.default_rng(seed)
        pins, kind = {}, None
        for node in graph.nodes if split else []:
            if kind is None or random.random() < 0.3:
                kind = targets[random.integers(len(targets))].split()[0]
            pins[node.name] = kind
        return Setup(targets, seed % 4, pins, is_bounded=random.random() < 0.25)

    def config(self, graph):
        text = f"targets = {json.dumps(self.targets)}\n[passes]\nopt-level = {self.opt_level}\n"
        for node in graph.nodes:
            if node.name in self.pins:
                text += f'[[pin]]\nnodes = "{node.name}"\ntarget = "{self.pins[node.name]}"\n'
        return text


@dataclass(frozen=True)
class Fault:
    # A smaller graph has the same fault if it has this too.
    kind: str
    message: str


def save(folder, graph, setup):
    """Writes the files, and returns the `tenon` commands that try them."""
    onnx.save(graph.model(), folder / "model.onnx")
    (folder / "tenon.toml").write_text(setup.config(graph))
    commands = [["compile", "model.onnx", *(graph.dim_options() if setup.is_bounded else [])]]
    for sample in range(SAMPLES if graph.open_sizes else 1):
        np.savez(folder / f"inputs{sample}.npz", **graph.feed(sample))
        inputs = ["-i", f"inputs{sample}.npz"] if graph.inputs else []
        commands.append(["run", "model.tenon", *inputs, "-o", f"outputs{sample}.npz"])
    # This compiles again, so it takes another opt level, and the last sample's sizes alone.
    level = f"-O{(setup.opt_level + 2) % 4}"
    return [*commands, ["verify", "model.onnx", *inputs, level, f"--rtol={TOLERANCE}"]]


def find_fault(tenon, graph, setup):
    commands = save(tenon.directory, graph, setup)
    for command in commands:
        process = tenon(*command)
        if process.returncode != 0 or "emulator: " in process.stderr:
            message = process.stderr.strip()
            kind = f"{command[0]} exits with {process.returncode}"
            # Shrinking must not turn one refusal into another, so the words of an error count.
            if message.startswith("error: "):
                kind += ": " + re.sub(r"'.*?'|\[.*?\]|\d+", "", message.splitlines()[0])
            return Fault(kind, message)
    for sample in range(len(commands) - 2):
        expected = run_onnxruntime(tenon.directory / "model.onnx", graph.feed(sample))
        with np.load(tenon.directory / f"outputs{sample}.npz") as archive:
            actual = dict(archive)
        for name, error in relative_errors(actual, expected).items():
            if not error <= TOLERANCE:
                return Fault("wrong output", f"{name} is off by {error:.3g} on inputs{sample}.npz")
    return None
