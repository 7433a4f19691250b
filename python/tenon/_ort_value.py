"""ONNX Runtime's OrtValue: a value in host memory, or a tensor on a CUDA device."""

import ctypes
import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tenon import _native, ir
from tenon._compile import compile
from tenon._errors import InputError, UnavailableError
from tenon._model import Model

# A NumPy type, or a code of onnx.TensorProto.
ElementType: TypeAlias = Any

# NumPy's or ml_dtypes' names, and ONNX's own where they differ, by the code.
_ELEMENT_TYPES = [
    "undefined",
    "float32:float",
    "uint8",
    "int8",
    "uint16",
    "int16",
    "int32",
    "int64",
    "object:string",
    "bool",
    "float16",
    "float64:double",
    "uint32",
    "uint64",
    "complex64",
    "complex128",
    "bfloat16",
    "float8_e4m3fn:float8e4m3fn",
    "float8_e4m3fnuz:float8e4m3fnuz",
    "float8_e5m2:float8e5m2",
    "float8_e5m2fnuz:float8e5m2fnuz",
    "uint4",
    "int4",
    "float4_e2m1fn:float4e2m1",
    "float8_e8m0fnu:float8e8m0",
    "uint2",
    "int2",
]
_NUMPY_NAMES = [names.partition(":")[0] for names in _ELEMENT_TYPES]
_ONNX_NAMES = {names.partition(":")[0]: names.rpartition(":")[2] for names in _ELEMENT_TYPES}
_DLPACK_CUDA = 2


def onnx_type_name(dtype: str) -> str:
    return _ONNX_NAMES.get(dtype, dtype)


def numpy_type(element_type: ElementType) -> np.dtype[Any]:
    if isinstance(element_type, int):
        import ml_dtypes  # noqa: F401 (it gives NumPy the names of its types)

        element_type = _NUMPY_NAMES[element_type]
    dtype: np.dtype[Any] = np.dtype(element_type)
    return dtype


@dataclasses.dataclass(frozen=True)
class OrtDevice:
    __module__ = "tenon"

    name: str
    index: int

    @classmethod
    def make(cls, ort_device_name: str, device_id: int, vendor_id: int = -1) -> Self:
        name = {"gpu": "cuda"}.get(ort_device_name, ort_device_name)
        if name not in ("cpu", "cuda"):
            raise UnavailableError(f"a value can be on 'cpu' or 'cuda', not {ort_device_name!r}")
        return cls(name, device_id)

    def device_id(self) -> int:
        return self.index

    def device_type(self) -> int:
        return int(self.name == "cuda")


@functools.cache
def _model_on(device: int) -> Model:
    """Memory on a device belongs to some model that uses it."""
    graph = ir.Graph()
    graph.output("y", -graph.input("x", [1], "float32"))
    return compile(graph, {"kind": "cuda", "device": str(device)})


@dataclasses.dataclass(frozen=True)
class CudaMemory:
    """A tensor at an address, which `owner` or else the caller keeps valid."""

    address: int
    shape: tuple[int, ...]
    dtype: str
    device: int
    owner: object = None

    def __dlpack__(self, **_options: object) -> object:
        return _native.cuda_capsule(self.address, list(self.shape), self.dtype, self.device)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CUDA, self.device

    def numpy(self) -> NDArray[Any]:
        graph = ir.Graph()
        graph.output("y", graph.input("x", self.shape, self.dtype))
        graph.output("z", -graph.input("one", [1], "float32"))
        copy = compile(graph, {"kind": "cuda", "device": str(self.device)})
        result: NDArray[Any] = copy(self, np.ones(1, np.float32))[0]
        return result


def tensor_at(
    address: int, shape: Sequence[int], element_type: ElementType, device: OrtDevice
) -> NDArray[Any] | CudaMemory:
    """Returns a view of the caller's memory."""
    dtype = numpy_type(element_type)
    if device.name == "cuda":
        return CudaMemory(address, tuple(shape), dtype.name, device.index)
    size = math.prod(shape) * dtype.itemsize
    memory = memoryview((ctypes.c_char * size).from_address(address) if size else bytearray())
    return np.frombuffer(memory, dtype).reshape(shape)


