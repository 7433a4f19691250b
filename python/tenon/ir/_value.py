"""The nodes of a graph."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeAlias

from numpy.typing import ArrayLike, DTypeLike, NDArray

from tenon import _native
from tenon._errors import Error
from tenon.ir._arrays import dtype_name, view_of
from tenon.ir._dim import Dim, Size, sizes_of

if TYPE_CHECKING:
    from tenon.ir._graph import Graph

# Anything but a Value becomes a constant. Python's numbers and dims take the other operands' type.
Operand: TypeAlias = "Value | Dim | ArrayLike"
# An attribute as a node has it, and as `op` takes it.
Attribute: TypeAlias = tuple[Size, ...]
AttributeLike: TypeAlias = Size | Sequence[Size]


class Composite(NamedTuple):
    """An operation that carries its own definition. Its numbers are arrays, also single ones."""

    name: str
    attributes: dict[str, NDArray[Any] | str | list[str]]
    body: "Graph"


class Value:
    """A node, and the tensor that the node yields. A value keeps its graph alive.

    Operators add nodes to the graph, but `==` tells whether two values are the same node.
    """

    __module__ = "tenon.ir"
    # So that NumPy's arrays leave an operation with a Value to the Value.
    __array_ufunc__ = None

    def __init__(self, graph: "Graph", position: int) -> None:
        self._graph = graph
        self._id = position

    @property
    def graph(self) -> "Graph":
        return self._graph

    @property
    def id(self) -> int:
        """The node's position in the graph, which the text shows as %N."""
        return self._id

    @property
    def op(self) -> str:
        """The operation, as the text spells it: "input", "constant", "add", "conv"..."""
        return self._handle.op()

    @property
    def operands(self) -> tuple["Value", ...]:
        return tuple(Value(self._graph, each) for each in self._handle.operands())

    @property
    def attributes(self) -> dict[str, Attribute]:
        """A single number is a tuple of one, as in {"axis": (1,)}."""
        return {name: sizes_of(dims) for name, dims in self._handle.attributes().items()}

    @property
    def composite(self) -> Composite | None:
        """What a "composite" node is a result of. The attribute "result" says which."""
        parts = self._handle.composite()
        if parts is None:
            return None
        name, given, body = parts
        attributes = {
            key: view_of(value) if isinstance(value, _native.Constant) else value
            for key, value in given.items()
        }
        return Composite(name, attributes, self._graph._of(body))

    @property
    def dtype(self) -> str:
        return self._handle.dtype()

    @property
    def shape(self) -> tuple[Size, ...]:
        return sizes_of(self._handle.shape())

    @property
    def ndim(self) -> int:
        return len(self._handle.shape())

    @property
    def origin(self) -> str:
        """The model's name for the node that this node came from. It may be empty."""
        return self._handle.origin()

    @property
    def array(self) -> NDArray[Any]:
        """A constant's elements: read-only, and not copied."""
        constant = self._handle.constant()
        if constant is None:
            raise Error(f'{self!r} is no constant; test for `op == "constant"` first')
        return view_of(constant)

    @property
    def users(self) -> tuple["Value", ...]:
        """The nodes that take this value as an operand, once for each time that they do."""
        return self._graph._users_of(self)

    @property
    def is_output(self) -> bool:
        self._graph._require_complete("is_output")
        return self._handle.is_output()

    @property
    def original(self) -> "Value | None":
        """In a rule of `Graph.rewrite`: the old graph's node that this value stands for, if any."""
        return self._graph._originals.get(self._id)

    def astype(self, dtype: DTypeLike) -> "Value":
        return self._graph._wrap(self._handle.cast(dtype_name(dtype)))

    def __add__(self, other: Operand) -> "Value":
        return self._graph.op("add", self, other)

    def __radd__(self, other: Operand) -> "Value":
        return self._graph.op("add", other, self)

    def __sub__(self, other: Operand) -> "Value":
        return self._graph.op("sub", self, other)

    def __rsub__(self, other: Operand) -> "Value":
        return self._graph.op("sub", other, self)

    def __mul__(self, other: Operand) -> "Value":
        return self._graph.op("mul", self, other)

    def __rmul__(self, other: Operand) -> "Value":
        return self._graph.op("mul", other, self)

    def __truediv__(self, other: Operand) -> "Value":
        return self._divide(self, other)

    def __rtruediv__(self, other: Operand) -> "Value":
        return self._divide(other, self)

    def __pow__(self, other: Operand) -> "Value":
        return self._graph.op("pow", self, other)

    def __rpow__(self, other: Operand) -> "Value":
        return self._graph.op("pow", other, self)

    def __matmul__(self, other: Operand) -> "Value":
        return self._graph.op("matmul", self, other)

    def __rmatmul__(self, other: Operand) -> "Value":
        return self._graph.op("matmul", other, self)

    def __and__(self, other: Operand) -> "Value":
        return self._graph.op("and", self, other)

    def __rand__(self, other: Operand) -> "Value":
        return self._graph.op("and", other, self)

    def __or__(self, other: Operand) -> "Value":
        return self._graph.op("or", self, other)

    def __ror__(self, other: Operand) -> "Value":
        return self._graph.op("or", other, self)

    def __xor__(self, other: Operand) -> "Value":
        return self._graph.op("xor", self, other)

    def __rxor__(self, other: Operand) -> "Value":
        return self._graph.op("xor", other, self)

    def __lshift__(self, other: Operand) -> "Value":
        return self._graph.op("shift_left", self, other)

    def __rshift__(self, other: Operand) -> "Value":
        return self._graph.op("shift_right", self, other)

    def __lt__(self, other: Operand) -> "Value":
        return self._graph.op("less", self, other)

    def __le__(self, other: Operand) -> "Value":
        return self._graph.op("less_equal", self, other)

    def __gt__(self, other: Operand) -> "Value":
        return self._graph.op("less", other, self)

    def __ge__(self, other: Operand) -> "Value":
        return self._graph.op("less_equal", other, self)

    def __neg__(self) -> "Value":
        return self._graph.op("neg", self)

    def __abs__(self) -> "Value":
        return self._graph.op("abs", self)

    def __invert__(self) -> "Value":
        return self._graph.op("not", self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and self._graph is other._graph and self._id == other._id

    def __hash__(self) -> int:
        return hash((self._graph, self._id))

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"{self!r} is neither true nor false until the model runs; choose elements with "
            f"tenon.ir.select, and test for a missing value with `is None`"
        )

    def __array__(self, *_arguments: object, **_keywords: object) -> NoReturn:
        raise TypeError(f"{self!r} is no array; a constant's elements are its `array`")

    def __repr__(self) -> str:
        return f"<%{self._id}: {self._handle.type_text()} = {self.op}>"

    @property
    def _handle(self) -> _native.Value:
        """Valid only while the graph is alive, so nothing stores the handle."""
        return self._graph._handle.node(self._id)

    def _divide(self, a: Operand, b: Operand) -> "Value":
        if "float" not in self.dtype:
            raise Error('/ is for floats; cast with astype, or truncate with op("div", a, b)')
        return self._graph.op("div", a, b)
