"""The benchmark's eight models, compiled by NVRTC."""

import pytest

from bench.catalog import BENCHMARK_MODELS
from support.nvidia_code import local_memory_of_kernels, needs_nvrtc


@needs_nvrtc
@pytest.mark.slow
@pytest.mark.parametrize("model", BENCHMARK_MODELS.values(), ids=list(BENCHMARK_MODELS))
@pytest.mark.parametrize("tf32", ["false", "true"], ids=["fp32", "tf32"])
def test_every_kernel_compiles_and_spills_no_register(tenon, compile_cached, model, tf32):
    target = f"cuda -arch=sm_80,sm_90 -tf32={tf32}"
    artifact = compile_cached(model, "--target", target, "--dump-code", "code")
    assert list(tenon.json("inspect", artifact)["placement"]) == ["cuda"]
    (source,) = (tenon.directory / "code").glob("*.cu")
    for arch in ("sm_80", "sm_90"):
        (log,) = (tenon.directory / "code").glob(f"*{arch}.log")
        kernels = local_memory_of_kernels(log)
        assert len(kernels) == source.read_text().count("__global__") > 0
        assert not {name: sizes for name, sizes in kernels.items() if any(sizes)}, arch
