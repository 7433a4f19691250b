"""An update of a slice moves only that slice."""

import numpy as np
import onnx
import pytest

from support import caches
from support.emulator import EMULATED
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_matches_onnxruntime, assert_outputs_match, run_tenon

TARGETS = ["llvm", "c", "opencl", "vulkan", "cuda", "rocm-wave64", "metal"]


def steps_of(tenon, model, *options):
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", *options)
    return tenon.json("inspect", "model.tenon")


def bytes_moved(artifact):
    """Those of the copies, and of the slices that launches use apart from the state."""
    slices, allocations = artifact["slices"], artifact["allocations"]
    return sum(
        slices[index]["bytes"]
        for step in artifact["steps"]
        for index in step["reads"] + step["writes"]
        if step["kind"] == "copy" or allocations[slices[index]["allocation"]]["kind"] != "state"
    )


@pytest.mark.parametrize("target", ["llvm", "vulkan"])
def test_appending_a_row_moves_the_same_bytes_at_any_capacity(tenon, target):
    moved, stores = [], []
    for capacity in (128, 32768):
        model, inputs = caches.scattering(capacity)
        options = "--target", target, "--state", "cache=updated", "--dump-ir", f"ir{capacity}"
        artifact = steps_of(tenon, model, *options)
        assert artifact["state_bytes"] == inputs["cache"].nbytes
        moved.append(bytes_moved(artifact))
        # The kernels have the same loops: only numbers in their indices differ.
        kernels = "".join(
            k.read_text() for k in sorted(tenon.directory.glob(f"ir{capacity}/**/*kernel_*"))
        )
        stores.append(
            [line for line in kernels.splitlines() if " until " in line or "threads" in line]
        )
    assert moved[0] == moved[1] < 8 * inputs["update"].nbytes
    assert stores[0] == stores[1] != []


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("mode", ["linear", "circular"])
def test_tensor_scatter_leaves_its_input_as_it_is(tenon, target, mode):
    target = EMULATED[target].install(tenon) if target in EMULATED else target
    model, inputs = caches.scattering(5, rows=2, mode=mode)
    model.graph.node.append(node("Sub", ["updated", "cache"], ["change"]))
    model.graph.output.append(onnx.helper.make_empty_tensor_value_info("change"))
    inputs["at"] += mode == "circular"
    updated = inputs["cache"].copy()
    for batch, start in enumerate(inputs["at"]):
        updated[batch][:, np.arange(start, start + 2) % 5] = inputs["update"][batch]
    expected = {"updated": updated, "y": -inputs["update"], "change": updated - inputs["cache"]}
    assert_outputs_match(run_tenon(tenon, model, inputs, "--target", target), expected)


def test_a_scatter_on_the_cpu_works_in_the_tensor_that_it_gets(tenon):
    inputs = {"x": random_tensor(64, 8), "at": np.array([[3], [9]]), "rows": random_tensor(2, 8)}
    nodes = [node("Neg", ["x"], ["a"]), node("ScatterND", ["a", "at", "rows"], ["y"])]
    model = make_model(nodes, inputs)
    assert_matches_onnxruntime(tenon, model, inputs)
    artifact = steps_of(tenon, model)
    assert artifact["copies"] == 0
    assert artifact["workspace_bytes"] < inputs["x"].nbytes


def test_the_command_shows_runs_and_times_a_model_with_state(tenon):
    dims = "--dim", "batch=1", "--dim", "seq=1..4", "--dim", "past=0..8"
    artifact = steps_of(tenon, caches.attending(), "--state", "past.*=present.*", *dims)
    assert [(each["name"], each["shape"], each["grows"]) for each in artifact["states"]] == [
        (name, [1, caches.HEADS, 12, caches.WIDTH], True) for name in ("past.key", "past.value")
    ]
    assert artifact["copies"] == 0
    assert "State" in tenon.ok("inspect", "model.tenon").stdout
    assert tenon.json("bench", "model.tenon", "--repeat", "20")["runs"] == 20
