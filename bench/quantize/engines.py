"""Tenon and ONNX Runtime, called alike."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

import tenon
from bench.tensors import Tensors

THREADS = 2

# From the inputs to the only output.
Run = Callable[[Tensors], NDArray[np.float32]]


def on_onnxruntime(model: Path) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0]


def on_tenon(model: tenon.Model) -> Run:
    return lambda inputs: model(**inputs)
