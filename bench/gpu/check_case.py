"""A step: compiles and runs one case of the operator suite, in the current folder."""

import argparse
import json
import sys
from pathlib import Path

from bench.accuracy import OPERATOR_TOLERANCE, OutputMismatchError
from bench.comparison import checked_error
from bench.engines.interface import EngineError
from bench.engines.tenon import call_tenon
from bench.gpu.bundle import THIS_BUNDLE
from bench.gpu.machine import sanitizer_command
from bench.gpu.replay import replay_apart
from bench.gpu.workloads import is_cuda
from bench.tensors import load_tensors

SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck")


def check(name: str, target: str, sanitize: bool) -> None:
    tenon = THIS_BUNDLE.tenon
    model, inputs, expected = THIS_BUNDLE.case_files(name)
    artifact = Path("case.tenon")
    options = THIS_BUNDLE.read_manifest().compile_options[name]
    call_tenon(tenon, "compile", model, "-o", artifact, "--target", target, *options)
    placement = json.loads(call_tenon(tenon, "inspect", artifact, "--json"))["placement"]
    if [each for each, kernels in placement.items() if kernels] != [target.split()[0]]:
        raise EngineError(f"the kernels are not all on {target}: {placement}")

    # The sanitizer runs one kernel at a time.
    overlap = ["--also-overlapping"] if is_cuda(target) and not sanitize else []
    for wrapper in [sanitizer_command(tool) for tool in SANITIZER_TOOLS] if sanitize else [[]]:
        outputs = replay_apart(artifact, inputs, *overlap, wrapper=wrapper)
        checked_error(outputs, load_tensors(expected), OPERATOR_TOLERANCE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case")
    parser.add_argument("--target", required=True)
    parser.add_argument("--sanitize", action="store_true")
    arguments = parser.parse_args()
    try:
        check(arguments.case, arguments.target, arguments.sanitize)
    except (EngineError, OutputMismatchError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
