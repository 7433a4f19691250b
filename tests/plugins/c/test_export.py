"""`--export` writes C that builds and runs with nothing of Tenon."""

import ctypes
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from support.commands import run
from support.onnx_models import make_model, node, random_tensor
from support.operator_cases import CASES, TEMPLATE_CASES
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

STRICT = ["-std=c99", "-pedantic-errors", "-Wall", "-Wextra", "-Wvla", "-Werror", "-O2"]
LIBM = re.compile("(sqrt|exp|log|tanh|erf|sin|cos|sincos|pow|fmod|floor|ceil|rint|fabs)f?")
# Any C compiler may call these for a loop.
MEMORY_FUNCTIONS = {"memcpy", "memmove", "memset"}
PLAIN, TILED = "c -vector-bytes=0", "c -vector-bytes=32"


def export(tenon, model, *options, target="c"):
    onnx.save(model, tenon.directory / "case.onnx")
    tenon.ok("compile", "case.onnx", "--target", target, "--export", "out", *options)
    return tenon.directory / "out"


def build(folder, compiler="cc"):
    run(compiler, *STRICT, "-fPIC", "-shared", "-o", folder / "model.so", folder / "model.c")
    return ctypes.CDLL(str(folder / "model.so"))


def call(library, inputs, like, *dims):
    """Returns the status, and outputs of the names, shapes and types that `like` has."""
    outputs = {name: np.zeros_like(array) for name, array in like.items()}
    arrays = [np.ascontiguousarray(array) for array in inputs.values()] + list(outputs.values())
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
    return library.model_run(*pointers, *dims), outputs


def macro(folder, name):
    return int(re.search(rf"#define {name} (\d+)", (folder / "model.h").read_text())[1])


QUICK_CASES = {PLAIN: TEMPLATE_CASES, TILED: {"attention-7x33x5", "conv-3x3", "softmax-5x33"}}


@pytest.mark.parametrize(
    ("target", "name"),
    [
        pytest.param(target, name, marks=() if name in quick else pytest.mark.slow)
        for target, quick in QUICK_CASES.items()
        for name, case in CASES.items()
        if not case.dims
    ],
)
def test_matches_onnxruntime_with_only_libm(tenon, target, name):
    model, inputs, _ = CASES[name].build()
    folder = export(tenon, model, target=target)
    expected = run_onnxruntime(model, inputs)
    status, outputs = call(build(folder), inputs, expected)
    assert status == 0
    assert_outputs_match(outputs, expected)
    needed = set(re.findall(r" U (\w+)", run("nm", "--dynamic", folder / "model.so")))
    assert not [each for each in needed - MEMORY_FUNCTIONS if not LIBM.fullmatch(each)]


def layers(count, shapes=None):
    nodes = [node("MatMul", [f"x{i}", "w"], [f"x{i + 1}"]) for i in range(count)]
    inputs = {"x0": random_tensor(4, 16)}
    return make_model(nodes, inputs, constants={"w": random_tensor(16, 16)}, shapes=shapes), inputs


def test_layers_share_the_workspace_and_a_kernel(tenon):
    folder = export(tenon, layers(6)[0])
    assert macro(folder, "MODEL_WORKSPACE_BYTES") == 2 * 4 * 16 * 4
    assert (folder / "model.c").read_text().count("static void") == 1


@pytest.mark.parametrize("target", [PLAIN, TILED])
def test_a_bounded_dim_is_an_argument_that_is_checked(tenon, target):
    model, inputs = layers(2, shapes={"x0": ["rows", 16]})
    folder = export(tenon, model, "--dim", "rows=2..8", target=target)
    assert macro(folder, "MODEL_IN_X0_ELEMENTS") == 8 * 16
    library = build(folder)
    expected = run_onnxruntime(model, inputs)
    status, outputs = call(library, inputs, expected, 4)
    assert status == 0
    assert_outputs_match(outputs, expected)
    assert [call(library, inputs, expected, rows)[0] for rows in (1, 9)] == [2, 2]


def test_a_port_that_shrinks_as_a_dim_grows_has_room_for_its_largest(tenon):
    nodes = [node("Shape", ["x"], ["n"]), node("Slice", ["table", "n", "end"], ["y"])]
    constants = {"table": random_tensor(10), "end": np.array([10])}
    model = make_model(nodes, {"x": random_tensor(2)}, constants=constants, shapes={"x": ["n"]})
    assert macro(export(tenon, model, "--dim", "n=1..9"), "MODEL_OUT_Y_ELEMENTS") == 9


@pytest.mark.parametrize("own_workspace", [False, True])
def test_calls_that_overlap_are_right_or_refused(tenon, own_workspace):
    model, _ = layers(3, shapes={"x0": [4096, 16]})
    folder = export(tenon, model)
    library = build(folder)
    inputs = [{"x0": random_tensor(4096, 16, seed=seed)} for seed in range(4)]
    expected = [call(library, each, {"y": each["x0"]})[1]["y"] for each in inputs]

    function = library.model_run_in if own_workspace else library.model_run

    def statuses(which):
        y = np.empty_like(expected[which])
        workspace = np.empty(macro(folder, "MODEL_WORKSPACE_BYTES"), np.uint8)
        pointers = [ctypes.c_void_p(a.ctypes.data) for a in (workspace, inputs[which]["x0"], y)]
        pointers = pointers if own_workspace else pointers[1:]
        seen = set()
        for _ in range(100):
            seen.add(status := function(*pointers))
            assert status != 0 or np.array_equal(y, expected[which])
        return seen

    with ThreadPoolExecutor(4) as pool:
        seen = set().union(*pool.map(statuses, range(4)))
    assert 0 in seen
    assert seen <= ({0} if own_workspace else {0, 3})


