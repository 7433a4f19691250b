"""The standard onnx.backend interface. It needs the package `onnx`.

onnx.backend.test.BackendTest(tenon.backend, __name__)
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from tenon._errors import InputError, UnavailableError
from tenon._providers import get_available_providers
from tenon._session import InferenceSession

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]

# A keyword argument of InferenceSession.
Option: TypeAlias = Any


# ONNX's test runner asks for each of its tests.
@functools.cache
def _has_cuda() -> bool:
    return "CUDAExecutionProvider" in get_available_providers()


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._input_names = [each.name for each in session.get_inputs()]
        self._results = base.namedtupledict(
            "Outputs", [each.name for each in session.get_outputs()]
        )

    def run(self, inputs: object, **kwargs: object) -> tuple[Any, ...]:
        """Takes a list, a dict or the only input. The results can be indexed by name too."""
        if not isinstance(inputs, Mapping):
            listed = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(listed) != len(self._input_names):
                raise InputError(f"the model takes {self._input_names}, not {len(listed)} inputs")
            inputs = dict(zip(self._input_names, listed, strict=True))
        return self._results(*self._session.run(None, inputs))


class Backend(base.Backend):
    """The device "CPU" stands for the configured targets, and "CUDA:N" for that GPU."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        kind = device.partition(":")[0]
        return kind == "CPU" or (kind == "CUDA" and _has_cuda())

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Option) -> BackendRep:
        """Takes the keywords of InferenceSession, and uses its cache only if they ask for it."""
        if not cls.supports_device(device):
            raise UnavailableError(f"the device '{device}' cannot be used on this machine")
        options: dict[str, Any] = {"cache": False}
        if (parsed := base.Device(device)).type == base.DeviceType.CUDA:
            options["target"] = {"kind": "cuda", "device": parsed.device_id}
        # ONNX's test runner passes its tolerances on.
        options |= {key: value for key, value in kwargs.items() if key not in ("atol", "rtol")}
        return BackendRep(InferenceSession(model, **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Sequence[Any] | Mapping[str, Any],
        device: str = "CPU",
        outputs_info: object = None,
        **kwargs: Option,
    ) -> tuple[Any, ...]:
        """Runs one node, of the newest opset unless `opset_version` is given."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        arrays = {name: np.asarray(value) for name, value in inputs.items()}
        graph = helper.make_graph(
            [node],
            node.op_type,
            inputs=[
                helper.make_tensor_value_info(
                    name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
                )
                for name, array in arrays.items()
            ],
            outputs=[helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        opset = helper.make_opsetid("", kwargs.pop("opset_version", onnx.defs.onnx_opset_version()))
        model = helper.make_model(graph, opset_imports=[opset])
        return cls.run_model(model, arrays, device, **kwargs)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
