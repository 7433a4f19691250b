"""OpenVINO on the CPU, set for latency."""

import sys
from pathlib import Path

from bench.engines.peer import Peer
from bench.tensors import Tensors


class OpenVinoSession:
    def __init__(self, path: Path, inputs: Tensors, threads: int) -> None:
        # Where this package is installed, importing OpenVINO reports its use.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            # The default is bfloat16 or float16 on a CPU that has them.
            "INFERENCE_PRECISION_HINT": "f32",
        }
        self._model = openvino.Core().compile_model(str(path), "CPU", settings)
        used = self._model.get_property("INFERENCE_NUM_THREADS")
        if used != threads:
            raise ValueError(f"it would use {used} threads, not {threads}")
        self._request = self._model.create_infer_request()
        for name, array in inputs.items():
            self._request.set_tensor(name, openvino.Tensor(array))

    def outputs(self) -> Tensors:
        return {port.any_name: array for port, array in self._request.infer().items()}

    def run(self) -> None:
        self._request.infer(share_outputs=True)


OPENVINO = Peer("OpenVINO", "openvino", OpenVinoSession)
