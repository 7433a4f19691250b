"""Cuts a graph into segments that Tenon compiles, and what PyTorch runs between them.

Views and arithmetic on sizes cost nothing, so they are repeated on whichever side needs them.
"""

import collections
import dataclasses
import operator

import sympy
import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from tenon._errors import InternalError
from tenon.torch import _nodes
from tenon.torch._archive import expression_of
from tenon.torch._compiler import Compiler
from tenon.torch._layouts import with_strides
from tenon.torch._refusals import find_refusals, warn_of
from tenon.torch._segment import Segment
from tenon.torch._segment_graph import SegmentGraph

_aten = torch.ops.aten


@dataclasses.dataclass
class Roles:
    # Inputs that seldom change.
    weights: set[fx.Node] = dataclasses.field(default_factory=set)
    # Outputs that only the backward graph sees, which may have any strides.
    saved: set[fx.Node] = dataclasses.field(default_factory=set)
    # Inputs that may have been such outputs.
    restored: set[fx.Node] = dataclasses.field(default_factory=set)


def partition(module: fx.GraphModule, roles: Roles, compiler: Compiler) -> fx.GraphModule:
    for node in module.graph.find_nodes(
        op="call_function", target=_aten._assert_tensor_metadata.default
    ):
        module.graph.erase_node(node)
    refusals = find_refusals(module.graph, compiler)
    warn_of(refusals)
    return _Partitioner(module, roles, compiler, set(refusals)).result()


