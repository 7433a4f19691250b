"""A step: compiles and runs one case of the operator suite, in the current folder."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from bench.accuracy import OPERATOR_TOLERANCE, OutputMismatchError
from bench.comparison import checked_error
from bench.engines.interface import EngineError
from bench.engines.tenon import call_tenon
from bench.gpu.bundle import THIS_BUNDLE
from bench.gpu.machine import sanitizer_command
from bench.gpu.replay import replay_apart
from bench.gpu.workloads import LIBRARY_FIRST, is_cuda
from bench.tensors import load_tensors

SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck")


def compile_case(name: str, target: str, artifact: Path) -> list[str]:
    """Returns the targets that have kernels."""
    model, *_ = THIS_BUNDLE.case_files(name)
    options = THIS_BUNDLE.read_manifest().compile_options[name]
    call_tenon(THIS_BUNDLE.tenon, "compile", model, "-o", artifact, "--target", target, *options)
    placement = json.loads(call_tenon(THIS_BUNDLE.tenon, "inspect", artifact, "--json"))[
        "placement"
    ]
    return [each for each, kernels in placement.items() if kernels]


def check(name: str, target: str, sanitize: bool) -> None:
    _, inputs, expected = THIS_BUNDLE.case_files(name)
    artifact = Path("case.tenon")

    def check_runs(*options: str, wrapper: Sequence[str] = ()) -> None:
        outputs = replay_apart(artifact, inputs, *options, wrapper=wrapper)
        checked_error(outputs, load_tensors(expected), OPERATOR_TOLERANCE)

    if (placed := compile_case(name, target, artifact)) != [target.split()[0]]:
        raise EngineError(f"the kernels are not all on {target}, but on {', '.join(placed)}")
    if sanitize:
        for tool in SANITIZER_TOOLS:
            check_runs(wrapper=sanitizer_command(tool))
    elif not is_cuda(target):
        check_runs()
    else:
        check_runs("--also-serial")
        if name in THIS_BUNDLE.read_manifest().library_cases:
            print("With cublas:", flush=True)
            compile_case(name, LIBRARY_FIRST + target, artifact)
            check_runs("--also-serial")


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
