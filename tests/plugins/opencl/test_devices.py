"""Choosing a device, and what happens when there is none that will do."""

import numpy as np
import onnx
import pytest

from support.onnx_models import make_model, node
from support.oracle import run_tenon

FAILED, UNAVAILABLE = 1, 3
# Two of PoCL's drivers, whose devices' names start with theirs.
TWO_DEVICES = {"POCL_DEVICES": "basic pthread"}


def refusal(tenon, status, artifact, inputs, *options, env=None):
    """Returns the message of a run that must fail with `status`, and give no result."""
    process = tenon("run", artifact, "-i", inputs, "-o", "refused.npz", *options, env=env)
    assert (process.returncode, process.stdout) == (status, ""), process.stderr
    assert not (tenon.directory / "refused.npz").exists()
    return process.stderr


def status_of(tenon, env=None):
    (status,) = [each for each in tenon.json("targets", env=env) if each["name"] == "opencl"]
    return status


def save_sum(tenon, dtype):
    inputs = {"x": np.arange(5, dtype=dtype)}
    onnx.save(make_model([node("Add", ["x", "x"], ["y"])], inputs), tenon.directory / "sum.onnx")
    np.savez(tenon.directory / "sum.npz", **inputs)
    return inputs


@pytest.fixture
def no_driver(tmp_path_factory):
    return {"OCL_ICD_VENDORS": tmp_path_factory.mktemp("no-vendors")}


def test_without_a_driver_it_compiles_and_says_why_it_cannot_run(tenon, softmax, no_driver):
    tenon.ok("compile", softmax.model, "-o", "again.tenon", "--target", "opencl", env=no_driver)
    assert (tenon.directory / "again.tenon").read_bytes() == softmax.artifact.read_bytes()
    message = refusal(tenon, UNAVAILABLE, softmax.artifact, softmax.inputs, env=no_driver)
    assert "no OpenCL driver is installed" in message
    status = status_of(tenon, no_driver)
    assert (status["can_compile"], status["can_run"]) == (True, False)
    assert "pocl-opencl-icd" in status["reason"]


def test_a_later_target_in_the_list_is_no_fallback(tenon, softmax, no_driver):
    options = ("--target", "opencl, llvm")
    message = refusal(tenon, UNAVAILABLE, softmax.model, softmax.inputs, *options, env=no_driver)
    assert "no OpenCL driver is installed" in message


def test_a_variant_is_the_fallback(tenon, softmax, no_driver):
    bench = ("bench", softmax.variants, "--repeat", 1)
    assert tenon.json(*bench)["variant"] == 0
    assert tenon.json(*bench, env=no_driver)["variant"] == 1


def test_a_driver_without_a_device_is_named(tenon, softmax):
    env = {"POCL_DEVICES": "none"}
    message = refusal(tenon, UNAVAILABLE, softmax.artifact, softmax.inputs, env=env)
    assert "(Portable Computing Language) find no device" in message
    assert "find no device" in status_of(tenon, env)["reason"]


def test_targets_shows_every_device(tenon):
    status = status_of(tenon, TWO_DEVICES)
    assert status["can_run"]
    assert "0: basic" in status["device"]
    assert "1: pthread" in status["device"]


@pytest.mark.parametrize(
    ("choice", "name"), [("0", "basic"), ("1", "pthread"), ("PThread", "pthread")]
)
def test_the_device_is_chosen_at_load(tenon, softmax, choice, name):
    options = ("--repeat", 1, "--device", f"opencl={choice}")
    devices = tenon.json("bench", softmax.artifact, *options, env=TWO_DEVICES)["devices"]
    assert devices["opencl"].startswith(name)


def test_the_config_file_chooses_the_device(tenon):
    (tenon.directory / "tenon.toml").write_text("target.opencl.device = 1")
    assert status_of(tenon, TWO_DEVICES)["device"].startswith("pthread")


@pytest.mark.parametrize("choice", ["2", "radeon"])
def test_an_unknown_device_lists_the_known_ones(tenon, softmax, choice):
    options = ("--device", f"opencl={choice}")
    message = refusal(
        tenon, UNAVAILABLE, softmax.artifact, softmax.inputs, *options, env=TWO_DEVICES
    )
    assert f"there is no device '{choice}'" in message
    assert "1: pthread" in message


def test_a_device_that_is_too_old_is_refused(tenon, softmax, layer):
    message = refusal(tenon, UNAVAILABLE, softmax.artifact, softmax.inputs, env=layer.env("old"))
    assert "lacks OpenCL 1.2" in message


def test_a_tensor_past_the_declared_limit_does_not_compile(tenon, softmax):
    process = tenon("compile", softmax.model, "--target", "opencl -max-allocation=16000")
    assert process.returncode == FAILED
    assert "takes 16384 bytes" in process.stderr
    assert "max-allocation" in process.stderr


def test_a_tensor_past_the_devices_limit_does_not_load(tenon, softmax, oclgrind):
    env = oclgrind | {"OCLGRIND_GLOBAL_MEM_SIZE": 16000}
    message = refusal(tenon, UNAVAILABLE, softmax.artifact, softmax.inputs, env=env)
    assert "allocates at most 16000" in message


def test_a_model_that_overfills_the_device_takes_no_other_variant(tenon, softmax, oclgrind):
    tight = "opencl -max-allocation=16384"
    (tenon.directory / "tight.toml").write_text(f'variants = [["{tight}"], ["llvm"]]')
    tenon.ok("compile", softmax.model, "-o", "tight.tenon", "--config", "tight.toml")
    env = oclgrind | {"OCLGRIND_GLOBAL_MEM_SIZE": 20000}
    message = refusal(tenon, FAILED, "tight.tenon", softmax.inputs, env=env)
    assert "out of device memory: Oclgrind Simulator has 20000 bytes" in message


