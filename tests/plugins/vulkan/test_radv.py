"""What a real GPU's shader compiler makes of the kernels. RADV's null device runs nothing."""

import platform
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.onnx_models import make_model, node

RADV = Path(f"/usr/share/vulkan/icd.d/radeon_icd.{platform.machine()}.json")
PRODUCT = node("MatMul", ["a", "b"], ["y"]), [1024, 1024]
WORK = {
    "float32": (*PRODUCT, np.float32),
    "float16": (*PRODUCT, np.float16),
    "attention": (node("Attention", list("qkv"), ["y"]), [1, 8, 512, 64], np.float32),
}


@pytest.mark.skipif(not RADV.exists(), reason="RADV is absent; install mesa-vulkan-drivers")
@pytest.mark.parametrize("name", WORK)
def test_navi_21_compiles_a_kernel_without_spills(tenon, name):
    operation, shape, dtype = WORK[name]
    inputs = dict.fromkeys(operation.input, np.zeros(shape, dtype))
    onnx.save(make_model([operation], inputs, opset=23), tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "--target", "vulkan -fp16")
    null_device = {
        "VK_DRIVER_FILES": RADV,
        "RADV_FORCE_FAMILY": "navi21",
        "RADV_DEBUG": "shaderstats,nocache",
    }
    # It fails at its first fence, after the kernels are loaded.
    process = tenon("bench", "model.tenon", "--repeat", 1, env=null_device)
    spills = re.findall(r"^(?:Spilled VGPRs|Scratch size): (\d+)", process.stderr, re.MULTILINE)
    assert set(spills) == {"0"}, process.stderr
