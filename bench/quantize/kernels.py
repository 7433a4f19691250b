"""A quantised recurrence, pruned weights and few-bit products, each against what it replaces."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime import quantization

import tenon
from bench.quantize.engines import THREADS, Run, on_onnxruntime, on_tenon
from bench.quantize.models import MODELS
from bench.quantize.trained import error
from bench.tensors import Tensors, load_tensors
from bench.turns import median_ms
from tenon import ir

# A title, the new way and the old, their inputs, and how far apart their results may be.
Case = tuple[str, Run, Run, Tensors, float]

PRUNED_SHARE = 0.9
SIDE = 1024


def recurrence(target: str, steps: int, batch: int, width: int) -> Case:
    draw = np.random.default_rng(0)
    weights = draw.standard_normal((2, 1, 4 * width, width), np.float32) * width**-0.5
    x = draw.standard_normal((steps, batch, width), np.float32)
    graph = helper.make_graph(
        [helper.make_node("LSTM", ["x", "w", "r"], ["y"], hidden_size=width)],
        "lstm",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["steps", batch, width])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(*each) for each in zip(weights, "wr", strict=True)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    with tempfile.TemporaryDirectory() as folder:
        quantization.quantize_dynamic(model, path := Path(folder) / "lstm.onnx")
        runs = on_tenon(tenon.compile(path, target, threads=THREADS)), on_onnxruntime(path)
    title = f"`DynamicQuantizeLSTM`, {steps} steps of {batch} by {width}, against ONNX Runtime"
    return title, *runs, {"x": x}, 0.03


def pruned_minilm(target: str, height: int, width: int) -> Case:
    """Each matrix keeps its largest blocks."""
    source = MODELS["minilm"]
    source.prepare()
    model = onnx.load(source.onnx_path)
    multiplied = {node.input[1] for node in model.graph.node if node.op_type == "MatMul"}
    for tensor in (each for each in model.graph.initializer if each.name in multiplied):
        blocks = numpy_helper.to_array(tensor).reshape(-1, height, tensor.dims[1] // width, width)
        sizes = np.square(blocks).sum(axis=(1, 3), keepdims=True)
        kept = np.where(sizes > np.quantile(sizes, PRUNED_SHARE), blocks, 0)
        tensor.CopyFrom(numpy_helper.from_array(kept.reshape(tensor.dims), tensor.name))
    sparse, dense = (
        on_tenon(tenon.compile(model, target, threads=THREADS, disable_passes=passes))
        for passes in ([], ["sparse-products"])
    )
    title = f"MiniLM-L6, {PRUNED_SHARE:.0%} pruned in blocks of {height} by {width}, against dense"
    return title, sparse, dense, load_tensors(source.sample_paths("test")[0]), 1e-5


def binary_product(target: str) -> Case:
    """Both read a byte for each element, and give int32 sums."""
    x, weights = np.random.default_rng(0).integers(0, 2, (2, SIDE, SIDE), np.int8)

    def product(dtype: str) -> Run:
        graph = ir.Graph()
        left = graph.input("x", x.shape, dtype).astype("int32")
        graph.output("y", left @ graph.constant(2 * weights - 1).astype("int32"))
        model = tenon.compile(graph, target, threads=THREADS)
        return lambda inputs: model(inputs["x"].view(dtype))

    title = f"A binary {SIDE}³ product, against int8"
    return title, product("bool"), product("uint8"), {"x": x}, 0


def cases(target: str) -> Iterator[Case]:
    for sizes in [(100, 1, 256), (100, 1, 512), (100, 16, 256)]:
        yield recurrence(target, *sizes)
    for block in [(1, 1), (4, 4), (1, 16), (32, 32)]:
        yield pruned_minilm(target, *block)
    yield binary_product(target)


def print_table(target: str, rounds: int) -> None:
    print("| Case | ms | The other, ms | Speed |\n|---|--:|--:|--:|")
    for title, new, old, inputs, tolerance in cases(target):
        if not (apart := error(new(inputs), old(inputs))) <= tolerance:
            sys.exit(f"{title}: the results are {apart:.2g} apart")
        own, other = median_ms({"new": new, "old": old}, inputs, rounds).values()
        print(f"| {title} | {own:.2f} | {other:.2f} | {other / own:.2f} |", flush=True)
