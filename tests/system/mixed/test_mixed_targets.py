"""One model across vulkan, opencl and llvm."""

import onnx
import pytest

from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon
from support.vulkan import LAVAPIPE, NO_DRIVER

THREE_TARGETS = """
targets = ["vulkan", "opencl", "llvm"]

[[pin]]
nodes = "/body/*"
target = "opencl"

[[pin]]
ops = ["Softmax"]
target = "llvm"
"""


def inputs_of(rows=5):
    return {"x": random_tensor(rows, 24)}


def network():
    """A stem, a body and a head, which also reads the stem's result."""
    nodes = [
        node("MatMul", ["x", "w1"], ["a"], name="/stem/MatMul"),
        node("Relu", ["a"], ["stem"], name="/stem/Relu"),
        node("MatMul", ["stem", "w2"], ["b"], name="/body/MatMul"),
        node("Tanh", ["b"], ["body"], name="/body/Tanh"),
        node("Softmax", ["body"], ["weights"], name="/head/Softmax"),
        node("Mul", ["weights", "stem"], ["y"], name="/head/Mul"),
    ]
    constants = {"w1": random_tensor(24, 33, seed=1), "w2": random_tensor(33, 33, seed=2) / 20}
    return make_model(nodes, inputs_of(), constants=constants, shapes={"x": ["rows", 24]})


@pytest.fixture
def tenon(tenon, tmp_path_factory):
    tenon.environment |= LAVAPIPE
    tenon.environment["POCL_CACHE_DIR"] = str(tmp_path_factory.getbasetemp() / "pocl")
    onnx.save(network(), tenon.directory / "model.onnx")
    return tenon


def compile_with(tenon, config, rows="5"):
    """Returns the artifact's description."""
    (tenon.directory / "tenon.toml").write_text(config)
    tenon.ok("compile", "model.onnx", "--dim", f"rows={rows}")
    return tenon.json("inspect", "model.tenon")


def check(tenon, rows=5):
    inputs = inputs_of(rows)
    assert_outputs_match(
        run_tenon(tenon, "model.tenon", inputs), run_onnxruntime(network(), inputs)
    )


def test_one_artifact_runs_across_three_targets_with_the_fewest_copies(tenon):
    described = compile_with(tenon, THREE_TARGETS)
    assert described["placement"] == {"vulkan": 2, "opencl": 1, "llvm": 1}
    assert described["requires"]["plugins"] == ["llvm", "opencl", "vulkan"]
    # x to vulkan; the stem to the host and on to opencl; the body to the host; the weights to
    # vulkan, where the stem has stayed; and y to the host.
    assert described["copies"] == 6
    homes = [each["device"] for each in described["allocations"] if each["kind"] == "constant"]
    assert sorted(homes) == ["opencl", "vulkan"]
    check(tenon)


@pytest.mark.parametrize(
    ("config", "targets", "copies"),
    [
        ('targets = ["vulkan", "opencl"]', {"vulkan"}, 2),
        ('targets = ["opencl", "vulkan"]', {"opencl"}, 2),
        ('targets = ["llvm", "vulkan"]', {"llvm"}, 0),
        (
            'targets = ["llvm", "vulkan"]\n[[pin]]\nnodes = "/body/*"\ntarget = "vulkan"',
            {"llvm", "vulkan"},
            2,
        ),
        (
            'targets = ["vulkan", "other"]\n[target.other]\nkind = "vulkan"\n'
            '[[pin]]\nnodes = "/stem/*"\ntarget = "other"',
            {"vulkan", "other"},
            2,
        ),
    ],
)
def test_the_config_file_alone_changes_the_placement(tenon, config, targets, copies):
    described = compile_with(tenon, config)
    assert described["placement"].keys() == targets
    assert described["copies"] == copies
    check(tenon)


def test_bounded_dims_cross_devices(tenon):
    assert compile_with(tenon, THREE_TARGETS, rows="1..70")["placement"].keys() == {
        "vulkan",
        "opencl",
        "llvm",
    }
    for rows in (1, 17, 70):
        check(tenon, rows)


def test_the_first_variant_that_can_run_is_taken_and_named(tenon):
    compile_with(tenon, 'variants = [["vulkan"], ["llvm"]]')
    check(tenon)
    report = tenon.ok("run", "model.tenon", "-i", "inputs.npz").stderr
    assert report.strip() == "Using variant 0 (vulkan)"

    tenon.environment |= NO_DRIVER
    check(tenon)
    report = tenon.ok("run", "model.tenon", "-i", "inputs.npz").stderr
    assert "Skipped variant 0: target vulkan: no Vulkan driver is installed" in report
    assert "Using variant 1 (llvm)" in report
    assert tenon("run", "model.tenon", "-i", "inputs.npz", "--variant", 0).returncode == 3


def test_a_list_is_no_fallback(tenon):
    compile_with(tenon, THREE_TARGETS)
    process = tenon("bench", "model.tenon", env=NO_DRIVER)
    assert process.returncode == 3
    assert "target vulkan: no Vulkan driver is installed" in process.stderr


def test_verify_passes_across_devices(tenon):
    (tenon.directory / "tenon.toml").write_text(THREE_TARGETS)
    report = tenon.ok("verify", "model.onnx", "--dim", "rows=5").stdout
    assert all(f"{target}: " in report for target in ("vulkan", "opencl", "llvm"))
    assert "Every output matches" in report


def test_verify_names_the_first_node_that_a_device_rounds_differently(tenon):
    exact = ("--rtol", 0, "--atol", 0)
    process = tenon("verify", "model.onnx", "--dim", "rows=5", "--target", "vulkan", *exact)
    assert process.returncode == 1
    assert "first node that differs from the reference evaluator is '/stem/" in process.stderr
