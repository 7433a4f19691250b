"""PTX through LLVM. test_suites.py runs the same IR on the host."""

import random
import shutil
import subprocess

import onnx
import pytest

from support import contrib
from support.operator_cases import CASES, OWN_RULE_CASES
from support.oracle import assert_outputs_match, run_onnxruntime

ALL_CASES = CASES | {name: case for name, (case, _) in OWN_RULE_CASES.items()}
QUICK = ["float16-dense-64x96x80", *random.Random(0).sample(sorted(CASES), 3)]


def compile_case(tenon, name, target):
    contrib.install(tenon, "nvptx")
    model, _, dims = ALL_CASES[name].build()
    onnx.save(model, tenon.directory / "case.onnx")
    options = ["--target", target, "--dump-code", "code", *dims]
    process = tenon.ok("compile", "case.onnx", *options, env={"LD_DEBUG": "files"})
    assert "libtenon_nvptx_codegen.so" in process.stderr
    assert not any(library in process.stderr for library in ("libnvrtc", "libcuda.", "libnvvm"))
    return sorted((tenon.directory / "code").glob("*.ptx"))


@pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas comes with the CUDA toolkit")
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in ALL_CASES],
)
def test_ptxas_assembles_it(tenon, name, arch):
    (ptx,) = compile_case(tenon, name, f"nvptx -arch={arch}")
    assert f".target {arch}" in ptx.read_text()
    subprocess.run(["ptxas", f"-arch={arch}", ptx, "-o", ptx.with_suffix(".cubin")], check=True)


@pytest.mark.parametrize(
    ("target", "arch", "has_tensor_cores"),
    [
        ("llvm -mtriple=nvptx64", "sm_80", True),
        ("llvm -mtriple=nvptx64-nvidia-cuda -mcpu=sm_120", "sm_90", True),
        ("nvptx -arch=sm_90,sm_75", "sm_75", False),
    ],
)
def test_the_oldest_gpu_decides(tenon, target, arch, has_tensor_cores):
    (ptx,) = compile_case(tenon, "float16-dense-64x96x80", target)
    text = ptx.read_text()
    assert f".target {arch}" in text
    for instruction in ("mma.sync", "ldmatrix", "cp.async"):
        assert (instruction in text) == has_tensor_cores
    assert tenon.json("inspect", "case.tenon")["targets"][0]["device"] == "cuda"


def test_without_the_plugin_the_message_names_it(tenon):
    onnx.save(CASES["casts"].build()[0], tenon.directory / "case.onnx")
    process = tenon("compile", "case.onnx", "--target", "llvm -mtriple=nvptx64-nvidia-cuda")
    assert process.returncode == 3
    assert "install tenon-plugin-nvptx" in process.stderr


@pytest.mark.slow
def test_tf32_is_right_to_its_precision(tenon, run_on):
    model, inputs, _ = CASES["matmul-65x129x33"].build()
    (actual,) = run_on("nvptx -tf32=true", model, [inputs])
    assert ".tf32." in next((tenon.directory / "code").glob("*.ptx")).read_text()
    assert_outputs_match(actual, run_onnxruntime(model, inputs), tolerance=2e-3)
