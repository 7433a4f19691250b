"""Times the WebAssembly export in Node against native code for vectors of the same width."""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from bench.accuracy import TOLERANCE, relative_errors
from bench.catalog import BENCHMARK_MODELS, Model
from bench.tensors import load_tensors
from bench.web.calls import RELAXED_SIMD, in_node, run

TENON = Path(__file__).resolve().parents[2] / "build" / "bin" / "tenon"
# It has vectors of 128 bits and no fused multiply-add, as WebAssembly does.
NATIVE = "llvm -mcpu=x86-64-v2"
WEB = {"simd": "llvm -mtriple=wasm32", "relaxed": "llvm -mtriple=wasm32 -mattr=+relaxed-simd"}
WARM_UP_RUNS = 5


def tenon(*arguments: object) -> str:
    return subprocess.check_output([TENON, *map(str, arguments)], text=True)


def code_bytes(folder: Path) -> int:
    """All but the weights."""
    description = json.loads(tenon("inspect", folder / "model.tenon", "--json"))
    scripts = sum(path.stat().st_size for path in folder.glob("*.mjs"))
    return int(scripts + description["file_bytes"] - description["constant_bytes"])


def measure(model: Model, folder: Path, threads: int, turns: int, repeat: int) -> str:
    native = folder / "native.tenon"
    tenon("compile", model.onnx_path, "--target", NATIVE, "-o", native)
    tenon("run", native, "-i", model.inputs_path, "-o", folder / "expected.npz")
    expected = load_tensors(folder / "expected.npz")
    for name, target in WEB.items():
        options = ["--target", target, "-o", folder / "model.tenon", "--export", folder / name]
        tenon("compile", model.onnx_path, *options)
    call = run(load_tensors(model.inputs_path), WARM_UP_RUNS + repeat)
    seconds: dict[str, list[float]] = {name: [] for name in ("native", *WEB)}
    for _ in range(turns):
        options = ["-i", model.inputs_path, "--threads", threads, "--repeat", repeat, "--json"]
        seconds["native"].append(json.loads(tenon("bench", native, *options))["median_ms"] / 1000)
        for name in WEB:
            flags = [RELAXED_SIMD] if name == "relaxed" else []
            answer = in_node(folder / name / "model.mjs", [call], flags, threads=threads)
            if max(relative_errors(answer.tensors(), expected).values()) > TOLERANCE:
                raise SystemExit(f"{model.title} is wrong as {name}")
            seconds[name].append(statistics.median(answer.results[0]["seconds"][WARM_UP_RUNS:]))
    medians = {name: statistics.median(each) for name, each in seconds.items()}
    cells = [f"{1000 * medians['native']:.1f}"]
    cells += [
        f"{1000 * medians[name]:.1f} ({medians['native'] / medians[name]:.2f})" for name in WEB
    ]
    return f"| {model.title} | {' | '.join(cells)} | {code_bytes(folder / 'simd') / 1000:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    usual = ["mobilenet-v2", "resnet18", "minilm-l6"]
    parser.add_argument("--models", nargs="+", choices=BENCHMARK_MODELS, default=usual)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--repeat", type=int, default=15)
    arguments = parser.parse_args()
    print("| Model | Native, ms | SIMD, ms (speed) | Relaxed SIMD, ms (speed) | Code, kB |")
    print("|---|--:|--:|--:|--:|")
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            counts = arguments.threads, arguments.turns, arguments.repeat
            print(measure(BENCHMARK_MODELS[name], Path(folder), *counts), flush=True)


main()
