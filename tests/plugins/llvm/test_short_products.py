"""Matmuls and convolutions in bfloat16 and float16, which `-products` asks for."""

from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

from support.aarch64 import LLVM_FOR_AARCH64
from support.layers import Layers
from support.machines import Machine, kernel_labels, sve
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime

X86 = "llvm -mtriple=x86_64-linux-gnu"
DTYPES = {"bfloat16": ml_dtypes.bfloat16, "float16": np.float16}
# Against float32 sums of the rounded operands. Those of float16 round to 11 bits at each step.
TOLERANCES = {"bfloat16": 1e-5, "float16": 1e-2}


def native(products, flag):
    has_flag = flag in Path("/proc/cpuinfo").read_text().split()
    machine = Machine(f"llvm -check-bounds=true -products={products}")
    marks = pytest.mark.skipif(not has_flag, reason=f"this CPU lacks {flag}, and so does QEMU")
    return pytest.param(machine, products, id=flag, marks=marks)


def neon(products):
    machine = Machine(f"{LLVM_FOR_AARCH64} -mcpu=neoverse-v1 -products={products}", qemu_cpu="max")
    return pytest.param(machine, products, id=f"neon-{products}")


on_each_machine = pytest.mark.parametrize(
    ("machine", "products"),
    [
        native("bfloat16", "avx512_bf16"),
        native("float16", "avx512_fp16"),
        *map(neon, DTYPES),
        *(
            pytest.param(
                sve(256, f"-products={name}"), name, id=f"sve-{name}", marks=pytest.mark.slow
            )
            for name in DTYPES
        ),
    ],
)


def rounded(arrays, products):
    return {
        name: array.astype(DTYPES[products]).astype(np.float32) for name, array in arrays.items()
    }


@on_each_machine
def test_only_the_operands_are_rounded(tenon, machine, products):
    m = Layers()
    m.op("dense", "MatMul", m.input(2, 13, 64), (64, 70))
    m.op("odd", "MatMul", m.input(5, 33), (33, 19))
    m.op("row", "MatMul", m.input(1, 700), (700, 40))
    m.op("batches", "MatMul", m.input(3, 4, 9), (3, 9, 20))
    m.op("transposed", "Gemm", m.input(6, 10), (21, 10), transB=1)
    m.conv("stem", m.input(1, 3, 17, 17), (32, 3, 3, 3), False, strides=[2, 2], pads=[1, 1, 1, 1])
    m.conv("strided", m.input(2, 24, 7, 7), (40, 24, 1, 1), False, strides=[2, 2])
    m.conv("groups", m.input(1, 10, 6, 6), (34, 5, 2, 2), False, group=2, dilations=[2, 2])
    actual = machine.run(tenon, m.model(), m.inputs)
    assert sum(f"({products} operands)" in label for label in kernel_labels(tenon)) == len(m.nodes)
    assert f"{products} operands in 8 kernels" in tenon.ok("inspect", "model.tenon").stdout
    expected = run_onnxruntime(
        m.model(constants=rounded(m.constants, products)), rounded(m.inputs, products)
    )
    assert_outputs_match(actual, expected, TOLERANCES[products])


@on_each_machine
def test_a_network_of_open_size_stays_close(tenon, machine, products):
    nodes = [
        node("MatMul", ["x", "up"], ["wide"]),
        node("Relu", ["wide"], ["positive"]),
        node("MatMul", ["positive", "down"], ["narrow"]),
        node("Add", ["narrow", "x"], ["y"]),
    ]
    constants = {"up": random_tensor(48, 2048) / 7, "down": random_tensor(2048, 48, seed=1) / 45}
    inputs = {"x": random_tensor(11, 48, seed=2)}
    model = make_model(nodes, inputs, constants=constants)
    for port in (*model.graph.input, *model.graph.output):
        for dim in port.type.tensor_type.shape.dim[:1]:
            dim.dim_param = "rows"
    assert_outputs_match(machine.run(tenon, model, inputs), run_onnxruntime(model, inputs), 1e-2)


@pytest.mark.parametrize(
    "target", [f"{X86} -mcpu=haswell -products=bfloat16", f"{X86} -mcpu=znver4"]
)
def test_float32_stays_unless_asked_for_and_present(tenon, target):
    m = Layers()
    m.op("dense", "MatMul", m.input(13, 64), (64, 70))
    onnx.save(m.model(), tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "--target", target)
    assert "Precision" not in tenon.ok("inspect", "model.tenon").stdout
    assert "avx512bf16" not in tenon.json("inspect", "model.tenon")["requires"]["features"]["llvm"]
