"""Tuning files, and the in-tree targets' use of them."""

import tomllib

import onnx
import pytest

from support.emulator import EMULATED
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon
from support.vulkan import LAVAPIPE

VERSION = "tenon-tuning = 1\n"
PRODUCT = "matmul f32 batch=1 rows=33 columns=24 depth=40"
TILING = (
    "rows = 16, columns = 32, thread_rows = 2, thread_columns = 4, slices = 2, depth = 8, steps = 5"
)


def record(target="opencl", machine="", device="a GPU", problem=PRODUCT, parameters=TILING):
    return (
        f'[[record]]\ntarget = "{target}"\nmachine = "{machine}"\ndevice = "{device}"\n'
        f'problem = "{problem}"\nparameters = {{ {parameters} }}\n'
    )


def product(rows=33, columns=24, depth=40):
    inputs = {"x": random_tensor(rows, depth)}
    nodes = [node("MatMul", ["x", "w"], ["p"]), node("Relu", ["p"], ["y"])]
    return make_model(nodes, inputs, constants={"w": random_tensor(depth, columns)}), inputs


def convolution():
    inputs = {"x": random_tensor(1, 4, 4, 4)}
    nodes = [node("Conv", ["x", "w"], ["y"], pads=[1] * 4)]
    return make_model(nodes, inputs, constants={"w": random_tensor(4, 4, 3, 3)}), inputs


def compile_with(tenon, text, *options):
    """Returns the process, and the artifact's bytes if it succeeded."""
    onnx.save(product()[0], tenon.directory / "model.onnx")
    if text is not None:
        (tenon.directory / "found.toml").write_bytes(text.encode())
        options = ("--tuning", "found.toml", *options)
    if "--target" not in options:
        options = ("--target", "opencl", *options)
    process = tenon("compile", "model.onnx", *options)
    return process, process.returncode == 0 and (tenon.directory / "model.tenon").read_bytes()


@pytest.mark.parametrize(
    ("name", "machine"),
    [("opencl", ""), ("vulkan", ""), ("cuda", "sm_80"), ("rocm-wave64", "gfx90a"), ("metal", "")],
)
def test_each_gpu_target_takes_a_record(tenon, name, machine):
    target = EMULATED[name].install(tenon) if name in EMULATED else name
    model, inputs = product()
    _, untuned = compile_with(tenon, None, "--target", target)
    text = VERSION + record(target.split()[0], machine)
    process, tuned = compile_with(tenon, text, "--target", target)
    assert "Used 1 of 1 tuning record, measured for" in process.stderr
    assert tuned != untuned
    assert_outputs_match(run_tenon(tenon, "model.tenon", inputs), run_onnxruntime(model, inputs))


@pytest.mark.parametrize(
    "parameters",
    [
        TILING.replace("steps = 5", "steps = 0"),
        TILING.replace("rows = 16", "rows = -16"),
        TILING.replace("depth = 8", "depth = 9223372036854775807"),
        TILING.replace("slices = 2", "slices = 3"),
        TILING.replace("slices = 2, ", ""),
        TILING + ", stages = 3",
        "",
    ],
)
def test_parameters_that_the_template_does_not_take_change_nothing(tenon, parameters):
    process, artifact = compile_with(tenon, VERSION + record(parameters=parameters))
    assert "found.toml:2:1: opencl does not take the parameters" in process.stderr
    assert "Used 0 of 1" in process.stderr
    assert artifact == compile_with(tenon, None)[1]


@pytest.mark.parametrize("key", ["target", "machine", "problem"])
def test_a_record_for_something_else_changes_nothing(tenon, key):
    process, artifact = compile_with(tenon, VERSION + record(**{key: "other"}))
    assert "Used 0 of 1" in process.stderr
    assert artifact == compile_with(tenon, None)[1]


def test_of_several_devices_the_present_one_has_its_records_used(tenon):
    (present,) = (each["device"] for each in tenon.json("targets") if each["name"] == "opencl")
    absent = record(device="another GPU", parameters="steps = 0")
    process, _ = compile_with(tenon, VERSION + record(device=present) + absent)
    assert process.stderr == f"Used 1 of 2 tuning records, measured for opencl on {present}\n"
    process, _ = compile_with(tenon, VERSION + record() + absent)
    assert "come from several devices" in process.stderr
    assert "Used 0 of 2" in process.stderr


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + (VERSION + record()).replace("\n", "\r\n"),
        VERSION + record(parameters="steps = 0") + VERSION + record(),
        VERSION + 'note = "mine"\n' + record() + "colour = 3\n",
    ],
    ids=["from-windows", "concatenated", "unknown-keys"],
)
def test_a_file_may_be_edited(tenon, text):
    assert compile_with(tenon, text)[1] == compile_with(tenon, VERSION + record())[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (record(), "is not a tuning file"),
        ("tenon-tuning = 2\n", "of version 2, and this Tenon reads up to 1"),
        (VERSION + record()[:-9], "found.toml:7:"),
        (VERSION + "record = 3\n", "found.toml:2:10: each record must start with [[record]]"),
        (VERSION + "[[record]]\n", "found.toml:2:1: this record lacks 'target'"),
        (VERSION + record(parameters="rows = 1.5"), "'rows' must be a whole number"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(tenon, text, message):
    process, _ = compile_with(tenon, text)
    assert process.returncode == 1
    assert message in process.stderr


def test_the_file_is_a_dependency_and_is_never_replaced(tenon):
    compile_with(tenon, VERSION + record(), "--depfile", "model.d")
    assert str(tenon.directory / "found.toml") in (tenon.directory / "model.d").read_text()
    process, _ = compile_with(tenon, VERSION, "-o", "found.toml")
    assert process.returncode == 1
    assert (tenon.directory / "found.toml").read_text() == VERSION


def test_a_target_without_candidates_has_nothing_to_tune(tenon):
    onnx.save(product()[0], tenon.directory / "model.onnx")
    assert "No kernel" in tenon.ok("tune", "model.onnx", "-o", "found.toml", "--target", "c").stdout
    assert "Used 0 of 0" in tenon.ok("compile", "model.onnx", "--tuning", "found.toml").stderr


def tune(tenon, case, target, budget):
    """Requires that no candidate failed, and a right result. Returns the file's records."""
    model, inputs = case
    onnx.save(model, tenon.directory / "model.onnx")
    options = ("--target", target, "--budget", budget, "--timeout", "5m")
    assert "warning" not in tenon.ok("tune", "model.onnx", "-o", "found.toml", *options).stderr
    outputs = run_tenon(tenon, model, inputs, "--target", target, "--tuning", "found.toml")
    assert_outputs_match(outputs, run_onnxruntime(model, inputs))
    return tomllib.loads((tenon.directory / "found.toml").read_text())["record"]


def test_llvm_tries_every_candidate_of_a_tiny_product(tenon):
    (entry,) = tune(tenon, product(1, 4, 2), "llvm", "1h")
    assert entry["problem"].startswith("matmul f32 batch=1 rows=1 columns=4 depth=2")
    assert entry["tried"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["llvm", "opencl", "vulkan", "cuda", "rocm-wave64", "metal"])
def test_a_search_on_each_target_finds_no_faulty_candidate(tenon, name):
    tenon.environment |= LAVAPIPE
    target = EMULATED[name].install(tenon) if name in EMULATED else name
    assert any(entry["tried"] for entry in tune(tenon, convolution(), target, "20s"))
