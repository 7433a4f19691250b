"""A step: checks Tenon against PyTorch on one model, and times them in turns.

With no rounds it only checks, and may run beside others. What it compiles is kept for the timing.
"""

import argparse
import os
import sys
from dataclasses import astuple
from functools import partial
from pathlib import Path

import torch

from bench.accuracy import TOLERANCE
from bench.catalog import Model, cache_directory
from bench.comparison import Settings, checked_error, compare
from bench.engines.interface import Engine
from bench.engines.pytorch import PyTorchEngine
from bench.engines.tenon import TenonEngine, TenonRunner
from bench.gpu.bundle import THIS_BUNDLE
from bench.gpu.export_model import NETWORKS, export
from bench.gpu.replay import replay_apart
from bench.gpu.summary import MEASUREMENT
from bench.gpu.workloads import FLOAT16_MODEL, LIBRARY_FIRST, MODELS, is_cuda
from bench.report import Report, to_json
from bench.tensors import Tensors

TURN_SECONDS = 0.25
# Engines round to float16 at different steps of every layer.
FLOAT16_TOLERANCE = 2e-2


class ReplayingRunner(TenonRunner):
    """Its outputs come from the runs that are timed: a session's later ones."""

    def outputs(self) -> Tensors:
        return replay_apart(self.artifact, self.inputs)


class ReplayingEngine(TenonEngine):
    def runner(self, model: Model, threads: int) -> TenonRunner:
        return ReplayingRunner(*astuple(super().runner(model, threads)))


def tenon_engine(target: str) -> Engine:
    artifacts = cache_directory() / target
    artifacts.mkdir(exist_ok=True)
    return ReplayingEngine(THIS_BUNDLE.tenon, target, artifacts)


def forget_autotuning() -> None:
    """What torch.compile chose on a GPU that others were using might not be its best."""
    for choice in Path(os.environ["TORCHINDUCTOR_CACHE_DIR"]).rglob("*.best_config"):
        choice.unlink()


def measure(arguments: argparse.Namespace) -> Report:
    model = MODELS[arguments.model]
    device = arguments.torch_device
    on_gpu = torch.device(device).type == "cuda"
    processor = torch.cuda.get_device_name(device) if on_gpu else device
    export(model)

    # The weights are seeded, so these are the exported ones.
    network = NETWORKS[model.name]()
    with_library = [LIBRARY_FIRST + arguments.target] if is_cuda(arguments.target) else []
    targets = [*with_library, arguments.target]
    engines: list[Engine] = [
        PyTorchEngine(network, device),
        *(PyTorchEngine(network, device, mode) for mode in arguments.compile_modes),
        *map(tenon_engine, targets),
    ]
    settings = Settings(len(os.sched_getaffinity(0)), arguments.rounds, TURN_SECONDS)
    check = partial(
        checked_error, tolerance=FLOAT16_TOLERANCE if model == FLOAT16_MODEL else TOLERANCE
    )
    results = compare(model, engines[0], engines[1:], settings, check)
    versions = {engine.name: engine.version() for engine in engines}
    return Report(processor, settings, versions, engines[0].name, {model: results})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--target", required=True)
    parser.add_argument("--torch-device", required=True)
    parser.add_argument("--rounds", type=int, required=True)
    parser.add_argument("--compile-modes", nargs="*", required=True)
    arguments = parser.parse_args()
    if arguments.rounds > 0:
        forget_autotuning()
    report = measure(arguments)
    if arguments.rounds > 0:
        MEASUREMENT.write_text(to_json(report))
    if report.failures():
        sys.exit("\n".join(report.failures()))


if __name__ == "__main__":
    main()
