"""The cublas target, on the stand-ins for NVIDIA's driver and for cuBLASLt."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.emulator import stand_ins
from support.onnx_models import make_model, node, random_tensor
from support.operator_cases import CASES, Case, halves
from support.oracle import assert_outputs_match, run_onnxruntime, run_tenon

TARGET = "cublas, cuda"


@pytest.fixture(autouse=True)
def driver(tenon):
    tenon.environment |= stand_ins(tenon.binary, "sm_90", "sm_90")
    tenon.environment["EMULATOR_LOG"] = str(tenon.directory / "calls.log")


def calls(tenon):
    return Path(tenon.environment["EMULATOR_LOG"]).read_text().split()


def compile_case(tenon, case, target=TARGET):
    """Returns the model, its inputs, and the number of kernels on each target."""
    model, inputs, dims = case.build()
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "--target", target, *dims)
    placement = tenon.json("inspect", "model.tenon")["placement"]
    return model, inputs, {name: count for name, count in placement.items() if count}


def layer(*after, x=(5, 24), **keywords):
    nodes = [node("MatMul", ["x", "w"], ["p"]), node("Add", ["p", "b"], ["biased"]), *after]
    return Case(nodes, {"x": x}, {"w": (24, 24), "b": (24,)}, **keywords)


WHOLE = {
    name: CASES[name]
    for name in [
        "matmul-65x129x33",
        "dense-7x3x17",
        "matmul-transposed",
        "float16-dense-64x96x80",
        "float16-gemm-01",
        "float16-gemm-10",
        "float16-matmul-deep",
        "float16-residual-layer",
    ]
} | {
    "one-left-matrix": Case([node("MatMul", ["a", "b"], ["y"])], {"a": (5, 9), "b": (3, 9, 7)}),
    "one-right-matrix": Case([node("MatMul", ["a", "b"], ["y"])], {"a": (3, 2, 9), "b": (9, 7)}),
}


@pytest.mark.parametrize("name", WHOLE)
def test_a_product_and_its_epilogue_are_one_call(tenon, name):
    model, inputs, placement = compile_case(tenon, WHOLE[name])
    assert placement == {"cublas": 1}
    assert_outputs_match(run_tenon(tenon, "model.tenon", inputs), run_onnxruntime(model, inputs))


@pytest.mark.parametrize(
    ("dtype", "form", "kernels"),
    [(np.float16, "tanh", 0), (np.float16, "none", 1), (np.float32, "tanh", 1)],
)
def test_only_the_librarys_own_gelu_is_an_epilogue(tenon, dtype, form, kernels):
    nodes = [node("Gemm", ["x", "w", "b"], ["p"]), node("Gelu", ["p"], ["y"], approximate=form)]
    inputs = {"x": halves(5, 24).astype(dtype)}
    constants = {"w": halves(24, 8, seed=1).astype(dtype), "b": halves(8).astype(dtype)}
    model = make_model(nodes, inputs, constants=constants, opset=20)
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "--target", TARGET)
    assert tenon.json("inspect", "model.tenon")["placement"].get("cuda", 0) == kernels
    assert_outputs_match(run_tenon(tenon, "model.tenon", inputs), run_onnxruntime(model, inputs))


@pytest.mark.parametrize(
    "name", ["matmul-1x513x1001", "matmul-batch", "matmul-integers", "float16-attention-97x80"]
)
def test_the_rest_is_left_to_cuda(tenon, name):
    assert list(compile_case(tenon, CASES[name])[2]) == ["cuda"]


def test_calls_and_kernels_are_one_graph_with_no_copy_between_them(tenon):
    after = [node("Relu", ["biased"], ["active"]), node("MatMul", ["active", "w"], ["y"])]
    _, inputs, placement = compile_case(tenon, layer(*after))
    assert placement == {"cublas": 2, "cuda": 1}
    np.savez(tenon.directory / "inputs.npz", **inputs)
    tenon.ok("bench", "model.tenon", "-i", "inputs.npz", "--repeat", 9)
    made = calls(tenon)
    # Once in the first run, and once to be recorded.
    assert made.count("cublasLtMatmul") == 4
    assert made.count("cublasLtMatmulAlgoGetHeuristic") == 2
    assert made.count("cuGraphAddMemcpyNode") == 2
    assert made.count("cuGraphInstantiateWithFlags") == 1
    assert made.count("cuGraphLaunch") >= 8


def test_one_artifact_takes_each_size_on_the_chosen_gpu(tenon):
    case = layer(node("Relu", ["biased"], ["y"]), shapes={"x": ["n", 24]}, dims={"n": "1..99"})
    model, *_ = compile_case(tenon, case)
    for rows in (1, 99):
        inputs = {"x": random_tensor(rows, 24)}
        actual = run_tenon(tenon, "model.tenon", inputs, "--device", "cuda=1")
        assert_outputs_match(actual, run_onnxruntime(model, inputs))


def test_a_missing_library_is_named(tenon):
    _, inputs, _ = compile_case(tenon, layer())
    np.savez(tenon.directory / "inputs.npz", **inputs)
    shutil.copy(Path(tenon.environment["LD_LIBRARY_PATH"], "libcuda.so.1"), tenon.directory)
    # A driver of CUDA 12 cannot use the library of CUDA 13, which this machine may have.
    env = {"LD_LIBRARY_PATH": tenon.directory, "EMULATOR_CUDA_VERSION": "12080"}
    (tenon.directory / "libcublasLt.so.12").write_text("damaged")
    process = tenon("run", "model.tenon", "-i", "inputs.npz", env=env)
    assert process.returncode == 3
    assert "install cuBLAS from CUDA 12 or newer" in process.stderr


def test_a_product_that_the_library_refuses_fails_the_run(tenon):
    _, inputs, _ = compile_case(tenon, layer())
    np.savez(tenon.directory / "inputs.npz", **inputs)
    process = tenon("run", "model.tenon", "-i", "inputs.npz", env={"EMULATOR_FLAW": "no-algorithm"})
    assert process.returncode == 1
    assert "compile without cublas" in process.stderr
    assert "emulator:" not in process.stderr
