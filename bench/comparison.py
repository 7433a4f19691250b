"""Checks engines against a baseline on one model, and times them all in turns."""

import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.accuracy import TOLERANCE, OutputMismatchError, relative_errors
from bench.catalog import Model
from bench.engines.interface import Engine, EngineError, Runner
from bench.tensors import Tensors

FEWEST_RUNS_IN_A_TURN = 5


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


def compare(
    model: Model,
    baseline: Engine,
    contenders: Sequence[Engine],
    settings: Settings,
    check: Callable[[Tensors, Tensors], float] = lambda a, b: checked_error(a, b, TOLERANCE),
) -> dict[str, Result]:
    """Returns the results by engine name, the baseline's included.

    `check` takes an engine's outputs and the baseline's, and gives the error or raises.
    """
    results = {engine.name: Result() for engine in (baseline, *contenders)}
    with tempfile.TemporaryDirectory(prefix="tenon-bench-") as scratch:

        def prepare(engine: Engine) -> Runner:
            return engine.prepare(model, settings.threads, Path(tempfile.mkdtemp(dir=scratch)))

        runners = {baseline.name: prepare(baseline)}
        expected = runners[baseline.name].outputs()
        for engine in contenders:
            result = results[engine.name]
            try:
                start = time.perf_counter()
                runner = prepare(engine)
                result.prepare_seconds = time.perf_counter() - start
                result.error = check(runner.outputs(), expected)
                runners[engine.name] = runner
            except (EngineError, OutputMismatchError) as failure:
                result.failure = str(failure)

        if settings.rounds > 0:
            repeat = _runs_in_a_turn(runners[baseline.name], settings.turn_seconds)
            _time_in_turns(runners, results, settings.rounds, repeat)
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


def _runs_in_a_turn(baseline: Runner, turn_seconds: float) -> int:
    return max(FEWEST_RUNS_IN_A_TURN, round(1000 * turn_seconds / baseline.median_ms(1)))


def _time_in_turns(
    runners: dict[str, Runner], results: dict[str, Result], rounds: int, repeat: int
) -> None:
    """Rotates the order each round, so that a drift in the machine's speed favours no engine."""
    order = list(runners)
    for _ in range(rounds):
        for name in order:
            result = results[name]
            if result.failure is not None:
                continue
            _wait_until_idle()
            try:
                result.rounds_ms.append(runners[name].median_ms(repeat))
            except EngineError as failure:
                result.failure = str(failure)
                result.rounds_ms.clear()
        order.append(order.pop(0))


def _wait_until_idle() -> None:
    """Returns once no thread of this process, such as a peer's spinning worker, uses the CPU."""
    window_seconds = 0.05
    for _ in range(100):
        before = time.process_time()
        time.sleep(window_seconds)
        if time.process_time() - before < window_seconds / 20:
            return
    raise RuntimeError("an engine left threads running, which would slow the next one's turn")
