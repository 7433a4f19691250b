"""Notices any change to the weights that a program has as constants.

A tensor's version misses writes through `.data`, so its memory is marked as copy-on-write instead.
Nothing else shares that memory, so nothing is ever copied, but PyTorch drops the mark whenever it
hands out a pointer that can write. Only then are the contents compared. Memory is not marked while
something may still hold such a pointer.
"""

import gc
import mmap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tenon import _native

_is_marked = torch._C._is_cow_tensor
_address_of = torch.Tensor.const_data_ptr


class _Marks:
    # A new mark hides from every other watcher that the old one was dropped.
    count = 0


def dense_copy_on_host(tensor: torch.Tensor) -> torch.Tensor:
    """Returns the tensor itself, if it is already that."""
    dense = tensor.detach().resolve_conj().resolve_neg().cpu().contiguous()
    return torch.view_as_real(dense) if dense.is_complex() else dense


def digests_of(tensors: Sequence[torch.Tensor]) -> list[bytes]:
    return [
        _native.digest(_address_of(each), each.nbytes) for each in map(dense_copy_on_host, tensors)
    ]


def watchable(tensors: Sequence[torch.Tensor]) -> list[bool]:
    """Says which can be written only through PyTorch, unlike those shared with NumPy or a process.

    One that is a private mapping of a file, as a checkpoint gives it, moves to the heap first.
    """
    # A NumPy view of such a one would be left with the old address.
    foreign = [
        each
        for each in tensors
        if each.is_cpu and not each.untyped_storage().resizable() and not _has_aliases(each)
    ]
    lent = _lent_storages([each for each in tensors if not _is_marked(each)])
    mappings = _checkpoint_mappings() if foreign else []
    for tensor in foreign:
        if _storage_of(tensor) not in lent and any(_address_of(tensor) in m for m in mappings):
            storage = tensor.untyped_storage()
            storage._swap_data_ptr_(storage.clone())
    return [
        _storage_of(each) not in lent and _is_pytorchs_own(each) and _mark(each) for each in tensors
    ]


def _has_aliases(tensor: torch.Tensor) -> bool:
    # Its storage's Python object is one use, and so are the tensor and what it is a view of.
    return bool(torch._C._storage_Use_Count(_storage_of(tensor)) > 2 + tensor._is_view())


def _storage_of(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _live_objects(*kinds: type) -> list[Any]:
    return [each for each in gc.get_objects() if type(each) in kinds]


def _lent_storages(tensors: Sequence[torch.Tensor]) -> set[int]:
    """A DLPack capsule, or what is made of one, holds the tensor that it was made from."""
    storages = set(map(_storage_of, tensors))
    if any(map(_has_aliases, tensors)):
        aliases = _live_objects(torch.Tensor, torch.nn.Parameter)
        tensors = [each for each in aliases if torch._C._has_storage(each)]
    views = Counter(each._base._cdata for each in tensors if each._base is not None)
    return {_storage_of(each) for each in tensors if _is_held(each, views[each._cdata])} & storages


def _is_held(tensor: torch.Tensor, views: int) -> bool:
    """By anything but Python, its views, or the autograd graph of an earlier call."""
    uses: int = tensor._use_count()
    if uses <= 1 + views or not (tensor.requires_grad and tensor.is_leaf):
        return uses > 1 + views
    # This is the node that such a graph has for the tensor. If it is new, it is one more use.
    with torch.inference_mode(False):
        _accumulator = torch.autograd.graph.get_gradient_edge(tensor)
    return bool(tensor._use_count() > uses)


def _is_pytorchs_own(tensor: torch.Tensor) -> bool:
    return tensor.untyped_storage().resizable() and not (tensor.is_cpu and tensor.is_shared())


def _checkpoint_mappings() -> list[range]:
    """The private mappings of files, except Python's, which the program may still write."""
    entries = (line.split() for line in Path("/proc/self/maps").read_bytes().splitlines())
    spans = (
        span.split(b"-")
        for span, rights, _, _, inode, *_ in entries
        if rights.endswith(b"p") and int(inode)
    )
    pythons = [
        np.frombuffer(each, np.uint8).ctypes.data
        for each in _live_objects(mmap.mmap)
        if not each.closed
    ]
    mappings = (range(int(start, 16), int(end, 16)) for start, end in spans)
    return [each for each in mappings if not any(start in each for start in pythons)]


def _mark(tensor: torch.Tensor) -> bool:
    if not _is_marked(tensor):
        _Marks.count += 1
        try:
            torch._lazy_clone(tensor.detach())
        except RuntimeError:
            return False
    return True


class Watch:
    def __init__(self, digests: list[bytes]) -> None:
        self.digests = digests
        self._addresses: list[int] = []
        self._marks = -1

    def holds(self, tensors: Sequence[torch.Tensor]) -> bool:
        """Whether the tensors have the contents that the digests are of."""
        is_untouched = self._marks == _Marks.count and all(map(_is_marked, tensors))
        if is_untouched and [*map(_address_of, tensors)] == self._addresses:
            return True
        self._marks = -1
        if not all(watchable(tensors)) or digests_of(tensors) != self.digests:
            return False
        self._addresses, self._marks = [*map(_address_of, tensors)], _Marks.count
        return True
