"""ONNX Runtime on the CPU, at its best: every optimisation, spinning threads, bound buffers."""

from functools import partial
from pathlib import Path

import onnxruntime

from bench.catalog import Model
from bench.engines.worker import WorkerRunner
from bench.tensors import Tensors, load_tensors


class OnnxRuntimeSession:
    def __init__(self, path: Path, inputs: Tensors, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(
            str(path), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = inputs
        self._outputs: Tensors = {}
        self._binding: onnxruntime.IOBinding | None = None

    def outputs(self) -> Tensors:
        names = [output.name for output in self._session.get_outputs()]
        self._outputs = dict(zip(names, self._session.run(names, self._inputs), strict=True))
        self._binding = None
        return self._outputs

    def run(self) -> None:
        if self._binding is None:
            self._binding = self._bind()
        self._session.run_with_iobinding(self._binding)

    def _bind(self) -> onnxruntime.IOBinding:
        """Bound buffers keep Python's conversions and the outputs' allocation out of the time."""
        binding = self._session.io_binding()
        for name, array in self._inputs.items():
            binding.bind_cpu_input(name, array)
        for name, array in self._outputs.items():
            binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        return binding


class OnnxRuntimeEngine:
    name = "ONNX Runtime"

    def version(self) -> str:
        return str(onnxruntime.__version__)

    def prepare(self, model: Model, threads: int, scratch: Path) -> WorkerRunner:
        inputs = load_tensors(model.inputs_path)
        return WorkerRunner(partial(OnnxRuntimeSession, model.onnx_path, inputs, threads))
