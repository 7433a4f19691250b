"""The environments that choose Vulkan's drivers and layers."""

import contextlib
import platform
from pathlib import Path

import pytest

LAVAPIPE_MANIFEST = Path(f"/usr/share/vulkan/icd.d/lvp_icd.{platform.machine()}.json")

# Whatever GPU the machine has. Mesa's layer would reorder the devices.
LAVAPIPE = {"VK_DRIVER_FILES": str(LAVAPIPE_MANIFEST), "NODEVICE_SELECT": "1"}
NO_DRIVER = {"VK_DRIVER_FILES": "/nonexistent.json"}

RECENT = Path(__file__).resolve().parents[2] / ".cache" / "lavapipe"
MATRICES = "vulkan -subgroup-size=8 -matrix-shape=8x8x8"


@contextlib.contextmanager
def on_a_recent_lavapipe(tenon):
    """Runs `tenon` on conda-forge's lavapipe, and requires that its layer finds no fault."""
    if not RECENT.exists():
        pytest.skip("conda-forge's lavapipe is absent; `make test-full PART=vulkan` installs it")
    log = tenon.directory / "recent.log"
    (driver,) = RECENT.glob("share/vulkan/icd.d/lvp_icd*.json")
    tenon.environment |= {
        "VK_DRIVER_FILES": str(driver),
        "LP_NATIVE_VECTOR_WIDTH": "256",
        "LD_LIBRARY_PATH": str(RECENT / "lib"),
        "VK_LAYER_PATH": str(RECENT / "share/vulkan/explicit_layer.d"),
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_KHRONOS_VALIDATION_LOG_FILENAME": str(log),
        "VK_KHRONOS_VALIDATION_REPORT_FLAGS": "error,warn",
        "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "true",
    }
    yield
    assert log.read_text() == ""
