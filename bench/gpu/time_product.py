"""A step: checks and times one matrix product, with its tensors on the host and on the GPU."""

import argparse
import json
import statistics
import sys
import timeit
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bench.comparison import checked_error
from bench.engines.interface import EngineError
from bench.engines.tenon import call_tenon
from bench.engines.tenon_library import RuntimeLibrary, Session
from bench.gpu.bundle import THIS_BUNDLE
from bench.gpu.cuda_memory import CudaMemory
from bench.gpu.replay import replay, require_same
from bench.gpu.summary import PRODUCT_TIMES
from bench.gpu.workloads import PRODUCTS, Product, is_cuda
from bench.tensors import Tensors

CHAIN_SIZE = 256
# Against NumPy. A prime, so that they fall at every place within a tile.
CHECKED_ROW_STEP = 13
WARM_UP_RUNS = 3


def make_inputs(product: Product, size: int) -> Tensors:
    a, b = np.random.default_rng(0).standard_normal((2, size, size), np.float32)
    return {"a": a.astype(product.dtype), "b": (b / size**0.5).astype(product.dtype)}


def check(product: Product, inputs: Tensors, outputs: Tensors) -> None:
    rows = inputs["a"][::CHECKED_ROW_STEP].astype(np.float64)
    for _ in range(product.layers):
        rows = rows @ inputs["b"].astype(np.float64)
        rows = np.tanh(rows) if product.layers > 1 else rows
    actual = {"y": outputs["y"][::CHECKED_ROW_STEP]}
    checked_error(actual, {"y": rows.astype(product.dtype)}, product.tolerance)


def median_ms(run: Callable[[], None], rounds: int) -> float:
    seconds = timeit.repeat(run, repeat=WARM_UP_RUNS + rounds, number=1)
    return 1000 * statistics.median(seconds[WARM_UP_RUNS:])


def time_runs(artifact: Path, inputs: Tensors, target: str, rounds: int) -> dict[str, float]:
    library = RuntimeLibrary(THIS_BUNDLE.tenon)
    with ExitStack() as owner:
        session = Session(library, owner, library.load(owner, artifact, {}))
        first = session.run(inputs)
        outputs = {"y": np.zeros_like(first["y"])}
        times = {"host_ms": median_ms(session.bind(inputs, outputs), rounds)}
        if is_cuda(target):
            outputs["y"][...] = 0
            gpu = CudaMemory(owner)
            addresses = {name: gpu.upload(array) for name, array in (inputs | outputs).items()}
            times["gpu_ms"] = median_ms(session.bind(inputs, outputs, addresses), rounds)
            gpu.download(outputs["y"], addresses["y"])
        require_same(outputs, first, "the last timed run")
    return times


def measure(product: Product, target: str, size: int, rounds: int) -> dict[str, float]:
    size = size if product.layers == 1 else min(size, CHAIN_SIZE)
    artifact = Path("product.tenon")
    options = ("--target", f"{target} {product.cuda_attribute}", "--dim", f"n={size}")
    model = THIS_BUNDLE.product_model(product.model_name)
    call_tenon(THIS_BUNDLE.tenon, "compile", model, "-o", artifact, *options)
    inputs = make_inputs(product, size)
    check(product, inputs, replay(artifact, inputs))
    flops = 2 * size**3 * product.layers
    return {"size": size, "flops": flops} | time_runs(artifact, inputs, target, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("product", choices=PRODUCTS)
    parser.add_argument("--target", required=True)
    parser.add_argument("--size", type=int, required=True)
    parser.add_argument("--rounds", type=int, required=True)
    arguments = parser.parse_args()
    try:
        product = PRODUCTS[arguments.product]
        times = measure(product, arguments.target, arguments.size, arguments.rounds)
    except EngineError as error:
        sys.exit(str(error))
    PRODUCT_TIMES.write_text(json.dumps(times))


if __name__ == "__main__":
    main()