def test_an_index_out_of_range_is_reported(tenon):
    inputs = {"x": random_tensor(3), "at": np.array([3])}
    library = build(export(tenon, make_model([node("Gather", ["x", "at"], ["y"])], inputs)))
    assert call(library, inputs, {"y": random_tensor(1)})[0] == 1


def test_names_stay_text_and_extreme_weights_stay_exact(tenon):
    names = ["a */ int x; /*", "A */ int x; /*", "größe??/\n\\"]
    weights = {
        "floats": np.array([np.nan, -np.inf, 1e-45, 0.1], np.float32),
        "longs": np.array([-(2**63), 2**63 - 1, -1, 0]),
    }
    inputs = {
        names[0]: np.ones(4, np.float32),
        names[1]: np.ones(4, np.int64),
        "unused": random_tensor(1),
    }
    nodes = [node("Mul", [names[0], "floats"], [names[2]]), node("Mul", [names[1], "longs"], ["n"])]
    model = make_model(nodes, inputs, [names[2], "n"], constants=weights)
    expected = dict(zip([names[2], "n"], weights.values(), strict=True))
    status, outputs = call(build(export(tenon, model), "clang-19"), inputs, expected)
    assert status == 0
    np.testing.assert_equal(outputs, expected)


def test_long_names_that_start_alike_give_short_lines_and_distinct_parameters(tenon):
    inputs = {"é" * 5000 + str(i): np.full(1, i, np.float32) for i in range(3)}
    inputs["_" * 31 + "_2"] = np.full(1, 4, np.float32)
    folder = export(tenon, make_model([node("Sum", list(inputs), ["y"])], inputs))
    # C99 promises to take lines of this length.
    assert max(map(len, (folder / "model.h").read_text().splitlines())) <= 4095
    assert call(build(folder), inputs, {"y": random_tensor(1)}) == (0, {"y": 7})


def test_two_models_link_into_one_cpp_program(tenon):
    for prefix in ("first", "second"):
        folder = export(tenon, layers(2)[0], target=f"c -prefix={prefix}")
        run("cc", *STRICT, "-c", "-o", folder / f"{prefix}.o", folder / f"{prefix}.c")
    (folder / "main.cc").write_text("""
        #include "first.h"
        #include "second.h"
        float x[FIRST_IN_X0_ELEMENTS], y[SECOND_OUT_X2_ELEMENTS];
        int main() { return first_run(x, y) + second_run(x, y); }
    """)
    run("c++", "-o", folder / "main", folder / "main.cc", *folder.glob("*.o"))
    run(folder / "main")


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("llvm", "--export needs a single target that can export; give --target one of: c"),
        ("c, llvm", "--export needs a single target"),
        ("c -prefix=../x", "the prefix '../x' is no C identifier"),
    ],
)
def test_refusals_write_nothing(tenon, target, message):
    onnx.save(layers(1)[0], tenon.directory / "case.onnx")
    process = tenon("compile", "case.onnx", "--target", target, "--export", "out")
    assert process.returncode == 1
    assert message in process.stderr
    assert [path.name for path in tenon.directory.iterdir()] == ["case.onnx"]


def test_only_running_needs_a_compiler(tenon):
    tenon.environment["CC"] = "no-such-cc -m32"
    export(tenon, layers(1)[0])
    process = tenon("bench", "case.tenon")
    assert process.returncode == 3
    assert "cannot run no-such-cc" in process.stderr
    assert "install a C compiler, or name one in CC" in process.stderr


def test_a_branch_runs_through_tenon_but_is_not_exported(tenon):
    def arm(op):
        result = onnx.helper.make_tensor_value_info(op, onnx.TensorProto.FLOAT, [3])
        return onnx.helper.make_graph([node(op, ["x"], [op])], op, [], [result])

    inputs = {"x": random_tensor(3), "flag": np.array(False)}
    choice = node("If", ["flag"], ["y"], "choice", then_branch=arm("Neg"), else_branch=arm("Exp"))
    model = make_model([choice], inputs)
    onnx.save(model, tenon.directory / "case.onnx")
    process = tenon("compile", "case.onnx", "--target", "c", "--export", "out")
    assert process.returncode == 1
    assert "cannot export the node 'choice': it is a branch, a loop" in process.stderr
    tenon.ok("compile", "case.onnx", "--target", "c")
    assert_outputs_match(run_tenon(tenon, "case.tenon", inputs), run_onnxruntime(model, inputs))


def test_an_older_gcc_makes_no_masked_load_of_avx512(tenon):
    """GCC 12 may drop the mask, and read before a tensor."""
    nodes, inputs = [node("CumSum", ["x", "axis"], ["y"])], {"x": np.zeros(64, np.int32)}
    model = make_model(nodes, inputs, constants={"axis": np.array(0)}, shapes={"x": ["n"]})
    source = export(tenon, model, "--dim=n=33..64", target=PLAIN) / "model.c"
    macros = run("cc", "-dM", "-E", source)
    if "__clang__" in macros or not re.search(r"__GNUC__ 1[0-3]\n", macros):
        pytest.skip("cc is no GCC before 14")
    if "__x86_64__" not in macros:
        pytest.skip("cc is not for x86-64")
    assembly = run("cc", "-O3", "-march=skylake-avx512", "-S", "-o", "-", source)
    assert "%ymm" in assembly
    assert "{%k" not in assembly
