"""Turns results into a Markdown table or JSON."""

import json
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from bench.catalog import Model
from bench.comparison import Result, Settings


@dataclass(frozen=True)
class Summary:
    """One figure over the rounds."""

    median: float
    lowest: float
    highest: float

    def __format__(self, spec: str) -> str:
        return f"{self.median:{spec}} ({self.lowest:{spec}} to {self.highest:{spec}})"


def summarize(rounds: Sequence[float]) -> Summary | None:
    return Summary(statistics.median(rounds), min(rounds), max(rounds)) if rounds else None


def summarize_all(
    rounds: Mapping[str, Mapping[str, Sequence[float]]],
) -> dict[str, dict[str, Summary | None]]:
    return {
        row: {key: summarize(values) for key, values in by_key.items()}
        for row, by_key in rounds.items()
    }


@dataclass(frozen=True)
class Report:
    processor: str
    settings: Settings
    versions: dict[str, str]  # By engine name, in the order of the columns.
    baseline: str
    results: dict[Model, dict[str, Result]]
    # Engines that the first contender is also set against. Their failures are only noted.
    peers: Sequence[str] = ()

    @property
    def contenders(self) -> list[str]:
        return [engine for engine in self.versions if engine not in (self.baseline, *self.peers)]

    def failures(self, *, of_peers: bool = False) -> list[str]:
        return [
            f"{engine} failed on {model.title}: {result.failure}"
            for model, results in self.results.items()
            for engine, result in results.items()
            if result.failure is not None and (engine in self.peers) == of_peers
        ]

    def speed(self, model: Model, engine: str) -> Summary | None:
        """Returns the engine's speed as a multiple of the baseline's in the same round."""
        return summarize(self._speed_by_round(model, engine))

    def mean_speed(self, engine: str) -> Summary | None:
        """Returns the geometric mean over all the models, and nothing if any has no times."""
        by_model = [self._speed_by_round(model, engine) for model in self.results]
        if not all(by_model):
            return None
        by_round = [statistics.geometric_mean(speeds) for speeds in zip(*by_model, strict=True)]
        of_medians = statistics.geometric_mean(statistics.median(speeds) for speeds in by_model)
        return Summary(of_medians, min(by_round), max(by_round))

    def _speed_by_round(self, model: Model, engine: str) -> list[float]:
        ours, theirs = (self.results[model][name].rounds_ms for name in (engine, self.baseline))
        if only_run_ms := self.results[model][self.baseline].only_run_ms:
            theirs = [only_run_ms] * len(ours)
        if not ours or not theirs:
            return []
        return [baseline_ms / ms for baseline_ms, ms in zip(theirs, ours, strict=True)]


def to_json(report: Report) -> str:
    return json.dumps(to_document(report), indent=2, default=asdict)


def to_document(report: Report) -> dict[str, object]:
    return {
        "processor": report.processor,
        **asdict(report.settings),
        "versions": report.versions,
        "baseline": report.baseline,
        "titles": {model.name: model.title for model in report.results},
        "models": {
            model.name: {
                engine: {
                    **asdict(result),
                    "ms": summarize(result.rounds_ms),
                    "speed": report.speed(model, engine),
                }
                for engine, result in results.items()
            }
            for model, results in report.results.items()
        },
        "geometric_mean_speed": {engine: report.mean_speed(engine) for engine in report.contenders},
        "against": {
            engine: _against(report, engine) for engine in (report.baseline, *report.peers)
        },
    }


def _against(report: Report, engine: str) -> dict[str, object]:
    """Returns the first contender's speeds as multiples of the engine's."""
    first, against = report.contenders[0], replace(report, baseline=engine)
    return {
        "models": {model.name: against.speed(model, first) for model in report.results},
        "geometric_mean": against.mean_speed(first),
    }


def to_markdown(report: Report) -> str:
    versions = "; ".join(f"{engine}: {version}" for engine, version in report.versions.items())
    notes = [
        f"{report.processor}; threads: {report.settings.threads}; {versions}.",
        f"Error is the largest difference from {report.baseline}, over the largest output.",
    ]
    if report.settings.rounds > 0:
        notes.append(
            f"Figures are medians of {report.settings.rounds} interleaved rounds, with their range."
            f" Speed is a multiple of {report.baseline}'s."
        )
    lines = [*_table(_columns(report)), ""]
    if report.peers and report.settings.rounds > 0:
        lines += [*_table(_peer_columns(report)), ""]
    return "\n".join([*lines, *notes, *(f"- {text}" for text in report.failures(of_peers=True))])


def figures_table(
    heading: str,
    rows: Mapping[str, Mapping[str, Summary | None]],
    columns: Mapping[str, tuple[str, str]],
) -> str:
    """`columns` gives the heading and the format of each of the rows' keys."""
    cells = [
        [title, *(_cell(row[key], spec) if key in row else "" for row in rows.values())]
        for key, (title, spec) in columns.items()
    ]
    return "\n".join(_table([[heading, *rows], *cells]))


def _columns(report: Report) -> list[list[str]]:
    """Returns each column from its heading down. The last row holds the means, if any."""
    timed = report.settings.rounds > 0

    def column(heading: str, cells: list[str], mean: str = "") -> list[str]:
        return [heading, *cells, *([mean] if timed else [])]

    def times(engine: str) -> list[str]:
        summaries = [summarize(results[engine].rounds_ms) for results in report.results.values()]
        return column(f"{engine}, ms", [_cell(summary, ".2f") for summary in summaries])

    columns = [column("Model", [model.title for model in report.results], "Geometric mean")]
    if timed:
        columns.append(times(report.baseline))
    for engine in report.contenders:
        if timed:
            speeds = [_cell(report.speed(model, engine), ".2f") for model in report.results]
            mean = _cell(report.mean_speed(engine), ".2f")
            columns += [times(engine), column("Speed", speeds, mean)]
        errors = [_cell(results[engine].error, ".1e") for results in report.results.values()]
        columns.append(column("Error" if timed else f"{engine}, error", errors))
    return columns


def _peer_columns(report: Report) -> list[list[str]]:
    def time(result: Result) -> str:
        if result.only_run_ms is not None:
            return f"{result.only_run_ms:.0f} (one run)"
        return _cell(summarize(result.rounds_ms), ".2f")

    first = report.contenders[0]
    columns = [["Model", *(model.title for model in report.results), "Geometric mean"]]
    for peer in report.peers:
        against = replace(report, baseline=peer)
        speeds = [
            *(against.speed(model, first) for model in report.results),
            against.mean_speed(first),
        ]
        columns += [
            [f"{peer}, ms", *(time(results[peer]) for results in report.results.values()), ""],
            [f"{first}, speed", *(f"{speed:.2f}" if speed else "" for speed in speeds)],
        ]
    return columns


def _cell(value: Summary | float | None, spec: str) -> str:
    return "failed" if value is None else format(value, spec)


def _table(columns: list[list[str]]) -> list[str]:
    padded = []
    for index, (heading, *cells) in enumerate(columns):
        width = max(map(len, (heading, *cells)))
        align, rule = ("<", "-" * width) if index == 0 else (">", "-" * (width - 1) + ":")
        padded.append([f"{text:{align}{width}}" for text in (heading, rule, *cells)])
    return [f"| {' | '.join(row)} |" for row in zip(*padded, strict=True)]
