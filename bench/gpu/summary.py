"""Reports on the steps that have ended, in this run or an earlier one."""

import json
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from bench.comparison import Result, Settings
from bench.gpu.steps import PASSED, Stage, Step
from bench.gpu.workloads import MODELS
from bench.report import Report, to_markdown

# What a step of the benchmark leaves in its folder: a report on its one model.
MEASUREMENT = Path("measurement.json")
PRODUCT_TIMES = Path("times.json")
LOG_LINES_SHOWN = 3


def summarize_stages(stages: Sequence[Stage]) -> str:
    steps = [step for stage in stages for step in stage.steps]
    parts = ["\n".join(map(_count, stages))]
    if timed := [step for step in steps if (step.folder / PRODUCT_TIMES).exists()]:
        parts.append(_product_table(timed))
    if report := _merged_report(steps):
        parts += [to_markdown(report), _verdict(report)]
    parts += [_describe_failure(step) for step in steps if step.has_failed()]
    return "\n\n".join(parts)


def _count(stage: Stage) -> str:
    if stage.obstacle:
        return f"- {stage.name}: skipped, since {stage.obstacle}"
    passed = sum(step.outcome() == PASSED for step in stage.steps)
    failed = sum(step.has_failed() for step in stage.steps)
    return f"- {stage.name}: {passed} passed, {failed} failed, {len(stage.pending())} left"


def _describe_failure(step: Step) -> str:
    lines = step.log.read_text(errors="replace").splitlines()[-LOG_LINES_SHOWN:]
    return "\n    ".join([f"{step.folder.name} {step.outcome()}; see {step.log}", *lines])


def _product_table(steps: Sequence[Step]) -> str:
    lines = [
        "| Product | On the host, ms | On the GPU, ms | TFLOP/s | GB/s | PyTorch, ms | Speed |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for step in steps:
        times = json.loads((step.folder / PRODUCT_TIMES).read_text())
        cells = [step.folder.name, f"{times['host_ms']:.3f}", *[""] * 5]
        if ms := times.get("gpu_ms"):
            rates = f"{times['flops'] / ms / 1e9:.1f}", f"{times['bytes'] / ms / 1e6:.0f}"
            cells[2:5] = f"{ms:.3f}", *rates
        if peer_ms := times.get("peer_ms"):
            cells[5:] = f"{peer_ms:.3f}", f"{peer_ms / ms:.2f}"
        lines.append(f"| {' | '.join(cells)} |")
    note = (
        "The first two columns say where the inputs and the output lie. The rest are for tensors on"
        " the GPU, and GB/s counts the inputs, or 4-bit weights. Each time includes a launch and"
        " a wait."
    )
    return "\n".join([*lines, "", note])


def _merged_report(steps: Sequence[Step]) -> Report | None:
    paths = [step.folder / MEASUREMENT for step in steps if step.outcome() is not None]
    documents = [json.loads(path.read_text()) for path in paths if path.exists()]
    if not documents:
        return None
    results = {
        MODELS[name]: {
            engine: Result(**_fields_of(Result, result)) for engine, result in engines.items()
        }
        for document in documents
        for name, engines in document["models"].items()
    }
    first = documents[0]
    settings = Settings(**_fields_of(Settings, first))
    return Report(first["processor"], settings, first["versions"], first["baseline"], results)


def _fields_of(kind: type[Result | Settings], document: dict[str, Any]) -> dict[str, Any]:
    return {field.name: document[field.name] for field in fields(kind)}


def _verdict(report: Report) -> str:
    *peers, tenon = report.versions
    lines = [
        "Batch 1 and float32 with TF32 off, unless the row says otherwise. Each time includes the"
        " copies from and to pageable host memory.",
        f"Over {len(report.results)} of the {len(MODELS)} models, the geometric mean of"
        f" the speed of {tenon} is:",
    ]
    for peer in peers:
        speed = replace(report, baseline=peer).mean_speed(tenon)
        figure = f"{speed:.2f} times" if speed else "unknown beside"
        lines.append(f"- {figure} that of {peer}")
    return "\n".join(lines)
