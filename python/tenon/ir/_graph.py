"""Graphs: building, reading, rewriting and evaluating."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tenon import _native
from tenon._errors import Error, InputError
from tenon.ir._arrays import dtype_name, make_constant, make_typed_constant, view_of
from tenon.ir._dim import Dim, Size, checked_name, dim_handle, dim_handles
from tenon.ir._value import AttributeLike, Operand, Value


class Graph:
    """A model as typed nodes, in which operands come before their users.

    Nodes can only be added, and each is checked as it is added. `rewrite` makes a changed copy.
    """

    __module__ = "tenon.ir"

    def __init__(self) -> None:
        self._handle = _native.Graph()
        self._origin = ""
        self._users: list[list[int]] = []
        # Set in the graphs that rules and operators build on, whose ports are not theirs to add.
        self._builder: str | None = None
        self._originals: dict[int, Value] = {}

    @classmethod
    def _of(cls, handle: _native.Graph) -> "Graph":
        graph = cls()
        graph._handle = handle
        return graph

    @classmethod
    def from_hook(cls, value: object) -> "Graph":
        """Reads a graph as a hook gets it: [text, [the bytes of each large constant]]."""
        try:
            return cls._of(_native.Graph.decode(value))
        except Error as error:
            raise Error(f"the value is no graph, as [text, [bytes...]]: {error}") from None

    def to_hook(self) -> object:
        """Returns the graph as a hook takes or returns it."""
        return self._handle.encode()

    @property
    def nodes(self) -> tuple[Value, ...]:
        """Every node so far, including inputs, constants and nodes that no output needs."""
        return tuple(Value(self, each) for each in range(self._handle.size()))

    @property
    def inputs(self) -> dict[str, Value]:
        return {name: Value(self, each) for name, each in self._handle.inputs()}

    @property
    def outputs(self) -> dict[str, Value]:
        return {name: Value(self, each) for name, each in self._handle.outputs()}

    @property
    def dims(self) -> tuple[Dim, ...]:
        """The named dims, by name, except those that the graph's own nodes set."""
        return tuple(map(Dim, self._handle.free_dims()))

    def input(self, name: str, shape: Iterable[Size], dtype: DTypeLike = "float32") -> Value:
        self._check_new_port("input", name)
        return self._wrap(self._handle.add_input(name, dtype_name(dtype), dim_handles(shape)))

    def output(self, name: str, value: Value) -> None:
        self._check_new_port("output", name)
        self._handle.add_output(name, self._own(checked_value(value)).id)

    def constant(self, value: "ArrayLike | Dim", dtype: DTypeLike | None = None) -> Value:
        """Adds a copy of an array, Python's numbers, or the value of a dim.

        Without `dtype`, Python's floats are float32, and integers and dims are int64. An array
        keeps its type: one that differs from `dtype` is refused.
        """
        if isinstance(value, Dim):
            scalar = self._wrap(self._handle.add_dim(dim_handle(value)))
            return scalar if dtype is None else scalar.astype(dtype)
        if dtype is None:
            return self._wrap(self._handle.add_constant(make_constant(value, None)))
        return self._wrap(self._handle.add_constant(make_typed_constant(value, dtype_name(dtype))))

    def op(
        self,
        name: str,
        /,
        *operands: Operand,
        dtype: DTypeLike | None = None,
        shape: Iterable[Size] | None = None,
        **attributes: AttributeLike,
    ) -> Value:
        """Adds any operation, by the name that the text gives it.

        `dtype` and `shape` are for operations whose operands do not imply the result's type, such
        as "bitcast", "reshape" and "iota". They default to float32 and ().
        """
        typed = operands[1:] if name == "select" else operands
        like = next((each.dtype for each in typed if isinstance(each, Value)), None)
        return self._wrap(
            self._handle.add(
                checked_name(name),
                [self._operand(each, like).id for each in operands],
                {key: dim_handles(value) for key, value in attributes.items()},
                None if dtype is None else dtype_name(dtype),
                None if shape is None else dim_handles(shape),
            )
        )

    def composite(
        self,
        name: str,
        body: "Graph",
        /,
        *operands: Operand,
        **attributes: "ArrayLike | str | list[str]",
    ) -> tuple[Value, ...]:
        """Adds a named composite, with a value for each output of `body`.

        It stays whole for a target that knows the name, and any other runs the body.
        """

        def typed(value: "ArrayLike | str | list[str]") -> _native.Constant | str | list[str]:
            if isinstance(value, str):
                return value
            if isinstance(value, list | tuple) and value and all(isinstance(v, str) for v in value):
                return [str(text) for text in value]
            return make_constant(np.asarray(value), None)

        results = self._handle.add_composite(
            checked_name(name),
            body._handle,
            [self._operand(each, None)._handle for each in operands],
            {key: typed(value) for key, value in attributes.items()},
        )
        return tuple(map(self._wrap, results))

    @contextlib.contextmanager
    def origin(self, name: str) -> Iterator[None]:
        """Names the nodes that a `with` block adds, for messages, reports, profiles and pins."""
        outer = self._origin
        self._set_origin(checked_name(name))
        try:
            yield
        finally:
            self._set_origin(outer)

    def rewrite(self, rule: Callable[[Value], Value | None]) -> "Graph":
        """Returns a new graph with the same inputs and outputs, and no unused node.

        `rule` is called in order on every node that an output needs, except inputs. It gets a copy
        in the new graph, whose operands are already rewritten. It returns a value of the same type
        and graph to use instead, or None to keep the copy.
        """
        if not callable(rule):
            raise TypeError(f"a rule is a function of one value, not {rule!r}")
        draft = Graph()
        draft._builder = "a rule"
        draft._originals = dict(enumerate(Value(self, each) for _, each in self._handle.inputs()))

        def apply(copied: int, original: int) -> int:
            node = Value(draft, copied)
            draft._originals[copied] = Value(self, original)
            draft._origin = node.origin
            result = rule(node)
            if result is None:
                return copied
            _check_replacement(node, result)
            draft._originals.setdefault(result.id, Value(self, original))
            return result.id

        return Graph._of(self._handle.rewrite(draft._handle, apply))

    def evaluate(self, inputs: Mapping[str, Any]) -> dict[str, NDArray[Any]]:
        """Takes inputs and returns outputs by name, from the slow reference evaluator."""
        if not isinstance(inputs, Mapping):
            raise TypeError(f"the inputs are a dict by name, not a {type(inputs).__name__}")
        ports = self.inputs
        if inputs.keys() != ports.keys():
            raise InputError(f"the graph takes the inputs {list(ports)}, not {list(inputs)}")
        given = [
            _native.Constant.copy_of("input", name, inputs[name], port.dtype)
            for name, port in ports.items()
        ]
        results = _native.evaluate_graph(self._handle, given)
        return {
            name: view_of(each).copy() for name, each in zip(self.outputs, results, strict=True)
        }

    def __str__(self) -> str:
        """The text that `--dump-ir` writes."""
        return self._handle.text()

    def __repr__(self) -> str:
        ports = f"({', '.join(self.inputs)}) -> ({', '.join(self.outputs)})"
        return f"<tenon.ir.Graph {ports} of {self._handle.size()} nodes>"

    def _wrap(self, handle: _native.Value) -> Value:
        return Value(self, handle.id())

    def _own(self, value: Value) -> Value:
        if value.graph is self:
            return value
        hint = f"; {self._builder} may use only the values that it is given, and those made of them"
        raise Error(f"{value!r} belongs to another graph{hint if self._builder else ''}")

    def _operand(self, operand: Operand, like: str | None) -> Value:
        """`like` is the type for Python's numbers and for dims."""
        if isinstance(operand, Value):
            return self._own(operand)
        if isinstance(operand, Dim) or type(operand) in (bool, int, float):
            return self.constant(operand, like)
        return self._wrap(self._handle.add_constant(make_constant(operand, like)))

    def _set_origin(self, name: str) -> None:
        self._origin = name
        self._handle.set_origin(name)

    def _check_new_port(self, role: str, name: str) -> None:
        if self._builder:
            raise Error(f"{self._builder} cannot add an {role} to its graph")
        has_port = self._handle.has_input if role == "input" else self._handle.has_output
        if has_port(checked_name(name)):
            raise Error(f"the graph already has an {role} named {name!r}")

    def _require_complete(self, attribute: str) -> None:
        if self._builder:
            hint = f"; ask for `original.{attribute}`" if self._originals else ""
            raise Error(f"`{attribute}` is unknown in the partial graph of {self._builder}{hint}")

    def _users_of(self, value: Value) -> tuple[Value, ...]:
        self._require_complete("users")
        if len(self._users) != self._handle.size():
            self._users = self._handle.users()
        return tuple(Value(self, each) for each in self._users[value.id])


def checked_value(value: Value) -> Value:
    if not isinstance(value, Value):
        raise TypeError(
            f"expected a tenon.ir.Value, not a {type(value).__name__}; Graph.constant makes one of "
            f"an array"
        )
    return value


def first_value(operands: Sequence[Operand]) -> Value:
    for operand in operands:
        if isinstance(operand, Value):
            return operand
    raise TypeError("one operand must be a tenon.ir.Value; Graph.constant makes one of an array")


def _check_replacement(node: Value, result: object) -> None:
    if not isinstance(result, Value):
        raise TypeError(f"a rule returns a Value or None, not a {type(result).__name__}")
    node.graph._own(result)
    if (result.dtype, result.shape) != (node.dtype, node.shape):
        raise Error(f"a rule must keep each node's type, but replaced {node!r} by {result!r}")
