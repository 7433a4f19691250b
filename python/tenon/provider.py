"""Tenon as an execution provider of ONNX Runtime 1.23 or newer.

onnxruntime.register_execution_provider_library("tenon", tenon.provider.library_path())
session = onnxruntime.InferenceSession("model.onnx", providers=[tenon.provider.NAME])
"""

import os
from pathlib import Path

from tenon._context import package_plugin_folders
from tenon._errors import UnavailableError

__all__ = ["NAME", "library_path"]

NAME = "TenonExecutionProvider"


def library_path() -> str:
    """Returns the library's path. It also tells the library where other packages' plugins are."""
    library = Path(__file__).parent / "lib" / "tenon" / "libtenon_onnxruntime_provider.so"
    if not library.exists():
        raise UnavailableError(
            "this Tenon was built without the provider, for want of ONNX Runtime's headers"
        )
    known = os.environ.get("TENON_PLUGIN_PATH", "").split(":")
    folders = filter(None, dict.fromkeys([*known, *package_plugin_folders()]))
    if path := ":".join(folders):
        os.environ["TENON_PLUGIN_PATH"] = path
    return str(library)
