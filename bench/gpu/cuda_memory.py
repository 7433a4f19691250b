"""Arrays on the first CUDA device, through NVIDIA's driver."""

import ctypes
from contextlib import ExitStack

from bench.engines.interface import EngineError
from bench.tensors import Tensor


class CudaMemory:
    """It works in the primary context, as Tenon does. `owner` frees everything."""

    def __init__(self, owner: ExitStack) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1")
        self._owner = owner
        context = ctypes.c_void_p()
        self._call("cuInit", 0)
        self._call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        owner.callback(self._driver.cuDevicePrimaryCtxRelease_v2, 0)
        self._call("cuCtxPushCurrent_v2", context)
        owner.callback(self._driver.cuCtxPopCurrent_v2, ctypes.byref(ctypes.c_void_p()))

    def upload(self, array: Tensor) -> int:
        """Returns the address of a new copy."""
        address, size = ctypes.c_uint64(), ctypes.c_size_t(array.nbytes)
        self._call("cuMemAlloc_v2", ctypes.byref(address), size)
        self._owner.callback(self._driver.cuMemFree_v2, address)
        self._call("cuMemcpyHtoDAsync_v2", address, array.ctypes, size, None)
        self._call("cuStreamSynchronize", None)
        return address.value

    def download(self, array: Tensor, address: int) -> None:
        size = ctypes.c_size_t(array.nbytes)
        self._call("cuMemcpyDtoHAsync_v2", array.ctypes, ctypes.c_uint64(address), size, None)
        self._call("cuStreamSynchronize", None)

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._driver, function)(*arguments):
            raise EngineError(f"{function} gave CUDA error {status}")
