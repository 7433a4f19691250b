"""Tenon's runtime library in this process, as ONNX Runtime's is, through its C API."""

import ctypes
import json
from pathlib import Path

import numpy as np

from bench.engines.interface import EngineError
from bench.tensors import Tensor, Tensors

# By DLPack's type code.
KINDS = {0: "i", 1: "u", 2: "f", 6: "b"}
DLPACK_CPU = 1


class NamedTensor(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.POINTER(ctypes.c_char)),
        ("name_size", ctypes.c_size_t),
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
    )


class Result(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int32),
        ("size", ctypes.c_size_t),
        ("data", ctypes.c_void_p),
        ("owner", ctypes.c_void_p),
        ("release", ctypes.c_void_p),
    )


class RuntimeLibrary:
    def __init__(self, binary: Path) -> None:
        prefix = binary.resolve().parent.parent
        self._library = ctypes.CDLL(f"{prefix}/lib/libtenon_runtime.so.1")

    def load_and_run(self, artifact: Path, inputs: Tensors, threads: int) -> Tensors:
        """Frees nothing, since it is meant for a process that then ends."""
        context, model, session = (ctypes.c_void_p() for _ in range(3))
        options = json.dumps({"settings": {"runtime": {"threads": threads}}}).encode()
        self._call("tenon_context_create", options, ctypes.byref(context))
        self._call("tenon_model_load", context, bytes(artifact), None, ctypes.byref(model))
        self._call("tenon_session_create", model, None, ctypes.byref(session))

        given = _views(inputs)
        wanted, count = ctypes.POINTER(NamedTensor)(), ctypes.c_size_t()
        results = (ctypes.byref(wanted), ctypes.byref(count))
        self._call("tenon_session_output_shapes", session, *given, *results)
        outputs = {
            ctypes.string_at(port.name, port.name_size).decode(): np.empty(
                port.shape[: port.ndim], f"{KINDS[port.code]}{port.bits // 8}"
            )
            for port in wanted[: count.value]
        }
        self._call("tenon_session_run", session, *given, *_views(outputs))
        return outputs

    def _call(self, function: str, *arguments: object) -> None:
        error = Result()
        if getattr(self._library, function)(*arguments, ctypes.byref(error)) != 0:
            raise EngineError(ctypes.string_at(error.data, error.size).decode())


def _views(tensors: Tensors) -> tuple[object, ctypes.c_size_t]:
    views = [_view(name.encode(), array) for name, array in tensors.items()]
    return (NamedTensor * len(views))(*views), ctypes.c_size_t(len(views))


def _view(name: bytes, array: Tensor) -> NamedTensor:
    (code,) = (code for code, kind in KINDS.items() if kind == array.dtype.kind)
    return NamedTensor(
        name=ctypes.create_string_buffer(name),
        name_size=len(name),
        data=array.ctypes.data,
        device=(DLPACK_CPU, 0),
        ndim=array.ndim,
        code=code,
        bits=8 * array.itemsize,
        lanes=1,
        shape=(ctypes.c_int64 * array.ndim)(*array.shape),
    )
