"""Compiles machine-learning models ahead of time, and runs them.

model = tenon.compile("model.onnx", dims={"batch": (1, 8)})
scores = model(images)
model.save("model.tenon")
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from tenon._errors import Error, InputError, InternalError, UnavailableError
from tenon._language_model import LanguageModel
from tenon._model import Model, Session, TensorInfo, load
from tenon._native import HAS_COMPILER as _HAS_COMPILER
from tenon._native import VERSION as _VERSION
from tenon._native import DeviceArray
from tenon._warnings import set_default_logger_callback, set_default_logger_severity

if _HAS_COMPILER:
    from tenon import ir, provider, registry, te
    from tenon._compile import compile
    from tenon._gradient import gradient
    from tenon._io_binding import IOBinding
    from tenon._metadata import ModelMetadata, NodeArg
    from tenon._ort_settings import (
        OrtAllocatorType,
        OrtArenaCfg,
        OrtMemoryInfo,
        OrtMemType,
        create_and_register_allocator,
        create_and_register_allocator_v2,
        disable_telemetry_events,
        enable_telemetry_events,
        preload_dlls,
        set_default_logger_verbosity,
    )
    from tenon._ort_value import OrtDevice, OrtValue, copy_tensors
    from tenon._providers import get_all_providers, get_available_providers, get_device
    from tenon._quantize import Quantization, QuantizedModel, quantize
    from tenon._session import InferenceSession
    from tenon._session_options import (
        ExecutionMode,
        ExecutionOrder,
        GraphOptimizationLevel,
        RunOptions,
        SessionOptions,
        set_global_thread_pool_sizes,
        set_seed,
    )

__version__ = _VERSION

__all__ = [
    "DeviceArray",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InputError",
    "InternalError",
    "LanguageModel",
    "Model",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "Quantization",
    "QuantizedModel",
    "RunOptions",
    "Session",
    "SessionOptions",
    "TensorInfo",
    "UnavailableError",
    "compile",
    "copy_tensors",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "gradient",
    "ir",
    "load",
    "preload_dlls",
    "provider",
    "quantize",
    "registry",
    "set_default_logger_callback",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
    "te",
]


# The backend imports onnx, which nothing else needs.
if TYPE_CHECKING:
    from tenon import backend as backend
else:

    def __getattr__(name: str) -> ModuleType:
        if name in __all__ or (name == "backend" and not _HAS_COMPILER):
            raise UnavailableError(
                f"tenon.{name} needs the compiler, and this is the runtime alone, which takes only "
                f"artifacts. Compile elsewhere, or replace tenon-runtime with tenon-compiler"
            )
        if name == "backend":
            return importlib.import_module("tenon.backend")
        raise AttributeError(f"module 'tenon' has no attribute {name!r}")
