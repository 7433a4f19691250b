"""Random graphs on every target that can run here, and split across targets."""

import os
import platform
import shlex
from dataclasses import replace

import pytest

from support import contrib
from support.cli import Tenon
from support.emulator import EMULATED
from system.random_graphs.shrink import shrink
from system.random_graphs.steps import grow
from system.random_graphs.trial import Setup, find_fault, save

LLVM = "llvm -check-bounds=true"
OLDEST_CPU = "x86-64" if platform.machine() == "x86_64" else "generic"
# The targets, and how many graphs they take in `make test` and in the long run.
LISTS = {
    "llvm": (["llvm"], 40, 10_000),
    "checked": ([LLVM], 20, 1000),
    "oldest": ([f"{LLVM} -mcpu={OLDEST_CPU} -weight-layout=common"], 8, 300),
    "opencl": (["opencl"], 4, 1000),
    "vulkan": (["vulkan"], 8, 1000),
    "c": (["c"], 4, 200),
    "dnnl": (["dnnl", LLVM], 8, 300),
    "split": (["vulkan", "opencl", LLVM], 4, 300),
    **{name: ([EMULATED[name].target], 0, 40) for name in ("cuda", "rocm-wave64", "metal")},
    **{name: ([name], 0, 100) for name in ("webgpu", "opengl", "vm")},
}
# A graph that one of these refuses for its float64 is tried again with the CPU listed after it.
WITHOUT_FLOAT64 = {"metal", "webgpu", "opengl"}
SEEDS_IN_A_TEST = 100
# Set it to try graphs that no run has seen.
FIRST_SEED = int(os.environ.get("FIRST_SEED", "0"))


def batches():
    """No two lists share a seed, nor do the quick run and the long one."""
    first = FIRST_SEED
    for marks, column in (((), 1), (pytest.mark.slow, 2)):
        for name, row in LISTS.items():
            end = first + row[column]
            for start in range(first, end, SEEDS_IN_A_TEST):
                seeds = range(start, min(start + SEEDS_IN_A_TEST, end))
                yield pytest.param(name, seeds, marks=marks, id=f"{name}-{start}")
            first = end


def report(tenon, graph, setup, fault):
    """Leaves a smaller model with the same fault in the test's folder, and says how to run it."""

    def still_fails(smaller):
        found = find_fault(tenon, smaller, setup)
        return found is not None and found.kind == fault.kind

    graph = shrink(graph, still_fails)
    fault = find_fault(tenon, graph, setup) or fault
    commands = [shlex.join(["tenon", *each]) for each in save(tenon.directory, graph, setup)]
    return "\n".join([fault.kind, fault.message, graph.text(), f"cd {tenon.directory}", *commands])


@pytest.mark.parametrize(("name", "seeds"), list(batches()))
def test_random_graphs(tenon, name, seeds):
    if name in EMULATED:
        EMULATED[name].install(tenon)
    if name in contrib.NAMES:
        contrib.install(tenon, name)
    # PoCL would compile each kernel again for each size of its grid.
    tenon.environment["POCL_WORK_GROUP_SPECIALIZATION"] = "0"
    for seed in seeds:
        graph = grow(seed)
        setup = Setup.draw(seed, LISTS[name][0], graph, split=name == "split")
        fault = find_fault(tenon, graph, setup)
        if fault and name in WITHOUT_FLOAT64 and "it needs float64" in fault.message:
            setup = replace(setup, targets=[*setup.targets, LLVM])
            fault = find_fault(tenon, graph, setup)
        if fault:
            pytest.fail(f"seed {seed}: {report(tenon, graph, setup, fault)}", pytrace=False)


@pytest.mark.parametrize("name", ["llvm", "opencl", "vulkan", "c", "dnnl", "split", "metal"])
def test_compiling_again_elsewhere_gives_the_same_bytes(tenon, name):
    for seed in (2, 3):
        graph = grow(seed)
        setup = Setup.draw(seed, LISTS[name][0], graph, split=name == "split")
        artifacts = set()
        for folder in ("here", "a longer path"):
            elsewhere = Tenon(tenon.binary, tenon.directory / folder, tenon.directory / folder)
            elsewhere.directory.mkdir(exist_ok=True)
            elsewhere.ok(*save(elsewhere.directory, graph, setup)[0])
            artifacts.add((elsewhere.directory / "model.tenon").read_bytes())
        assert len(artifacts) == 1


def test_equal_seeds_give_equal_models():
    assert grow(5).model() == grow(5).model() != grow(6).model()


def test_open_sizes_take_0_and_1():
    sizes = [size for seed in range(20) for size in grow(seed).open_sizes]
    assert sum(0 in size for size in sizes) > 3
    assert sum(1 in size for size in sizes) > 3


def test_a_failure_shrinks_to_the_nodes_that_cause_it():
    def has_rectified_product(graph):
        products = {node.name for node in graph.nodes if node.op_type == "MatMul"}
        return any(node.op_type == "Relu" and node.input[0] in products for node in graph.nodes)

    graph = next(each for each in map(grow, range(1000)) if has_rectified_product(each))
    assert len(graph.nodes) > 2
    smallest = shrink(graph, has_rectified_product)
    assert [node.op_type for node in smallest.nodes] == ["MatMul", "Relu"]


def test_a_wrong_output_is_found(tenon, monkeypatch):
    graph = grow(0)
    setup = Setup.draw(0, ["llvm"], graph, split=False)
    assert find_fault(tenon, graph, setup) is None
    shifted = {name: graph.values[name][0] + 1 for name in graph.outputs}
    shifted = {name: array.astype(graph.values[name][0].dtype) for name, array in shifted.items()}
    monkeypatch.setattr("system.random_graphs.trial.run_onnxruntime", lambda *_: shifted)
    assert find_fault(tenon, graph, setup).kind == "wrong output"
