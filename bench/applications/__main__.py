"""Times the sessions of published packages, on ONNX Runtime and under Tenon in its place."""

import argparse
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.applications.jobs import JOBS
from bench.applications.report import differences, run_job
from bench.median_table import print_medians
from bench.options import positive_integer

COLUMNS = {
    "peer_ms": "ONNX Runtime, warm ms",
    "speed": "Tenon's speed",
    "peer_s": "ONNX Runtime, first CPU s",
    "cold": "Empty cache",
    "cached": "Warm cache",
    "peer_mib": "ONNX Runtime, MiB",
    "memory": "Empty cache",
}


def _measure(job: str, seconds: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        peer = run_job(job, None, seconds)
        cold, cached = run_job(job, Path(cache)), run_job(job, Path(cache), seconds)
    if wrong := list(differences(cached.answers, peer.answers, JOBS[job].tolerance)):
        sys.exit(f"{job} gives another answer: {wrong[0]}")
    peer_seconds = statistics.median(peer.warm_seconds)
    return {
        "peer_ms": 1000 * peer_seconds,
        "speed": peer_seconds / statistics.median(cached.warm_seconds),
        "peer_s": peer.cpu_seconds,
        "cold": cold.cpu_seconds / peer.cpu_seconds,
        "cached": cached.cpu_seconds / peer.cpu_seconds,
        "peer_mib": peer.mib,
        "memory": cold.mib / peer.mib,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.applications", description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--rounds", type=positive_integer, default=1, help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=1.0, help="of warm runs in a round")
    arguments = parser.parse_args()
    subprocess.run(
        [sys.executable, "-m", "bench.applications.files"], stdout=sys.stderr, check=True
    )

    rounds = range(arguments.rounds)
    samples = ((job, [_measure(job, arguments.seconds) for _ in rounds]) for job in arguments.jobs)
    rows = print_medians("Job", COLUMNS, samples)
    speeds = [row["speed"] for row in rows]
    mean = statistics.geometric_mean(speeds)
    print(f"\nSpeed: {mean:.2f} in geometric mean, and at least {min(speeds):.2f}")


if __name__ == "__main__":
    main()
