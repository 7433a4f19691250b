"""Measures Tenon on the CPU against its peers, and checks its outputs on the way."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from bench.catalog import BATCHED_MODELS, BENCHMARK_MODELS, HELD_OUT_MODELS, STACKS, Model
from bench.engines.interface import EngineError
from bench.engines.iree import IREE
from bench.engines.openvino import OPENVINO
from bench.engines.tenon import TenonEngine
from bench.engines.tvm import TVM
from bench.options import add_model_options, positive_integer
from bench.parts.compilation import measure_compilation
from bench.parts.interface import Findings, Plan
from bench.parts.peak import measure_share_of_peak
from bench.parts.speed import measure_speed
from bench.parts.start import measure_start

DEFAULT_BINARY = Path(__file__).resolve().parent.parent / "build" / "bin" / "tenon"
DEFAULT_TARGETS = ["llvm", "dnnl, llvm"]
PEERS = {"openvino": OPENVINO, "tvm": TVM, "iree": IREE}
# In the order in which they run, so that those after `compile` reuse its artifacts.
PARTS = ["compile", "depth", "speed", "start", "matmul", "held-out", "batch-8"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=[*PARTS, "all"],
        default=["speed"],
        metavar="PART",
        help="any of %(choices)s (default: speed)",
    )
    add_model_options(parser)
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=PEERS,
        help="beside ONNX Runtime (default: all in the part `speed`, and none in the others)",
    )
    parser.add_argument(
        "--target",
        action="append",
        help=f"a list of Tenon targets; repeat for more columns (default: {DEFAULT_TARGETS})",
    )
    parser.add_argument(
        "--threads",
        nargs="+",
        type=positive_integer,
        default=[2],
        help="a table for each; default: 2",
    )
    parser.add_argument(
        "--turn-seconds",
        type=float,
        default=0.5,
        help="about how long an engine runs in each round (default: %(default)s)",
    )
    parser.add_argument("--check-only", action="store_true", help="compare outputs; time nothing")
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="also write here, keeping the file's other parts"
    )
    parser.add_argument(
        "--tenon",
        type=Path,
        default=Path(os.environ.get("TENON_BIN", DEFAULT_BINARY)),
        help="the command (default: $TENON_BIN, or else build/bin/tenon)",
    )
    parser.add_argument(
        "--baseline", type=Path, metavar="TENON", help="another build's command, for more columns"
    )
    arguments = parser.parse_args()
    if not arguments.tenon.is_file():
        parser.error(f"{arguments.tenon} does not exist: run `make build`, or pass --tenon")
    if arguments.baseline and not arguments.baseline.is_file():
        parser.error(f"{arguments.baseline} does not exist: name another build's bin/tenon")
    if arguments.check_only and not {"speed", "held-out", "batch-8"}.issuperset(arguments.parts):
        parser.error("--check-only goes with the parts speed, held-out and batch-8")
    if arguments.json:
        try:
            update_json(arguments.json, {})
        except (OSError, TypeError, ValueError) as error:
            parser.error(f"cannot add to {arguments.json}: {error}")
    return arguments


def update_json(path: Path, parts: dict[str, object]) -> None:
    earlier = json.loads(path.read_bytes()) if path.exists() else {}
    path.write_text(json.dumps(earlier | parts, indent=2, default=asdict) + "\n")


def export_missing(models: Sequence[Model]) -> None:
    if missing := [model.name for model in models if not model.is_cached()]:
        # A process of its own keeps PyTorch's threads and memory out of the measurements.
        export = [sys.executable, "-m", "bench.export", "--models", *missing]
        if subprocess.run(export, stdout=sys.stderr, check=False).returncode != 0:
            sys.exit("The export failed. It needs requirements-bench.txt and huggingface.co.")


def prepare_part(part: str, arguments: argparse.Namespace) -> Callable[[Plan], Findings]:
    """Exports the part's models, and returns what measures them."""
    if part == "matmul":
        return measure_share_of_peak
    chosen = [BENCHMARK_MODELS[name] for name in dict.fromkeys(arguments.models)]
    other_models: dict[str, Sequence[Model]] = {
        "depth": STACKS,
        "held-out": HELD_OUT_MODELS,
        "batch-8": [model for model in BATCHED_MODELS if model.source in chosen],
    }
    models = other_models.get(part, chosen)
    export_missing(models)
    if part in ("compile", "depth"):
        return partial(measure_compilation, models=models)
    if part == "start":
        return partial(measure_start, models=models)
    names = arguments.peers if arguments.peers is not None else PEERS if part == "speed" else []
    peers = [PEERS[name] for name in dict.fromkeys(names)]
    return partial(measure_speed, models=models, peers=peers)


def main() -> int:
    arguments = parse_arguments()
    wanted = [part for part in PARTS if {part, "all"}.intersection(arguments.parts)]
    parts = {part: prepare_part(part, arguments) for part in wanted}
    failures = []
    with tempfile.TemporaryDirectory(prefix="tenon-bench-") as scratch:
        builds = {"Tenon": arguments.tenon, "Baseline": arguments.baseline}
        tenons = [
            TenonEngine(binary.absolute(), target, Path(tempfile.mkdtemp(dir=scratch)), build)
            for build, binary in builds.items()
            if binary
            for target in dict.fromkeys(arguments.target or DEFAULT_TARGETS)
        ]
        rounds = 0 if arguments.check_only else arguments.rounds
        plan = Plan(tenons, list(dict.fromkeys(arguments.threads)), rounds, arguments.turn_seconds)
        for part, measure in parts.items():
            try:
                findings = measure(plan)
            except EngineError as failure:
                failures.append(f"The part {part} failed: {failure}")
                continue
            print(f"## {part}\n\n{findings.markdown}\n", flush=True)
            failures += findings.failures
            if arguments.json:
                update_json(arguments.json, {part: findings.document})
    for message in failures:
        print(message, file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
