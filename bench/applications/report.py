"""Runs a job in a new process, and compares its answers with another's."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Report:
    engine: str
    answers: object
    first_results: list[object]  # Of each session, before the package has read them.
    cpu_seconds: float  # The process's, until the job is done for the first time.
    mib: float  # The process's peak until then.
    warm_seconds: list[float]  # In sessions' runs, each time that the job is done again.


def run_job(
    job: str, cache: Path | None, timed_seconds: float = 0, python: str | Path = sys.executable
) -> Report:
    """With a folder for its cache, it runs on Tenon, and without one on ONNX Runtime."""
    launcher = ["-m", "tenon.onnxruntime"] if cache else []
    settings = {"PYTHONPATH": str(ROOT / "build" / "python"), "TENON_CACHE_DIR": str(cache)}
    with tempfile.NamedTemporaryFile() as file:
        worker = ["-m", "bench.applications.worker", job, str(timed_seconds), file.name]
        process = subprocess.run(
            [python, *launcher, *worker],
            cwd=ROOT,
            env=os.environ | settings,
            capture_output=True,
            text=True,
            check=False,
        )
        if process.returncode:
            raise RuntimeError(f"{job} ends with status {process.returncode}:\n{process.stderr}")
        report: Report = pickle.load(file)
    return report


def differences(actual: object, expected: object, tolerance: float) -> Iterator[str]:
    """Floats may differ by `tolerance` times the largest in their array, or times 0.01."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        yield from differences(sorted(actual.items()), sorted(expected.items()), tolerance)
    elif isinstance(expected, list | tuple) and isinstance(actual, list | tuple):
        if len(actual) != len(expected):
            yield f"{len(actual)} items, not {len(expected)}"
        for pair in zip(actual, expected, strict=False):
            yield from differences(*pair, tolerance)
    else:
        ours, theirs = np.asarray(actual), np.asarray(expected)
        if (ours.shape, ours.dtype.kind) != (theirs.shape, theirs.dtype.kind):
            yield f"{ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}"
        elif theirs.dtype.kind == "f":
            error = np.abs(ours - theirs).max(initial=0) / np.abs(theirs).max(initial=0.01)
            if not error <= tolerance:
                yield f"{theirs.shape} is off by {error:.2g} of its largest value"
        elif not np.array_equal(ours, theirs):
            yield f"{ours}, not {theirs}"
