"""The environment in which tests/support/emulator stands in for the vendors' libraries."""

import os
from dataclasses import dataclass
from pathlib import Path

STAND_IN_COMPILERS = Path(__file__).resolve().parent / "emulator" / "bin"


def stand_ins(tenon_binary, *devices):
    """`devices` are the architectures of the GPUs that the driver finds; by default it has one."""
    folder = tenon_binary.parent.parent / "tests/support/emulator"
    assert (folder / "libcuda.so.1").exists(), "run `make test`, which builds the stand-ins"
    environment = {
        "LD_LIBRARY_PATH": str(folder),
        "PATH": f"{STAND_IN_COMPILERS}{os.pathsep}{os.environ['PATH']}",
    }
    if devices:
        environment["EMULATOR_DEVICES"] = " ".join(devices)
    return environment


@dataclass(frozen=True)
class Emulated:
    """A target, and the GPU that it runs on."""

    target: str
    device: str

    def install(self, tenon):
        """Makes `tenon` see this GPU alone, and returns the target."""
        tenon.environment |= stand_ins(tenon.binary, self.device)
        return self.target


EMULATED = {
    "cuda": Emulated("cuda -arch=sm_80", "sm_80"),
    "rocm-wave64": Emulated("rocm -arch=gfx90a", "gfx90a"),
    "rocm-wave32": Emulated("rocm -arch=gfx1100", "gfx1100"),
    # The default chips share kernels that shuffle among 32 threads, here half a wavefront.
    "rocm-half-wave": Emulated("rocm", "gfx942"),
    "metal": Emulated("metal", "apple7"),
}
