"""The requests and the answers of calls.mjs."""

import base64
import json
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.tensors import Tensor, Tensors

SCRIPT = Path(__file__).with_suffix(".mjs")
_IN_NODE = f"""
import {{ json }} from "node:stream/consumers";
import perform from {json.dumps(SCRIPT.as_uri())};
console.log(JSON.stringify(await perform(await json(process.stdin))));
"""
# Node 20 needs this, and later releases take it or refuse it.
RELAXED_SIMD = "--experimental-wasm-relaxed-simd"

Call = dict[str, Any]


def _encode(tensor: Tensor) -> dict[str, Any]:
    bits, kind = 8 * tensor.itemsize, tensor.dtype.kind
    if kind == "f" and bits > 16:
        array = f"Float{bits}Array"
    else:
        array = f"{'Big' * (bits == 64)}{'Int' if kind == 'i' else 'Uint'}{bits}Array"
    text = base64.b64encode(tensor.tobytes()).decode()
    return {"array": array, "shape": tensor.shape, "base64": text}


def run(inputs: Mapping[str, Tensor], repeat: int = 0) -> Call:
    """A call of `run`, and then `repeat` timed ones."""
    tensors = {name: _encode(tensor) for name, tensor in inputs.items()}
    return {"method": "run", "argument": tensors, "repeat": repeat}


@dataclass(frozen=True)
class Answer:
    targets: list[str]
    threads: int
    skipped: list[dict[str, Any]]
    outputs: list[dict[str, Any]]
    results: list[dict[str, Any]]

    def tensors(self, position: int = 0) -> Tensors:
        result = self.results[position]
        if "error" in result:
            raise RuntimeError(result["error"])
        dtypes = {port["name"]: port["dtype"] for port in self.outputs}
        return {
            name: np.frombuffer(base64.b64decode(each["base64"]), dtypes[name]).reshape(
                each["shape"]
            )
            for name, each in result["outputs"].items()
        }


def in_node(
    module: Path, calls: Sequence[Call], flags: Sequence[str] = (), **options: object
) -> Answer:
    """Loads the export with `options`, and makes the calls."""
    request = {"module": module.absolute().as_uri(), "options": options, "calls": calls}
    process = subprocess.run(
        ["node", *flags, "--input-type=module", "--eval", _IN_NODE],
        input=json.dumps(request),
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    if process.returncode != 0:
        raise RuntimeError(process.stderr)
    return Answer(**json.loads(process.stdout))