def test_an_allocation_that_fails_on_first_use_takes_no_other_variant(tenon, softmax, layer):
    env = layer.env("full-on-first-use")
    message = refusal(tenon, FAILED, softmax.variants, softmax.inputs, env=env)
    assert "out of device memory" in message


@pytest.mark.parametrize(
    ("variable", "attribute"),
    [("OCLGRIND_MAX_WGSIZE", "max-threads"), ("OCLGRIND_LOCAL_MEM_SIZE", "max-shared-bytes")],
)
def test_a_small_device_names_the_attribute_that_suits_it(
    tenon, softmax, oclgrind, variable, attribute
):
    env = oclgrind | {variable: 64}
    message = refusal(tenon, UNAVAILABLE, softmax.artifact, softmax.inputs, env=env)
    assert f"compile with {attribute} = 64" in message
    softmax.check(tenon, "--target", f"opencl -{attribute}=64", artifact=softmax.model, env=env)


def test_a_kernels_own_limit_is_checked(tenon, softmax, layer):
    env = layer.env("few-registers")
    message = refusal(tenon, UNAVAILABLE, softmax.artifact, softmax.inputs, env=env)
    assert "compile with max-threads = 16" in message
    softmax.check(tenon, "--target", "opencl -max-threads=16", artifact=softmax.model, env=env)


@pytest.mark.parametrize(("dtype", "feature"), [(np.float64, "fp64"), (np.int64, "int64")])
def test_a_feature_is_checked_at_load(tenon, layer, dtype, feature):
    save_sum(tenon, dtype)
    tenon.ok("compile", "sum.onnx", "--target", "opencl")
    assert tenon.json("inspect", "sum.tenon")["requires"]["features"] == {"opencl": [feature]}
    message = refusal(tenon, UNAVAILABLE, "sum.tenon", "sum.npz", env=layer.env("embedded"))
    assert f"lacks {feature}; compile with {feature} = false" in message


def test_the_room_for_arguments_is_checked(tenon, layer):
    inputs = {f"x{i}": np.full(1, i, np.float32) for i in range(20)}
    model = make_model([node("Sum", list(inputs), ["y"])], inputs)
    tenon.environment |= {name: str(value) for name, value in layer.env("embedded").items()}
    outputs = run_tenon(tenon, model, inputs, "--target", "opencl -max-buffers=16")
    assert outputs["y"].tolist() == [sum(range(20))]
    message = refusal(tenon, UNAVAILABLE, "model.onnx", "inputs.npz", "--target", "opencl")
    assert "compile with max-buffers = 16" in message


def test_a_float32_model_needs_no_feature(tenon, softmax, layer):
    softmax.check(tenon, env=layer.env("embedded"))


@pytest.mark.parametrize(
    ("dtype", "feature"), [(np.float64, "fp64"), (np.int64, "int64"), (np.uint8, "int8")]
)
def test_without_a_feature_the_operation_needs_another_target(tenon, dtype, feature):
    inputs = save_sum(tenon, dtype)
    alone = tenon("compile", "sum.onnx", "--target", f"opencl -{feature}=false")
    assert alone.returncode == FAILED
    assert f"set {feature} = true" in alone.stderr
    tenon.ok("compile", "sum.onnx", "--target", f"opencl -{feature}=false, llvm")
    assert not tenon.json("inspect", "sum.tenon")["placement"].get("opencl")
    assert run_tenon(tenon, "sum.tenon", inputs)["y"].tolist() == [0, 2, 4, 6, 8]


def test_subgroups_are_checked_at_load(tenon, softmax, oclgrind):
    options = ("--target", "opencl -subgroup-size=32")
    message = refusal(tenon, UNAVAILABLE, softmax.model, softmax.inputs, *options, env=oclgrind)
    assert "lacks subgroup shuffles; compile with subgroup-size = 0" in message


@pytest.mark.parametrize("attribute", ["max-threads=0", "subgroup-size=24", "compute-units=-1"])
def test_a_senseless_limit_is_refused(tenon, softmax, attribute):
    process = tenon("compile", softmax.model, "--target", f"opencl -{attribute}")
    assert process.returncode == FAILED
    assert attribute.partition("=")[0] in process.stderr


@pytest.mark.parametrize(
    ("flaw", "size", "advice"),
    [("subgroups", 32, "gives it 16; compile with subgroup-size = 16"), ("intel", 64, "size = 32")],
)
def test_subgroups_need_no_extension_but_the_right_size(tenon, softmax, layer, flaw, size, advice):
    options = ("--target", f"opencl -subgroup-size={size}")
    env = layer.env(flaw)
    assert advice in refusal(tenon, UNAVAILABLE, softmax.model, softmax.inputs, *options, env=env)


def test_intels_compiler_is_told_the_size_of_subgroups(tenon, softmax, layer):
    tenon.ok("compile", softmax.model, "-o", "8.tenon", "--target", "opencl -subgroup-size=8")
    tenon.ok("run", "8.tenon", "-i", softmax.inputs, env=layer.env("intel"))
    assert "-DINTEL_SUBGROUP_SIZE=16" in layer.created()
    attribute = b"intel_reqd_sub_group_size(INTEL_SUBGROUP_SIZE)"
    assert attribute in (tenon.directory / "8.tenon").read_bytes()
