"""The time and memory that compiling takes."""

import resource
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from bench.catalog import Model
from bench.comparison import in_turns
from bench.engines.tenon import TenonEngine
from bench.engines.worker import Worker
from bench.parts.interface import Findings, Plan
from bench.report import figures_table, summarize_all

COLUMNS = {
    "seconds": ("Time, s", ".2f"),
    "cpu_seconds": ("CPU time, s", ".2f"),
    "peak_mib": ("Peak memory, MiB", ".0f"),
    "artifact_mib": ("Artifact, MiB", ".0f"),
}


def measure_compilation(plan: Plan, models: Sequence[Model]) -> Findings:
    rounds: dict[str, dict[str, list[float]]] = {model.title: defaultdict(list) for model in models}
    for model in in_turns(models, plan.rounds):
        print(f"Compiling {model.title}", file=sys.stderr)
        # A child's peak memory is counted from its parent's, which a new worker keeps small.
        figures = Worker(partial(_compile, plan.tenons[0], model)).call(tuple)
        for key, value in zip(COLUMNS, figures, strict=True):
            rounds[model.title][key].append(value)
    summaries = summarize_all(rounds)
    return Findings(figures_table("Model", summaries, COLUMNS), summaries)


def _compile(tenon: TenonEngine, model: Model) -> tuple[float, ...]:
    tenon.artifact_path(model).unlink(missing_ok=True)
    start = time.perf_counter()
    artifact = tenon.compiled(model)
    seconds = time.perf_counter() - start
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return seconds, cpu_seconds, usage.ru_maxrss / 2**10, artifact.stat().st_size / 2**20
