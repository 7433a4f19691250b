"""Simulates how busy the eight models would keep many threads, from a profile on one.

A kernel's tasks are taken to be equally long, and memory to keep up. So this finds kernels with too
few tasks, and predicts no speed.
"""

import argparse
import json
import math
import subprocess
from typing import Any

from bench.__main__ import DEFAULT_BINARY, export_missing
from bench.catalog import BENCHMARK_MODELS, Model

THREADS = (16, 64)
# To start the threads of a kernel, and to wait for them.
FORK_MS = 0.001

Step = dict[str, Any]


def profile(model: Model, target: str) -> list[Step]:
    options = ["--target", target, "--threads", "1", "--repeat", "5", "--profile", "--json"]
    command = [str(DEFAULT_BINARY), "bench", str(model.onnx_path), "-i", str(model.inputs_path)]
    steps: list[Step] = json.loads(subprocess.check_output([*command, *options]))["profile"]
    return steps


def simulated_ms(step: Step, threads: int) -> float:
    ms, tasks = float(step["median_ms"]), int(step["tasks"])
    return ms if tasks <= 1 else ms * math.ceil(tasks / threads) / tasks + FORK_MS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.many_cores", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=BENCHMARK_MODELS, default=BENCHMARK_MODELS)
    parser.add_argument("--target", default="llvm", help="default: %(default)s")
    arguments = parser.parse_args()
    models = [BENCHMARK_MODELS[name] for name in arguments.models]
    export_missing(models)

    headings = " | ".join(f"Busy share of {threads}" for threads in THREADS)
    print(f"| Model | {headings} | Longest kernel then |\n|---|{'--:|' * len(THREADS)}---|")
    for model in models:
        steps = profile(model, arguments.target)
        work = sum(step["median_ms"] for step in steps)
        shares = (work / n / sum(simulated_ms(step, n) for step in steps) for n in THREADS)
        longest = max(steps, key=lambda step: simulated_ms(step, THREADS[-1]))
        cells = [
            *(f"{share:.0%}" for share in shares),
            f"`{longest['label']}`, {longest['tasks']} tasks",
        ]
        print(f"| {model.title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
