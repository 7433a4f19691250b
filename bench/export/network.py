"""A PyTorch module with a sample call, and its export to ONNX."""

import inspect
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from bench.catalog import Exporter
from bench.tensors import Tensors

OPSET = 18


@dataclass(frozen=True)
class Network:
    module: torch.nn.Module
    inputs: Tensors  # In the order of the module's positional parameters.
    output_names: list[str]
    # For each input that has any, the names of the axes whose sizes are left open.
    open_axes: dict[str, dict[int, str]] = field(default_factory=dict)

    def arguments(self) -> tuple[torch.Tensor, ...]:
        return tuple(torch.from_numpy(array) for array in self.inputs.values())

    def batched(self, batch: int) -> "Network":
        """Repeats the one sample. Each copy of the first input is shifted, so that all differ."""
        inputs = {name: np.repeat(array, batch, axis=0) for name, array in self.inputs.items()}
        for shift, sample in enumerate(next(iter(inputs.values()))):
            sample[...] = np.roll(sample, shift, axis=-1)
        return replace(self, inputs=inputs)

    def opened(self) -> "Network":
        """Leaves open the batch, the length of a text, and the sides of an image if it can."""
        image = {0: "batch"}
        if not hasattr(self.module, "pos_embed"):
            image |= {2: "height", 3: "width"}
        axes = {
            name: image if array.ndim == 4 else {0: "batch", 1: "length"}
            for name, array in self.inputs.items()
        }
        # Dynamo would take a batch of 1 for fixed.
        return replace(self.batched(2), open_axes=axes)

    def export(self, path: Path, exporter: Exporter = "dynamo") -> None:
        """Writes the model. Dynamo puts its weights beside it, as `path`.data."""
        torch.onnx.export(
            self.module.eval(),
            self.arguments(),
            path,
            input_names=list(self.inputs),
            output_names=self.output_names,
            opset_version=OPSET,
            external_data=True,
            verbose=False,
            dynamo=exporter == "dynamo",
            dynamic_axes=self.open_axes if exporter == "torchscript" else None,
            dynamic_shapes=self._dynamic_shapes() if exporter == "dynamo" else None,
        )

    def _dynamic_shapes(self) -> tuple[object, ...] | None:
        if not self.open_axes:
            return None
        shapes = tuple(self.open_axes.get(name) for name in self.inputs)
        takes_any_number = self.module.forward.__code__.co_flags & inspect.CO_VARARGS
        return (shapes,) if takes_any_number else shapes


def randomize(module: torch.nn.Module) -> None:
    """Redraws every parameter, at a scale that keeps activations and attention scores near one."""
    for layer in module.modules():
        for name, parameter in layer.named_parameters(recurse=False):
            if name != "weight":
                parameter.normal_(std=0.2)
            elif parameter.dim() == 1:
                parameter.uniform_(0.5, 1.5)
            else:
                fan_in = parameter[0].numel()
                parameter.normal_(std=fan_in**-0.5)
