"""Writes the artifacts of a new format version, with their models, inputs and right outputs.

PYTHONPATH=.:tests .venv/bin/python -m system.compatibility.store_artifacts FOLDER
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

from support import caches
from support.control_cases import CONTROL_CASES
from support.onnx_models import make_model, node, random_tensor
from support.oracle import run_onnxruntime
from support.size_cases import SIZE_CASES

TENON = Path(__file__).resolve().parents[3] / "build" / "bin" / "tenon"
X86 = "llvm -mcpu=x86-64"
ARM = "llvm -mtriple=aarch64-linux-gnu"


def layers():
    inputs = {"image": random_tensor(1, 8, 6, 6)}
    nodes = [
        node("Conv", ["image", "taps"], ["features"], pads=[1] * 4),
        node("Relu", ["features"], ["active"]),
        node("Transpose", ["active"], ["pixels"], perm=[0, 2, 3, 1]),
        node("MatMul", ["pixels", "weights"], ["scores"], "/head/dense"),
        node("Softmax", ["scores"], ["shares"]),
    ]
    weights = {"taps": random_tensor(8, 8, 3, 3, seed=1) / 9, "weights": random_tensor(8, 24)}
    return make_model(nodes, inputs, constants=weights), inputs


def store(stem, model, inputs, variants, options=(), outputs=None):
    onnx.save(model, stem.with_suffix(".onnx"))
    np.savez(stem.with_suffix(".inputs.npz"), **inputs)
    np.savez(stem.with_suffix(".outputs.npz"), **(outputs or run_onnxruntime(model, inputs)))
    with tempfile.NamedTemporaryFile("w", suffix=".toml") as config:
        print(f"variants = {json.dumps(variants)}", file=config, flush=True)
        files = [stem.with_suffix(".onnx"), "-o", stem.with_suffix(".tenon")]
        subprocess.run([TENON, "compile", *files, "--config", config.name, *options], check=True)


def main(folder):
    """Between them, they hold each kind of step, and each payload that runs without a GPU."""
    lists = [[X86], ["c -vector-bytes=32"], ["dnnl", X86], ["opencl"], ["vulkan"], ["metal"]]
    store(folder / "layers", *layers(), [*lists, ["compute-library", ARM]])
    for name in ("growing-loop", "while-loop"):
        case = CONTROL_CASES[name]
        store(folder / name, case.model(), case.inputs()[0], [[X86], ["vulkan"]], case.options)
    case = SIZE_CASES["predicted-durations"]
    store(folder / "open-sizes", case.model(), case.inputs()[0], [[X86], ["vulkan"]])
    x = caches.tokens(3)
    first = run_onnxruntime(
        caches.attending(), {"x": x, "past.key": x[:, :, :0], "past.value": x[:, :, :0]}
    )
    options = ["--state=past.*=present.*", "--dim=batch=1..2", "--dim=seq=1..4", "--dim=past=0..8"]
    lists = [[X86], ["dnnl", X86], ["opencl", "opencl -name=second"], ["vulkan"]]
    store(folder / "cache", caches.attending(), {"x": x}, lists, options, {"y": first["y"]})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
