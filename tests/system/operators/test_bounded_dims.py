"""Every operator of ONNX's node suite, compiled for ranges around the sizes of its first input."""

import copy

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from support.node_cases import node_cases
from support.oracle import assert_outputs_match

TYPES = {getattr(TensorProto, name) for name in ("FLOAT", "INT32", "INT64", "UINT8", "BOOL")}
# In their cases, each size is tied to a weight's, or to the values or the length of a list.
TIED = {"Col2Im", "ConstantOfShape", "DeformConv", "GatherND", "Reshape", "ReverseSequence"}


def sizes_of(port):
    return {dim.dim_value for dim in port.type.tensor_type.shape.dim} - {0, 1}


def case_of_each_operator():
    """Of the cases of one node on plain tensors, the first with the most sizes, and those sizes."""
    found = {}
    for case in node_cases():
        graph = case.model.graph
        if len(graph.node) == 1 and graph.input and case.holds_only(TYPES):
            sizes, operator = sizes_of(graph.input[0]), graph.node[0].op_type
            if len(sizes) > len(found.get(operator, (None, ()))[1]):
                found[operator] = (case, sizes)
    return found


def run_with_open_sizes(tenon, target, case, sizes):
    """Opens every axis that has one of `sizes`. Returns the outputs, or None for a refusal."""
    model = copy.deepcopy(case.model)
    for index, port in enumerate(model.graph.input):
        array = case.inputs[port.name]
        # A list of sizes or axes keeps its length.
        if index == 0 or (array.ndim, array.dtype) != (1, np.int64):
            for dim in port.type.tensor_type.shape.dim:
                if dim.dim_value in sizes:
                    dim.dim_param = f"n{dim.dim_value}"
    onnx.save(model, tenon.directory / "model.onnx")
    np.savez(tenon.directory / "inputs.npz", **case.inputs)
    options = ["--target", target, *(f"--dim=n{size}={size}..{2 * size + 3}" for size in sizes)]
    process = tenon("run", "model.onnx", "-i", "inputs.npz", "-o", "outputs.npz", *options)
    if process.returncode == 1:
        return None
    assert process.returncode == 0, process.stderr
    with np.load(tenon.directory / "outputs.npz") as archive:
        return dict(archive)


@pytest.mark.slow
@pytest.mark.parametrize(
    "target", ["llvm", f"vulkan -max-allocation={128 << 20}"], ids=["llvm", "vulkan"]
)
def test_each_operator_gives_the_same_for_open_sizes_as_for_fixed_ones(tenon, target, subtests):
    for operator, (case, sizes) in case_of_each_operator().items():
        expected = run_with_open_sizes(tenon, "llvm", case, set())
        if expected is None or operator in TIED:
            continue
        with subtests.test(operator=operator):
            # A size such as a weight's may have to be fixed.
            choices = [sizes, *({size} for size in sorted(sizes))]
            runs = (run_with_open_sizes(tenon, target, case, each) for each in choices)
            actual = next(filter(None, runs), None)
            assert actual is not None, "it takes only fixed sizes"
            assert_outputs_match(actual, expected)
