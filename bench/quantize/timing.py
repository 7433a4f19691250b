"""Times several engines in one process, in turns."""

import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

import tenon
from bench.comparison import in_turns
from bench.machine import wait_until_idle
from bench.tensors import Tensors

THREADS = 2
WARM_UP_SECONDS, TURN_SECONDS = 0.05, 0.2

# From the inputs to the only output.
Run = Callable[[Tensors], NDArray[np.float32]]


def on_onnxruntime(model: Path) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0]


def on_tenon(model: tenon.Model) -> Run:
    return lambda inputs: model(**inputs)


def median_ms(runs: Mapping[str, Run], inputs: Tensors, rounds: int) -> dict[str, float]:
    turns: dict[str, list[float]] = {name: [] for name in runs}
    for name in in_turns(list(runs), rounds):
        wait_until_idle()
        for seconds in (WARM_UP_SECONDS, TURN_SECONDS):
            times: list[float] = []
            while sum(times) < seconds:
                start = time.perf_counter()
                runs[name](inputs)
                times.append(time.perf_counter() - start)
        turns[name].append(1000 * statistics.median(times))
    return {name: statistics.median(each) for name, each in turns.items()}
