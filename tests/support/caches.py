"""Models that append to a cache, in the two ways in which exporters write that."""

import numpy as np

from support.onnx_models import make_model, node, random_tensor

HEADS, WIDTH = 2, 8
STATE = {"past.*": "present.*"}


def scattering(capacity, rows=1, dtype=np.float32, **attributes):
    """Writes `update` into `cache` at the rows from `at`. The output `y` is `update` negated."""
    inputs = {
        "cache": random_tensor(2, HEADS, capacity, WIDTH, dtype=dtype),
        "update": random_tensor(2, HEADS, rows, WIDTH, seed=1, dtype=dtype),
        "at": np.array([1, 3]),
    }
    nodes = [
        node("TensorScatter", list(inputs), ["updated"], **attributes),
        node("Neg", ["update"], ["y"]),
    ]
    return make_model(nodes, inputs, ["updated", "y"], opset=24), inputs


def attending():
    """One layer of a decoder, which concatenates its keys and values to those of the past."""
    empty = np.zeros((1, HEADS, 0, WIDTH), np.float32)
    nodes = [
        node("MatMul", ["x", "to_key"], ["key"]),
        node("MatMul", ["x", "to_value"], ["value"]),
        node("Concat", ["past.key", "key"], ["present.key"], axis=2),
        node("Concat", ["past.value", "value"], ["present.value"], axis=2),
        node("Transpose", ["present.key"], ["columns"], perm=[0, 1, 3, 2]),
        node("MatMul", ["x", "columns"], ["scores"]),
        node("Softmax", ["scores"], ["shares"]),
        node("MatMul", ["shares", "present.value"], ["y"]),
    ]
    past = ["batch", HEADS, "past", WIDTH]
    return make_model(
        nodes,
        {"x": tokens(1), "past.key": empty, "past.value": empty},
        ["y", "present.key", "present.value"],
        constants={
            "to_key": random_tensor(WIDTH, WIDTH, seed=1) / 3,
            "to_value": random_tensor(WIDTH, WIDTH, seed=2),
        },
        shapes={"x": ["batch", HEADS, "seq", WIDTH], "past.key": past, "past.value": past},
    )


def tokens(count, seed=0, batch=1):
    return random_tensor(batch, HEADS, count, WIDTH, seed=seed)
