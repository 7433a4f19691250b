"""Which operators PyTorch spells out with simpler ones before Tenon sees them."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions
from torch.utils._pytree import tree_any

# Those beyond Core ATen's whose decompositions use only operators that Tenon has.
_ALSO_DECOMPOSED = """
""".split()


@functools.cache
def decompositions(known: frozenset[str]) -> dict[Any, Callable[..., Any]]:
    """`known` are the names of the importer's operators, as the hook torch.operators gives them."""
    table = dict(core_aten_decompositions())
    table |= get_decompositions([getattr(torch.ops.aten, name) for name in _ALSO_DECOMPOSED])
    return {
        operator: _only_if_complex(function) if _is_known(operator, known) else function
        for operator, function in table.items()
        if not (_is_known(operator, known) and _has_own_rule(operator))
    }


def _is_known(operator: object, known: frozenset[str]) -> bool:
    name = str(operator)
    return name in known or name.rpartition(".")[0] in known


def _has_own_rule(operator: Any) -> bool:  # noqa: ANN401 (an OpOverload)
    """Whether it must be left out of the table, or else never reaches a graph anyway."""
    return bool(operator.is_view or not operator._schema.returns)


def _only_if_complex(function: Callable[..., Any]) -> Callable[..., Any]:
    def is_complex(value: object) -> bool:
        return value.is_complex() if isinstance(value, torch.Tensor) else isinstance(value, complex)

    def decompose(*arguments: object, **keywords: object) -> object:
        if tree_any(is_complex, (arguments, keywords)):
            return function(*arguments, **keywords)
        return NotImplemented

    return decompose
