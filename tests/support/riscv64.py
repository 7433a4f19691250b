"""The runtime-only build for riscv64, under QEMU."""

import pytest

from support.aarch64 import ROOT
from support.cli import Tenon

LLVM_FOR_RISCV = "llvm -mtriple=riscv64-linux-gnu"
QEMU = ROOT / ".cache" / "qemu" / "usr" / "bin" / "qemu-riscv64"
PROGRAM = ROOT / "build-riscv64" / "bin" / "tenon"


class RiscvTenon(Tenon):
    """In the folders of a native `tenon`."""

    def __init__(self, native, cpu):
        super().__init__(QEMU, native.directory, native.environment["HOME"])
        if not QEMU.is_file() or not PROGRAM.is_file():
            pytest.fail("the build for RISC-V does not exist: run `make riscv-test-build`", False)
        self.options = ["-cpu", cpu, "-L", ROOT / ".cache" / "riscv64-debian-13"]

    def __call__(self, *arguments, **keywords):
        return super().__call__(*self.options, PROGRAM, *arguments, **keywords)
