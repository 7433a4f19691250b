"""What a program is compiled for, where one cannot serve every call: ranks, and a few values."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

from tenon import _native
from tenon._errors import InputError

Shapes = Mapping[str, tuple[int, ...]]
OPEN = -1


class Call:
    """A call's inputs, as arrays."""

    def __init__(self, feed: Mapping[str, object], ports: Sequence[dict[str, Any]]) -> None:
        self._ports = {port["name"]: port for port in ports}
        if missing := [name for name in self._ports if name not in feed]:
            raise InputError(f"the inputs {missing} are missing; {list(feed)} are given")
        types = {name: port["dtype"] for name, port in self._ports.items()}
        self.arrays = {k: _native.to_numpy(k, v, types.get(k, "")) for k, v in feed.items()}
        for port in ports:
            if port["shape"] == [] and self.arrays[port["name"]].shape == (1,):
                self.arrays[port["name"]] = self.arrays[port["name"]].reshape(())
            self._check(port["name"], port["dtype"], port["shape"])

    def ranks(self) -> Shapes:
        """Returns open shapes, but whole ones for inputs that override initializers."""
        return {
            name: (OPEN,) * array.ndim if name in self._ports else array.shape
            for name, array in self.arrays.items()
        }

    def shapes(self) -> Shapes:
        return {name: array.shape for name, array in self.arrays.items()}

    def digest(self, name: str) -> str:
        array = self.arrays[name]
        return hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()

    def _check(self, name: str, dtype: str, declared: list[int | str] | None) -> None:
        array = self.arrays[name]
        if array.dtype.name != dtype:
            raise InputError(
                f"the input '{name}' has type {array.dtype}, but the model wants {dtype}; "
                f"convert it to {dtype}"
            )
        if declared is not None and (
            array.ndim != len(declared)
            or any(
                isinstance(a, int) and a != b for a, b in zip(declared, array.shape, strict=True)
            )
        ):
            raise InputError(
                f"the input '{name}' has shape {list(array.shape)}, but the model wants {declared}"
            )


@dataclasses.dataclass(frozen=True)
class Specialization:
    """`dims` decide a rank. `values` has the digest of each input that became a constant."""

    dims: Mapping[str, int] = dataclasses.field(default_factory=dict)
    shapes: Shapes = dataclasses.field(default_factory=dict)
    values: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        dims, shapes, values = json.loads(text)
        return cls(dims, {name: tuple(shape) for name, shape in shapes.items()}, values)

    def to_json(self) -> bytes:
        return json.dumps([self.dims, self.shapes, self.values], sort_keys=True).encode()

    def covers(self, call: Call, dims: Mapping[str, int]) -> bool:
        return (
            self.dims == dims
            and self.shapes in (call.ranks(), call.shapes())
            and all(call.digest(name) == digest for name, digest in self.values.items())
        )
