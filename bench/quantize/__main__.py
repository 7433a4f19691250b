"""Measures the quantiser beside those of ONNX Runtime and NNCF, and the integer kernels."""

import argparse
import logging

from bench.machine import processor_name
from bench.options import positive_integer
from bench.quantize import kernels, trained
from bench.quantize.models import MODELS


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.quantize", description=__doc__)
    parser.add_argument("--only", choices=["models", "kernels"])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--target", default="llvm", help="default: %(default)s")
    parser.add_argument("--rounds", type=positive_integer, default=7, help="default: %(default)s")
    arguments = parser.parse_args()

    # ONNX Runtime's tools advise on every model, through the root logger.
    logging.getLogger().setLevel(logging.ERROR)
    print(f"{processor_name()}, `{arguments.target}`\n")
    if arguments.only != "kernels":
        models = [MODELS[name] for name in arguments.models]
        trained.print_table(models, arguments.target, arguments.rounds)
        print()
    if arguments.only != "models":
        kernels.print_table(arguments.target, arguments.rounds)


if __name__ == "__main__":
    main()
