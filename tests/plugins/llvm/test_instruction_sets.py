"""One artifact for x86-64-v4, v3 and v2, with one copy of the weights."""

import platform

import numpy as np
import onnx
import pytest

from support.cli import Tenon
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="it runs x86-64 code")

LEVELS = ("v4", "v3", "v2")
INPUTS = {
    "image": random_tensor(1, 40, 14, 14),
    "rows": random_tensor(23, 1500),
    "bytes": np.arange(9 * 70, dtype=np.uint8).reshape(9, 70),
}


def layers():
    """Each kind of convolution, a depth of several chunks, ragged panels, and integers."""
    nodes = [
        node("Conv", ["image", "filters"], ["same"], pads=[1] * 4),
        node("Conv", ["same", "strided filters"], ["strided"], strides=[2, 2]),
        node("Conv", ["strided", "grouped filters"], ["grouped"], group=7),
        node("MatMul", ["rows", "deep"], ["hidden"]),
        node("MatMul", ["hidden", "narrow"], ["scores"]),
        node("MatMulInteger", ["bytes", "integers"], ["sums"]),
    ]
    constants = {
        "filters": random_tensor(72, 40, 3, 3),
        "strided filters": random_tensor(56, 72, 3, 3),
        "grouped filters": random_tensor(56, 8, 3, 3),
        "deep": random_tensor(1500, 600),
        "narrow": random_tensor(600, 5),
        "integers": (random_tensor(70, 50) * 15).clip(-60, 60).astype(np.int8),
    }
    return make_model(nodes, INPUTS, ["grouped", "scores", "sums"], constants=constants)


@pytest.fixture(scope="module")
def artifact(tenon_binary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("levels")
    onnx.save(layers(), folder / "model.onnx")
    (folder / "tenon.toml").write_text(f"variants = {[[f'x86-64/{level}'] for level in LEVELS]}")
    Tenon(tenon_binary, folder, folder).ok("compile", "model.onnx")
    return folder / "model.tenon"


def test_the_levels_share_one_copy_of_the_weights(tenon, artifact):
    described = tenon.json("inspect", artifact)
    variants = described["variants"]
    features = [set(*variant["requires"]["features"].values()) for variant in variants]
    assert [("avx512f" in each, "avx2" in each) for each in features] == [
        (True, True),
        (False, True),
        (False, False),
    ]
    for variant in variants:
        assert any("winograd" in step["label"] for step in variant["steps"])
    # The rest is three variants' code and metadata, and padding to pages.
    weights = variants[1]["constant_bytes"]
    assert {variant["constant_bytes"] for variant in variants} == {weights}
    assert described["file_bytes"] < 1.05 * weights


class EmulatedCpu(Tenon):
    def __init__(self, native, cpu):
        super().__init__("qemu-x86_64", native.directory, native.environment["HOME"])
        self.command = ("-cpu", cpu, native.binary)

    def __call__(self, *arguments, **keywords):
        return super().__call__(*self.command, *arguments, **keywords)


@pytest.mark.parametrize("level", LEVELS)
def test_each_level_computes_the_same(tenon, artifact, level):
    variant = ("--variant", LEVELS.index(level))
    if "this CPU lacks" in (refusal := tenon("bench", artifact, "--repeat", 1, *variant).stderr):
        pytest.skip(f"{level} is only compiled: {refusal}")
    actual = run_tenon(tenon, artifact, INPUTS, *variant)
    assert_outputs_match(actual, run_onnxruntime(layers(), INPUTS))


@pytest.mark.unsanitized("QEMU runs out of memory on the sanitizer's shadow")
def test_a_cpu_without_avx_falls_back_to_v2(tenon, artifact):
    actual = run_tenon(EmulatedCpu(tenon, "Nehalem"), artifact, INPUTS)
    assert_outputs_match(actual, run_onnxruntime(layers(), INPUTS))
