"""Builds one model from many small cases, so that a sweep costs one compilation."""

import numpy as np
import onnx
import pytest

from support.onnx_models import make_model, node
from support.oracle import run_onnxruntime, run_tenon


class Cases:
    """A growing model.

    An operand is a name, None for one left out, an array for a new input, or a Python number or
    list for an int64 or float32 constant.
    """

    def __init__(self, tenon):
        self.tenon = tenon
        self.opset = 18
        self.nodes = []
        self.inputs = {}
        self.shapes = {}
        self.constants = {}
        self.outputs = []

    def input(self, array, shape=None, name=None):
        name = name or f"input{len(self.inputs)}"
        self.inputs[name] = array
        if shape is not None:
            self.shapes[name] = shape
        return name

    def constant(self, array):
        name = f"constant{len(self.constants)}"
        self.constants[name] = array
        return name

    def _name(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        if isinstance(operand, np.ndarray):
            return self.input(operand)
        array = np.array(operand)
        return self.constant(array.astype(np.float32) if array.dtype == np.float64 else array)

    def step(self, op_type, *operands, outputs=1, **attributes):
        """Adds a node, and returns the name of its output, or the names of several."""
        names = [f"{op_type}{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(node(op_type, list(map(self._name, operands)), names, **attributes))
        return names[0] if outputs == 1 else names

    def add(self, op_type, *operands, **attributes):
        """Like `step`, and makes the results outputs of the model."""
        result = self.step(op_type, *operands, **attributes)
        self.outputs += self.nodes[-1].output
        return result

    def model(self):
        return make_model(
            self.nodes,
            self.inputs,
            self.outputs,
            constants=self.constants,
            shapes=self.shapes,
            opset=self.opset,
        )

    def save(self):
        onnx.save(self.model(), self.tenon.directory / "model.onnx")
        return "model.onnx"

    def run(self, *options):
        return run_tenon(self.tenon, self.model(), self.inputs, *options)

    def compare(self, actual, expected, rtol=1e-4, atol=1e-5):
        """Compares element by element, and shows the node of an output that differs."""
        assert actual.keys() == expected.keys()
        producers = {name: each for each in self.nodes for name in each.output}
        for name, wanted in expected.items():
            where = str(producers[name])
            if np.issubdtype(wanted.dtype, np.floating):
                np.testing.assert_allclose(
                    actual[name], wanted, rtol, atol, err_msg=where, strict=True
                )
            else:
                np.testing.assert_array_equal(actual[name], wanted, err_msg=where, strict=True)

    def check(self, **tolerances):
        """Requires the results of ONNX Runtime."""
        self.compare(self.run(), run_onnxruntime(self.model(), self.inputs), **tolerances)

    def check_sizes(self, ranges, sizes):
        """Compiles once for `ranges`, then checks each of `sizes` on new random inputs."""
        flags = [f"--dim={name}={low}..{high}" for name, (low, high) in ranges.items()]
        self.tenon.ok("compile", self.save(), "-o", "model.tenon", *flags)
        random = np.random.default_rng(0)
        for values in sizes:
            dims = dict(zip(ranges, values, strict=True))
            inputs = self.inputs | {
                name: random.standard_normal([dims.get(dim, dim) for dim in shape], np.float32)
                for name, shape in self.shapes.items()
            }
            actual = run_tenon(self.tenon, "model.tenon", inputs)
            self.compare(actual, run_onnxruntime(self.model(), inputs))

    def workspace_bytes(self, *options):
        self.tenon.ok("compile", self.save(), "-o", "model.tenon", *options)
        return self.tenon.json("inspect", "model.tenon")["workspace_bytes"]

    def refusal(self, *options):
        """Returns the message with which `tenon compile` refuses the model."""
        process = self.tenon("compile", self.save(), "-o", "model.tenon", *options)
        assert process.returncode == 1, process.stderr
        return process.stderr

    def refused_run(self, **inputs):
        """Returns the message with which the last artifact refuses these inputs."""
        np.savez(self.tenon.directory / "inputs.npz", **inputs)
        process = self.tenon("run", "model.tenon", "-i", "inputs.npz")
        assert process.returncode == 1, process.stderr
        return process.stderr


@pytest.fixture
def cases(tenon):
    return Cases(tenon)
