"""IREE on the CPU, at its highest level of optimisation and with packed weights."""

from pathlib import Path

from bench.engines.peer import Peer
from bench.engines.ports import Ports
from bench.tensors import Tensors

MODULE = "model.vmfb"


def compile_with_iree(model: Path, folder: Path) -> None:
    import onnx
    from iree.compiler import compile_file, ir
    from iree.compiler.extras import onnx_importer

    loaded = onnx.shape_inference.infer_shapes(onnx.load(model), data_prop=True)
    loaded.graph.name = "main"
    Ports.of(loaded).save(folder)
    info = onnx_importer.ModelInfo(loaded)
    module = info.create_module(context=ir.Context()).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    imported = folder / "model.mlirbc"
    with imported.open("wb") as file:
        module.write_bytecode(file)
    options = [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=host",
        "--iree-opt-level=O3",
        "--iree-opt-data-tiling",
        # A transformer's layer norm needs more stack than IREE allows by default.
        "--iree-llvmcpu-fail-on-out-of-bounds-stack-allocation=false",
    ]
    compile_file(str(imported), output_file=str(folder / MODULE), extra_args=options)
    imported.unlink()


class IreeSession:
    def __init__(self, folder: Path, inputs: Tensors, threads: int) -> None:
        from iree import runtime

        runtime.flags.parse_flags(
            f"--task_topology_group_count={threads}", f"--task_worker_stack_size={2**23}"
        )
        config = runtime.Config("local-sync" if threads == 1 else "local-task")
        module = runtime.VmModule.mmap(config.vm_instance, str(folder / MODULE))
        self._ports = Ports.load(folder)
        self._main = runtime.load_vm_module(module, config)["main"]
        self._arguments = [
            runtime.asdevicearray(config.device, inputs[name]) for name in self._ports.inputs
        ]

    def outputs(self) -> Tensors:
        results = self._ports.name_results(self._main(*self._arguments))
        return {name: tensor.to_host().copy() for name, tensor in results.items()}

    def run(self) -> None:
        self._main(*self._arguments)


IREE = Peer("IREE", "iree-base-compiler", IreeSession, compile_with_iree)
