"""Each kind of machine that the integer, bit and sparse kernels differ on."""

from dataclasses import dataclass

import onnx
import pytest

from support.aarch64 import LLVM_FOR_AARCH64, EmulatedTenon
from support.emulator import EMULATED
from support.oracle import run_tenon


@dataclass(frozen=True)
class Machine:
    target: str = ""
    qemu_cpu: str = ""
    mock: str = ""

    def run(self, tenon, model, inputs, *options):
        """Leaves the artifact as model.tenon."""
        target = EMULATED[self.mock].install(tenon) if self.mock else self.target
        onnx.save(model, tenon.directory / "model.onnx")
        tenon.ok("compile", "model.onnx", "--target", target, *options)
        runner = EmulatedTenon(tenon, self.qemu_cpu) if self.qemu_cpu else tenon
        return run_tenon(runner, "model.tenon", inputs)


def _arm(cpu):
    return Machine(f"{LLVM_FOR_AARCH64} -mcpu={cpu}", qemu_cpu="max")


def _machine(name, machine, *, is_slow=False):
    return pytest.param(machine, id=name, marks=[pytest.mark.slow] if is_slow else [])


CPUS = [
    _machine("llvm", Machine("llvm -check-bounds=true")),
    _machine("arm-i8mm", _arm("neoverse-v1")),
    _machine("arm-dotprod", _arm("neoverse-n1"), is_slow=True),
    _machine("arm", _arm("cortex-a72"), is_slow=True),
    _machine("avx2", Machine("llvm -mcpu=haswell"), is_slow=True),
    _machine("sse2", Machine("llvm -mcpu=x86-64"), is_slow=True),
]
GPUS = [
    _machine("opencl", Machine("opencl"), is_slow=True),
    _machine("vulkan", Machine("vulkan")),
    *(
        _machine(name, Machine(mock=name), is_slow=True)
        for name in ("cuda", "rocm-wave64", "metal")
    ),
]
on_every_machine = pytest.mark.parametrize("machine", [*CPUS, *GPUS])


def kernel_labels(tenon):
    steps = tenon.json("inspect", "model.tenon")["steps"]
    return [step["label"] for step in steps if step["kind"] == "launch"]
