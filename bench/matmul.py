"""Models that are one matrix product."""

import numpy as np
import onnx

from bench.catalog import Model, cache_directory
from bench.tensors import save_tensors


def save_product(m: int, k: int, n: int, *, has_weights: bool = False) -> Model:
    """Without weights both operands are inputs, so that Tenon cannot pack one ahead of time."""
    size = f"{m}x{k}x{n}"
    model = Model(f"{'dense' if has_weights else 'matmul'}-{size}", size)
    text = f"""<ir_version: 8, opset_import: ["" : 18]>
        product (float[{m},{k}] a, float[{k},{n}] b) => (float[{m},{n}] y) {{ y = MatMul(a, b) }}"""
    product = onnx.parser.parse_model(text)
    normal = np.random.default_rng(0).standard_normal
    inputs = {"a": normal((m, k), np.float32), "b": normal((k, n), np.float32)}
    if has_weights:
        product.graph.input.pop()
        product.graph.initializer.append(onnx.numpy_helper.from_array(inputs.pop("b"), "b"))
    cache_directory().mkdir(parents=True, exist_ok=True)
    onnx.save(product, model.onnx_path)
    save_tensors(model.inputs_path, inputs)
    return model
