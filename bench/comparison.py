"""Checks engines against a baseline on one model, and times them all in turns."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from bench.accuracy import TOLERANCE, OutputMismatchError, relative_errors
from bench.catalog import Model
from bench.engines.interface import Engine, EngineError, Runner
from bench.machine import wait_until_idle
from bench.tensors import Tensors

# A peer whose warm run takes longer than both of these gets no turns: that run is its time.
SLOW_SECONDS = 0.5
SLOW_MULTIPLE_OF_BASELINE = 5

Item = TypeVar("Item")


@dataclass(frozen=True)
class Settings:
    threads: int
    rounds: int  # Zero checks the outputs and times nothing.
    turn_seconds: float  # About how long the baseline runs in each round.


@dataclass
class Result:
    """One engine on one model. An engine that fails, or computes a wrong output, has no times."""

    failure: str | None = None
    error: float | None = None
    prepare_seconds: float | None = None
    rounds_ms: list[float] = field(default_factory=list)
    only_run_ms: float | None = None  # Of a peer too slow for rounds.


def compare(
    model: Model,
    baseline: Engine,
    contenders: Sequence[Engine],
    settings: Settings,
    check: Callable[[Tensors, Tensors], float] = lambda a, b: checked_error(a, b, TOLERANCE),
    peers: Sequence[Engine] = (),
) -> dict[str, Result]:
    """Returns the results by engine name, the baseline's included.

    `check` takes an engine's outputs and the baseline's, and gives the error or raises. Contenders
    make as many runs in a turn as the baseline; peers make as many as fit in the time.
    """
    results = {engine.name: Result() for engine in (baseline, *contenders, *peers)}
    with tempfile.TemporaryDirectory(prefix="tenon-bench-") as scratch:

        def prepare(engine: Engine) -> Runner:
            return engine.prepare(model, settings.threads, Path(tempfile.mkdtemp(dir=scratch)))

        def runs_in_a_turn(run_ms: float) -> int:
            return max(1, round(1000 * settings.turn_seconds / run_ms))

        runner = prepare(baseline)
        expected = runner.outputs()
        baseline_ms = runner.median_ms(1)
        slow_ms = max(1000 * SLOW_SECONDS, SLOW_MULTIPLE_OF_BASELINE * baseline_ms)
        turns = {baseline.name: (runner, runs_in_a_turn(baseline_ms))}
        for engine in (*contenders, *peers):
            result = results[engine.name]
            try:
                start = time.perf_counter()
                runner = prepare(engine)
                result.prepare_seconds = time.perf_counter() - start
                result.error = check(runner.outputs(), expected)
                if engine not in peers:
                    turns[engine.name] = (runner, runs_in_a_turn(baseline_ms))
                elif (run_ms := runner.median_ms(1)) > slow_ms:
                    result.only_run_ms = run_ms
                else:
                    turns[engine.name] = (runner, runs_in_a_turn(run_ms))
            except (EngineError, OutputMismatchError) as failure:
                result.failure = str(failure)

        for name in in_turns(list(turns), settings.rounds):
            _take_turn(*turns[name], results[name])
    return results


def checked_error(actual: Tensors, expected: Tensors, tolerance: float) -> float:
    """Returns the worst output's error, which must be within `tolerance`."""
    name, error = max(relative_errors(actual, expected).items(), key=lambda item: item[1])
    if error > tolerance:
        raise EngineError(
            f"output {name!r} is off by {error:.1e} of its largest value;"
            f" the limit is {tolerance:.0e}"
        )
    return error


def in_turns(items: Sequence[Item], rounds: int) -> Iterator[Item]:
    """Rotates the order each round, so that a drift in the machine's speed favours no item."""
    for number in range(rounds):
        first = number % len(items)
        yield from (*items[first:], *items[:first])


def _take_turn(runner: Runner, repeat: int, result: Result) -> None:
    if result.failure is not None:
        return
    wait_until_idle()
    try:
        result.rounds_ms.append(runner.median_ms(repeat))
    except EngineError as failure:
        result.failure = str(failure)
        result.rounds_ms.clear()
