"""What a call's inputs ask of a program, and which calls a program is compiled for."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Self

from tenon import _native
from tenon._errors import InputError
from tenon._source import Ranges

# Each of the first sizes that a model meets gets a program of its own, which is the fastest. Two
# cover a batch and the shorter last one, or a warm-up and the real work.
EXACT_PROGRAMS = 2
# The upper ends of ranges, which then double. Memory is planned at the upper end, and text models
# often have no more than 512 positions.
RANGE_ENDS = (8, 32, 128, 512)


class Call:
    """A call's inputs, checked against the model's.

    `sizes` has each dim that is not in `given_dims`. `shapes` has each input whose shape the model
    does not declare, as for one that overrides an initializer.
    """

    def __init__(
        self,
        feed: Mapping[str, object],
        ports: Sequence[dict[str, Any]],
        given_dims: Collection[str],
    ) -> None:
        types = {port["name"]: port["dtype"] for port in ports}
        if missing := [name for name in types if name not in feed]:
            raise InputError(f"the inputs {missing} are missing; {list(feed)} are given")
        self.arrays = {k: _native.to_numpy(k, v, types.get(k, "")) for k, v in feed.items()}
        self.shapes = {name: array.shape for name, array in self.arrays.items()}
        self.sizes: dict[str, int] = {}
        for port in ports:
            self._measure(port["name"], port["dtype"], port["shape"])
        self.sizes = {dim: size for dim, size in self.sizes.items() if dim not in given_dims}

    def digest(self, name: str) -> str:
        array = self.arrays[name]
        return hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()

    def _measure(self, name: str, dtype: str, declared: list[int | str] | None) -> None:
        array = self.arrays[name]
        if array.dtype.name != dtype:
            raise InputError(
                f"the input '{name}' has type {array.dtype}, but the model wants {dtype}; "
                f"convert it to {dtype}"
            )
        if declared is None:
            return
        problem = (
            f"the input '{name}' has shape {list(array.shape)}, but the model wants {declared}"
        )
        if array.ndim != len(declared):
            raise InputError(problem)
        for axis, (dim, size) in enumerate(zip(declared, self.shapes.pop(name), strict=True)):
            if isinstance(dim, int):
                if dim != size:
                    raise InputError(problem)
            elif self.sizes.setdefault(f"{name}[{axis}]" if dim == "?" else dim, size) != size:
                raise InputError(f"{problem}, and '{dim}' is {self.sizes[dim]} elsewhere")


@dataclasses.dataclass(frozen=True)
class Specialization:
    """`values` has the digest of each input that decides a shape, and so became a constant."""

    ranges: Ranges = dataclasses.field(default_factory=dict)
    shapes: Mapping[str, tuple[int, ...]] = dataclasses.field(default_factory=dict)
    values: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        ranges, shapes, values = json.loads(text)
        return cls(
            {dim: (least, most) for dim, (least, most) in ranges.items()},
            {name: tuple(shape) for name, shape in shapes.items()},
            values,
        )

    def to_json(self) -> bytes:
        return json.dumps([self.ranges, self.shapes, self.values], sort_keys=True).encode()

    @property
    def breadth(self) -> int:
        """How many combinations of sizes it takes."""
        return math.prod(most - least + 1 for least, most in self.ranges.values())

    def covers(self, call: Call) -> bool:
        return (
            self.shapes == call.shapes
            and all(least <= call.sizes[dim] <= most for dim, (least, most) in self.ranges.items())
            and all(call.digest(name) == digest for name, digest in self.values.items())
        )

    def contains(self, other: Self) -> bool:
        return (self.shapes, self.values) == (other.shapes, other.values) and all(
            least <= other.ranges[dim][0] and other.ranges[dim][1] <= most
            for dim, (least, most) in self.ranges.items()
        )


def exact_ranges(call: Call) -> Ranges:
    return {dim: (size, size) for dim, size in call.sizes.items()}


def wider_ranges(call: Call, earlier: Collection[Specialization]) -> Iterator[Ranges]:
    """Yields ranges for the dims that have varied, if it is time for those.

    A model may refuse sizes beyond those that it has met, so each is narrower than the last.
    """
    alike = [each for each in earlier if each.shapes == call.shapes and each.ranges]
    met = [exact_ranges(call), *(each.ranges for each in alike)]
    distinct = {tuple(sorted(ranges.items())) for ranges in met}
    if len(distinct) <= EXACT_PROGRAMS and all(each.breadth == 1 for each in alike):
        return
    hull = {
        dim: (min(ranges[dim][0] for ranges in met), max(ranges[dim][1] for ranges in met))
        for dim in call.sizes
    }
    varied = {dim: (least, most) for dim, (least, most) in hull.items() if least != most}
    yield hull | {dim: (min(least, 1), _range_end(most)) for dim, (least, most) in varied.items()}
    yield hull | {
        dim: (_round_down(least), _round_up(most)) for dim, (least, most) in varied.items()
    }
    yield hull


def _range_end(size: int) -> int:
    return next((end for end in RANGE_ENDS if end >= size), _round_up(size))


def _round_up(size: int) -> int:
    """To a power of two."""
    return 1 << (size - 1).bit_length()


def _round_down(size: int) -> int:
    """To a power of two, or zero."""
    return 1 << size.bit_length() >> 1
