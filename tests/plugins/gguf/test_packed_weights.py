"""Every type of weights on every target, against NumPy on what the gguf package decodes."""

import platform

import numpy as np
import pytest

from support.aarch64 import LLVM_FOR_AARCH64, EmulatedTenon
from support.emulator import EMULATED
from support.gguf_models import TYPES, RandomModel, assert_close, random_tokens
from support.oracle import run_tenon

EXACT = 2e-5
# Rounding to 8 bits costs each product about 0.5%.
ROUNDED = 0.05
only_on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="it runs x86-64 code")


@pytest.fixture(scope="module")
def every_type():
    return RandomModel(TYPES, layers=3)


def check(tenon, model, target, tolerance, runner=None):
    """One token takes other kernels than several, and 41 or 101 rows fill no whole tile."""
    model.write(tenon.directory / "model.gguf")
    tenon.ok("compile", "model.gguf", "--target", target, "--dim", "cache_bits=32")
    for count in (1, 3, 101) if target.startswith("llvm") else (1, 11, 41):
        inputs = {"tokens": random_tokens(count), "rows": np.arange(count)}
        actual = run_tenon(runner or tenon, "model.tenon", inputs)["logits"]
        assert_close(actual, model.logits(inputs["tokens"]), tolerance)
    return tenon.ok("inspect", "model.tenon").stdout


def test_float_activations_are_exact(tenon, every_type):
    shown = check(tenon, every_type, "llvm -activations=float -check-bounds=true", EXACT)
    assert "int8" not in shown


@only_on_x86
@pytest.mark.parametrize("cpu", ["native", pytest.param("x86-64-v2", marks=pytest.mark.slow)])
def test_int8_activations_are_close_and_shown(tenon, every_type, cpu):
    shown = check(tenon, every_type, f"llvm -mcpu={cpu} -check-bounds=true", ROUNDED)
    assert "int8 activations" in shown


@pytest.mark.parametrize(
    ("features", "instruction", "tolerance"),
    [
        pytest.param("+neon", "fmla", EXACT, marks=pytest.mark.slow),
        pytest.param("+dotprod", "sdot", ROUNDED, marks=pytest.mark.slow),
        ("+dotprod,+i8mm", "smmla", ROUNDED),
    ],
)
def test_aarch64_under_qemu(tenon, features, instruction, tolerance):
    model = RandomModel(("Q4_0", "Q8_0", "Q6_K", "IQ4_NL", "Q5_K"))
    target = f"{LLVM_FOR_AARCH64} -mattr={features}"
    check(tenon, model, target, tolerance, EmulatedTenon(tenon, "max"))
    assert instruction in assembly(tenon, target)


def assembly(tenon, target):
    tenon.ok("compile", "model.gguf", "--target", target, "--dump-code", "code")
    return "".join(path.read_text() for path in tenon.directory.glob("code/*.s"))


@only_on_x86
@pytest.mark.slow
@pytest.mark.parametrize(
    ("cpu", "instruction"),
    [("skylake-avx512", "vpmaddubsw"), ("cascadelake", "vpdpbusd"), ("alderlake", "vpdpbusd")],
)
def test_wider_x86(tenon, every_type, cpu, instruction):
    every_type.write(tenon.directory / "model.gguf")
    assert instruction in assembly(tenon, f"llvm -mcpu={cpu}")
    if "this CPU lacks" in (refusal := tenon("bench", "model.tenon", "--repeat", 1).stderr):
        pytest.skip(f"{cpu} is only compiled: {refusal}")
    check(tenon, every_type, f"llvm -mcpu={cpu}", ROUNDED)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["c", "opencl", "vulkan", *EMULATED])
def test_other_targets(tenon, every_type, name):
    target = EMULATED[name].install(tenon) if name in EMULATED else name
    if name.startswith(("cuda", "rocm")):
        target += " -activations=float"
    assert "activations" not in check(tenon, every_type, target, EXACT)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cuda", "rocm-wave64", "rocm-wave32"])
def test_many_rows_go_to_a_matrix_unit_and_that_is_shown(tenon, name):
    model = RandomModel(("Q4_0", "Q8_0", "Q6_K", "IQ4_NL", "Q5_K", "F16"))
    assert "bfloat16 activations" in check(tenon, model, EMULATED[name].install(tenon), 0.02)


def test_many_rows_are_multiplied_in_tiles_on_a_gpu(tenon):
    target = f"{EMULATED['cuda'].install(tenon)} -activations=float"
    check(tenon, RandomModel(("Q4_0", "Q5_K")), target, EXACT)


def test_a_target_without_the_kernels_runs_their_bodies(tenon):
    check(tenon, RandomModel(("Q4_K", "IQ4_NL", "BF16", "Q5_1")), "c", EXACT)


def test_weights_stay_packed_and_a_tied_embedding_is_stored_once(tenon):
    path = RandomModel(("Q4_0",), width=1024, heads=8, hidden=32, tied=True).write(
        tenon.directory / "model.gguf"
    )
    tenon.ok("compile", path)
    assert tenon.json("inspect", "model.tenon")["constant_bytes"] < 1.03 * path.stat().st_size


def test_verify_takes_a_language_model(tenon):
    RandomModel().write(tenon.directory / "model.gguf")
    np.savez(tenon.directory / "inputs.npz", tokens=random_tokens(5), rows=[-1])
    tenon.ok("verify", "model.gguf", "-i", "inputs.npz")
