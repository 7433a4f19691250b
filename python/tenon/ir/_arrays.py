"""Element types and constants, as NumPy has them."""

import importlib
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tenon import _native
from tenon._errors import InputError


def dtype_name(dtype: DTypeLike) -> str:
    if dtype is None:
        raise TypeError('a dtype is a name such as "float32", or a NumPy type, not None')
    return dtype if isinstance(dtype, str) else np.dtype(dtype).name


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        # Importing it gives NumPy the name.
        importlib.import_module("ml_dtypes")
    return np.dtype(name)


def make_constant(value: object, dtype: str | None) -> _native.Constant:
    """Copies an array, or Python's numbers. Those take `dtype`, if they fit it."""
    if type(value) is int and dtype and "float" in dtype:
        # NumPy has no type for an integer of more than 64 bits.
        value = float(value)
    constant = _native.Constant.copy_of("value of type", type(value).__name__, value, dtype or "")
    if dtype is None and constant.dtype() == "float64":
        return make_constant(value, "float32") if _is_python_data(value) else constant
    return constant


def make_typed_constant(value: object, dtype: str) -> _native.Constant:
    """As `make_constant`, but a value that does not get the type is an error."""
    wanted = _native.numpy_dtype_name(dtype)
    constant = make_constant(value, wanted)
    if constant.dtype() == wanted:
        return constant
    if _is_python_data(value):
        raise InputError(f"the constant holds a number that does not fit {wanted}")
    raise InputError(f"the constant is {constant.dtype()}, not {wanted}; convert it with astype")


def view_of(constant: _native.Constant) -> NDArray[Any]:
    """Returns a read-only array that shares the constant's memory, and keeps that alive."""
    return constant.bytes().view(numpy_dtype(constant.dtype())).reshape(constant.shape())


def _is_python_data(value: object) -> bool:
    return type(value) in (bool, int, float, list, tuple)
