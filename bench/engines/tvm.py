"""Apache TVM, untuned as Tenon is: its pipeline for CPUs, which fuses but has no schedules."""

import os
from pathlib import Path

from bench.engines.peer import Peer
from bench.engines.ports import Ports
from bench.tensors import Tensors

LIBRARY = "model.so"


def compile_with_tvm(model: Path, folder: Path) -> None:
    import onnx
    import tvm
    from tvm.relax.frontend.onnx import from_onnx

    loaded = onnx.load(model)
    Ports.of(loaded).save(folder)
    cpu = tvm.target.codegen.llvm_get_system_cpu()
    target = tvm.target.Target({"kind": "llvm", "mcpu": cpu})
    module = tvm.relax.transform.DecomposeOpsForInference()(from_onnx(loaded))
    built = tvm.compile(module, target, relax_pipeline=tvm.relax.get_default_pipeline(target))
    built.export_library(str(folder / LIBRARY))


class TvmSession:
    def __init__(self, folder: Path, inputs: Tensors, threads: int) -> None:
        os.environ["TVM_NUM_THREADS"] = str(threads)
        import tvm

        self._ports = Ports.load(folder)
        module = tvm.runtime.load_module(str(folder / LIBRARY))
        self._machine = tvm.relax.VirtualMachine(module, tvm.cpu())
        self._main = self._machine["main"]
        self._arguments = [tvm.runtime.tensor(inputs[name]) for name in self._ports.inputs]

    def outputs(self) -> Tensors:
        results = self._ports.name_results(self._main(*self._arguments))
        return {name: tensor.numpy() for name, tensor in results.items()}

    def run(self) -> None:
        self._main(*self._arguments)


TVM = Peer("TVM", "apache-tvm", TvmSession, compile_with_tvm)
