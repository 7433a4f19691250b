"""Times several engines in one process, in turns."""

import statistics
import time
from collections.abc import Callable, Mapping

from bench.comparison import in_turns
from bench.machine import wait_until_idle
from bench.tensors import Tensors


def median_ms(
    runs: Mapping[str, Callable[[Tensors], object]],
    inputs: Tensors,
    rounds: int,
    turn_seconds: float = 0.2,
) -> dict[str, float]:
    """Each turn starts with runs that are not counted, for a quarter as long."""
    turns: dict[str, list[float]] = {name: [] for name in runs}
    for name in in_turns(list(runs), rounds):
        wait_until_idle()
        for seconds in (turn_seconds / 4, turn_seconds):
            times: list[float] = []
            end = time.perf_counter() + seconds
            while (start := time.perf_counter()) < end or not times:
                runs[name](inputs)
                times.append(time.perf_counter() - start)
        turns[name].append(1000 * statistics.median(times))
    return {name: statistics.median(each) for name, each in turns.items()}
