"""The time and memory that it takes a new process to load a model and run it once."""

import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.accuracy import TOLERANCE
from bench.catalog import Model
from bench.comparison import checked_error
from bench.engines.onnx_runtime import OnnxRuntimeSession
from bench.engines.tenon import TenonEngine
from bench.engines.tenon_library import RuntimeLibrary
from bench.engines.worker import Worker
from bench.machine import forget_peak_resident, peak_resident_mib
from bench.parts.interface import Findings, Plan
from bench.report import figures_table, summarize_all
from bench.tensors import Tensors, load_tensors

COLUMNS = {
    "baseline_ms": ("ONNX Runtime, ms", ".0f"),
    "tenon_ms": ("Tenon, ms", ".0f"),
    "time_ratio": ("Ratio", ".2f"),
    "baseline_mib": ("ONNX Runtime, MiB", ".0f"),
    "tenon_mib": ("Tenon, MiB", ".0f"),
    "memory_ratio": ("Ratio", ".2f"),
}


@dataclass(frozen=True)
class FirstRun:
    ms: float
    mib: float  # How far the peak of resident memory rose.
    outputs: Tensors


def measure_start(plan: Plan, models: Sequence[Model]) -> Findings:
    tables, documents = [], []
    for threads in plan.threads:
        rounds = {
            model.title: _rounds(plan.tenons[0], model, threads, plan.rounds) for model in models
        }
        rounds["Geometric mean"] = {
            key: [
                statistics.geometric_mean(ratios)
                for ratios in zip(*(figures[key] for figures in rounds.values()), strict=True)
            ]
            for key in ("time_ratio", "memory_ratio")
        }
        figures = summarize_all(rounds)
        tables.append(figures_table(f"Threads: {threads}", figures, COLUMNS))
        documents.append({"threads": threads, "models": figures})
    return Findings("\n\n".join(tables), documents)


def _rounds(tenon: TenonEngine, model: Model, threads: int, count: int) -> dict[str, list[float]]:
    print(f"Loading {model.title}; threads: {threads}", file=sys.stderr)
    artifact = tenon.compiled(model)
    _read_into_page_cache([artifact, *model.onnx_path.parent.glob(f"{model.onnx_path.name}*")])
    figures = defaultdict(list)
    for number in range(count):
        runs = {}
        for side in ("baseline", "tenon") if number % 2 else ("tenon", "baseline"):
            worker = Worker(partial(RuntimeLibrary, tenon.binary))
            runs[side] = worker.call(
                _first_run, model, artifact if side == "tenon" else None, threads
            )
        theirs, ours = runs["baseline"], runs["tenon"]
        checked_error(ours.outputs, theirs.outputs, TOLERANCE)
        times = (theirs.ms, ours.ms, ours.ms / theirs.ms)
        sizes = (theirs.mib, ours.mib, ours.mib / theirs.mib)
        for key, value in zip(COLUMNS, (*times, *sizes), strict=True):
            figures[key].append(value)
    return figures


def _read_into_page_cache(paths: Sequence[Path]) -> None:
    for path in paths:
        with path.open("rb") as file:
            while file.read(2**24):
                pass


def _first_run(
    library: RuntimeLibrary, model: Model, artifact: Path | None, threads: int
) -> FirstRun:
    """Runs Tenon if there is an artifact. Both libraries and the inputs are in memory before."""
    inputs = load_tensors(model.inputs_path)
    forget_peak_resident()
    before_mib, start = peak_resident_mib(), time.perf_counter()
    if artifact is not None:
        outputs = library.load_and_run(artifact, inputs, threads)
    else:
        # It is named so that closing it comes after the clock has stopped.
        session = OnnxRuntimeSession(model.onnx_path, inputs, threads)
        outputs = session.outputs()
    ms = 1000 * (time.perf_counter() - start)
    return FirstRun(ms, peak_resident_mib() - before_mib, outputs)
