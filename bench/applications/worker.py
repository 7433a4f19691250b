"""Does one job with whatever `import onnxruntime` gives, and saves a Report."""

import functools
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path

import onnxruntime

from bench.applications.jobs import JOBS
from bench.applications.report import Report
from bench.machine import peak_resident_mib


class Meter:
    """Adds up the time that sessions' runs take, and keeps each one's first results."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.first_results: dict[int, object] = {}
        for name in ("run", "run_with_iobinding"):
            method = getattr(onnxruntime.InferenceSession, name)
            setattr(onnxruntime.InferenceSession, name, self._timed(method))

    def _timed(self, method: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(method)
        def timed(session: object, *arguments: object, **named: object) -> object:
            start = time.perf_counter()
            result = method(session, *arguments, **named)
            self.seconds += time.perf_counter() - start
            if result is not None:
                self.first_results.setdefault(id(session), result)
            return result

        return timed


def main(job: str, timed_seconds: str, destination: str) -> None:
    meter = Meter()
    work = JOBS[job].prepare()
    answers = work()
    cpu_seconds, mib = time.process_time(), peak_resident_mib()
    times: list[float] = []
    end = time.perf_counter() + float(timed_seconds)
    while float(timed_seconds) and (len(times) < 3 or time.perf_counter() < end):
        meter.seconds = 0.0
        work()
        times.append(meter.seconds)
    first_results = list(meter.first_results.values())
    report = Report(onnxruntime.get_build_info(), answers, first_results, cpu_seconds, mib, times)
    Path(destination).write_bytes(pickle.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
