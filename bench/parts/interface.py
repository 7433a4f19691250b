"""What each part of the benchmark takes and gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bench.engines.tenon import TenonEngine


@dataclass(frozen=True)
class Plan:
    tenons: Sequence[TenonEngine]  # A part with one column for Tenon takes the first.
    threads: Sequence[int]
    rounds: int
    turn_seconds: float


@dataclass(frozen=True)
class Findings:
    markdown: str
    document: object  # For the JSON file.
    failures: list[str] = field(default_factory=list)  # Tenon's, which fail the benchmark.
