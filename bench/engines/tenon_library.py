"""Tenon's runtime library in this process, as ONNX Runtime's is, through its C API."""

import ctypes
import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from bench.engines.interface import EngineError
from bench.tensors import Tensor, Tensors

# By DLPack's type code.
KINDS = {0: "i", 1: "u", 2: "f", 6: "b"}
DLPACK_CPU, DLPACK_CUDA = 1, 2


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
        owner = ExitStack()
        model = self.load(owner, artifact, {"runtime": {"threads": threads}})
        return Session(self, owner, model).run(inputs)

    def load(self, owner: ExitStack, artifact: Path, settings: object) -> ctypes.c_void_p:
        """Returns a model. `settings` is shaped like tenon.toml."""
        options = json.dumps({"settings": settings}).encode()
        context = self.create(owner, "context", "create", options)
        return self.create(owner, "model", "load", context, bytes(artifact), None)

    def create(self, owner: ExitStack, kind: str, verb: str, *arguments: object) -> ctypes.c_void_p:
        """Returns a handle, which `owner` destroys."""
        handle = ctypes.c_void_p()
        self.call(f"tenon_{kind}_{verb}", *arguments, ctypes.byref(handle))
        owner.callback(getattr(self._library, f"tenon_{kind}_destroy"), handle)
        return handle

    def call(self, function: str, *arguments: object) -> None:
        error = Result()
        if getattr(self._library, function)(*arguments, ctypes.byref(error)) != 0:
            raise EngineError(ctypes.string_at(error.data, error.size).decode())


class Session:
    def __init__(self, library: RuntimeLibrary, owner: ExitStack, model: ctypes.c_void_p) -> None:
        self._library = library
        self._handle = library.create(owner, "session", "create", model, None)

    def run(self, inputs: Tensors) -> Tensors:
        wanted, count = ctypes.POINTER(NamedTensor)(), ctypes.c_size_t()
        results = (ctypes.byref(wanted), ctypes.byref(count))
        self._library.call("tenon_session_output_shapes", self._handle, *_views(inputs), *results)
        outputs = {
            ctypes.string_at(port.name, port.name_size).decode(): np.empty(
                port.shape[: port.ndim], f"{KINDS[port.code]}{port.bits // 8}"
            )
            for port in wanted[: count.value]
        }
        self.bind(inputs, outputs)()
        return outputs

    def bind(
        self, inputs: Tensors, outputs: Tensors, on_gpu: Mapping[str, int] | None = None
    ) -> Callable[[], None]:
        """Returns a run on these arrays, which must outlive it.

        A tensor that `on_gpu` names lies at that address of the first CUDA device instead.
        """
        views = (*_views(inputs, on_gpu), *_views(outputs, on_gpu))
        return partial(self._library.call, "tenon_session_run", self._handle, *views)


def _views(
    tensors: Tensors, on_gpu: Mapping[str, int] | None = None
) -> tuple[object, ctypes.c_size_t]:
    views = [_view(name.encode(), array) for name, array in tensors.items()]
    for name, view in zip(tensors, views, strict=True):
        if on_gpu and name in on_gpu:
            view.data, view.device = on_gpu[name], (DLPACK_CUDA, 0)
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
