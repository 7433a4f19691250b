"""How close and how fast the trained models are, once each tool has quantised them."""

import statistics
import time
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

import tenon
from bench.quantize import peers
from bench.quantize.engines import THREADS, on_onnxruntime, on_tenon
from bench.quantize.models import MAIN_MODELS, Trained
from bench.tensors import load_tensors
from bench.turns import median_ms

# An input is clear if float32's two likeliest classes differ in probability by this much.
CLEAR_MARGIN = 0.2
HEADINGS = (
    "Model | Error: Tenon | ONNX Runtime | NNCF | Clear inputs that agree | To quantise, s | ms"
    " | Speed over float32 | Over ONNX Runtime's int8"
)


def error(actual: NDArray[np.float32], exact: NDArray[np.float32]) -> float:
    return float(np.linalg.norm(actual - exact) / np.linalg.norm(exact - exact.mean()))


def agreement(actual: NDArray[np.float32], exact: NDArray[np.float32]) -> str:
    odds = np.exp(exact - exact.max(axis=-1, keepdims=True))
    ranked = np.sort(odds / odds.sum(axis=-1, keepdims=True))
    is_clear = ranked[..., -1] - ranked[..., -2] > CLEAR_MARGIN
    agrees = actual.argmax(axis=-1) == exact.argmax(axis=-1)
    return f"{agrees[is_clear].sum()} of {is_clear.sum()}"


def measure(model: Trained, target: str, rounds: int) -> tuple[float, float]:
    """Prints a row, and returns its two speeds."""
    model.prepare()
    start = time.perf_counter()
    samples = map(load_tensors, model.sample_paths("calibration"))
    quantized = tenon.quantize(model.onnx_path, samples, target, threads=THREADS)
    seconds = time.perf_counter() - start
    runs = {
        "int8": on_tenon(quantized),
        "float": on_tenon(tenon.compile(model.onnx_path, target, threads=THREADS)),
        "static": on_onnxruntime(peers.quantized_by(peers.by_onnxruntime, model)),
    }
    if model.is_transformer:
        runs["dynamic"] = on_onnxruntime(
            peers.quantized_by(peers.by_onnxruntime_dynamically, model)
        )

    tests = [load_tensors(path) for path in model.sample_paths("test")]
    by_nncf = on_onnxruntime(peers.quantized_by(peers.by_nncf, model))
    exact, *others = (
        np.stack([run(inputs) for inputs in tests])
        for run in (on_onnxruntime(model.onnx_path), runs["int8"], runs["static"], by_nncf)
    )
    ms = median_ms(runs, tests[0], rounds)
    speeds = ms["float"] / ms["int8"], min(ms["static"], ms.get("dynamic", np.inf)) / ms["int8"]
    cells = [
        model.title,
        *(f"{error(each, exact):.3f}" for each in others),
        agreement(others[0], exact) if model.output == "logits" else "",
        f"{seconds:.0f}",
        *(f"{figure:.2f}" for figure in (ms["int8"], *speeds)),
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return speeds


def print_table(models: Sequence[Trained], target: str, rounds: int) -> None:
    print(f"| {HEADINGS} |\n|---|{'--:|' * HEADINGS.count('|')}")
    speeds = {model: measure(model, target, rounds) for model in models}
    if all(model in speeds for model in MAIN_MODELS):
        columns = zip(*(speeds[model] for model in MAIN_MODELS), strict=True)
        means = " | ".join(f"{statistics.geometric_mean(each):.2f}" for each in columns)
        print(f"| Geometric mean of the first five | | | | | | | {means} |")
