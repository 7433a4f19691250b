"""Runs published models over inputs of many sizes, each job in a new process, as a script would."""

import argparse
import importlib
import os
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bench.__main__ import export_missing
from bench.engines.worker import Worker
from bench.machine import peak_resident_mib
from bench.median_table import print_medians
from bench.options import positive_integer
from bench.published import PUBLISHED_MODELS, Published

COLUMNS = {
    "peer_s": "ONNX Runtime, CPU s",
    "cold": "Empty cache",
    "warm": "Warm cache",
    "peer_mib": "ONNX Runtime, MiB",
    "cold_memory": "Empty cache",
    "warm_memory": "Warm cache",
    "cache": "Cache over model",
}


@dataclass(frozen=True)
class Cost:
    seconds: float  # Of all threads, for the session and its runs.
    mib: float  # The process's peak.


def _run_job(library: Any, model: Published, threads: int, cache: str) -> Cost:  # noqa: ANN401
    os.environ["TENON_CACHE_DIR"] = cache
    options = library.SessionOptions()
    options.intra_op_num_threads = threads
    start = time.process_time()
    session = library.InferenceSession(str(model.onnx_path), options)
    seconds = time.process_time() - start
    for feed in model.feeds():
        start = time.process_time()
        session.run(None, feed)
        seconds += time.process_time() - start
    return Cost(seconds, peak_resident_mib())


def _measure(model: Published, threads: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        peer, cold, warm = (
            Worker(partial(importlib.import_module, name)).call(_run_job, model, threads, cache)
            for name in ("onnxruntime", "tenon", "tenon")
        )
        stored = sum(file.stat().st_size for file in Path(cache).rglob("*") if file.is_file())
    return {
        "peer_s": peer.seconds,
        "cold": cold.seconds / peer.seconds,
        "warm": warm.seconds / peer.seconds,
        "peer_mib": peer.mib,
        "cold_memory": cold.mib / peer.mib,
        "warm_memory": warm.mib / peer.mib,
        "cache": stored / model.onnx_path.stat().st_size,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.cold_start", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=PUBLISHED_MODELS, default=PUBLISHED_MODELS)
    parser.add_argument("--rounds", type=positive_integer, default=3, help="default: %(default)s")
    parser.add_argument("--threads", type=positive_integer, default=2, help="default: %(default)s")
    arguments = parser.parse_args()
    models = [PUBLISHED_MODELS[name] for name in arguments.models]
    export_missing(models)

    rounds = range(arguments.rounds)
    samples = ((m.title, [_measure(m, arguments.threads) for _ in rounds]) for m in models)
    print_medians("Model", COLUMNS, samples)


if __name__ == "__main__":
    main()
