"""What the real clang makes of the generated HIP."""

import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest

from support.amd_code import kernels_in
from support.onnx_models import make_model, node, random_tensor


@pytest.fixture
def softmax(tenon):
    model = make_model([node("Softmax", ["x"], ["y"])], {"x": random_tensor(4, 1024)})
    onnx.save(model, tenon.directory / "model.onnx")
    return "model.onnx"


def dumps(tenon, model, target, folder="code"):
    """Compiles, and returns the dumped files by the end of their names."""
    tenon.ok("compile", model, "--target", target, "--dump-code", folder)
    return {path.name.split("-")[-1]: path for path in (tenon.directory / folder).iterdir()}


def test_one_source_serves_both_sizes_of_wavefront(tenon, softmax):
    code = dumps(tenon, softmax, "rocm")
    for chip, size in {"gfx90a": 64, "gfx942": 64, "gfx1100": 32}.items():
        assert [kernel["wavefront_size"] for kernel in kernels_in(code[f"{chip}.hsaco"])] == [size]
    assert ", 16u);" in code["kernels.hip"].read_text()
    assert ", 32u);" not in code["kernels.hip"].read_text()


@pytest.mark.parametrize(
    ("preset", "chip", "wide"),
    [("mi250", "gfx90a", True), ("mi300x", "gfx942", True), ("rx7900xtx", "gfx1100", False)],
)
def test_a_preset_shuffles_across_its_chips_whole_wavefront(tenon, softmax, preset, chip, wide):
    code = dumps(tenon, softmax, f"amd/{preset}")
    assert set(code) == {"kernels.hip", f"{chip}.hsaco"}
    assert (", 32u);" in code["kernels.hip"].read_text()) == wide


def test_clangs_own_tool_reads_the_bundle(tenon, softmax):
    if shutil.which("clang-offload-bundler-19") is None:
        pytest.skip("clang-offload-bundler-19 is absent; install clang-tools-19")
    code = dumps(tenon, softmax, "rocm -arch=gfx90a,gfx1100")
    artifact = (tenon.directory / "model.tenon").read_bytes()
    (tenon.directory / "bundle").write_bytes(artifact[artifact.index(b"__CLANG_OFFLOAD") :])
    for chip in ("gfx90a", "gfx1100"):
        command = "clang-offload-bundler-19 --unbundle --type=o --input=bundle --output=object"
        target = f"--targets=hipv4-amdgcn-amd-amdhsa--{chip}"
        subprocess.run([*command.split(), target], cwd=tenon.directory, check=True)
        assert (tenon.directory / "object").read_bytes() == code[f"{chip}.hsaco"].read_bytes()


def test_compiling_is_reproducible_and_leaves_no_files(tenon, softmax):
    scratch = tenon.directory / "a folder; $(false)"
    scratch.mkdir()
    tenon.ok("compile", softmax, "--target", "amd/mi250", "-o", "a.tenon", env={"TMPDIR": scratch})
    tenon.ok("compile", softmax, "--target", "amd/mi250", "-o", "b.tenon")
    assert (tenon.directory / "a.tenon").read_bytes() == (tenon.directory / "b.tenon").read_bytes()
    assert list(scratch.iterdir()) == []


def test_arithmetic_of_every_type_needs_no_device_library(tenon):
    operators = {
        "float32": "Sqrt Floor Ceil Round Abs Exp Log Tanh Erf Sin Cos Div Pow Max",
        "float64": "Sqrt Floor Ceil Round Abs Div Max",
        **dict.fromkeys(["int8", "uint16", "int32", "int64", "uint64"], "Div Mod Min Mul"),
    }
    inputs, nodes = {}, []
    for dtype, names in operators.items():
        inputs[dtype] = np.ones(8, dtype)
        last = dtype
        for name in names.split():
            operands = (
                [last, dtype] if name in ("Div", "Mod", "Pow", "Min", "Max", "Mul") else [last]
            )
            last = f"{dtype} {name}"
            nodes.append(node(name, operands, [last]))
        nodes.append(node("Cast", [last], [f"{dtype} result"], to=onnx.TensorProto.FLOAT))
    nodes.append(node("Sum", [f"{dtype} result" for dtype in operators], ["y"]))
    onnx.save(make_model(nodes, inputs), tenon.directory / "model.onnx")
    for name, path in dumps(tenon, "model.onnx", "rocm").items():
        if name.endswith(".hsaco"):
            symbols = subprocess.check_output(["llvm-nm-19", "--dynamic", path], text=True)
            assert " T kernel_0" in symbols
            assert " U " not in symbols


def test_a_missing_compiler_names_its_package(tenon, softmax):
    process = tenon("compile", softmax, "--target", "rocm", env={"PATH": tenon.directory})
    assert process.returncode == 3
    assert "install the packages clang-19 and lld-19" in process.stderr
    listed = {each["name"]: each for each in tenon.json("targets", env={"PATH": tenon.directory})}
    assert not listed["rocm"]["can_compile"]
    assert "install the packages clang-19 and lld-19" in listed["rocm"]["reason"]


@pytest.mark.parametrize("place", ["bin/clang++-21", "bin/amdclang++", "rocm/llvm/bin/clang++"])
@pytest.mark.parametrize(("version", "status"), [("21.1.0", 0), ("18.1.8", 3)])
def test_any_clang_from_19_on_is_found(tenon, softmax, place, version, status):
    script = tenon.directory / place
    script.parent.mkdir(parents=True)
    script.write_text(
        f'#!/bin/sh\n[ "$1" = -dumpversion ] && echo {version} && exit\n'
        f'PATH={os.environ["PATH"]} exec clang++-19 "$@"\n'
    )
    script.chmod(0o755)
    env = {"PATH": tenon.directory / "bin", "ROCM_PATH": tenon.directory / "rocm"}
    assert tenon("compile", softmax, "--target", "amd/mi250", env=env).returncode == status


@pytest.mark.parametrize(
    ("chip", "message"),
    [("sm_90", "takes chips such as gfx90a, not 'sm_90'"), ("gfx999", "cannot compile for gfx999")],
)
def test_an_unknown_chip_is_refused(tenon, softmax, chip, message):
    process = tenon("compile", softmax, "--target", f"rocm -arch={chip}")
    assert process.returncode != 0
    assert message in process.stderr
    assert not (tenon.directory / "model.tenon").exists()
