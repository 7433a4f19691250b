"""On every target: indices out of range, integers at their edges, odd names and long chains."""

import re

import numpy as np
import onnx
import pytest

from support.emulator import EMULATED
from support.onnx_models import make_model, node, random_tensor
from support.oracle import run_tenon

TARGETS = ["llvm", "c", "opencl", "vulkan", "cuda", "rocm-wave64", "metal"]
INT64 = np.iinfo(np.int64)


def on_targets(*quick):
    """Every target, of which `make test` runs those that are named."""
    targets = [
        pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in TARGETS
    ]
    return pytest.mark.parametrize("target", targets, indirect=True)


@pytest.fixture
def target(request, tenon):
    return EMULATED[request.param].install(tenon) if request.param in EMULATED else request.param


def compile_model(tenon, target, model, *options):
    onnx.save(model, tenon.directory / "case.onnx")
    tenon.ok("compile", "case.onnx", "-o", "case.tenon", "--target", target, *options)
    return "case.tenon"


# Each takes a 4x4 `x` and two indices, `at`. The shape of its updates follows, if it has any.
INDEXING = {
    "Gather": None,
    "GatherElements": None,
    "GatherND": None,
    "ScatterElements": (1, 2),
    "ScatterND": (1,),
}
# The last four become valid if they are cut to 32 bits, or multiplied by a row's length.
STRAYS = [4, -5, INT64.max, INT64.min, 2**32 + 1, 1 - 2**32, 2**62 + 1]


@on_targets("llvm", "vulkan")
@pytest.mark.parametrize("op", INDEXING)
def test_an_index_out_of_range_fails_the_run(tenon, target, op):
    inputs = {"x": random_tensor(4, 4), "at": np.array([[-4, 3]])}
    if INDEXING[op]:
        inputs["new"] = random_tensor(*INDEXING[op])
    artifact = compile_model(tenon, target, make_model([node(op, list(inputs), ["y"])], inputs))
    run_tenon(tenon, artifact, inputs)

    for position, stray in enumerate(STRAYS):
        at = np.array([[stray, 1] if position % 2 else [1, stray]])
        np.savez(tenon.directory / "stray.npz", **(inputs | {"at": at}))
        process = tenon("run", artifact, "-i", "stray.npz")
        assert process.returncode == 1, (stray, process.stderr)
        assert "out of range" in process.stderr
        assert "emulator: " not in process.stderr


def wrapped(function, dtype, a, b):
    """The function, which takes Python's integers, of each of `a` with each of `b`."""
    bits = [[function(int(x), int(y)) % 2**64 for y in b] for x in a]
    return np.array(bits, np.uint64).astype(dtype)


def quotient(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@on_targets("llvm", "c", "vulkan")
def test_division_shifts_and_casts_are_defined_for_every_value(tenon, target):
    if target == "c":
        tenon.environment["CC"] = (
            "cc -fsanitize=undefined,float-cast-overflow -fsanitize-undefined-trap-on-error"
        )
    reals = np.array([np.nan, np.inf, -np.inf, 1e30, -1e30, -0.9], np.float32)
    inputs, nodes, expected = {"reals": reals}, [], {}
    for dtype in map(np.dtype, [np.int8, np.int32, np.uint32, np.int64, np.uint64]):
        least, most, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).bits
        small = np.array([0, 1, -1, -7, bits - 1, bits, 2**32 + 1]).astype(dtype)
        edges = np.concatenate([small, np.array([least, most], dtype)])
        a, b = f"a-{dtype}", f"b-{dtype}"
        inputs |= {a: edges[:, None], b: edges}
        cases = [
            ("Div", {}, quotient),
            ("Mod", {"fmod": 1}, lambda x, y: x - quotient(x, y) * y),
            ("Mod", {}, lambda x, y: x % y if y else x),
        ]
        if least == 0:
            cases += [
                ("BitShift", {"direction": "LEFT"}, lambda x, y: x << min(y, 64)),
                ("BitShift", {"direction": "RIGHT"}, lambda x, y: x >> min(y, 64)),
            ]
        for op, attributes, function in cases:
            name = f"{op}-{dtype}-{len(nodes)}"
            nodes.append(node(op, [a, b], [name], **attributes))
            expected[name] = wrapped(function, dtype, edges, edges)
        to = onnx.helper.np_dtype_to_tensor_dtype(dtype)
        nodes.append(node("Cast", ["reals"], [f"cast-{dtype}"], to=to))
        expected[f"cast-{dtype}"] = np.array([0, most, least, most, least, 0], dtype)

    actual = run_tenon(tenon, make_model(nodes, inputs, list(expected)), inputs, "--target", target)

    np.testing.assert_equal(actual, expected)


