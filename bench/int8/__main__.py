"""Times an int8 ResNet-50 and MiniLM on Tenon and on ONNX Runtime, in turns."""

import argparse
import sys
from functools import partial

from bench.__main__ import DEFAULT_BINARY, export_missing
from bench.accuracy import relative_errors
from bench.comparison import Settings, compare
from bench.engines.interface import EngineError
from bench.engines.onnx_runtime import OnnxRuntimeEngine
from bench.engines.tenon import TenonEngine
from bench.int8.models import MOST_LOSS_RATIO, Int8Model, int8_models
from bench.machine import processor_name
from bench.options import positive_integer
from bench.report import Report, to_markdown
from bench.tensors import Tensors

TURN_SECONDS = 0.5


def checked_error(model: Int8Model, actual: Tensors, expected: Tensors) -> float:
    """One rounding that falls the other way spreads, so int8 results are judged by float32's."""
    error = max(relative_errors(actual, expected).values())
    ratio = model.loss_ratio(actual)
    loss = f"{ratio:.2f} times as far from float32 as unoptimised ONNX Runtime"
    if not ratio <= MOST_LOSS_RATIO:
        raise EngineError(f"its outputs are {loss}")
    print(f"{model.title}: Tenon is {loss}", file=sys.stderr)
    return error


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.int8", description=__doc__)
    parser.add_argument("--rounds", type=positive_integer, default=7, help="default: %(default)s")
    parser.add_argument("--threads", type=positive_integer, default=2, help="default: %(default)s")
    arguments = parser.parse_args()

    # On wider weights, ONNX Runtime's AVX2 kernels saturate.
    models = int8_models(reduce_range=True)
    export_missing([model.source for model in models])
    baseline = OnnxRuntimeEngine()
    tenon = TenonEngine(DEFAULT_BINARY, "llvm")
    settings = Settings(arguments.threads, arguments.rounds, TURN_SECONDS)
    versions = {baseline.name: baseline.version(), tenon.name: tenon.version()}
    report = Report(processor_name(), settings, versions, baseline.name, {})
    for model in models:
        if not model.is_cached():
            model.add_to_cache()
        check = partial(checked_error, model)
        report.results[model] = compare(model, baseline, [tenon], settings, check)

    print(to_markdown(report))
    for failure in report.failures():
        print(failure, file=sys.stderr)
    return 1 if report.failures() else 0


if __name__ == "__main__":
    sys.exit(main())
