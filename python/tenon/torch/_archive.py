"""Writes FX nodes as torch.export.save would, so that one importer reads files and live graphs."""

import io
import json
import math
import zipfile
from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch import fx

from tenon.torch._nodes import SYMBOLIC_TYPES, is_item, is_size_arithmetic, is_subgraph, value_of

Json = dict[str, Any]

_SCHEMA_VERSION = {"major": 8, "minor": 20}
_STRIDED = 7
_DTYPE_CODES = {
    torch.uint8: 1,
    torch.int8: 2,
    torch.int16: 3,
    torch.int32: 4,
    torch.int64: 5,
    torch.float16: 6,
    torch.float32: 7,
    torch.float64: 8,
    torch.complex32: 9,
    torch.complex64: 10,
    torch.complex128: 11,
    torch.bool: 12,
    torch.bfloat16: 13,
    torch.uint16: 28,
    torch.uint32: 34,
    torch.uint64: 35,
}
_NUMBER_KINDS = {
    torch.SymBool: "bool",
    bool: "bool",
    torch.SymInt: "int",
    int: "int",
    torch.SymFloat: "float",
    float: "float",
}


class UnwritableError(Exception):
    """A node has something that the format lacks."""


def expression_of(size: Any) -> Any:  # noqa: ANN401 (a number, or a SymPy expression)
    return size.node.expr if isinstance(size, SYMBOLIC_TYPES) else size


def has_supported_type(tensor: torch.Tensor) -> bool:
    is_dense = tensor.layout is torch.strided and not tensor.is_nested
    return is_dense and tensor.dtype in _DTYPE_CODES and tensor.device.type in ("cpu", "cuda")


def is_size(symbol: sympy.Symbol) -> bool:
    return bool(symbol.is_integer and symbol.is_positive)


def tensor_argument(name: str) -> Json:
    return {"as_tensor": {"name": name}}


def _real(number: float) -> float | str:
    return number if math.isfinite(number) else json.dumps(number)


