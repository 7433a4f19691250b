"""Times the example's hand-scheduled matmul against the same product without a schedule."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import tenon
from examples.scheduled_matmul import scheduled_matmul
from tenon import te


def unscheduled_matmul(size: int, target: str) -> tenon.Model:
    a, b = te.placeholder((size, size)), te.placeholder((size, size))
    k = te.reduce_axis((0, size))
    c = te.compute((size, size), lambda i, j: te.sum(a[i, k] * b[k, j], k))
    return te.build(te.create_schedule(c), [a, b, c], target)


def median_ms(model: tenon.Model, size: int, threads: int, runs: int) -> float:
    """The first run is not timed. Its result must be NumPy's."""
    a, b = np.random.default_rng(0).standard_normal((2, size, size), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "matmul.tenon")
        loaded = tenon.load(Path(folder) / "matmul.tenon", threads=threads)
    expected = a @ b
    np.testing.assert_allclose(loaded(a, b), expected, atol=1e-5 * np.abs(expected).max())
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        loaded(a, b)
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024, help="of each axis")
    parser.add_argument("--target", default="llvm")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    size, target, threads = options.size, options.target, options.threads

    plain = median_ms(unscheduled_matmul(size, target), size, threads, runs=3)
    scheduled = median_ms(scheduled_matmul(size, size, size, target), size, threads, runs=51)
    for name, ms in (("unscheduled", plain), ("scheduled", scheduled)):
        print(f"{name:12}{ms:9.1f} ms {2 * size**3 / ms / 1e6:7.1f} GFLOP/s")
    print(f"{plain / scheduled:.0f} times as fast at {size}^3, on {threads} thread(s) of {target}")


if __name__ == "__main__":
    main()
