"""The benchmark's eight models, compiled by clang for AMD's chips."""

import pytest

from bench.catalog import BENCHMARK_MODELS
from support.amd_code import kernels_in

CHIPS = ["gfx90a", "gfx942", "gfx1100"]


@pytest.mark.slow
@pytest.mark.parametrize("model", BENCHMARK_MODELS.values(), ids=list(BENCHMARK_MODELS))
def test_every_kernel_compiles_and_spills_no_register(tenon, compile_cached, model):
    artifact = compile_cached(model, "--target", "rocm", "--dump-code", "code")
    assert list(tenon.json("inspect", artifact)["placement"]) == ["rocm"]
    for chip in CHIPS:
        (code_object,) = (tenon.directory / "code").glob(f"*{chip}.hsaco")
        kernels = kernels_in(code_object)
        assert kernels
        for field in ("vgpr_spill_count", "sgpr_spill_count", "private_segment_fixed_size"):
            assert not [kernel for kernel in kernels if kernel[field] != 0], (chip, field)
