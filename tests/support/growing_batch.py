"""A model whose loop gives its layers another batch size in each iteration."""

import numpy as np
from onnx import TensorProto, helper

from support.onnx_models import make_model, node, random_tensor


def growing_batch_model(largest, rounds=1, columns=24):
    """Returns the model and its inputs. Its loop runs the nodes "conv" and "dense" on batches of
    1 to `largest` images, `rounds` times over, and adds up the rows of the results.
    """
    inputs = {"images": random_tensor(largest, 16, 4, 4)}
    constants = {
        "count": np.array(largest * rounds),
        "largest": np.array(largest),
        "true": np.array(True),
        "start": np.zeros(columns, np.float32),
        "zero": np.array([0]),
        "one": np.array([1]),
        "filters": random_tensor(32, 16, 3, 3, seed=1),
        "matrix": random_tensor(128, columns, seed=2),
    }
    nodes = [
        node("Mod", ["i", "largest"], ["position"]),
        node("Unsqueeze", ["position", "zero"], ["last"]),
        node("Add", ["last", "one"], ["end"]),
        node("Slice", ["images", "zero", "end", "zero"], ["x"]),
        node("Conv", ["x", "filters"], ["features"], name="conv"),
        node("Flatten", ["features"], ["rows"]),
        node("MatMul", ["rows", "matrix"], ["y"], name="dense"),
        node("ReduceSum", ["y", "zero"], ["sum"], keepdims=0),
        node("Add", ["total", "sum"], ["next total"]),
        node("Identity", ["proceed"], ["next proceed"]),
    ]
    port = helper.make_tensor_value_info
    body = helper.make_graph(
        nodes,
        "body",
        [
            port("i", TensorProto.INT64, []),
            port("proceed", TensorProto.BOOL, []),
            port("total", TensorProto.FLOAT, [columns]),
        ],
        [
            port("next proceed", TensorProto.BOOL, []),
            port("next total", TensorProto.FLOAT, [columns]),
        ],
    )
    loop = node("Loop", ["count", "true", "start"], ["result"], body=body)
    return make_model([loop], inputs, constants=constants), inputs
