"""The package `onnxruntime`, as Tenon implements it.

python -m tenon.onnxruntime script.py
"""

import importlib
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NoReturn

import tenon
from tenon._io_binding import IOBinding
from tenon._metadata import ModelMetadata, NodeArg
from tenon._ort_settings import (
    OrtAllocatorType,
    OrtArenaCfg,
    OrtExecutionProviderDevicePolicy,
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
from tenon._session import InferenceSession
from tenon._session_options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    needs_onnx_runtime,
    set_global_thread_pool_sizes,
    set_seed,
)
from tenon._warnings import set_default_logger_callback, set_default_logger_severity

# The release whose API this follows. _site/onnxruntime.dist-info names it too.
__version__ = "1.32.0"
package_name = "onnxruntime"
SessionIOBinding = IOBinding

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtExecutionProviderDevicePolicy",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "copy_tensors",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "has_collective_ops",
    "install",
    "preload_dlls",
    "print_debug_info",
    "set_default_logger_callback",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]

# These work on ONNX Runtime's own insides, its formats or its sparse kernels.
_ONLY_IN_ONNX_RUNTIME = (
    "AdapterFormat",
    "LoraAdapter",
    "ModelCompiler",
    "ModelPackage",
    "OrtEpDevice",
    "OrtHardwareDevice",
    "OrtSyncStream",
    "SparseTensor",
    "get_ep_devices",
    "register_execution_provider_library",
    "unregister_execution_provider_library",
)
# On the path, it serves the processes that multiprocessing spawns, and importlib.metadata.
_SITE = str(Path(__file__).parent / "_site")


def install() -> None:
    """From now on, `import onnxruntime` gives this package.

    If ONNX Runtime is installed, its tools in pure Python, such as `quantization`, stay available.
    """
    if _SITE not in sys.path:
        sys.path.insert(0, _SITE)
    original = PathFinder.find_spec("onnxruntime", [each for each in sys.path if each != _SITE])
    folders = original.submodule_search_locations if original else None
    __path__.extend(each for each in folders or [] if each not in __path__)
    for name in [name for name in sys.modules if name.partition(".")[0] == "onnxruntime"]:
        del sys.modules[name]
    sys.modules["onnxruntime"] = sys.modules[__name__]
    for name in (
        "capi",
        "capi._pybind_state",
        "capi.onnxruntime_inference_collection",
        "capi.onnxruntime_pybind11_state",
    ):
        sys.modules[f"onnxruntime.{name}"] = importlib.import_module(f"{__name__}.{name}")


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"Tenon {tenon.__version__}, with the API of ONNX Runtime {__version__}"


def has_collective_ops() -> bool:
    return False


def print_debug_info() -> None:
    print(get_build_info(), f"Providers: {', '.join(get_available_providers())}", sep="\n")


def __getattr__(name: str) -> type:
    """Code may name one of those classes, as in an annotation, but not use it."""
    if name not in _ONLY_IN_ONNX_RUNTIME:
        raise AttributeError(f"module 'onnxruntime' has no attribute {name!r}")

    def refuse(*_arguments: object, **_named: object) -> NoReturn:
        needs_onnx_runtime(name)

    return type(name, (), {"__init__": refuse})
