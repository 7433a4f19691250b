"""Checks and times Tenon's OpenCL matrix product and CLBlast's, in turns on one device."""

import argparse
import json
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from bench.__main__ import DEFAULT_BINARY
from bench.catalog import Model
from bench.comparison import Settings, compare
from bench.engines.interface import Engine, EngineError
from bench.engines.tenon import TenonEngine, TenonRunner
from bench.matmul import save_product
from bench.opencl.clblast import ClblastEngine
from bench.opencl.driver import Queue
from bench.options import positive_integer
from bench.report import Report, to_json, to_markdown

# Two squares, a transformer's two dense layers, and a 3x3 convolution of ResNet as a product.
SIZES = ["512x512x512", "1024x1024x1024", "128x768x3072", "128x3072x768", "784x1152x128"]
TURN_SECONDS = 0.5


class KernelRunner(TenonRunner):
    """Times only the kernels, each with the wait for it, since CLBlast copies nothing either."""

    def median_ms(self, repeat: int) -> float:
        report = json.loads(self.execute("bench", "--repeat", repeat, "--profile", "--json"))
        launches = [step for step in report["profile"] if step["kind"] == "launch"]
        return float(sum(step["median_ms"] for step in launches))

    def device(self) -> str:
        (name,) = json.loads(self.execute("bench", "--repeat", 1, "--json"))["devices"].values()
        return str(name)


class KernelEngine(TenonEngine):
    def prepare(self, model: Model, threads: int, scratch: Path) -> KernelRunner:
        return KernelRunner(**vars(super().prepare(model, threads, scratch)))


def size(text: str) -> tuple[int, int, int]:
    m, k, n = map(positive_integer, text.split("x"))
    return m, k, n


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.opencl", description=__doc__)
    parser.add_argument(
        "--sizes", nargs="+", type=size, default=list(map(size, SIZES)), metavar="MxKxN"
    )
    parser.add_argument("--target", default="opencl", help="such as 'opencl -device=1'")
    parser.add_argument("--rounds", type=positive_integer, default=5, help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="print JSON instead of Markdown")
    return parser.parse_args()


def measure(arguments: argparse.Namespace, cleanup: ExitStack) -> Report:
    tenon = KernelEngine(Path(os.environ.get("TENON_BIN", DEFAULT_BINARY)), arguments.target)
    settings = Settings(len(os.sched_getaffinity(0)), arguments.rounds, TURN_SECONDS)
    scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="tenon-bench-")))
    queue = Queue(tenon.prepare(save_product(1, 1, 1), 1, scratch).device(), cleanup)
    engines: list[Engine] = [ClblastEngine(queue), tenon]

    results = {}
    for model in (save_product(*each) for each in arguments.sizes):
        print(model.title, file=sys.stderr)
        results[model] = compare(model, engines[0], engines[1:], settings)
    versions = {engine.name: engine.version() for engine in engines}
    return Report(queue.device_name, settings, versions, engines[0].name, results)


def main() -> int:
    arguments = parse_arguments()
    try:
        with ExitStack() as cleanup:
            report = measure(arguments, cleanup)
    except (EngineError, OSError) as error:
        sys.exit(str(error))
    print(to_json(report) if arguments.json else to_markdown(report))
    for failure in report.failures():
        print(failure, file=sys.stderr)
    return 1 if report.failures() else 0


if __name__ == "__main__":
    sys.exit(main())
