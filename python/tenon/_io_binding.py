"""ONNX Runtime's IOBinding: inputs and outputs that stay where they are from run to run."""

from collections.abc import Sequence
from typing import Any

from tenon._errors import InputError
from tenon._ort_value import ElementType, OrtDevice, OrtValue, tensor_at, unwrapped


class IOBinding:
    """A run reads and writes the bound memory itself, on the host or on a CUDA device."""

    __module__ = "tenon"

    def __init__(self, session: object) -> None:
        self._inputs: dict[str, Any] = {}
        # The caller's memory, or else where a run is to allocate it.
        self._outputs: dict[str, OrtValue | OrtDevice] = {}
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: object) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = unwrapped(ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        device = OrtDevice.make(device_type, device_id)
        self._inputs[name] = tensor_at(buffer_ptr, shape, element_type, device)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        device = OrtDevice.make(device_type, device_id)
        if buffer_ptr is None:
            self._outputs[name] = device
        elif element_type is None or shape is None:
            raise InputError(
                f"the memory for the output '{name}' needs an element_type and a shape"
            )
        else:
            self._outputs[name] = OrtValue(tensor_at(buffer_ptr, shape, element_type, device))

    def get_outputs(self) -> list[OrtValue]:
        """Returns the last run's, in the order in which they were bound."""
        return list(self._results)

    def get_outputs_as_ortvaluevector(self) -> list[OrtValue]:
        return self.get_outputs()

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [each.numpy().copy() if each.is_tensor() else each._held for each in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results = []

    def synchronize_inputs(self) -> None:
        """Binding starts no copy, so there is nothing to wait for."""

    def synchronize_outputs(self) -> None:
        """A run has written its outputs when it returns."""

    def _rooms(self) -> dict[str, Any]:
        """Returns the outputs as a Runner takes them."""
        return {
            name: None if isinstance(room, OrtDevice) else room._held
            for name, room in self._outputs.items()
            if isinstance(room, OrtValue) or room.name != "cpu"
        }
