"""What the llvm plugin makes for each instruction set, and how exact its functions are."""

import math
import platform
import re
import subprocess

import numpy as np
import onnx
import pytest

from support.cli import Tenon
from support.onnx_models import make_model, node, random_tensor
from support.oracle import run_tenon

X86 = "llvm -mtriple=x86_64-linux-gnu"


def compile_dense(tenon, target):
    """Returns the process that compiled one dense layer, with its assembly in code/."""
    nodes = [node("MatMul", ["x", "w"], ["p"]), node("Relu", ["p"], ["y"])]
    weights = {"w": random_tensor(256, 384)}
    model = make_model(nodes, {"x": random_tensor(96, 256)}, constants=weights)
    onnx.save(model, tenon.directory / "dense.onnx")
    return tenon("compile", "dense.onnx", "--target", target, "--dump-code", "code")


def inner_loop(assembly, multiply_add):
    """The instructions of the block with the most multiplications, up to its branch."""
    blocks = re.split(r"^\.LBB|^\t(?:j|b\.|bne)\w*\t.*", assembly, flags=re.MULTILINE)
    block = max(blocks, key=lambda each: len(re.findall(multiply_add, each)))
    return re.findall(r"^\t([a-z].*)", block, flags=re.MULTILINE)


def modelled_cycles(architecture, cpu, instructions):
    if architecture == "riscv64":
        instructions = ["vsetvli a0, zero, e32, m1, ta, ma", *instructions]
    command = ["llvm-mca-19", f"-mtriple={architecture}", f"-mcpu={cpu}"]
    report = subprocess.check_output(command, input="\n".join(instructions), text=True)
    return int(re.search(r"Total Cycles:\s+(\d+)", report)[1])


YMM = r"vfmadd\w+\s.*%ymm(\d+)(?:\s|$)"
ZMM = r"v(?:fmadd\w+|dpbf16ps)\s.*%zmm(\d+)(?:\s|$)"
NEON = r"(?:fmla|bfdot)\s+v(\d+)\."
SVE = r"fmla\s+z(\d+)\."
RVV = r"vfma(?:cc|dd)\.vf\s+v(\d+)"


@pytest.mark.parametrize(
    ("architecture", "cpu", "attributes", "multiply_add", "sums", "share_of_peak"),
    [
        ("x86_64", "haswell", "", YMM, 12, 0.95),
        ("x86_64", "skylake-avx512", "", ZMM, 24, 0.95),
        ("x86_64", "sapphirerapids", "-products=float16", ZMM, 24, 0.95),
        ("x86_64", "znver4", "-products=bfloat16", ZMM, 24, 0.95),
        ("aarch64", "cortex-a72", "", NEON, 24, 0.95),
        ("aarch64", "neoverse-n1", "", NEON, 24, 0.95),
        ("aarch64", "neoverse-v2", "", NEON, 24, 0.95),
        # NEON's broadcasts of words take a vector pipe.
        ("aarch64", "neoverse-n1", "-products=float16", NEON, 24, 0.7),
        ("aarch64", "neoverse-v1", "-products=bfloat16", NEON, 24, 0.65),
        ("aarch64", "neoverse-v1", "-sve-bits=256", SVE, 24, 0.95),
        ("aarch64", "a64fx", "-sve-bits=512", SVE, 24, 0.95),
        ("riscv64", "sifive-p670", "", RVV, 24, 0.95),
    ],
)
def test_the_inner_loop_fills_the_registers_and_the_pipes(
    tenon, architecture, cpu, attributes, multiply_add, sums, share_of_peak
):
    """The peak is what llvm-mca's model of the CPU gives for the multiplications alone."""
    target = f"llvm -mtriple={architecture}-linux-gnu -mcpu={cpu} {attributes}"
    assert compile_dense(tenon, target).returncode == 0
    assembly = "".join(path.read_text() for path in (tenon.directory / "code").rglob("*.s"))
    loop = inner_loop(assembly, multiply_add)
    products = [each for each in loop if re.search(multiply_add, each)]
    assert len({re.search(multiply_add, each)[1] for each in products}) >= sums
    assert not [each for each in loop if re.search(r"\b(?:sp|rsp)\b", each)]
    assert len(loop) < 2 * len(products)
    peak = modelled_cycles(architecture, cpu, products)
    assert peak / modelled_cycles(architecture, cpu, loop) >= share_of_peak


