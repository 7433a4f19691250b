"""Finds out what this machine can do."""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from bench.engines.interface import EngineError
from bench.engines.tenon import call_tenon

EXPORT_PACKAGES = ("torch", "torchvision", "timm", "transformers", "onnx", "onnxscript")
PROBE_SECONDS = 30

# No code of Tenon's takes part, so a fault in Tenon cannot pass for a sanitizer that does not work.
SANITIZER_PROBE = """
from ctypes import CDLL, byref, c_size_t, c_uint64, c_void_p
cuda, context, address = CDLL("libcuda.so.1"), c_void_p(), c_uint64()
status = (cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
          or cuda.cuCtxPushCurrent_v2(context)
          or cuda.cuMemAlloc_v2(byref(address), c_size_t(256)))
raise SystemExit(f"CUDA error {status}" if status else 0)
"""


class UnfitMachineError(Exception):
    """The machine lacks something that a chosen stage needs."""


def extend_search_paths() -> None:
    """Lets later processes find the toolkit's programs, and the libraries of PyTorch."""
    packages = importlib.util.find_spec("nvidia")
    roots = (packages.submodule_search_locations if packages else None) or []
    libraries = {
        path.parent: None
        for root in roots
        for name in ("libnvrtc", "libcublasLt")
        for path in Path(root).glob(f"*/lib/{name}.so.*")
    }
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    for variable, folders in (("LD_LIBRARY_PATH", list(libraries)), ("PATH", [toolkit / "bin"])):
        entries = [os.environ.get(variable), *map(str, folders)]
        os.environ[variable] = os.pathsep.join(filter(None, entries))


def find_device(tenon: Path, target: str) -> str:
    """Returns the name of the device of a target that can both compile and run."""
    name = target.split()[0]
    try:
        statuses = {
            each["name"]: each for each in json.loads(call_tenon(tenon, "targets", "--json"))
        }
    except (EngineError, OSError) as error:
        raise UnfitMachineError(f"The bundle's tenon does not start here: {error}") from error
    if name not in statuses:
        raise UnfitMachineError(f"The bundle has no target {name!r}, only {', '.join(statuses)}.")
    status = statuses[name]
    if not (status["can_compile"] and status["can_run"]):
        raise UnfitMachineError(f"The {name} target does not work here: {status['reason']}")
    return str(status["device"])


def export_obstacle() -> str | None:
    """Returns why models cannot be exported, or timed beside PyTorch."""
    if missing := [name for name in EXPORT_PACKAGES if not importlib.util.find_spec(name)]:
        return f"{sys.executable} lacks {', '.join(missing)}; PYTHON names another interpreter"
    return None


def sanitizer_command(tool: str) -> list[str]:
    return ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1"]


def sanitizer_obstacle() -> str | None:
    """Returns why compute-sanitizer cannot be used, as in some sandboxes and virtual machines."""
    command = [*sanitizer_command("memcheck"), sys.executable, "-c", SANITIZER_PROBE]
    if not shutil.which(command[0]):
        return "compute-sanitizer is not on PATH or in CUDA_HOME"
    try:
        subprocess.run(command, capture_output=True, text=True, timeout=PROBE_SECONDS, check=True)
    except subprocess.TimeoutExpired:
        return "compute-sanitizer hangs on a bare allocation"
    except subprocess.CalledProcessError as error:
        said = " ".join((error.stdout + error.stderr).replace("=", "").split())
        return f"compute-sanitizer fails on a bare allocation: {said:.300}"
    return None
