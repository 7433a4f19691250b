"""Runs a script or a module as `python` does, with Tenon in the place of ONNX Runtime."""

import runpy
import sys
from pathlib import Path

from tenon.onnxruntime import install

USAGE = "usage: python -m tenon.onnxruntime (SCRIPT | -m MODULE | -c CODE) [ARGUMENT ...]"


def main() -> None:
    first, *rest = sys.argv[1:] or ["--help"]
    if first in ("-m", "-c") and rest:
        install()
        sys.argv = [first, *rest[1:]]
        if first == "-m":
            runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
        else:
            exec(compile(rest[0], "<string>", "exec"), {"__name__": "__main__"})
    elif first.startswith("-"):
        sys.exit(USAGE)
    elif not Path(first).exists():
        sys.exit(f"cannot open {first}: there is no such file\n{USAGE}")
    else:
        sys.argv = [first, *rest]
        # Python puts the script's folder where it has put the working one for this module.
        if not sys.flags.safe_path:
            sys.path[0] = str(Path(first).resolve().parent)
        install()
        runpy.run_path(first, run_name="__main__")


if __name__ == "__main__":
    main()