@pytest.mark.parametrize(
    ("attributes", "needed", "absent"),
    [
        ("-mcpu=x86-64", set(), {"sse3", "avx"}),
        ("-mcpu=x86-64-v3", {"avx2", "fma"}, {"avx512f"}),
        ("-mcpu=znver4 -mattr=-avx512f", {"avx2"}, {"avx512f", "avx512vl"}),
        ("-mcpu=x86-64 -mattr=+avx2,+fma", {"avx", "avx2", "fma"}, {"bmi2"}),
    ],
)
def test_an_artifact_requires_its_instruction_sets(tenon, attributes, needed, absent):
    assert compile_dense(tenon, f"{X86} {attributes}").returncode == 0
    features = set(tenon.json("inspect", "dense.tenon")["requires"]["features"].get("llvm", []))
    assert needed <= features
    assert not absent & features


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        (f"{X86} -mcpu=zenver3", "-mcpu=zenver3 is not a CPU"),
        (f"{X86} -mattr=+avx3", "'+avx3' in -mattr"),
        (f"{X86} -mcpu=i486", "64-bit"),
        ("llvm -mtriple=s390x-linux-gnu", "use x86_64-linux-gnu, aarch64-linux-gnu, riscv64"),
        ("llvm -mtriple=riscv64-linux-gnu -mcpu=sifive-e31", "64-bit"),
        (f"{X86} -sve-bits=256", "-sve-bits is for AArch64"),
        ("raspberry-pi/5 -sve-bits=256", "needs a CPU with SVE"),
    ],
)
def test_an_unknown_machine_is_refused(tenon, target, cause):
    process = compile_dense(tenon, target)
    assert process.returncode == 1
    assert cause in process.stderr


@pytest.mark.parametrize(
    ("op", "exact"),
    [("Exp", np.exp), ("Log", np.log), ("Tanh", np.tanh), ("Erf", np.vectorize(math.erf))],
)
def test_polynomials_are_close_over_all_floats(tenon, op, exact):
    x = np.arange(0, 2**32, 9973, dtype=np.uint64).astype(np.uint32).view(np.float32)
    x = np.concatenate([x, np.array([np.inf, -np.inf, -0.0, 88.72, 88.73, -103.9], np.float32)])
    actual = run_tenon(tenon, make_model([node(op, ["x"], ["y"])], {"x": x}), {"x": x})["y"]
    with np.errstate(all="ignore"):
        expected = exact(x.astype(np.float64)).astype(np.float32)
    smallest = np.finfo(np.float32).smallest_subnormal
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=smallest)


