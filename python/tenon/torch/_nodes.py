"""What the nodes of AOTAutograd's graphs are, by the fake values that they carry."""

import operator
import re
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_any

SYMBOLIC_TYPES = (torch.SymInt, torch.SymFloat, torch.SymBool)


def value_of(node: fx.Node) -> Any:  # noqa: ANN401 (a tensor, a number, or a list of them)
    if node.op == "get_attr" and "val" not in node.meta:
        return operator.attrgetter(node.target)(node.graph.owning_module)
    return node.meta.get("val")


def is_tensor(node: fx.Node) -> bool:
    return isinstance(value_of(node), torch.Tensor)


def gives_tensors(node: fx.Node) -> bool:
    return bool(tree_any(lambda each: isinstance(each, torch.Tensor), value_of(node)))


def is_subgraph(node: fx.Node) -> bool:
    return node.op == "get_attr" and isinstance(value_of(node), fx.GraphModule)


def is_item(node: fx.Node) -> bool:
    """Whether it is one of the results of the node before it."""
    return node.target is operator.getitem


def is_view(node: fx.Node) -> bool:
    if is_item(node):
        return is_view(node.args[0])
    return bool(getattr(node.target, "is_view", False)) or (
        node.target is torch.ops.aten._unsafe_view.default
    )


def base_of(node: fx.Node) -> fx.Node:
    while is_view(node):
        node = node.args[0]
    return node


def is_size_arithmetic(node: fx.Node) -> bool:
    """Whether it gives a number that a formula over the graph's symbols also gives."""
    is_number = isinstance(value_of(node), (*SYMBOLIC_TYPES, int, float))
    reads_elements = isinstance(node.target, torch._ops.OpOverload) and not str(
        node.target
    ).startswith("aten.sym_")
    return node.op == "call_function" and is_number and not is_item(node) and not reads_elements


def is_check(node: fx.Node) -> bool:
    """Whether all that it does is raise an exception if its arguments are wrong."""
    has_effects = node.target is torch.ops.higher_order.with_effects
    name = str(node.args[1] if has_effects else node.target)
    return name.startswith(("aten._assert", "aten.sym_constrain", "aten._linalg_check_errors"))


def source_line(node: fx.Node) -> str:
    """Returns the innermost line outside PyTorch, such as "model.py:12", or nothing."""
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    own = [frame for frame in frames if "/torch/" not in frame[0]] or frames
    return ":".join(own[-1]) if own else ""
