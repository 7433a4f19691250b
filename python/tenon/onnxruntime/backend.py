"""ONNX Runtime's onnx.backend."""

from tenon.backend import is_compatible, prepare, supports_device
from tenon.backend import run_model as run

__all__ = ["is_compatible", "prepare", "run", "supports_device"]
