"""Gradients of models."""

from collections.abc import Mapping, Sequence
from typing import Any

from tenon import _native, ir
from tenon._compile import Targets, compile, state_pairs
from tenon._context import FilePath
from tenon._model import Model
from tenon._source import Dims, Source


def gradient(
    model: Source | ir.Graph,
    target: Targets | None = None,
    *,
    of: str,
    wrt: str | Sequence[str],
    dims: Dims | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    bind: Mapping[str, Any] | None = None,
    state: Mapping[str, str] | None = None,
    config: FilePath | None = None,
    **options: Any,  # noqa: ANN401 (those of `compile`)
) -> Model:
    """Compiles a model whose outputs are `of`, and "grad.NAME" for each name in `wrt`.

    of: an output that is one float.
    wrt: inputs and weights. The weights become inputs.

    The other parameters are those of `tenon.compile`.
    """
    names = [wrt] if isinstance(wrt, str) else list(wrt)
    sizes: dict[str, Any] = {"dims": dims, "shapes": shapes, "bind": bind}
    if not isinstance(model, ir.Graph):
        model, sizes = ir.load(model, variables=names, config=config, **sizes), {}
    graph = ir.Graph._of(_native.differentiate(model._handle, of, names, state_pairs(state)))
    return compile(graph, target, config=config, **sizes, **options)
