"""Compiles machine-learning models ahead of time, and runs them.

model = tenon.compile("model.onnx", dims={"batch": (1, 8)})
scores = model(images)
model.save("model.tenon")
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from tenon import ir, registry, te
from tenon._compile import compile
from tenon._errors import Error, InputError, InternalError, UnavailableError
from tenon._model import Model, Session, TensorInfo, load
from tenon._native import VERSION as _VERSION
from tenon._native import DeviceArray
from tenon._session import InferenceSession, NodeArg
from tenon._session_options import (
    ExecutionMode,
    GraphOptimizationLevel,
    SessionOptions,
    get_available_providers,
    get_device,
)

__version__ = _VERSION

__all__ = [
    "DeviceArray",
    "Error",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InputError",
    "InternalError",
    "Model",
    "NodeArg",
    "Session",
    "SessionOptions",
    "TensorInfo",
    "UnavailableError",
    "compile",
    "get_available_providers",
    "get_device",
    "ir",
    "load",
    "registry",
    "te",
]


# The backend imports onnx, which nothing else needs.
if TYPE_CHECKING:
    from tenon import backend as backend
else:

    def __getattr__(name: str) -> ModuleType:
        if name == "backend":
            return importlib.import_module("tenon.backend")
        raise AttributeError(f"module 'tenon' has no attribute {name!r}")
