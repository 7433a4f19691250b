"""Passes, operators and encodings that are written over graphs, as hooks of the registry."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tenon import registry
from tenon._errors import Error
from tenon.ir._dim import Dim, checked_name
from tenon.ir._graph import Graph
from tenon.ir._value import Value

_Pass = TypeVar("_Pass", bound=Callable[[Graph], Graph])
_Encoder = TypeVar("_Encoder", bound=Callable[[Graph, NDArray[np.float32]], Value])
_Definition = TypeVar("_Definition", bound=Callable[..., Value | Sequence[Value]])


def graph_pass(name: str) -> Callable[[_Pass], _Pass]:
    """Registers the decorated function as `pass.NAME`, for the compiles that enable that pass.

    The function takes a graph, and returns one with the same inputs and outputs.
    """
    if not isinstance(name, str):
        raise TypeError('graph_pass takes a name first, as in @graph_pass("mine")')

    def register(function: _Pass) -> _Pass:
        def hook(value: object) -> object:
            graph = Graph.from_hook(value)
            dims = graph.dims
            result = function(graph)
            if not isinstance(result, Graph):
                raise TypeError(f"the pass {name!r} must return a Graph, not {result!r}")
            _refuse_new_dims(f"the pass {name!r}", result, dims)
            return result.to_hook()

        registry.register(f"pass.{name}", hook)
        return function

    return register


def operator(domain: str, name: str) -> Callable[[_Definition], _Definition]:
    """Makes the decorated function the meaning of an ONNX operator, for the compiles that follow.

    The function takes a value for each input, or None for one that is left out, and the attributes
    as keywords. A weight is a constant. It returns the operator's output, or a sequence of them.
    """
    qualified = f"{checked_name(domain)}.{checked_name(name)}"

    def register(definition: _Definition) -> _Definition:
        def hook(operands: object, attributes: list[Any]) -> object:
            graph, values = _read_operands(operands)
            if not values:
                raise Error(f"the operator {qualified} needs an input, in whose graph to build")
            dims = graph.dims
            results = definition(*values, **registry._keywords_of(attributes))
            outputs = results if isinstance(results, Sequence) else [results]
            for position, result in enumerate(outputs):
                if not isinstance(result, Value):
                    raise TypeError(f"the operator {qualified} must return Values, not {result!r}")
                graph._handle.add_output(str(position), graph._own(result).id)
            _refuse_new_dims(f"the operator {qualified}", graph, dims)
            return graph.to_hook()

        registry.register(f"op.{qualified}", hook)
        return definition

    return register


def encoding(name: str) -> Callable[[_Encoder], _Encoder]:
    """Makes the decorated function a format of weights, for `weights=NAME` and for recipes.

    The function takes a graph, and float32 weights with a row for each of a layer's results. It
    adds what it stores as constants, and returns the float32 value that it decodes from those.
    """

    def register(encoder: _Encoder) -> _Encoder:
        def hook(operands: object, _attributes: list[Any]) -> object:
            given, graph = Graph.from_hook(operands), Graph()
            decoded = encoder(graph, given.outputs["0"].array)
            if not isinstance(decoded, Value):
                raise TypeError(f"the encoding {name!r} must return a Value, not {decoded!r}")
            graph.output("0", decoded)
            return graph.to_hook()

        registry.register(f"encoding.{checked_name(name)}", hook)
        return encoder

    return register


def _read_operands(operands: object) -> tuple[Graph, list[Value | None]]:
    """The hook gets a graph with an output for each operand, named by the operand's position."""
    given = Graph.from_hook(operands)
    graph = Graph._of(given._handle.without_outputs())
    graph._builder = "an operator"
    values = {int(position): Value(graph, each.id) for position, each in given.outputs.items()}
    return graph, [values.get(position) for position in range(max(values, default=-1) + 1)]


def _refuse_new_dims(author: str, graph: Graph, known: Sequence[Dim]) -> None:
    for dim in graph.dims:
        if dim not in known:
            raise Error(
                f"{author} uses the dim {dim} in {dim.bounds}, to which nothing gives a value; "
                f"take dims from the shapes of its inputs"
            )
