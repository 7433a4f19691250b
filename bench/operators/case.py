"""One use of an operator, as a model of one node."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

from bench.tensors import Tensors

OPSET = 24


@dataclass(frozen=True)
class Drawn:
    """An operand whose values are made when it is needed. It is an input unless it is a weight."""

    draw: Callable[[np.random.Generator], NDArray[Any]]
    is_weight: bool = False


def normal(*shape: int, dtype: DTypeLike = np.float32) -> Drawn:
    return Drawn(lambda random: random.standard_normal(shape, np.float32).astype(dtype))


def uniform(low: float, high: float, *shape: int) -> Drawn:
    return Drawn(lambda random: random.uniform(low, high, shape).astype(np.float32))


def integers(low: int, end: int, *shape: int, dtype: DTypeLike = np.int64) -> Drawn:
    return Drawn(lambda random: random.integers(low, end, shape).astype(dtype))


def mask(share: float, *shape: int) -> Drawn:
    return Drawn(lambda random: random.random(shape) < share)


def fixed(operand: Drawn) -> Drawn:
    return Drawn(operand.draw, is_weight=True)


def weights(*shape: int) -> Drawn:
    return fixed(uniform(-0.05, 0.05, *shape))


class Case:
    """`title` is the operator's name, and then any words. Other operands than Drawn are constants,
    in which Python's floats are float32. None is one that is left out. Besides attributes, the
    keywords may give the `opset` and the number of `outputs`."""

    def __init__(self, title: str, *operands: object, **attributes: object) -> None:
        self.title = title
        self.domain, _, self.operator = title.split()[0].rpartition(".")
        self._operands, self._attributes = operands, attributes

    def build(self) -> tuple[onnx.ModelProto, Tensors]:
        random = np.random.default_rng(0)
        inputs: Tensors = {}
        constants: Tensors = {}
        names = ["" if each is None else f"x{i}" for i, each in enumerate(self._operands)]
        for name, each in zip(names, self._operands, strict=True):
            if isinstance(each, Drawn):
                (constants if each.is_weight else inputs)[name] = each.draw(random)
            elif name:
                array = np.asarray(each)
                constants[name] = array.astype(np.float32) if array.dtype == float else array
        attributes: dict[str, Any] = {"domain": self.domain, **self._attributes}
        outputs = [f"y{i}" for i in range(attributes.pop("outputs", 1))]
        opset = attributes.pop("opset", OPSET)
        graph = helper.make_graph(
            [helper.make_node(self.operator, names, outputs, **attributes)],
            self.operator,
            [
                helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
                for k, x in inputs.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            [numpy_helper.from_array(array, name) for name, array in constants.items()],
        )
        versions = {"": opset, "ai.onnx.ml": 3, "com.microsoft": 1}
        imports = [helper.make_opsetid(each, versions[each]) for each in {"", self.domain}]
        return helper.make_model(graph, opset_imports=imports, ir_version=10), inputs
