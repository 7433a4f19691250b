"""Every operator of ONNX's node suite, compiled for ranges around the sizes of its first input."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

from support.oracle import assert_outputs_match

SUITE = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
TYPES = {getattr(TensorProto, name) for name in ("FLOAT", "INT32", "INT64", "UINT8", "BOOL")}
# In their cases, each size is tied to a weight's, or to the values or the length of a list.
TIED = {"Col2Im", "DeformConv", "GatherND", "Reshape", "ReverseSequence"}


def sizes_of(port):
    return {dim.dim_value for dim in port.type.tensor_type.shape.dim} - {0, 1}


def case_of_each_operator():
    """Of the cases of one node on plain tensors, the first with the most sizes, and those sizes."""
    found = {}
    for case in sorted(SUITE.iterdir()):
        graph = onnx.load(case / "model.onnx").graph
        types = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}
        if len(graph.node) == 1 and not graph.node[0].domain and graph.input and types <= TYPES:
            sizes, operator = sizes_of(graph.input[0]), graph.node[0].op_type
            if len(sizes) > len(found.get(operator, (None, ()))[1]):
                found[operator] = (case, sizes)
    return found


def run_with_open_sizes(tenon, target, case, sizes):
    """Opens every axis that has one of `sizes`. Returns the outputs, or None for a refusal."""
    model = onnx.load(case / "model.onnx")
    inputs = {}
    for index, port in enumerate(model.graph.input):
        tensor = onnx.load_tensor(case / "test_data_set_0" / f"input_{index}.pb")
        inputs[port.name] = numpy_helper.to_array(tensor)
        # A list of sizes or axes keeps its length.
        if index == 0 or (len(tensor.dims), tensor.data_type) != (1, TensorProto.INT64):
            for dim in port.type.tensor_type.shape.dim:
                if dim.dim_value in sizes:
                    dim.dim_param = f"n{dim.dim_value}"
    onnx.save(model, tenon.directory / "model.onnx")
    np.savez(tenon.directory / "inputs.npz", **inputs)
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
