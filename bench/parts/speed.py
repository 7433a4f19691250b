"""The time of a warm run, against ONNX Runtime and any other peers."""

import sys
from collections.abc import Sequence

from bench.catalog import Model
from bench.comparison import Settings, compare
from bench.engines.interface import Engine
from bench.engines.onnx_runtime import OnnxRuntimeEngine
from bench.machine import processor_name
from bench.parts.interface import Findings, Plan
from bench.report import Report, to_document, to_markdown


def measure_speed(plan: Plan, models: Sequence[Model], peers: Sequence[Engine]) -> Findings:
    baseline = OnnxRuntimeEngine()
    engines: list[Engine] = [baseline, *plan.tenons, *peers]
    versions = {engine.name: engine.version() for engine in engines}
    reports = []
    for threads in plan.threads:
        settings = Settings(threads, plan.rounds, plan.turn_seconds)
        results = {}
        for number, model in enumerate(models, start=1):
            print(f"[{number}/{len(models)}] {model.title}; threads: {threads}", file=sys.stderr)
            results[model] = compare(model, baseline, plan.tenons, settings, peers=peers)
        names = [peer.name for peer in peers]
        reports.append(Report(processor_name(), settings, versions, baseline.name, results, names))
    return Findings(
        "\n\n".join(map(to_markdown, reports)),
        [to_document(report) for report in reports],
        [failure for report in reports for failure in report.failures()],
    )
