"""How a tensor's elements lie in memory. Tenon's own tensors are dense and row-major."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

Order = tuple[int, ...]


class Layout(NamedTuple):
    # The axes from the outermost in memory. None if there are gaps or overlaps.
    order: Order | None
    # Otherwise the strides. One that is None is given in each call.
    strides: tuple[int | None, ...] = ()


def dense_order(sizes: Sequence[int], strides: Sequence[int]) -> Order | None:
    """Axes of size 1 stay in their places, so that a row-major tensor has the plain order."""
    if 0 in sizes:
        return tuple(range(len(sizes)))
    moving = sorted(
        (axis for axis, size in enumerate(sizes) if size != 1), key=lambda axis: -strides[axis]
    )
    if any(
        strides[axis] != math.prod(sizes[each] for each in moving[i + 1 :])
        for i, axis in enumerate(moving)
    ):
        return None
    placed = iter(moving)
    return tuple(axis if size == 1 else next(placed) for axis, size in enumerate(sizes))


def layout_of(tensor: torch.Tensor, *, is_static: bool) -> Layout:
    order = dense_order(tensor.shape, tensor.stride())
    if order is not None:
        return Layout(order)
    return Layout(None, tuple(each if is_static or each <= 1 else None for each in tensor.stride()))


def _example(size: int | torch.SymInt) -> int:
    """A size that data decide counts as more than one element."""
    if isinstance(size, int):
        return size
    known = size.node.shape_env.backed_var_to_val
    return int(
        size.node.expr.xreplace(
            {symbol: known.get(symbol, 2) for symbol in size.node.expr.free_symbols}
        )
    )


def _example_order(value: torch.Tensor) -> Order | None:
    return dense_order([*map(_example, value.shape)], [*map(_example, value.stride())])


def declared_order(value: torch.Tensor) -> Order:
    """Returns the order of a fake tensor's axes in memory."""
    return _example_order(value) or tuple(range(value.dim()))


def is_packed(value: torch.Tensor) -> bool:
    """Whether a fake tensor is dense, and starts where its memory does."""
    is_strided = value.layout is torch.strided and not value.is_nested
    return is_strided and _example_order(value) is not None and not _example(value.storage_offset())


def inverse_of(order: Order) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def strides_in(order: Order, sizes: Sequence[int]) -> tuple[int, ...]:
    """Returns those of a dense tensor, whose `sizes` are in the order of its axes."""
    strides = [math.prod(max(sizes[each], 1) for each in order[i + 1 :]) for i in range(len(order))]
    return tuple(strides[i] for i in inverse_of(order))


def with_strides(declared: torch.Tensor) -> Callable[[torch.Tensor], torch.Tensor]:
    """Returns a function that gives an image, which was saved channels-last, its declared order."""
    order = declared_order(declared)

    def restore(image: torch.Tensor) -> torch.Tensor:
        if not image.is_contiguous(memory_format=torch.channels_last):
            return image
        return image.permute(order).contiguous().permute(inverse_of(order))

    return restore
