"""Runs an artifact several times in one session, with inputs that change from run to run.

A session's first run submits its steps one by one, and later runs replay them as a CUDA graph or a
command buffer. Each must give the bytes that a first run gives. With equal inputs, a kernel that
read what the last run left would pass.
"""

import argparse
import ctypes
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bench.engines.interface import EngineError
from bench.engines.tenon_library import RuntimeLibrary, Session
from bench.gpu.bundle import THIS_BUNDLE
from bench.tensors import Tensor, Tensors, load_tensors, save_tensors

# Staging memory grows in the first, so a graph may be recorded only in the third.
RUNS = 5
SERIAL = {"target": {"cuda": {"overlap-kernels": False}}}


def changed(array: Tensor) -> Tensor:
    """Returns other values, which are still valid as indices, masks or arguments of a root."""
    if array.dtype.kind == "f":
        return np.asarray(np.roll(array, 1) * array.dtype.type(0.75))
    # Along the outermost axis that can move, so that a tuple of indices stays whole.
    return np.roll(array, 1, next((i for i, size in enumerate(array.shape) if size > 1), None))


def replay(artifact: Path, inputs: Tensors, *, also_serial: bool = False) -> Tensors:
    """Returns the outputs for `inputs`, which every run on them gave."""
    library = RuntimeLibrary(THIS_BUNDLE.tenon)
    samples = [inputs, {name: changed(array) for name, array in inputs.items()}]
    with ExitStack() as owner:

        def check_runs(model: ctypes.c_void_p, how: str) -> None:
            session = Session(library, owner, model)
            for run in range(RUNS):
                outputs = session.run(samples[run % 2])
                require_same(outputs, firsts[run % 2], f"run {run + 1} of a session{how}")

        model = library.load(owner, artifact, {})
        firsts = [Session(library, owner, model).run(sample) for sample in samples]
        check_runs(model, "")
        if also_serial:
            check_runs(library.load(owner, artifact, SERIAL), " without overlap-kernels")
    return firsts[0]


def require_same(outputs: Tensors, first: Tensors, run: str) -> None:
    for name, array in outputs.items():
        if array.tobytes() != first[name].tobytes():
            raise EngineError(f"in {run}, output {name!r} differs from that of a first run")


def replay_apart(
    artifact: Path, inputs: Path, *options: str, wrapper: Sequence[str] = ()
) -> Tensors:
    """As `replay`, in a process of its own, which prints why it fails."""
    outputs = artifact.with_suffix(".outputs.npz")
    outputs.unlink(missing_ok=True)
    command = [sys.executable, "-m", "bench.gpu.replay", *map(str, (artifact, inputs, outputs))]
    if status := subprocess.run([*wrapper, *command, *options], check=False).returncode:
        raise EngineError(f"{' '.join(wrapper) or 'the session'} exited with {status}")
    return load_tensors(outputs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("artifact", "inputs", "outputs"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--also-serial", action="store_true")
    arguments = parser.parse_args()
    inputs = {
        name: np.asarray(array, order="C") for name, array in load_tensors(arguments.inputs).items()
    }
    try:
        outputs = replay(arguments.artifact, inputs, also_serial=arguments.also_serial)
    except EngineError as error:
        sys.exit(str(error))
    save_tensors(arguments.outputs, outputs)


if __name__ == "__main__":
    main()
