"""Which operators PyTorch spells out with simpler ones before Tenon sees them."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import core_aten_decompositions
from torch.utils._pytree import tree_any


@functools.cache
def decompositions(known: frozenset[str]) -> dict[Any, Callable[..., Any]]:
    """`known` are the names of the importer's operators, as the hook torch.operators gives them."""
    return {
        operator: _only_if_complex(function) if _is_known(operator, known) else function
        for operator, function in core_aten_decompositions().items()
    }


def _is_known(operator: object, known: frozenset[str]) -> bool:
    name = str(operator)
    return name in known or name.rpartition(".")[0] in known


def _only_if_complex(function: Callable[..., Any]) -> Callable[..., Any]:
    """Few of the importer's operators take complex numbers."""

    def is_complex(value: object) -> bool:
        return value.is_complex() if isinstance(value, torch.Tensor) else isinstance(value, complex)

    def decompose(*arguments: object, **keywords: object) -> object:
        if tree_any(is_complex, (arguments, keywords)):
            return function(*arguments, **keywords)
        return NotImplemented

    return decompose
