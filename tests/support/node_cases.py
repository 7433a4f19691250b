"""ONNX's node tests, which its package generates."""

import functools
import warnings
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases


def _by_name(ports, values):
    def as_array(value):
        if isinstance(value, onnx.TensorProto):
            return numpy_helper.to_array(value)
        return np.asarray(value) if isinstance(value, np.generic) else value

    return {port.name: as_array(value) for port, value in zip(ports, values, strict=True)}


@dataclass(frozen=True, eq=False)
class NodeCase:
    name: str
    model: onnx.ModelProto
    inputs: dict
    outputs: dict
    rtol: float
    atol: float

    def holds_only(self, types):
        """Whether it needs no preview, and its ports are all tensors of those types."""
        graph = self.model.graph
        own = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}
        return own <= types and all(node.domain in ("", "ai.onnx.ml") for node in graph.node)


@functools.cache
def node_cases():
    """All of them, sorted by name. The first call takes some seconds."""
    # Some cases overflow on purpose.
    with warnings.catch_warnings(action="ignore"):
        generated = collect_testcases(None)
    cases = []
    for case in sorted(generated, key=lambda case: case.name):
        ((inputs, outputs),) = case.data_sets
        graph = case.model.graph
        inputs, outputs = _by_name(graph.input, inputs), _by_name(graph.output, outputs)
        cases.append(NodeCase(case.name, case.model, inputs, outputs, case.rtol, case.atol))
    return cases
