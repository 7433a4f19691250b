"""Schedules. sdk/te/schedule.h gives the contract of each primitive."""

from collections.abc import Sequence
from typing import NamedTuple

from tenon import _native
from tenon._errors import Error
from tenon.te._expression import Axis, loop_of
from tenon.te._tensor import Operation, Tensor, tensor_of, tensors_of

# In the order of te::ThreadAxis.
_THREAD_AXES = [f"{level}.{axis}" for level in ("blockIdx", "threadIdx") for axis in "xyz"]


class Intrinsic(NamedTuple):
    """A target's intrinsic or an external function, and the block that it computes."""

    function: str
    result: Tensor
    inputs: Sequence[Tensor]


class Stage:
    """The loops of one computed tensor."""

    def __init__(self, handle: _native.Stage, tensor: Tensor) -> None:
        self._handle = handle
        self._tensor = tensor

    @property
    def op(self) -> Operation:
        """The tensor's axes, as `cache_write` and `rfactor` have left them."""
        return Operation(self._tensor, *self._handle.axes())

    def split(
        self, parent: Axis, factor: int | None = None, nparts: int | None = None
    ) -> tuple[Axis, Axis]:
        """Returns the outer loop, with `nparts` iterations, and the inner, with `factor`."""
        if factor is not None and nparts is None:
            outer, inner = self._handle.split(loop_of(parent), factor)
        elif factor is None and nparts is not None:
            outer, inner = self._handle.split_into(loop_of(parent), nparts)
        else:
            raise TypeError("split takes either factor or nparts")
        return Axis(outer), Axis(inner)

    def fuse(self, *loops: Axis) -> Axis:
        return Axis(self._handle.fuse([loop_of(each) for each in loops]))

    def reorder(self, *loops: Axis) -> None:
        self._handle.reorder([loop_of(each) for each in loops])

    def tile(self, x: Axis, y: Axis, x_factor: int, y_factor: int) -> tuple[Axis, ...]:
        """Returns the outer x, the outer y, the inner x and the inner y, and orders them so."""
        return tuple(map(Axis, self._handle.tile(loop_of(x), loop_of(y), x_factor, y_factor)))

    def vectorize(self, loop: Axis) -> None:
        self._handle.vectorize(loop_of(loop))

    def unroll(self, loop: Axis) -> None:
        self._handle.unroll(loop_of(loop))

    def parallel(self, loop: Axis) -> None:
        """Shares this loop, and those around it, among a CPU's threads."""
        self._handle.parallel(loop_of(loop))

    def bind(self, loop: Axis, thread: str) -> None:
        """Gives each iteration to a GPU's workgroup ("blockIdx.x") or thread ("threadIdx.x")."""
        self._handle.bind(loop_of(loop), _THREAD_AXES.index(thread_axis(thread)))

    def tensorize(self, loop: Axis, intrinsic: Intrinsic) -> None:
        """Hands this loop and those inside it to the function, wherever they make a whole block."""
        function, result, inputs = intrinsic
        self._handle.tensorize(loop_of(loop), function, tensor_of(result), tensors_of(inputs))

    def compute_at(self, parent: "Stage", loop: Axis) -> None:
        """Computes, in each iteration of the parent's loop, the elements that it reads."""
        if not isinstance(parent, Stage):
            raise TypeError(f"compute_at takes a stage, such as s[tensor], not {parent!r}")
        self._handle.compute_at(parent._handle, loop_of(loop))

    def compute_inline(self) -> None:
        """Computes each element where it is read."""
        self._handle.compute_inline()

    def __repr__(self) -> str:
        return f"<te.Stage {self._tensor.name}>"


class Schedule:
    """From `create_schedule`. `schedule[tensor]` is the tensor's stage."""

    def __init__(self, handle: _native.Schedule) -> None:
        self._handle = handle

    def __getitem__(self, tensor: Tensor | Operation) -> Stage:
        handle = tensor_of(tensor)
        return Stage(self._handle.stage(handle), Tensor(handle))

    def cache_read(
        self, tensor: Tensor, scope: str, readers: Sequence[Tensor | Operation]
    ) -> Tensor:
        """Adds a copy of the tensor, which the readers then read in its place."""
        return Tensor(
            self._handle.cache_read(tensor_of(tensor), _is_shared(scope), tensors_of(readers))
        )

    def cache_write(self, tensor: Tensor, scope: str) -> Tensor:
        """Adds a stage that takes over the computing, and makes the tensor its copy."""
        return Tensor(self._handle.cache_write(tensor_of(tensor), _is_shared(scope)))

    def rfactor(self, tensor: Tensor, axis: Axis, factor_axis: int = 0) -> Tensor:
        """Adds a stage with a partial result for each iteration of a loop that reduces."""
        return Tensor(self._handle.rfactor(tensor_of(tensor), loop_of(axis), factor_axis))


def create_schedule(outputs: Tensor | Operation | Sequence[Tensor | Operation]) -> Schedule:
    return Schedule(_native.Schedule(tensors_of(outputs)))


def thread_axis(tag: str) -> str:
    """Returns the name, if `bind` takes it."""
    if tag not in _THREAD_AXES:
        raise Error(f"there is no thread axis {tag!r}; there are {', '.join(_THREAD_AXES)}")
    return tag


def _is_shared(scope: str) -> bool:
    if scope not in ("local", "shared", "global"):
        raise Error(f"there is no scope {scope!r}; there are local, shared and global")
    return scope == "shared"