class GraphWriter:
    def __init__(self) -> None:
        # Of the sizes and numbers that are written, outside subgraphs.
        self.symbols: set[sympy.Symbol] = set()
        self._graph: Json = {"inputs": [], "outputs": [], "nodes": [], "tensor_values": {}}
        self._graph |= {f"sym_{kind}_values": {} for kind in ("int", "bool", "float")}

    def declare(self, name: str, dtype: torch.dtype, sizes: Sequence[Any]) -> Json:
        """Declares a row-major tensor, and returns it as an argument."""
        strides = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
        return self._declare_tensor(name, dtype, sizes, strides, 0)

    def declare_like(self, name: str, value: object) -> Json:
        if isinstance(value, torch.Tensor):
            if not has_supported_type(value):
                raise UnwritableError(f"it has a tensor of {value.dtype}, {value.layout}")
            layout = value.shape, value.stride(), value.storage_offset()
            return self._declare_tensor(name, value.dtype, *layout)
        if value is None:
            return {"as_none": True}
        kind = _NUMBER_KINDS.get(type(value), "int" if isinstance(value, sympy.Expr) else None)
        if kind is None:
            raise UnwritableError(f"it has a {type(value).__name__}")
        self._graph[f"sym_{kind}_values"][name] = self._formula(value)
        return {f"as_sym_{kind}": {"as_name": name}}

    def add_input(self, argument: Json) -> None:
        self._graph["inputs"].append(argument)

    def add_symbol_input(self, symbol: sympy.Symbol) -> None:
        """A size is the first of an empty tensor's two, so that it is known before the run."""
        name = f"value of {symbol}"
        if is_size(symbol):
            self.add_input(self.declare(name, torch.uint8, [symbol, 0]))
            return
        kind = "int" if symbol.is_integer else "float"
        self._graph[f"sym_{kind}_values"][name] = self._formula(symbol)
        self.add_input({f"as_sym_{kind}": {"as_name": name}})

    def add_output(self, argument: Json) -> None:
        self._graph["outputs"].append(argument)

    def add_call(self, name: str, target: str, arguments: Json, results: list[Json]) -> None:
        inputs = [{"name": key.partition("#")[0], "arg": each} for key, each in arguments.items()]
        node = {"target": f"torch.ops.{target}", "inputs": inputs, "outputs": results}
        self._graph["nodes"].append(node | {"name": name, "metadata": {}})

    def add_node(self, node: fx.Node) -> None:
        """Items and arithmetic on sizes need no node of their own."""
        if is_item(node) or is_size_arithmetic(node):
            return
        if isinstance(node.target, torch._ops.OpOverload):
            target, names = str(node.target), [each.name for each in node.target._schema.arguments]
        elif isinstance(node.target, torch._ops.HigherOrderOperator):
            target = f"higher_order.{node.target.name()}"
            names = [f"#{position}" for position in range(len(node.args))]
        else:
            raise UnwritableError("it is no operator")
        given = dict(zip(names, node.args, strict=False)) | node.kwargs
        arguments = {key: self.argument(each) for key, each in given.items()}
        self.add_call(node.name, target, arguments, self.declare_results(node))

    def declare_results(self, node: fx.Node) -> list[Json]:
        value = value_of(node)
        if isinstance(value, list | tuple):
            return [self.declare_like(f"{node.name}.{i}", each) for i, each in enumerate(value)]
        return [] if value is None else [self.declare_like(node.name, value)]

    def argument(self, value: object) -> Json:
        if isinstance(value, fx.Node):
            if is_subgraph(value):
                return {"as_graph": {"name": value.name, "graph": self._subgraph(value_of(value))}}
            return self.declare_like(name_of(value), value_of(value))
        if isinstance(value, list | tuple):
            return self._list(value)
        if isinstance(value, (*SYMBOLIC_TYPES, sympy.Expr)):
            return self.declare_like(str(expression_of(value)), value)
        return _constant(value)

    def to_archive(self) -> bytes:
        signature = {
            "input_specs": [{"user_input": {"arg": each}} for each in self._graph["inputs"]],
            "output_specs": [{"user_output": {"arg": each}} for each in self._graph["outputs"]],
        }
        program = {
            "graph_module": {"graph": self._graph, "signature": signature},
            "range_constraints": {symbol.name: _range_of(symbol) for symbol in self.symbols},
            "schema_version": _SCHEMA_VERSION,
        }
        members = {
            "archive_format": "pt2",
            "models/model.json": json.dumps(program, sort_keys=True),
            "data/weights/model_weights_config.json": '{"config": {}}',
            "data/constants/model_constants_config.json": '{"config": {}}',
        }
        contents = io.BytesIO()
        with zipfile.ZipFile(contents, "w") as archive:
            for name, text in members.items():
                # With no date, so that equal graphs give equal bytes.
                archive.writestr(zipfile.ZipInfo(f"model/{name}"), text)
        return contents.getvalue()

    def _declare_tensor(
        self,
        name: str,
        dtype: torch.dtype,
        sizes: Sequence[object],
        strides: Sequence[object],
        offset: object,
    ) -> Json:
        if name not in self._graph["tensor_values"]:
            self._graph["tensor_values"][name] = {
                "dtype": _DTYPE_CODES[dtype],
                "sizes": [self._formula(each) for each in sizes],
                "strides": [self._formula(each, is_needed=False) for each in strides],
                "storage_offset": self._formula(offset, is_needed=False),
                "layout": _STRIDED,
            }
        return tensor_argument(name)

    def _formula(self, number: object, *, is_needed: bool = True) -> Json:
        expression = expression_of(number)
        if not isinstance(expression, sympy.Basic):
            return _constant(expression)
        if expression.is_Integer:
            return {"as_int": int(expression)}
        hint = number.node.hint if isinstance(number, torch.SymInt) else None
        if is_needed:
            self.symbols |= expression.free_symbols
        formula = {"expr_str": sympy.srepr(expression)}
        return {"as_expr": formula | ({"hint": {"as_int": int(hint)}} if hint else {})}

    def _list(self, items: Sequence[object]) -> Json:
        arguments = [self.argument(each) for each in items]
        kinds = {kind for each in arguments for kind in each}
        if kinds & {"as_tensor", "as_none"}:
            return {"as_optional_tensors": arguments}
        flat = [each.get("as_sym_int") or each.get("as_sym_float") or each for each in arguments]
        return {"as_sym_floats" if kinds & {"as_float", "as_sym_float"} else "as_sym_ints": flat}

    def _subgraph(self, module: fx.GraphModule) -> Json:
        writer = GraphWriter()
        for node in module.graph.nodes:
            if node.op == "placeholder":
                writer.add_input(writer.argument(node))
            elif node.op == "output":
                for result in torch.utils._pytree.tree_leaves(node.args):
                    writer.add_output(writer.argument(result))
            elif node.op == "call_function":
                writer.add_node(node)
            elif not is_subgraph(node):
                raise UnwritableError("its graph has a constant tensor")
        return writer._graph


def name_of(node: fx.Node) -> str:
    return f"{name_of(node.args[0])}.{node.args[1]}" if is_item(node) else str(node.name)


def _range_of(symbol: sympy.Symbol) -> Json:
    least = 1 if symbol.is_positive else 0 if symbol.is_nonnegative else None
    return {"min_val": least, "max_val": None}


def _constant(value: object) -> Json:
    match value:
        case None:
            return {"as_none": True}
        case bool():
            return {"as_bool": value}
        case int() if -(2**63) <= value < 2**63:
            return {"as_int": value}
        case float():
            return {"as_float": _real(value)}
        case complex():
            return {"as_complex": {"real": _real(value.real), "imag": _real(value.imag)}}
        case str():
            return {"as_string": value}
        case torch.dtype():
            return {"as_scalar_type": _DTYPE_CODES.get(value, 0)}
        case torch.device():
            return {"as_device": {"type": value.type}}
        # The declared results show what these ask for.
        case torch.layout() | torch.memory_format():
            return {"as_none": True}
    raise UnwritableError(f"it has the argument {value!r}")