class _Partitioner:
    """Segment k runs after PyTorch's nodes of stage k, and before those of stage k + 1."""

    def __init__(
        self, module: fx.GraphModule, roles: Roles, compiler: Compiler, refused: set[fx.Node]
    ) -> None:
        self._module = module
        self._roles = roles
        self._compiler = compiler
        self._refused = refused
        self._order = {node: position for position, node in enumerate(module.graph.nodes)}
        self._free: set[fx.Node] = set()
        self._segment_of: dict[fx.Node, tuple[int, torch.device]] = {}
        self._stage_of: dict[fx.Node, int] = {}
        self._host = fx.Graph()
        self._on_host: dict[fx.Node, fx.Node] = {}
        self._as_declared: dict[fx.Node, fx.Node] = {}
        self._place_nodes()

    def result(self) -> fx.GraphModule:
        segments = collections.defaultdict(list)
        for node, key in self._segment_of.items():
            segments[key].append(node)
        # Devices of one stage do not depend on each other.
        steps = [(stage, 0, self._order[node], [node]) for node, stage in self._stage_of.items()]
        steps += [(key[0], 1, self._order[nodes[0]], nodes) for key, nodes in segments.items()]
        for _, is_segment, _, nodes in sorted(steps, key=operator.itemgetter(0, 1, 2)):
            if is_segment:
                self._add_segment(nodes)
            else:
                self._on_host[nodes[0]] = self._copy(nodes[0])
        self._copy(self._module.graph.output_node())
        return fx.GraphModule(self._module, self._host)

    def _place_nodes(self) -> None:
        # For each node: the earliest stage that can use it, and the segments that it needs.
        ready: dict[fx.Node, int] = {}
        needs: dict[fx.Node, set[tuple[int, torch.device]]] = {}
        for node in self._module.graph.nodes:
            if node.op == "output":
                continue
            stage = max((ready[each] for each in node.all_input_nodes), default=0)
            segments = set().union(*(needs[each] for each in node.all_input_nodes))
            if self._is_free(node):
                self._free.add(node)
                ready[node], needs[node] = stage, segments
            elif self._is_compiled(node):
                device = _device_of(node.args[0] if _nodes.is_item(node) else node)
                first = max([stage, *(k + (other != device) for k, other in segments)])
                self._segment_of[node] = first, device
                ready[node], needs[node] = first, {(first, device)}
            else:
                self._stage_of[node] = max([stage, *(k + 1 for k, _ in segments)])
                ready[node], needs[node] = self._stage_of[node], set()

    def _is_free(self, node: fx.Node) -> bool:
        if _nodes.is_item(node):
            return node.args[0] in self._free
        if node.target is _aten.as_strided.default and _nodes.base_of(node) not in self._segment_of:
            # Only the tensor itself knows the memory around it.
            return False
        is_view = _nodes.is_view(node) and node not in self._refused
        return is_view or _nodes.is_size_arithmetic(node) or _nodes.is_subgraph(node)

    def _is_compiled(self, node: fx.Node) -> bool:
        if _nodes.is_item(node):
            return node.args[0] in self._segment_of
        computes = node.op == "call_function" and not _nodes.is_view(node)
        return (
            computes
            and _nodes.gives_tensors(node)
            and not _nodes.is_check(node)
            and node not in self._refused
        )

    def _copy(self, node: fx.Node) -> fx.Node:
        return self._host.node_copy(
            node, self._host_value if node.op == "output" else self._declared_value
        )

    def _host_value(self, node: fx.Node) -> fx.Node:
        if node not in self._on_host:
            self._on_host[node] = self._copy(node)
        return self._on_host[node]

    def _declared_value(self, node: fx.Node) -> fx.Node:
        """A view of a tensor is valid only at the strides that it was traced with."""
        value = _nodes.value_of(node)
        if (
            node not in self._roles.restored
            or not isinstance(value, torch.Tensor)
            or value.dim() != 4
        ):
            return self._host_value(node)
        if node not in self._as_declared:
            self._as_declared[node] = self._host.call_function(
                with_strides(value), (self._host_value(node),)
            )
        return self._as_declared[node]

    def _users_beyond_free(self, node: fx.Node) -> set[fx.Node]:
        return set().union(
            *(
                self._users_beyond_free(each) if each in self._free else {each}
                for each in node.users
            )
        )

    def _add_segment(self, own: list[fx.Node]) -> None:
        key = self._segment_of[own[0]]
        nodes, inputs, pending = set(own), set(), list(own)
        while pending:
            for each in pending.pop().all_input_nodes:
                if (
                    each in nodes
                    or _nodes.is_subgraph(each)
                    or isinstance(_nodes.value_of(each), (*_nodes.SYMBOLIC_TYPES, int, float))
                ):
                    continue
                if each in self._free:
                    nodes.add(each)
                    pending.append(each)
                else:
                    inputs.add(each)
        outputs = [
            node
            for node in own
            if not isinstance(_nodes.value_of(node), list | tuple)
            and any(self._segment_of.get(user) != key for user in self._users_beyond_free(node))
        ]
        if not outputs:
            return
        has_images = any("convolution" in str(node.target) for node in own)
        constants = {node for node in inputs if node.op == "get_attr"}
        graph = SegmentGraph(
            nodes=sorted(nodes, key=self._order.__getitem__),
            inputs=sorted(inputs, key=self._order.__getitem__),
            outputs=outputs,
            images={node for node in outputs if has_images and self._is_only_saved(node, key)},
        )
        sources = [self._symbol_source(symbol) for symbol in graph.given_symbols]
        segment = Segment(graph, self._compiler, key[1], self._roles.weights | constants)
        results = self._host.call_function(
            segment, (*map(self._host_value, graph.inputs), *sources)
        )
        for position, node in enumerate(outputs):
            self._on_host[node] = self._host.call_function(operator.getitem, (results, position))

    def _is_only_saved(self, node: fx.Node, key: tuple[int, torch.device]) -> bool:
        def is_inside(user: fx.Node) -> bool:
            users = self._users_beyond_free(user) if user in self._free else {user}
            return all(self._segment_of.get(each) == key for each in users)

        return node in self._roles.saved and all(
            user.op == "output" or is_inside(user) for user in node.users
        )

    def _symbol_source(self, symbol: sympy.Symbol) -> fx.Node:
        """Finds a number that is the symbol, or a tensor that has it as a size."""
        for node, on_host in self._on_host.items():
            value = _nodes.value_of(node)
            if isinstance(value, torch.SymBool) and value.node.expr.free_symbols == {symbol}:
                return on_host
            if isinstance(value, _nodes.SYMBOLIC_TYPES) and value.node.expr == symbol:
                return on_host
            sizes = [*map(expression_of, value.shape)] if isinstance(value, torch.Tensor) else []
            if symbol in sizes:
                return self._host.call_method("size", (on_host, sizes.index(symbol)))
        raise InternalError(f"nothing in the graph gives the size {symbol} its value")


def _device_of(node: fx.Node) -> torch.device:
    results = tree_leaves(_nodes.value_of(node))
    return next(each.device for each in results if isinstance(each, torch.Tensor))