class OrtValue:
    """It shares the memory of the array that it is made from, unless that goes to a device."""

    __module__ = "tenon"

    def __init__(self, held: Any) -> None:  # noqa: ANN401 (any value of a model)
        self._held = held

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: NDArray[Any],
        /,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        if OrtDevice.make(device_type, device_id).name == "cpu":
            return cls(np.asarray(numpy_obj))
        return cls(_model_on(device_id).to_device(numpy_obj))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: NDArray[Any], /, onnx_element_type: int
    ) -> Self:
        return cls(data.view(numpy_type(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        zeros = np.zeros(shape, numpy_type(element_type))
        return cls.ortvalue_from_numpy(zeros, device_type, device_id)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:  # noqa: ANN401 (any DLPack tensor)
        is_on_gpu = data.__dlpack_device__()[0] == _DLPACK_CUDA
        return cls(data if is_on_gpu else np.from_dlpack(data))

    def numpy(self) -> NDArray[Any]:
        if isinstance(self._held, np.ndarray):
            return self._held
        if not self.is_tensor():
            raise InputError(f"the value is a {self.data_type()}, and not a tensor")
        own = isinstance(self._held, _native.DeviceArray | CudaMemory)
        copy: NDArray[Any] = (self._held if own else self._as_memory()).numpy()
        return copy

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        source = data.numpy() if isinstance(data, OrtValue) else data
        if isinstance(self._held, _native.DeviceArray):
            self._held._write(source)
        elif not isinstance(self._held, np.ndarray):
            raise InputError("only a tensor that Tenon or NumPy has allocated can be updated")
        elif (source.dtype, source.size) != (self._held.dtype, self._held.size):
            raise InputError("the two arrays differ in type or size")
        else:
            self._held[...] = source.reshape(self._held.shape)

    def data_ptr(self) -> int:
        if isinstance(self._held, _native.DeviceArray):
            return self._held._address()
        if isinstance(self._held, np.ndarray):
            return self._held.ctypes.data
        return self._as_memory().address

    def device_name(self) -> str:
        return "cuda" if self.is_tensor() and not isinstance(self._held, np.ndarray) else "cpu"

    def shape(self) -> list[int]:
        return list(self._held.shape)

    def element_type(self) -> int:
        return _NUMPY_NAMES.index(self._dtype())

    def data_type(self) -> str:
        if isinstance(self._held, list):
            return f"seq({OrtValue(self._held[0]).data_type() if self._held else ''})"
        return f"tensor({onnx_type_name(self._dtype())})" if self.is_tensor() else "map"

    def tensor_size_in_bytes(self) -> int:
        return math.prod(self.shape()) * numpy_type(self.element_type()).itemsize

    def has_value(self) -> bool:
        return self._held is not None

    def is_tensor(self) -> bool:
        return hasattr(self._held, "shape")

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._held, list) and not any(isinstance(x, dict) for x in self._held)

    def is_sparse_tensor(self) -> bool:
        return False

    def __array__(self, dtype: ElementType = None, copy: bool | None = None) -> NDArray[Any]:
        array = self.numpy().astype(dtype or self.numpy().dtype, copy=False)
        return array.copy() if copy else array

    def __dlpack__(self, **options: object) -> object:
        return self._held.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        device: tuple[int, int] = self._held.__dlpack_device__()
        return device

    def _dtype(self) -> str:
        # PyTorch spells a type as torch.float32.
        name = str(self._held.dtype).rpartition(".")[2]
        return name if name in _NUMPY_NAMES else "object"

    def _as_memory(self) -> CudaMemory:
        if isinstance(self._held, CudaMemory):
            return self._held
        address = self._held.__cuda_array_interface__["data"][0]
        shape, device = tuple(self._held.shape), self._held.__dlpack_device__()[1]
        return CudaMemory(address, shape, self._dtype(), device, self._held)


def unwrapped(value: object) -> object:
    return value._held if isinstance(value, OrtValue) else value


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: object = None) -> None:
    for source, destination in zip(src, dst, strict=True):
        destination.update_inplace(source)
