"""Another name of onnxruntime_pybind11_state."""

from tenon.onnxruntime.capi.onnxruntime_pybind11_state import *  # noqa: F403 (the same names)