def test_a_sigmoid_is_close_over_all_floats(tenon):
    x = np.arange(0, 2**32, 9973, dtype=np.uint64).astype(np.uint32).view(np.float32)
    more = np.append(np.linspace(-90, 90, 100_001), [np.inf, -np.inf]).astype(np.float32)
    inputs = {"x": np.concatenate([x, more])}
    actual = run_tenon(tenon, make_model([node("Sigmoid", ["x"], ["y"])], inputs), inputs)["y"]
    with np.errstate(all="ignore"):
        expected = 1 / (1 + np.exp(-inputs["x"].astype(np.float64)))
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=3e-39)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, np.bool_])
def test_lanes_are_shuffled_rightly(tenon, dtype):
    """Transposes in squares, loads with small strides, and stores of a vector's first lanes."""
    inputs = {"x": (random_tensor(2, 37, 3, 45) * 9).astype(np.int8).astype(dtype)}
    orders = [(0, 3, 2, 1), (0, 1, 3, 2), (3, 2, 1, 0), (2, 0, 3, 1)]
    steps = [2, 3, -1, -2]
    nodes = [node("Transpose", ["x"], [f"t{i}"], perm=order) for i, order in enumerate(orders)]
    constants = {"axis": [3]}
    for i, step in enumerate(steps):
        nodes.append(node("Slice", ["x", f"from{i}", f"to{i}", "axis", f"step{i}"], [f"s{i}"]))
        ends = (0, 99) if step > 0 else (99, -99)
        constants |= {f"from{i}": [ends[0]], f"to{i}": [ends[1]], f"step{i}": [step]}
    names = [each.output[0] for each in nodes]
    actual = run_tenon(tenon, make_model(nodes, inputs, names, constants=constants), inputs)
    for i, (order, step) in enumerate(zip(orders, steps, strict=True)):
        np.testing.assert_array_equal(actual[f"t{i}"], inputs["x"].transpose(order))
        np.testing.assert_array_equal(actual[f"s{i}"], inputs["x"][..., ::step])


def test_an_index_out_of_range_is_an_error_that_names_the_node(tenon):
    inputs = {"x": random_tensor(4, 9), "at": np.array([1, 4])}
    model = make_model([node("Gather", ["x", "at"], ["y"], name="lookup")], inputs)
    onnx.save(model, tenon.directory / "model.onnx")
    np.savez(tenon.directory / "inputs.npz", **inputs)
    process = tenon("run", "model.onnx", "-i", "inputs.npz")
    assert process.returncode == 1
    assert "lookup" in process.stderr
    assert "out of range" in process.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="emulates an older x86-64 CPU")
@pytest.mark.parametrize(("cpu", "status"), [("x86-64", 0), ("x86-64-v3", 3)])
@pytest.mark.unsanitized("QEMU runs out of memory on the sanitizer's shadow")
def test_an_old_cpu_runs_only_the_code_that_it_can(tenon, cpu, status):
    assert compile_dense(tenon, f"llvm -mcpu={cpu}").returncode == 0
    emulator = Tenon("qemu-x86_64", tenon.directory, tenon.directory)
    process = emulator("-cpu", "core2duo", tenon.binary, "bench", "dense.tenon", "--repeat", "1")
    if "CPU ISA level is lower than required" in process.stderr:
        pytest.skip("this toolchain's start-up code needs a newer CPU")
    assert process.returncode == status, process.stderr
    assert ("this CPU lacks" in process.stderr) == (status != 0)


@pytest.mark.parametrize(
    ("shape", "axes"), [((4_000_003,), [0]), ((1_000_003, 2), [0]), ((1001, 1001, 3), [0, 1])]
)
def test_long_sums_keep_their_precision(tenon, shape, axes):
    inputs = {"x": np.full(shape, 0.1, np.float32)}
    model = make_model([node("ReduceMean", ["x", "axes"], ["y"])], inputs, constants={"axes": axes})
    np.testing.assert_allclose(run_tenon(tenon, model, inputs)["y"], 0.1, rtol=2e-5)


@pytest.mark.unsanitized("it replaces the allocator")
def test_more_runs_allocate_no_more(tenon):
    assert compile_dense(tenon, "llvm").returncode == 0

    def allocations(runs):
        # glibc's own counter, which prints a table when the process ends.
        options = ("--repeat", runs, "--threads", 2)
        process = tenon.ok("bench", "dense.tenon", *options, env={"LD_PRELOAD": "libmemusage.so"})
        table = re.sub(r"\x1b\[[\d;]*m", "", process.stderr)
        counts = re.findall(r"^\s*(?:malloc|realloc|calloc)\|\s*(\d+)", table, flags=re.MULTILINE)
        assert len(counts) == 3
        return sum(map(int, counts))

    few, many = allocations(10), allocations(510)
    # The command's own list of times doubles a few times.
    assert many - few < 10
