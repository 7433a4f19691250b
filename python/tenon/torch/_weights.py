"""Notices any change to the weights that a program has as constants.

A tensor's version misses writes through `.data`, so its memory is marked as copy-on-write instead.
Nothing else shares that memory, so nothing is ever copied, but PyTorch drops the mark whenever it
hands out a pointer that can write. Only then are the contents compared.
"""

from collections.abc import Sequence
from pathlib import Path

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
    foreign = [each for each in tensors if each.is_cpu and not each.untyped_storage().resizable()]
    mappings = _private_file_mappings() if foreign else []
    for tensor in foreign:
        if any(_address_of(tensor) in mapping for mapping in mappings):
            storage = tensor.untyped_storage()
            storage._swap_data_ptr_(storage.clone())
    return [_is_pytorchs_own(each) and _mark(each) for each in tensors]


def _is_pytorchs_own(tensor: torch.Tensor) -> bool:
    return tensor.untyped_storage().resizable() and not (tensor.is_cpu and tensor.is_shared())


def _private_file_mappings() -> list[range]:
    entries = (line.split() for line in Path("/proc/self/maps").read_bytes().splitlines())
    spans = (
        span.split(b"-")
        for span, rights, _, _, inode, *_ in entries
        if rights.endswith(b"p") and int(inode)
    )
    return [range(int(start, 16), int(end, 16)) for start, end in spans]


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
