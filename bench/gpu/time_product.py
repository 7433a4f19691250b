"""A step: checks and times one matrix product, with its tensors on the host and on the GPU."""

import argparse
import importlib.util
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
from bench.gpu.decoder import Decoder
from bench.gpu.replay import replay, require_same
from bench.gpu.summary import PRODUCT_TIMES
from bench.gpu.workloads import CHAIN_LAYERS, PRODUCTS, Product, is_cuda
from bench.tensors import Tensor, Tensors

# Against NumPy. A prime, so that they fall at every place within a tile.
CHECKED_ROW_STEP = 13
WARM_UP_RUNS, TURN_RUNS = 3, 5


def make_inputs(product: Product, size: int) -> Tensors:
    random = np.random.default_rng(0)
    inputs = {
        name: random.standard_normal(shape, np.float32)
        for name, shape in product.shapes(size).items()
    }
    if "b" in inputs:
        inputs["b"] /= len(inputs["b"]) ** 0.5
    return {name: array.astype(product.dtype) for name, array in inputs.items()}


def expected_rows(product: Product, inputs: Tensors) -> Tensor:
    """Of attention, those of the last head."""
    if product.kind == "attention":
        q, k, v = (inputs[name][-1, -1].astype(np.float64) for name in "qkv")
        scores = q[::CHECKED_ROW_STEP] @ k.T / q.shape[1] ** 0.5
        if product.causal:
            scores[np.arange(len(q))[::CHECKED_ROW_STEP, None] < np.arange(len(k))] = -np.inf
        weights = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(weights @ v / weights.sum(axis=1, keepdims=True))
    rows = inputs["a"][::CHECKED_ROW_STEP].astype(np.float64)
    b = inputs["b"].astype(np.float64)
    if product.kind != "chain":
        return np.asarray(rows @ (b.T if product.transposed else b))
    for _ in range(CHAIN_LAYERS):
        rows = np.tanh(rows @ b)
    return rows


def check(product: Product, inputs: Tensors, outputs: Tensors) -> None:
    y = outputs["y"][-1, -1] if product.kind == "attention" else outputs["y"]
    expected = expected_rows(product, inputs).astype(product.dtype)
    checked_error({"y": y[::CHECKED_ROW_STEP]}, {"y": expected}, product.tolerance)


def median_ms(runs: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Times them in turns."""
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            turn = timeit.repeat(run, repeat=WARM_UP_RUNS + TURN_RUNS, number=1)
            seconds[name] += turn[WARM_UP_RUNS:]
    return {name: 1000 * statistics.median(times) for name, times in seconds.items()}


def peer_runs(product: Product, inputs: Tensors) -> dict[str, Callable[[], object]]:
    if not importlib.util.find_spec("torch"):
        return {}
    from bench.gpu.product_peer import pytorch_run

    run = pytorch_run(product, inputs)
    return {"peer_ms": run} if run else {}


def time_runs(
    product: Product, artifact: Path, inputs: Tensors, target: str, rounds: int
) -> dict[str, float]:
    library = RuntimeLibrary(THIS_BUNDLE.tenon)
    with ExitStack() as owner:
        session = Session(library, owner, library.load(owner, artifact, {}))
        first = session.run(inputs)
        outputs = {"y": np.zeros_like(first["y"])}
        times = median_ms({"host_ms": session.bind(inputs, outputs)}, 1)
        if is_cuda(target):
            outputs["y"][...] = 0
            gpu = CudaMemory(owner)
            addresses = {name: gpu.upload(array) for name, array in (inputs | outputs).items()}
            own = session.bind(inputs, outputs, addresses)
            times |= median_ms({"gpu_ms": own, **peer_runs(product, inputs)}, rounds)
            gpu.download(outputs["y"], addresses["y"])
        require_same(outputs, first, "the last timed run")
    return times


def measure_decoder(product: Product, target: str, size: int, rounds: int) -> dict[str, float]:
    """At the size 4096, `decoding` has the layers of Llama 3.2 1B, and `packed` takes 440 MB."""
    units = max(size // 256, 1)
    if product.kind == "decoding":
        model = Decoder.random(units, 256 * max(units // 2, 1), 8 * size)
    else:
        model = Decoder.random(1, 256 * units, 32 * size)
    file, artifact = Path("decoder.gguf"), Path("decoder.tenon")
    library = RuntimeLibrary(THIS_BUNDLE.tenon)
    with ExitStack() as owner:
        for path in (file, artifact):
            owner.callback(path.unlink, missing_ok=True)
        model.write(file)
        call_tenon(THIS_BUNDLE.tenon, "compile", file, "-o", artifact, "--target", target)
        session = Session(library, owner, library.load(owner, artifact, {}))
        inputs = {"tokens": np.array([1], np.int64), "rows": np.array([0], np.int64)}
        outputs = session.run(inputs)
        checked_error(outputs, {"logits": model.first_logits(1)[None]}, product.tolerance)
        times = median_ms({"host_ms": session.bind(inputs, outputs)}, rounds)
        if is_cuda(target):
            addresses = {"logits": CudaMemory(owner).upload(outputs["logits"])}
            times |= median_ms({"gpu_ms": session.bind(inputs, outputs, addresses)}, rounds)
    return model.work() | times


def measure(name: str, target: str, size: int, rounds: int) -> dict[str, float]:
    product = PRODUCTS[name]
    if product.is_language_model:
        return measure_decoder(product, target, size, rounds)
    inputs = make_inputs(product, size)
    artifact = Path("product.tenon")
    options = [f"--shape={port}={'x'.join(map(str, x.shape))}" for port, x in inputs.items()]
    options += ["--target", (product.cuda_target or "{}").format(target)]
    call_tenon(
        THIS_BUNDLE.tenon, "compile", THIS_BUNDLE.product_model(name), "-o", artifact, *options
    )
    check(product, inputs, replay(artifact, inputs))
    work = {"flops": product.flops(size), "bytes": sum(x.nbytes for x in inputs.values())}
    return work | time_runs(product, artifact, inputs, target, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("product", choices=PRODUCTS)
    parser.add_argument("--target", required=True)
    parser.add_argument("--size", type=int, required=True)
    parser.add_argument("--rounds", type=int, required=True)
    arguments = parser.parse_args()
    try:
        times = measure(arguments.product, arguments.target, arguments.size, arguments.rounds)
    except EngineError as error:
        sys.exit(str(error))
    PRODUCT_TIMES.write_text(json.dumps(times))


if __name__ == "__main__":
    main()
