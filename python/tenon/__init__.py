"""Compiles machine-learning models ahead of time, and runs them.

model = tenon.compile("model.onnx", dims={"batch": (1, 8)})
scores = model(images)
model.save("model.tenon")
"""

from tenon import registry, te
from tenon._compile import compile
from tenon._errors import Error, InputError, InternalError, UnavailableError
from tenon._model import Model, TensorInfo, load
from tenon._native import VERSION as _VERSION

__version__ = _VERSION

__all__ = [
    "Error",
    "InputError",
    "InternalError",
    "Model",
    "TensorInfo",
    "UnavailableError",
    "compile",
    "load",
    "registry",
    "te",
]
