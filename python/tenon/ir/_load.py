"""Reading a model file as a graph."""

from collections.abc import Mapping, Sequence
from typing import Any

from tenon import _native
from tenon._context import FilePath, open_compiler_context
from tenon._source import Dims, Source, model_file, serialize, to_constants, to_ranges, to_shapes
from tenon.ir._arrays import make_constant
from tenon.ir._graph import Graph


def load(
    model: Source,
    *,
    dims: Dims | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    bind: Mapping[str, Any] | None = None,
    variables: Sequence[str] = (),
    config: FilePath | None = None,
) -> Graph:
    """Returns the graph that the importer makes of a model, before any pass.

    The weights that `variables` names become inputs. The other parameters are those of
    `tenon.compile`.
    """
    context = open_compiler_context(config)
    with model_file(serialize(model)) as path:
        arrays = to_constants(context, path, bind)
        bound = {name: make_constant(array, None) for name, array in arrays.items()}
        return Graph._of(
            _native.load_graph(
                context, path, to_shapes(shapes), to_ranges(dims), bound, list(variables)
            )
        )
