"""Which nodes of a graph Tenon cannot compile, and why."""

import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from tenon._warnings import warn
from tenon.torch import _nodes
from tenon.torch._archive import GraphWriter, UnwritableError, has_supported_type
from tenon.torch._compiler import Compiler
from tenon.torch._layouts import is_packed


def find_refusals(graph: fx.Graph, compiler: Compiler) -> dict[fx.Node, str]:
    """Has the importer try every node. The results of one that cannot be written are inputs."""
    writer = GraphWriter()
    refusals = {}
    given = []
    for node in graph.nodes:
        try:
            if node.op == "call_function" and not _nodes.is_check(node):
                _require_one_device(node)
                _require_known_memory(node)
                writer.add_node(node)
                continue
        except UnwritableError as error:
            refusals[node] = str(error)
        if node.op != "output":
            given.append(node)
    for node in given:
        value = _nodes.value_of(node)
        is_list = isinstance(value, list | tuple)
        for i, each in enumerate(value if is_list else [value]):
            if isinstance(each, torch.Tensor) and has_supported_type(each):
                writer.add_input(
                    writer.declare_like(f"{node.name}.{i}" if is_list else node.name, each)
                )
    for symbol in sorted(writer.symbols, key=str):
        writer.add_symbol_input(symbol)
    by_name = compiler.refusals(writer.to_archive())
    return refusals | {node: by_name[node.name] for node in graph.nodes if node.name in by_name}


def warn_of(refusals: dict[fx.Node, str]) -> None:
    lines: dict[object, str] = {}
    for node, reason in refusals.items():
        if _nodes.gives_tensors(node) and not _nodes.is_view(node):
            source = _nodes.source_line(node)
            lines.setdefault(node.target, f"{node.target}{source and f' ({source})'}: {reason}")
    if lines:
        warn("\n  ".join(["these operators run in PyTorch:", *lines.values()]))


def _require_one_device(node: fx.Node) -> None:
    """Any operator takes scalars from the host."""
    tensors = [
        each
        for each in tree_leaves([_nodes.value_of(each) for each in (node, *node.all_input_nodes)])
        if isinstance(each, torch.Tensor)
    ]
    devices = {each.device for each in tensors[:1] + [x for x in tensors if x.dim() or x.is_cuda]}
    if len(devices) > 1:
        raise UnwritableError("it moves a tensor between devices")


def _require_known_memory(node: fx.Node) -> None:
    """A view by strides depends on gaps and offsets, which Tenon's own tensors do not have."""
    if _takes_by_strides(node) and _nodes.base_of(node.args[0]).op == "placeholder":
        position = [each.name for each in node.target._schema.arguments].index("storage_offset")
        if [*node.args[position:], node.kwargs.get("storage_offset")][0] is not None:
            raise UnwritableError("it gives an offset into the memory around an input")
    has_gaps = (
        _nodes.is_tensor(node) and not _nodes.is_view(node) and not is_packed(_nodes.value_of(node))
    )
    if has_gaps and _is_viewed_by_strides(node):
        raise UnwritableError("its result has gaps, and is viewed by strides")


def _takes_by_strides(node: fx.Node) -> bool:
    return str(node.target).startswith("aten.as_strided")


def _is_viewed_by_strides(node: fx.Node) -> bool:
    return any(
        user.args[0] is node
        and (_takes_by_strides(user) or (_nodes.is_view(user) and _is_viewed_by_strides(user)))
        for user in node.users
        if user.args
    )
