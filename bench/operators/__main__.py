"""Times each operator alone on Tenon and on ONNX Runtime, in turns, and lists the slowest first."""

import argparse
import re
import statistics
import sys
from functools import partial

import numpy as np
import onnxruntime

import tenon
from bench.accuracy import relative_errors
from bench.machine import processor_name
from bench.operators.case import Case
from bench.operators.cases import CASES
from bench.options import positive_integer
from bench.turns import median_ms

TURN_SECONDS = 0.03
# ONNX Runtime's own transforms and reductions are no closer to the exact result.
TOLERANCE = 1e-3
ERRORS_ONLY = 3


def measure(case: Case, threads: int, rounds: int) -> dict[str, float]:
    model, inputs = case.build()
    runs = {}
    for library in (tenon, onnxruntime):
        options = library.SessionOptions()
        options.intra_op_num_threads = threads
        session = library.InferenceSession(model.SerializeToString(), options)
        runs[library.__name__] = partial(session.run, None)
    results = ({str(i): np.asarray(y) for i, y in enumerate(run(inputs))} for run in runs.values())
    if not (error := max(relative_errors(*results).values())) <= TOLERANCE:
        raise ValueError(f"the results are {error:.2g} apart")
    return median_ms(runs, inputs, rounds, TURN_SECONDS)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.operators", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="of the cases' titles")
    parser.add_argument("--rounds", type=positive_integer, default=5, help="default: %(default)s")
    parser.add_argument("--threads", type=positive_integer, default=2, help="default: %(default)s")
    arguments = parser.parse_args()

    onnxruntime.set_default_logger_severity(ERRORS_ONLY)
    rows, failures = [], 0
    for case in (each for each in CASES if re.search(arguments.only, each.title)):
        try:
            own, peer = measure(case, arguments.threads, arguments.rounds).values()
            rows.append((peer / own, case.title, own, peer))
        except Exception as error:  # ONNX Runtime's errors have no common base.
            print(f"{case.title}: {error}", file=sys.stderr)
            failures += 1
    print(f"{processor_name()}, threads: {arguments.threads}\n")
    print("| Operator | Tenon, µs | ONNX Runtime, µs | Speed |\n|---|--:|--:|--:|")
    for speed, title, own, peer in sorted(rows):
        print(f"| {title} | {1000 * own:.1f} | {1000 * peer:.1f} | {speed:.2f} |")
    mean = statistics.geometric_mean(row[0] for row in rows)
    print(f"| Geometric mean of {len(rows)} | | | {mean:.2f} |")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
