"""Small float networks to quantise, each with a way to draw its inputs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx

from support.onnx_models import make_model, node, random_tensor
from support.oracle import run_onnxruntime


@dataclass
class Network:
    model: onnx.ModelProto
    sample: Callable[[int], dict]

    def save(self, folder, count=24):
        """Writes model.onnx and samples/N.npz."""
        onnx.save(self.model, folder / "model.onnx")
        (folder / "samples").mkdir()
        for seed in range(count):
            np.savez(folder / "samples" / f"{seed}.npz", **self.sample(seed))

    def unseen(self):
        return self.sample(1000)

    def error(self, outputs):
        """On the unseen input, as a share of the output's length."""
        exact = run_onnxruntime(self.model, self.unseen())["y"]
        assert outputs["y"].dtype == exact.dtype
        assert outputs["y"].shape == exact.shape
        return np.linalg.norm(outputs["y"].astype(float) - exact) / np.linalg.norm(exact)


def weights(*shape, depth):
    return random_tensor(*shape, seed=sum(shape)) * np.float32(depth**-0.5)


def perceptron(channel_scales=1, dtype=np.float32):
    """The first layer's weights undo `channel_scales`, so each channel matters as much."""
    scales = np.broadcast_to(np.float32(channel_scales), 128)

    def sample(seed):
        return {"x": (random_tensor(8, 128, seed=seed) * scales).astype(dtype)}

    nodes = [
        node("MatMul", ["x", "w1"], ["p"], name="first"),
        node("Add", ["p", "b"], ["h"]),
        node("Relu", ["h"], ["r"]),
        node("Gemm", ["r", "w2"], ["y"], name="second", transB=1),
    ]
    constants = {
        "w1": weights(128, 512, depth=128) / scales[:, None],
        "b": weights(512, depth=4),
        "w2": weights(70, 512, depth=512),
    }
    constants = {name: each.astype(dtype) for name, each in constants.items()}
    return Network(
        make_model(nodes, sample(0), constants=constants, shapes={"x": ["n", 128]}), sample
    )


def convolutional():
    def sample(seed):
        return {"x": random_tensor(1, 3, 14, 14, seed=seed)}

    nodes = [
        node("Conv", ["x", "w1", "b"], ["c"], name="stem", pads=[1] * 4),
        node("Relu", ["c"], ["r"]),
        node("MaxPool", ["r"], ["p"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", ["p", "w2"], ["d"], name="depthwise", pads=[1] * 4, group=64),
        node("Conv", ["d", "w3"], ["e"], name="pointwise"),
        node("Add", ["e", "p"], ["s"]),
        node("Conv", ["s", "w4"], ["y"], name="last", strides=[2, 2], pads=[0, 1, 1, 0]),
    ]
    constants = {
        "w1": weights(64, 3, 3, 3, depth=27),
        "b": weights(64, depth=4),
        "w2": weights(64, 1, 3, 3, depth=9),
        "w3": weights(64, 64, 1, 1, depth=64),
        "w4": weights(50, 64, 3, 3, depth=576),
    }
    return Network(make_model(nodes, sample(0), constants=constants), sample)


def tied_embedding():
    def sample(seed):
        return {"ids": np.random.default_rng(seed).integers(0, 1000, (1, 5 + seed % 7))}

    nodes = [
        node("Gather", ["table", "ids"], ["e"], name="embed"),
        node("Tanh", ["e"], ["h"]),
        node("Transpose", ["table"], ["t"]),
        node("MatMul", ["h", "t"], ["y"], name="head"),
    ]
    constants = {"table": weights(1000, 128, depth=4)}
    return Network(
        make_model(nodes, sample(0), constants=constants, shapes={"ids": [1, "t"]}), sample
    )


def recurrent():
    def sample(seed):
        return {"x": random_tensor(6 + seed % 5, 1, 96, seed=seed)}

    nodes = [node("LSTM", ["x", "w", "r"], ["y"], name="lstm", hidden_size=128)]
    constants = {"w": weights(1, 512, 96, depth=96), "r": weights(1, 512, 128, depth=128)}
    return Network(
        make_model(nodes, sample(0), constants=constants, shapes={"x": ["t", 1, 96]}), sample
    )


NETWORKS = {each.__name__: each for each in (perceptron, convolutional, tied_embedding, recurrent)}