@on_targets("vulkan")
def test_a_widened_integer_compares_with_a_constant(tenon, target):
    inputs = {"x": np.array([-128, -7, 0, 3, 127], np.int8)}
    nodes, expected = [node("Cast", ["x"], ["wide"], to=onnx.TensorProto.INT64)], {}
    constants = {str(value): np.array(value) for value in [INT64.min, -7, 3, 2**40]}
    comparisons = {"Less": np.less, "GreaterOrEqual": np.greater_equal, "Greater": np.greater}
    for name, constant in constants.items():
        for op, function in comparisons.items():
            nodes.append(node(op, ["wide", name], [op + name]))
            expected[op + name] = function(inputs["x"], constant)
    model = make_model(nodes, inputs, list(expected), constants=constants)

    np.testing.assert_equal(run_tenon(tenon, model, inputs, "--target", target), expected)


@on_targets("llvm", "c", "vulkan", "metal")
def test_no_name_reaches_generated_code_or_the_name_of_a_file(tenon, target):
    def odd(start):
        return f"{start}Zq\"'*/\n#error Zq\\\n??/ {{0}} %s ../größe 漢字 {'Zq' * 3000}"

    inputs = {odd("x"): random_tensor(3, 4), "int": np.array([2, 0])}
    nodes = [
        node("Mul", [odd("x"), odd("w")], ["void"], odd("../../product")),
        node("Gather", ["void", "int"], [odd("y")], odd("/gather")),
    ]
    weights = random_tensor(4)
    model = make_model(
        nodes, inputs, constants={odd("w"): weights}, shapes={odd("x"): [odd("n"), 4]}
    )
    options = ["--dim", f"{odd('n')}=1..8", "--dump-code", "code", "--dump-ir", "ir"]

    outputs = run_tenon(tenon, compile_model(tenon, target, model, *options), inputs)

    np.testing.assert_array_equal(outputs[odd("y")], (inputs[odd("x")] * weights)[[2, 0]])
    code = list((tenon.directory / "code").iterdir())
    assert code
    assert not [path.name for path in code if b"ZqZq" in path.read_bytes()]
    assert all(re.fullmatch(r"[\w.-]+", path.name) for path in tenon.directory.rglob("*"))
    assert not list(tenon.directory.rglob("*Zq*"))


@on_targets("llvm", "c", "vulkan")
@pytest.mark.parametrize("after_product", [False, True])
def test_a_chain_of_shuffles_has_indices_of_bounded_size(tenon, target, after_product):
    shapes = [(6, 35, 16), (10, 21, 16), (14, 15, 16)]
    expected = np.arange(210 * 16, dtype=np.float32).reshape(210, 16)
    inputs = {"x": expected}
    constants = {f"shape{i}": np.array(shape) for i, shape in enumerate(shapes)}
    if after_product:
        inputs["identity"] = np.eye(16, dtype=np.float32)
    nodes = [node("MatMul" if after_product else "Identity", list(inputs), ["x0"])]
    for i in range(30):
        nodes.append(node("Reshape", [f"x{i}", f"shape{i % 3}"], [f"split{i}"]))
        nodes.append(node("Transpose", [f"split{i}"], [f"x{i + 1}"], perm=[1, 0, 2]))
        expected = expected.reshape(shapes[i % 3]).transpose(1, 0, 2)
    model = make_model(nodes, inputs, constants=constants)

    np.testing.assert_array_equal(
        run_tenon(tenon, model, inputs, "--target", target)["x30"], expected
    )


@on_targets("llvm", "vulkan")
def test_a_long_chain_that_reads_many_tensors(tenon, target):
    count = 3000
    inputs = {f"x{i}": np.arange(5) + i for i in range(50)}
    nodes = [node("Identity", ["x0"], ["sum0"])]
    nodes += [node("Add", [f"sum{i}", f"x{i % 50}"], [f"sum{i + 1}"]) for i in range(count)]

    outputs = run_tenon(tenon, make_model(nodes, inputs), inputs, "--target", target)

    expected = inputs["x0"] + count // 50 * sum(inputs.values())
    np.testing.assert_array_equal(outputs[f"sum{count}"], expected)


@on_targets("c")
def test_a_concatenation_of_more_operands_than_a_kernel_may_take(tenon, target):
    inputs = {f"x{i}": random_tensor(2, i % 3, seed=i) for i in range(130)}
    nodes = [node("Concat", list(inputs), ["joined"], axis=1), node("Neg", ["joined"], ["y"])]
    artifact = compile_model(tenon, target, make_model(nodes, inputs), "--dump-code", "code")

    y = run_tenon(tenon, artifact, inputs)["y"]

    np.testing.assert_array_equal(y, -np.concatenate(list(inputs.values()), axis=1))
    if target == "c":
        (source,) = (tenon.directory / "code").iterdir()
        assert "BUFFER(2)" not in source.read_text()
