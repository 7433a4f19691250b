"""`tenon plugins check` reports each fault, as the failure of the cases that it touches."""

import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest

from support.conformance import check, install_npu
from support.onnx_models import make_model, node, random_tensor

# A fault in the NPU's bias touches the first of these cases, and not the second.
BIAS_AND_RELU = ["--only", "npu/add-bias", "--only", "npu/max-relu"]


@pytest.fixture
def npu(tenon):
    return install_npu(tenon)


@pytest.fixture
def copy(tenon, npu):
    """A copy of the NPU to spoil, which is not on the plugin path."""
    del tenon.environment["TENON_PLUGIN_PATH"]
    return shutil.copytree(npu, tenon.directory / "a <copy> & more")


def edit_manifest(folder, old, new):
    text = (folder / "plugin.toml").read_text()
    assert old in text
    (folder / "plugin.toml").write_text(text.replace(old, new))


def failures(tenon, plugin, *options, env=None):
    report = check(tenon, plugin, *options, env=env)
    assert report.process.returncode == 1
    for name in report.failed:
        assert f"FAIL  {name}\n" in report.process.stdout
    return report


def test_without_a_fault_it_passes_what_it_claims_and_skips_the_rest(tenon, npu):
    report = check(tenon, npu)
    assert report.process.returncode == 0
    assert report.failed == {}
    assert {"npu/device", "npu/matmul-bias-relu", "npu/sessions"} <= set(report.passed)
    assert "npu/op.com.example.Squash" in report.passed
    assert not [name for name in report.skipped if name.startswith("unreached/")]
    assert "the NPU has only dense" in report.skipped["npu/conv"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("wrong-result", "wrong result: 1 of 85 elements differ; at [0, 1]"),
        ("overrun", "it wrote out of bounds, at byte 340 of a buffer of 340 bytes"),
        ("spoilt-input", "it overwrote an input"),
        ("crash", "it crashed while running: Segmentation fault"),
    ],
)
def test_a_fault_on_a_device_fails_one_case(tenon, npu, fault, message):
    # A sanitizer would turn the signal into another.
    tenon.environment["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":handle_segv=0"
    report = failures(tenon, "npu", "--target", f"npu -fault={fault}", *BIAS_AND_RELU)
    assert list(report.failed) == ["npu/add-bias"]
    assert message in report.failed["npu/add-bias"]
    assert report.passed[-1] == "npu/max-relu"


def test_an_operator_that_ignores_its_attribute_fails(tenon, npu):
    report = failures(tenon, "npu", "--target", "npu -fault=softness", "--quick")
    assert list(report.failed) == ["npu/op.com.example.Squash"]
    assert "wrong result" in report.failed["npu/op.com.example.Squash"]


@pytest.fixture
def sample(tenon):
    """The options for a model of which the NPU takes a part."""
    inputs = {"x": random_tensor(3, 8)}
    nodes = [
        node("Squash", ["x"], ["a"], "squash", domain="com.example", softness=3.0),
        node("Sin", ["a"], ["y"]),
    ]
    onnx.save(make_model(nodes, inputs, shapes={"x": ["n", 8]}), tenon.directory / "m.onnx")
    np.savez(tenon.directory / "m.inputs.npz", **inputs)
    return "--model", "m.onnx", "--only", "*model/*"


def test_a_sample_model_is_verified(tenon, npu, sample):
    assert "npu/model/m.onnx" in check(tenon, "npu", *sample).passed
    report = failures(tenon, "npu", "--target", "npu -fault=softness", *sample)
    assert "squash: wrong result" in report.failed["npu/model/m.onnx"]


def test_hooks_that_no_case_reaches_are_listed(tenon, npu, sample):
    assert list(check(tenon, "onnx").skipped) == ["unreached/import.onnx"]
    report = check(tenon, "onnx", *sample[:2])
    assert (report.passed[-1], report.skipped) == ("model/m.onnx", {})


def test_a_hang_fails_one_case(tenon, npu):
    report = failures(tenon, "npu", "--target", "npu -fault=hang", "--timeout", 5, *BIAS_AND_RELU)
    assert list(report.failed) == ["npu/add-bias"]
    assert "it hung while running" in report.failed["npu/add-bias"]
    assert report.passed[-1] == "npu/max-relu"


def test_a_write_past_its_slice_fails_the_device(tenon, npu):
    report = failures(tenon, "npu", "--target", "npu -fault=long-write", "--only", "npu/device")
    assert (
        "a write changes its slice, at its offset, and nothing else" in report.failed["npu/device"]
    )


def test_memory_that_cannot_be_sliced_must_say_so(tenon, npu):
    report = failures(tenon, "npu", "--target", "npu -sliceable=true", "--only", "npu/device")
    assert "cannot be sliced" in report.failed["npu/device"]


@pytest.mark.parametrize(
    ("case", "edit", "message"),
    [
        ("c/neg", "s/ < 27;/ <= 27;/", "it wrote out of bounds, at byte 540 of a buffer of 540"),
        ("c/neg", "s/i0 = 0/i0 = -1/", "it wrote out of bounds, at byte -108"),
        ("c/neg", "s/ < 27;/ < 26;/", "neg on float32: wrong result: 5 of 135"),
        ("c/bad-index", "s/[*]fault = 1/*fault = 0/", "an index out of range succeeded"),
    ],
)
def test_a_fault_in_code_on_the_host(tenon, case, edit, message):
    compiler = tenon.directory / "faulty-cc"
    compiler.write_text(f"""#!/bin/sh
        for word; do case "$word" in *.c) sed -i '{edit}' "$word";; esac; done
        exec cc "$@" -O0
    """)
    compiler.chmod(0o755)
    report = failures(tenon, "c", "--only", case, env={"CC": compiler})
    assert message in report.failed[case]


def test_a_missing_symbol(tenon, copy):
    edit_manifest(copy, '"npu_squash"', '"npu_squish"')
    report = failures(tenon, copy, "--quick")
    assert list(report.failed) == ["symbols/codegen"]
    assert f"{copy}/libtenon_npu_codegen.so does not export npu_squish" in str(report.failed)


def test_a_symbol_that_is_no_hook(tenon, copy):
    source = "int npu_device, npu_load, helper;"
    command = ["cc", "-xc", "-shared", "-o", copy / "leaky.so", "-"]
    subprocess.run(command, input=source, text=True, check=True)
    edit_manifest(copy, "[libraries]", '[libraries]\nextra = { file = "leaky.so" }')
    report = failures(tenon, copy, "--only", "exports/*")
    assert list(report.failed) == ["exports/extra"]
    assert "it exports helper, npu_device, npu_load" in report.failed["exports/extra"]


def test_a_library_that_does_not_load(tenon, copy):
    (copy / "libtenon_npu_runtime.so").write_text("not a library")
    assert "the library does not load" in failures(tenon, copy, "--quick").failed["symbols/runtime"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('abi = "1.0"', 'abi = "2.0"', "ABI 2.0"),
        ("ir = 1", "ir = 99", "IR version 99"),
        ("[hooks]", "[hooks", "plugin.toml:"),
        ("codegen.build.npu", "codegen.biuld.npu", "did you mean 'codegen.build.npu'?"),
        ("libtenon_npu_runtime.so", "absent.so", "absent.so is missing"),
    ],
)
def test_a_faulty_manifest(tenon, copy, old, new, message):
    edit_manifest(copy, old, new)
    assert message in failures(tenon, copy, "--quick").failed["manifest"]


def test_a_missing_tool_is_no_failure_and_no_success(tenon, npu):
    report = check(tenon, "npu", env={"PATH": "/nonexistent"})
    assert report.process.returncode == 3
    assert report.failed == {}
    assert "cannot run npu-compiler" in report.skipped["npu/compiler"]


def test_a_target_that_declines_everything_fails(tenon, npu):
    (tenon.directory / "npu-compiler").symlink_to(shutil.which("false"))
    report = failures(tenon, "npu", "--quick", env={"PATH": tenon.directory})
    assert report.failed == {"npu/claims": "it claims no sample, so nothing was checked"}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["npv"], 3, "did you mean 'npu'?"),
        (["."], 1, "'.' holds no plugin.toml"),
        (["npu", "--only", "npu/nothing"], 1, "no case matches --only"),
        (["npu", "--target", "c"], 1, "the target c belongs to the plugin c"),
    ],
)
def test_mistakes_in_the_command(tenon, npu, arguments, status, message):
    process = tenon("plugins", "check", *arguments)
    assert process.returncode == status
    assert message in process.stderr
