"""`tenon compile`, and `tenon inspect` of what it makes."""

import bisect
import re
import shutil
import subprocess

import numpy as np
import pytest

from support.onnx_models import node, random_tensor
from support.oracle import assert_outputs_match, run_tenon


def input_shapes(description):
    return {port["name"]: port["shape"] for port in description["inputs"]}


def test_compile_says_what_went_where(tenon, dense):
    process = tenon.ok("compile", dense.model, "--dim", "batch=2")
    kernels = tenon.json("inspect", "dense.tenon")["placement"]["llvm"]
    assert re.search(rf"llvm.* {kernels} kernels", process.stdout)
    assert "Wrote dense.tenon" in process.stdout
    assert process.stderr == ""


@pytest.mark.unsanitized("a sanitizer reserves terabytes of addresses")
def test_under_any_limit_on_addresses_a_compile_succeeds_or_says_why_not(tenon, dense):
    def status(megabytes):
        command = [tenon.binary, "compile", dense.model, "--dim", "batch=2", "--threads", "8"]
        process = subprocess.run(
            ["prlimit", f"--as={megabytes << 20}", *command],
            cwd=tenon.directory,
            env=tenon.environment,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        reason = {0: "", 1: "out of memory", 3: "cannot load"}.get(process.returncode)
        assert reason is not None and reason in process.stderr, (megabytes, process)
        return process.returncode

    # The faults lie just below the least that is enough, and where threads would begin to fit.
    least = bisect.bisect(range(1024), False, lo=64, key=lambda megabytes: status(megabytes) == 0)
    assert 1 in {status(least - less) for less in (2, 4, 8)}
    assert {status(least + more) for more in (8, 32, 128, 400)} == {0}


def test_compiling_twice_gives_the_same_bytes(tenon, tmp_path, dense):
    shutil.copy(dense.model, tmp_path / "moved.onnx")
    tenon.ok("compile", "moved.onnx", "--dim", "batch=1..4", "-o", "again.tenon")
    assert (tmp_path / "again.tenon").read_bytes() == dense.artifact.read_bytes()


@pytest.mark.parametrize("option", [("--shape", "features=3x16"), ("--dim", "batch=3")])
def test_options_fix_shapes(tenon, dense, option):
    tenon.ok("compile", *option, dense.model)
    assert input_shapes(tenon.json("inspect", "dense.tenon"))["features"] == [3, 16]


def test_bind_makes_an_input_a_constant(tenon, tmp_path, dense):
    np.save(tmp_path / "offset.npy", dense.inputs["offset"])
    options = ("--dim", "batch=2", "--bind", "offset=offset.npy")
    tenon.ok("compile", dense.model, *options)
    rest = {"features": dense.inputs["features"]}
    assert_outputs_match(run_tenon(tenon, "dense.tenon", rest), dense.expected)
    assert_outputs_match(run_tenon(tenon, dense.model, rest, *options), dense.expected)


@pytest.mark.parametrize("level", range(4))
def test_every_opt_level_is_right(tenon, dense, level):
    assert_outputs_match(run_tenon(tenon, dense.model, dense.inputs, f"-O{level}"), dense.expected)


def test_passes_are_switched_and_timed(tenon, dense, refused):
    def passes(*options):
        process = tenon.ok("compile", dense.model, "--dim", "batch=2", "--time-passes", *options)
        return set(re.findall(r"^pass (\S+) +[\d.]+ [um]?s$", process.stderr, re.MULTILINE))

    optional = sorted(passes("-O2") - passes("-O0"))
    assert optional[0] in passes("-O0", "--enable-pass", optional[0])
    assert not passes("--disable-pass", ",".join(optional)) & set(optional)
    assert "nonsense" in refused(
        "compile", dense.model, "--dim", "batch=2", "--disable-pass", "nonsense"
    )


def test_dumps(tenon, tmp_path, dense):
    tenon.ok("compile", dense.model, "--dim", "batch=2", "--dump-ir", "ir", "--dump-code", "a/code")
    stages = sorted(path for path in (tmp_path / "ir").rglob("*") if path.is_file())
    assert len(stages) > 1
    assert "features" in stages[0].read_text()
    assert any(path.is_file() for path in (tmp_path / "a" / "code").rglob("*"))


def test_depfile_lists_what_was_read(tenon, tmp_path, dense):
    shutil.copy(dense.model, tmp_path / "my #1 $.onnx")
    np.save(tmp_path / "offset.npy", dense.inputs["offset"])
    (tmp_path / "tenon.toml").write_text("[passes]\nopt-level = 1\n")
    options = ("--dim", "batch=2", "--bind", "offset=offset.npy", "--depfile", "out.d")
    tenon.ok("compile", "my #1 $.onnx", *options, "-o", "out.tenon")
    target, *sources = (tmp_path / "out.d").read_text().removesuffix("\n").split(" \\\n  ")
    assert target == "out.tenon:"
    paths = {(tmp_path / source).resolve() for source in sources}
    assert {tmp_path / name for name in (r"my\ \#1\ $$.onnx", "offset.npy", "tenon.toml")} <= paths


def test_inspect_an_artifact(tenon, dense):
    description = tenon.json("inspect", dense.artifact)
    assert input_shapes(description) == {"features": ["batch", 16], "offset": [5]}
    assert description["outputs"] == [{"name": "scores", "dtype": "float32", "shape": ["batch", 5]}]
    assert description["placement"] == {"llvm": len(description["steps"])}
    assert description["requires"]["plugins"] == ["llvm"]
    text = tenon.ok("inspect", dense.artifact).stdout
    assert re.search(r"features +float32 +\[batch, 16\]", text)
    assert re.search(r"batch +1\.\.4", text)


def test_inspect_a_model(tenon, dense):
    description = tenon.json("inspect", dense.model)
    assert input_shapes(description) == {"features": ["batch", 16], "offset": [5]}
    assert description["operators"] == {"Add": 1, "MatMul": 1, "Softmax": 1}
    assert re.search(r"MatMul +1", tenon.ok("inspect", dense.model).stdout)


def workspace_lifetimes(program):
    """Returns (bytes, first step, last step) for each slice of the workspace."""
    uses = {}
    for position, step in enumerate(program["steps"]):
        scratch = [] if step["scratch"] is None else [step["scratch"]]
        for index in step["reads"] + step["writes"] + scratch:
            uses.setdefault(index, []).append(position)
    return [
        (piece["bytes"], uses[index][0], uses[index][-1])
        for index, piece in enumerate(program["slices"])
        if program["allocations"][piece["allocation"]]["kind"] == "workspace"
    ]


def test_workspace_is_near_its_lower_bound(tenon, save_model):
    nodes, constants = [], {}
    block_input, width = "x", 16
    for block, inner in enumerate([48, 8, 96, 24, 64]):
        for name, shape in (("wide", (inner, width, 3, 3)), ("narrow", (width, inner, 1, 1))):
            constants[f"{name}{block}"] = random_tensor(*shape, seed=block)
        nodes += [
            node("Conv", [block_input, f"wide{block}"], [f"a{block}"], pads=[1] * 4),
            node("Relu", [f"a{block}"], [f"b{block}"]),
            node("Conv", [f"b{block}", f"narrow{block}"], [f"c{block}"]),
            node("Add", [f"c{block}", block_input], [f"y{block}"]),
        ]
        block_input = f"y{block}"
    model = save_model(nodes, {"x": random_tensor(1, width, 20, 20)}, constants=constants)
    tenon.ok("compile", model)
    program = tenon.json("inspect", "model.tenon")

    lifetimes = workspace_lifetimes(program)
    lower_bound = max(
        sum(size for size, first, last in lifetimes if first <= step <= last)
        for step in range(len(program["steps"]))
    )
    allocated = sum(each["bytes"] for each in program["allocations"] if each["kind"] == "workspace")
    assert program["workspace_lower_bound_bytes"] == lower_bound
    assert program["workspace_bytes"] == allocated
    assert lower_bound <= allocated <= 1.1 * lower_bound
    assert allocated < sum(size for size, _, _ in lifetimes) / 2
