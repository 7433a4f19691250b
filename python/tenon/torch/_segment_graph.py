"""A segment as a program for the importer, with the layouts of its tensors spelled out."""

from collections.abc import Iterable, Iterator, Sequence

import sympy
import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.utils._pytree import tree_leaves

from tenon.torch._archive import GraphWriter, Json, expression_of, name_of
from tenon.torch._layouts import Layout, Order, declared_order, inverse_of
from tenon.torch._nodes import SYMBOLIC_TYPES, is_item, is_subgraph, is_view, value_of

SEED_INPUT = "tenon.seed"
_CHANNELS_LAST = (0, 2, 3, 1)


def port_of(node: fx.Node) -> str:
    return f"{name_of(node)} in memory"


class SegmentGraph:
    """Its inputs are the tensors, then `given_symbols` and the seed.

    A tensor with gaps is the memory that it spans, after its sizes and strides.
    """

    def __init__(
        self,
        nodes: list[fx.Node],
        inputs: list[fx.Node],
        outputs: list[fx.Node],
        images: set[fx.Node],
    ) -> None:
        """`images` are the outputs that may as well have their channels last."""
        self.inputs = inputs
        self.outputs = outputs
        self.output_orders = [
            _output_order(value_of(node), is_image=node in images) for node in outputs
        ]
        self.is_random = any(map(_is_random, _with_inner(nodes)))
        self.may_take_indices = any(map(_may_take_indices, _with_inner(nodes)))
        self._nodes = nodes

        writer = GraphWriter()
        for node in nodes:
            writer.add_node(node)
        from_inputs = _lone_sizes(inputs)
        own = set().union(*(_sizes_set_by(node) for node in nodes))
        self.given_symbols = sorted(writer.symbols - from_inputs - own, key=str)
        self.is_static = not writer.symbols
        known = from_inputs | {symbol for symbol in self.given_symbols if symbol.is_positive}
        self.knows_output_sizes = all(
            isinstance(value, torch.Tensor)
            and all(
                sympy.sympify(expression_of(size)).free_symbols <= known for size in value.shape
            )
            for value in map(value_of, outputs)
        )

    def to_archive(self, layouts: Sequence[Layout]) -> bytes:
        writer = GraphWriter()
        for node, layout in zip(self.inputs, layouts, strict=True):
            _add_input(writer, node, layout)
        for symbol in self.given_symbols:
            writer.add_symbol_input(symbol)
        if self.is_random:
            writer.add_input(writer.declare(SEED_INPUT, torch.int64, []))
        for node in self._nodes:
            writer.add_node(node)
        for node, order in zip(self.outputs, self.output_orders, strict=True):
            value = value_of(node)
            result = writer.argument(node)
            if isinstance(value, torch.Tensor):
                in_memory = writer.declare(
                    port_of(node), value.dtype, [value.shape[axis] for axis in order]
                )
                result = _add_permutation(writer, result, order, in_memory)
            writer.add_output(result)
        return writer.to_archive()


def _with_inner(nodes: Iterable[fx.Node]) -> Iterator[fx.Node]:
    """Also yields the nodes of their branches and loops."""
    for node in nodes:
        yield node
        for graph in filter(is_subgraph, node.all_input_nodes):
            yield from _with_inner(value_of(graph).graph.nodes)


def _is_random(node: fx.Node) -> bool:
    is_seeded = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
    # Attention has that tag for its dropout, which PyTorch spells out wherever there is any.
    return is_seeded and "attention" not in str(node.target)


def _may_take_indices(node: fx.Node) -> bool:
    if is_item(node) or is_view(node) or torch.Tag.pointwise in getattr(node.target, "tags", ()):
        return False
    given = tree_leaves([*map(value_of, node.all_input_nodes)])
    return any(torch.is_tensor(each) and each.dtype in (torch.int32, torch.int64) for each in given)


def _sizes_set_by(node: fx.Node) -> set[sympy.Symbol]:
    """Those that data decide there, as the number of nonzero elements is."""
    made = _lone_sizes([node])
    if not made or is_item(node):
        return set()
    given = tree_leaves([*map(value_of, node.all_input_nodes)])
    symbolic = [each for each in given if isinstance(each, (torch.Tensor, *SYMBOLIC_TYPES))]
    return made - set(free_symbols(symbolic))


def _lone_sizes(nodes: Sequence[fx.Node]) -> set[sympy.Symbol]:
    tensors = (each for each in tree_leaves([*map(value_of, nodes)]) if torch.is_tensor(each))
    sizes = (expression_of(size) for tensor in tensors for size in tensor.shape)
    return {size for size in sizes if isinstance(size, sympy.Symbol)}


def _output_order(value: object, *, is_image: bool) -> Order:
    if not isinstance(value, torch.Tensor):
        return ()
    return _CHANNELS_LAST if is_image and value.dim() == 4 else declared_order(value)


def _add_permutation(writer: GraphWriter, source: Json, order: Order, result: Json) -> Json:
    arguments = {"self": source, "dims": writer.argument(order)}
    writer.add_call(result["as_tensor"]["name"], "aten.permute_copy.default", arguments, [result])
    return result


def _add_input(writer: GraphWriter, node: fx.Node, layout: Layout) -> None:
    value = value_of(node)
    if layout.order is not None:
        memory = writer.declare(
            port_of(node), value.dtype, [value.shape[axis] for axis in layout.order]
        )
        writer.add_input(memory)
        _add_permutation(writer, memory, inverse_of(layout.order), writer.argument(node))
        return
    strides = [
        sympy.Symbol(f"{name_of(node)}_stride{axis}", integer=True, positive=True)
        if stride is None
        else stride
        for axis, stride in enumerate(layout.strides)
    ]
    for i, size in enumerate([*value.shape, *strides]):
        writer.add_input(writer.declare(f"{name_of(node)} number {i}", torch.uint8, [size, 0]))
    reach = 1 + sum(
        (expression_of(size) - 1) * stride
        for size, stride in zip(value.shape, strides, strict=True)
    )
    memory = writer.declare(port_of(node), value.dtype, [reach])
    writer.add_input(memory)
    arguments = {
        "self": memory,
        "size": writer.argument([*value.shape]),
        "stride": writer.argument(strides),
    }
    writer.add_call(
        name_of(node), "aten.as_strided_copy.default", arguments, [writer.argument(node)]
    )
