"""Times MiniLM compiled once for any length against builds for one length."""

import argparse
import operator
import sys
from dataclasses import dataclass
from pathlib import Path

from bench.__main__ import DEFAULT_BINARY, export_missing
from bench.catalog import PUBLISHED_MINILM, Model
from bench.comparison import Settings, compare
from bench.engines.tenon import TenonRunner, call_tenon
from bench.options import positive_integer
from bench.report import summarize
from bench.tensors import load_tensors, save_tensors

ANY_LENGTH = "1..512"
LENGTHS = (17, 128)
TURN_SECONDS = 0.5


@dataclass(frozen=True)
class SizedBuild:
    """An engine that compiles for the lengths in `name`, and runs `length` tokens."""

    target: str
    name: str
    length: int

    def version(self) -> str:
        return call_tenon(DEFAULT_BINARY, "--version").strip()

    def prepare(self, model: Model, threads: int, scratch: Path) -> TenonRunner:
        artifact, inputs = scratch / "model.tenon", scratch / "inputs.npz"
        options = [f"--target={self.target}", "--dim=batch_size=1"]
        options.append(f"--dim=sequence_length={self.name}")
        call_tenon(DEFAULT_BINARY, "compile", model.onnx_path, "-o", artifact, *options)
        sample = load_tensors(model.inputs_path)
        save_tensors(inputs, {name: array[:, : self.length] for name, array in sample.items()})
        return TenonRunner(DEFAULT_BINARY, artifact, inputs, threads)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.bounded", description=__doc__)
    parser.add_argument("--target", default="llvm", help="default: %(default)s")
    parser.add_argument("--rounds", type=positive_integer, default=7, help="default: %(default)s")
    parser.add_argument("--threads", type=positive_integer, default=2, help="default: %(default)s")
    arguments = parser.parse_args()
    export_missing([PUBLISHED_MINILM])

    settings = Settings(arguments.threads, arguments.rounds, TURN_SECONDS)
    print(f"| Tokens | Fixed (ms) | seq={ANY_LENGTH} (ms) | Ratio |\n|--:|--:|--:|--:|")
    for length in LENGTHS:
        fixed, bounded = (
            SizedBuild(arguments.target, lengths, length) for lengths in (str(length), ANY_LENGTH)
        )
        results = compare(PUBLISHED_MINILM, fixed, [bounded], settings).values()
        for failure in filter(None, (result.failure for result in results)):
            sys.exit(failure)
        fixed_ms, bounded_ms = (result.rounds_ms for result in results)
        ratios = list(map(operator.truediv, bounded_ms, fixed_ms))
        cells = (f"{summarize(rounds):.2f}" for rounds in (fixed_ms, bounded_ms, ratios))
        print(f"| {length} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
