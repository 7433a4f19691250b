"""A model under test, with the value of each of its tensors at each of its sizes."""

from dataclasses import dataclass, field, replace

import onnx

from support.onnx_models import make_model

OPSET = 20
# A model is run at this many sizes.
SAMPLES = 4


def sizes_of(arrays):
    """For each axis, its size in each sample. Generators take equal tuples for the same dim."""
    return list(zip(*(array.shape for array in arrays), strict=True))


def is_fixed(size):
    return len(set(size)) == 1


def spell_dim(size):
    return size[0] if is_fixed(size) else "n" + "_".join(map(str, size))


@dataclass(frozen=True)
class Graph:
    """Each node has one output, of its own name. What a node reads and none makes is an input."""

    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: dict = field(default_factory=dict)
    # By name, an array for each sample.
    values: dict = field(default_factory=dict)
    outputs: list[str] = field(default_factory=list)

    @property
    def inputs(self):
        read = dict.fromkeys(name for node in self.nodes for name in node.input if name)
        made = {node.name for node in self.nodes} | set(self.constants)
        return [name for name in read if name not in made]

    def feed(self, sample):
        return {name: self.values[name][sample] for name in self.inputs}

    @property
    def open_sizes(self):
        sizes = {size for name in self.inputs for size in sizes_of(self.values[name])}
        return sorted(size for size in sizes if not is_fixed(size))

    def dim_options(self):
        return [f"--dim={spell_dim(size)}={min(size)}..{max(size)}" for size in self.open_sizes]

    def model(self):
        shapes = {name: list(map(spell_dim, sizes_of(self.values[name]))) for name in self.inputs}
        return make_model(
            self.nodes,
            self.feed(0),
            self.outputs,
            constants=self.constants,
            shapes=shapes,
            opset=OPSET,
        )

    def pruned(self, outputs, without=()):
        """What `outputs` need, with inputs in place of the nodes that `without` names."""
        needed, nodes = set(outputs), []
        for node in reversed(self.nodes):
            if node.name in needed and node.name not in without:
                nodes.insert(0, node)
                needed.update(node.input)
        constants = {name: array for name, array in self.constants.items() if name in needed}
        return replace(self, nodes=nodes, constants=constants, outputs=list(outputs))

    def text(self):
        """Large constants are shown by their shapes alone."""
        lines = [f"{name} = input {sizes_of(self.values[name])}" for name in self.inputs]
        for name, array in self.constants.items():
            lines.append(
                f"{name} = {array.dtype} {array.tolist() if array.size < 9 else array.shape}"
            )
        return "\n".join(lines + [onnx.helper.printable_node(node) for node in self.nodes])
