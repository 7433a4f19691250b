"""Checks Tenon's outputs against ONNX Runtime's on real models, and times both in turns."""

import argparse
import os
import platform
import subprocess
import sys
from pathlib import Path

from bench.catalog import BENCHMARK_MODELS, Model
from bench.comparison import Settings, compare
from bench.engines.interface import Engine
from bench.engines.onnx_runtime import OnnxRuntimeEngine
from bench.engines.tenon import TenonEngine
from bench.options import add_model_options, positive_integer
from bench.report import Report, to_json, to_markdown

DEFAULT_BINARY = Path(__file__).resolve().parent.parent / "build" / "bin" / "tenon"
DEFAULT_TARGETS = ["llvm", "dnnl, llvm"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add_model_options(parser)
    parser.add_argument(
        "--target",
        action="append",
        help=f"a list of Tenon targets; repeat for more columns (default: {DEFAULT_TARGETS})",
    )
    parser.add_argument("--threads", type=positive_integer, default=2, help="default: %(default)s")
    parser.add_argument(
        "--turn-seconds",
        type=float,
        default=0.5,
        help="about how long an engine runs in each round (default: %(default)s)",
    )
    parser.add_argument("--check-only", action="store_true", help="compare outputs; time nothing")
    parser.add_argument("--json", action="store_true", help="print JSON instead of Markdown")
    parser.add_argument(
        "--tenon",
        type=Path,
        default=Path(os.environ.get("TENON_BIN", DEFAULT_BINARY)),
        help="the command (default: $TENON_BIN, or else build/bin/tenon)",
    )
    arguments = parser.parse_args()
    if not arguments.tenon.is_file():
        parser.error(f"{arguments.tenon} does not exist: run `make build`, or pass --tenon")
    return arguments


def processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def export_missing(models: list[Model]) -> None:
    if missing := [model.name for model in models if not model.is_cached()]:
        # A process of its own keeps PyTorch's threads and memory out of the measurements.
        export = [sys.executable, "-m", "bench.export", "--models", *missing]
        if subprocess.run(export, stdout=sys.stderr, check=False).returncode != 0:
            sys.exit("The export failed. It needs requirements-bench.txt and huggingface.co.")


def main() -> int:
    arguments = parse_arguments()
    models = [BENCHMARK_MODELS[name] for name in dict.fromkeys(arguments.models)]
    export_missing(models)

    baseline: Engine = OnnxRuntimeEngine()
    targets = dict.fromkeys(arguments.target or DEFAULT_TARGETS)
    contenders: list[Engine] = [
        TenonEngine(arguments.tenon.absolute(), target) for target in targets
    ]
    versions = {engine.name: engine.version() for engine in (baseline, *contenders)}
    rounds = 0 if arguments.check_only else arguments.rounds
    settings = Settings(arguments.threads, rounds, arguments.turn_seconds)

    results = {}
    for number, model in enumerate(models, start=1):
        print(f"[{number}/{len(models)}] {model.title}", file=sys.stderr)
        results[model] = compare(model, baseline, contenders, settings)

    report = Report(processor_name(), settings, versions, baseline.name, results)
    print(to_json(report) if arguments.json else to_markdown(report))
    for failure in report.failures():
        print(failure, file=sys.stderr)
    return 1 if report.failures() else 0


if __name__ == "__main__":
    sys.exit(main())
