"""Each kind of machine that the integer, bit and sparse kernels differ on."""

from dataclasses import dataclass

import onnx
import pytest

from support.aarch64 import LLVM_FOR_AARCH64, EmulatedTenon
from support.emulator import EMULATED
from support.oracle import run_tenon
from support.riscv64 import LLVM_FOR_RISCV, RiscvTenon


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
        return run_tenon(self.runner(tenon), "model.tenon", inputs)

    def runner(self, tenon):
        if self.qemu_cpu.startswith("rv64"):
            return RiscvTenon(tenon, self.qemu_cpu)
        return EmulatedTenon(tenon, self.qemu_cpu) if self.qemu_cpu else tenon


def _arm(cpu):
    return Machine(f"{LLVM_FOR_AARCH64} -mcpu={cpu}", qemu_cpu="max")


def sve(bits, attributes=""):
    target = f"{LLVM_FOR_AARCH64} -mcpu=neoverse-v1 -sve-bits={bits} {attributes}"
    return Machine(target, qemu_cpu=f"max,sve-default-vector-length={bits // 8}")


def riscv(bits):
    """With vectors of that length, or none."""
    if bits == 0:
        return Machine(LLVM_FOR_RISCV, qemu_cpu="rv64")
    # QEMU can spoil the lanes that an instruction leaves undefined.
    cpu = f"rv64,v=true,vlen={bits},rvv_ta_all_1s=true,rvv_ma_all_1s=true"
    return Machine(f"{LLVM_FOR_RISCV} -mattr=+v,+zvl{bits}b", qemu_cpu=cpu)


def _machine(name, machine, *, is_slow=False):
    return pytest.param(machine, id=name, marks=[pytest.mark.slow] if is_slow else [])


CPUS = [
    _machine("llvm", Machine("llvm -check-bounds=true")),
    _machine("arm-i8mm", _arm("neoverse-v1")),
    _machine("arm-dotprod", _arm("neoverse-n1"), is_slow=True),
    _machine("arm", _arm("cortex-a72"), is_slow=True),
    _machine("sve", sve(256), is_slow=True),
    _machine("riscv", riscv(128), is_slow=True),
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
