"""Builds one model out of many independent layers, since each run under QEMU is slow to start."""

import numpy as np

from support.onnx_models import make_model, node, random_tensor


class Layers:
    """Each method adds nodes named after `name`, and returns the name of their result.

    A value that no node reads is an output of the model.
    """

    def __init__(self):
        self.nodes = []
        self.inputs = {}
        self.constants = {}
        self.extra_outputs = []

    def input(self, *shape):
        name = f"input{len(self.inputs)}"
        self.inputs[name] = random_tensor(*shape, seed=len(self.inputs))
        return name

    def constant(self, value):
        """`value` is an array, a number, or a shape to fill at random."""
        name = f"constant{len(self.constants)}"
        if isinstance(value, tuple):
            value = random_tensor(*value, seed=1000 + len(self.constants))
        self.constants[name] = value if isinstance(value, np.ndarray) else np.float32(value)
        return name

    def op(self, name, op_type, *operands, **attributes):
        """An operand is a value's name, or else what `constant` takes."""
        names = [each if isinstance(each, str) else self.constant(each) for each in operands]
        self.nodes.append(node(op_type, names, [name], name=name, **attributes))
        return name

    def conv(self, name, x, weights, bias=True, **attributes):
        return self.op(name, "Conv", x, weights, *([weights[:1]] if bias else []), **attributes)

    def model(self, **options):
        read = {name for each in self.nodes for name in each.input}
        outputs = [each.name for each in self.nodes if each.name not in read] + self.extra_outputs
        options = {"constants": self.constants, "opset": 20} | options
        return make_model(self.nodes, self.inputs, outputs, **options)
