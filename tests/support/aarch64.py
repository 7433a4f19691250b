"""The runtime-only build for aarch64, under QEMU."""

import os
from pathlib import Path

import pytest

from support.cli import Tenon

ROOT = Path(__file__).resolve().parents[2]
LLVM_FOR_AARCH64 = "llvm -mtriple=aarch64-linux-gnu"
COMPUTE_LIBRARY = f"compute-library, {LLVM_FOR_AARCH64}"
# The C and C++ libraries of Debian's cross compiler, and the packages that the build unpacked.
SYSTEM_ROOT = Path("/usr/aarch64-linux-gnu")
LIBRARY_FOLDERS = [
    ROOT / ".cache" / "aarch64" / folder / "aarch64-linux-gnu" for folder in ("lib", "usr/lib")
]


class EmulatedTenon(Tenon):
    """$TENON_AARCH64_BIN, or else the tests' own build, in the folders of a native `tenon`.

    $TENON_AARCH64_ROOT is the system root of another release of Debian that it was built for.
    """

    def __init__(self, native, cpu="cortex-a72", library_folders=LIBRARY_FOLDERS):
        super().__init__("qemu-aarch64", native.directory, native.environment["HOME"])
        default = ROOT / "build-aarch64-tests" / "bin" / "tenon"
        self.program = Path(os.environ.get("TENON_AARCH64_BIN", default)).absolute()
        if not self.program.is_file():
            pytest.fail(f"{self.program} does not exist: run `make test`", False)
        search_path = ":".join(map(str, library_folders))
        libraries = ["-L", SYSTEM_ROOT, "-E", f"LD_LIBRARY_PATH={search_path}"]
        if root := os.environ.get("TENON_AARCH64_ROOT"):
            libraries = ["-L", Path(root).absolute()]
        self.options = ["-cpu", cpu, *libraries]

    def __call__(self, *arguments, **keywords):
        return super().__call__(*self.options, self.program, *arguments, **keywords)
