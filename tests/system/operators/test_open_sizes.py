"""One artifact from no options, for every size and on every target."""

import numpy as np
import onnx
import pytest

from support.control_cases import CONTROL_CASES, parse_graph
from support.emulator import EMULATED
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon
from support.size_cases import SIZE_CASES, tensors

CASES = SIZE_CASES | {name: case for name, case in CONTROL_CASES.items() if case.options}
# What `make test` runs beside all the cases on llvm.
QUICK = [
    ("vulkan", "either-side-broadcasts"),
    ("opencl", "predicted-durations"),
    ("cuda", "one-name-two-sizes"),
    ("c", "product"),
]


def compile_open(tenon, model, *options):
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", *options)


def refused_run(tenon, **inputs):
    np.savez(tenon.directory / "inputs.npz", **inputs)
    process = tenon("run", "model.tenon", "-i", "inputs.npz")
    assert process.returncode == 1, process.stderr
    return process.stderr


@pytest.mark.parametrize(
    ("target", "name"),
    [
        pytest.param(
            target,
            name,
            marks=() if target == "llvm" or (target, name) in QUICK else pytest.mark.slow,
        )
        for target in ("llvm", "c", "opencl", "vulkan", *EMULATED)
        for name in CASES
    ],
)
def test_one_artifact_matches_onnxruntime_at_every_size(tenon, target, name):
    case = CASES[name]
    spelled = EMULATED[target].install(tenon) if target in EMULATED else target
    compile_open(tenon, case.model(), "--target", spelled)
    for inputs in case.inputs():
        expected = run_onnxruntime(case.model(), inputs)
        assert_outputs_match(run_tenon(tenon, "model.tenon", inputs), expected)


@pytest.mark.parametrize(
    ("operator", "shapes", "cause"),
    [
        ("Add", ([2, 3], [4, 3]), "[2, 3] and [4, 3]: they do not broadcast"),
        ("MatMul", ([2, 3], [4, 5]), "[4, 5]"),
        ("Concat<axis = 0>", ([2, 3], [2, 4]), "[2, 4]"),
    ],
)
def test_sizes_that_do_not_agree_name_the_node_and_both_shapes(tenon, operator, shapes, cause):
    text = f"g (float[a, b] x, float[c, d] z) => (float[?, ?] y) {{ [here] y = {operator}(x, z) }}"
    compile_open(tenon, parse_graph(text))
    message = refused_run(tenon, **dict(zip("xz", tensors(*shapes), strict=True)))
    for part in ("node 'here'", "[2, 3]", cause):
        assert part in message


def test_a_branch_checks_sizes_when_it_is_taken(tenon):
    compile_open(tenon, SIZE_CASES["a-branch-that-suits-only-its-own-runs"].model())
    x, past = tensors([3, 4], [0, 9])
    message = refused_run(tenon, joins=True, x=x, past=past)
    assert "(Concat) cannot take the shapes [0, 9] and [3, 4]" in message


def test_a_size_that_the_weights_decide_is_inferred(tenon):
    text = """g (float[n, k] x) => (float[?, ?] y) <float[3, 1] w = {1, 2, 3}> {
        y = MatMul(x, w)
    }"""
    compile_open(tenon, parse_graph(text))
    assert tenon.json("inspect", "model.tenon")["inputs"][0]["shape"] == ["n", 3]


def test_a_loop_is_compiled_once_whatever_its_count(tenon):
    model = SIZE_CASES["loop-over-a-length"].model()
    steps = []
    for options in ([], ["--dim=t=100"], ["--dim=t=100000"]):
        compile_open(tenon, model, *options)
        steps.append(len(tenon.json("inspect", "model.tenon")["steps"]))
    assert steps[1] == steps[2] <= steps[0] < 40


def test_a_loop_neither_carries_its_weights_nor_reads_its_counter(tenon):
    case = SIZE_CASES["loop-over-a-length"]
    compile_open(tenon, case.model())
    program = tenon.json("inspect", "model.tenon")
    assert not [step for step in program["steps"] if step["kind"] == "read_dim"]
    assert [step["label"] for step in program["steps"]].count("pack") <= 1


@pytest.mark.parametrize("command", ["bench", "verify"])
def test_generated_inputs_have_sizes_that_the_model_takes_and_are_shown(tenon, command):
    text = """g (float[batch, seq] x) => (float[?, ?, 3] y) <int64[3] thirds = {0, -1, 3}> {
        y = Reshape(x, thirds)
    }"""
    onnx.save(parse_graph(text), tenon.directory / "model.onnx")
    process = tenon.ok(command, "model.onnx", *(["--repeat", 1] if command == "bench" else []))
    assert any(f"[1, {length}]" in process.stdout + process.stderr for length in (126, 129))


def test_a_gpu_refuses_what_its_indices_cannot_reach(tenon):
    text = """g (float[n, 1] x, float[1, m] z) => (float y) {
        all = MatMul(x, z)
        ranks = Softmax(all)
        y = ReduceMax<keepdims = 0>(ranks)
    }"""
    compile_open(tenon, parse_graph(text), "--target", "opencl")
    x, z = tensors([70_000, 1], [1, 70_000])
    assert "but target opencl allows" in refused_run(tenon, x=x, z=z)
