"""Times the benchmark's models, compiled once for every size, against builds for one size."""

import argparse
import operator
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from bench.__main__ import DEFAULT_BINARY, export_missing
from bench.catalog import OPENED_MODELS, Model
from bench.comparison import Settings, compare
from bench.engines.tenon import TenonEngine, TenonRunner
from bench.options import add_model_options, positive_integer
from bench.report import summarize

TURN_SECONDS = 0.5


@dataclass(frozen=True)
class OpenBuild:
    """An engine that compiles another export of the model, and runs it on the same inputs."""

    engine: TenonEngine
    export: Model
    name: str = "Open"

    def version(self) -> str:
        return self.engine.version()

    def prepare(self, _model: Model, threads: int, scratch: Path) -> TenonRunner:
        return self.engine.prepare(self.export, threads, scratch)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.open_sizes", description=__doc__)
    add_model_options(parser)
    parser.add_argument("--target", default="llvm", help="default: %(default)s")
    parser.add_argument("--threads", type=positive_integer, default=2, help="default: %(default)s")
    arguments = parser.parse_args()
    models = [model for model in OPENED_MODELS if model.source.name in arguments.models]
    export_missing([*models, *(model.source for model in models)])

    fixed = TenonEngine(DEFAULT_BINARY, arguments.target)
    settings = Settings(arguments.threads, arguments.rounds, TURN_SECONDS)
    print("| Model | Fixed (ms) | Open (ms) | Ratio |\n|---|--:|--:|--:|")
    all_ratios = []
    for model in models:
        results = compare(model.source, fixed, [OpenBuild(fixed, model)], settings).values()
        for failure in filter(None, (result.failure for result in results)):
            sys.exit(failure)
        fixed_ms, open_ms = (result.rounds_ms for result in results)
        all_ratios.append(list(map(operator.truediv, open_ms, fixed_ms)))
        cells = (f"{summarize(rounds):.2f}" for rounds in (fixed_ms, open_ms, all_ratios[-1]))
        print(f"| {model.title} | {' | '.join(cells)} |", flush=True)
    means = [statistics.geometric_mean(ratios) for ratios in zip(*all_ratios, strict=True)]
    print(f"| Geometric mean | | | {summarize(means):.2f} |")


if __name__ == "__main__":
    main()
