"""What the vendors' compilers make of the main loops on a matrix unit."""

import re

import ml_dtypes
import numpy as np
import onnx
import pytest

from support.amd_code import kernels_in
from support.gguf_models import RandomModel
from support.integer_cases import integers
from support.machine_code import amd_main_loop, nvidia_main_loop
from support.nvidia_code import local_memory_of_kernels, needs_nvrtc
from support.onnx_models import make_model, node

# Of an H100's multiprocessor. The driver takes 1 KiB for each workgroup.
REGISTERS, SHARED_BYTES = 64 << 10, 228 << 10

PRODUCT = node("MatMul", ["a", "b"], ["y"]), [4096, 4096]
WORK = {
    "float16": (*PRODUCT, np.float16),
    "bfloat16": (*PRODUCT, ml_dtypes.bfloat16),
    "attention": (node("Attention", list("qkv"), ["y"]), [4, 16, 2048, 128], np.float16),
    "causal": (node("Attention", list("qkv"), ["y"], is_causal=1), [4, 16, 2048, 128], np.float16),
}


def compiled(tenon, model, target):
    """Returns the dumped files by their extensions."""
    tenon.ok("compile", model, "--target", target, "--dump-code", "code")
    return {path.suffix: path for path in (tenon.directory / "code").iterdir()}


def compile_work(tenon, name, target):
    operation, shape, dtype = WORK[name]
    inputs = dict.fromkeys(operation.input, np.zeros(1, dtype))
    model = make_model([operation], inputs, shapes=dict.fromkeys(inputs, shape), opset=23)
    onnx.save(model, tenon.directory / "model.onnx")
    return compiled(tenon, "model.onnx", target)


@needs_nvrtc
@pytest.mark.parametrize(
    ("name", "most_others"), [("float16", 2.5), ("bfloat16", 2.5), ("attention", 8), ("causal", 8)]
)
def test_an_h100s_loop_is_mostly_matrix_instructions(tenon, name, most_others):
    code = compile_work(tenon, name, "nvidia/h100")
    loop = nvidia_main_loop(code[".cubin"])
    assert loop.total() - loop["HMMA"] <= most_others * loop["HMMA"]
    assert loop["LDSM"] > 0
    assert loop["LDGSTS"] > 0
    assert set(local_memory_of_kernels(code[".log"]).values()) == {(0, 0, 0)}

    source = code[".cu"].read_text()
    threads = int(re.findall(r"__launch_bounds__\((\d+)", source)[-1])
    registers = max(map(int, re.findall(r"Used (\d+) registers", code[".log"].read_text())))
    shared_bytes = int(re.findall(r"// (\d+) bytes of shared memory", source)[-1])
    assert 2 * threads * (-(-registers // 8) * 8) <= REGISTERS
    assert 2 * (shared_bytes + 1024) <= SHARED_BYTES


@pytest.mark.parametrize("name", ["float16", "bfloat16", "attention"])
@pytest.mark.parametrize(("preset", "instruction"), [("mi300x", "v_mfma"), ("rx7900xtx", "v_wmma")])
def test_amds_loops_use_their_matrix_instructions(tenon, name, preset, instruction):
    code = compile_work(tenon, name, f"amd/{preset}")
    loop = amd_main_loop(code[".hsaco"], instruction)
    assert sum(count for each, count in loop.items() if each.startswith(instruction)) >= 8
    for kernel in kernels_in(code[".hsaco"]):
        assert kernel["vgpr_spill_count"] == kernel["private_segment_fixed_size"] == 0


def write_bytes_product(folder):
    inputs = {"a": np.zeros((1024, 1024), np.int8)}
    nodes = [node("MatMulInteger", ["a", "b"], ["y"])]
    constants = {"b": integers(np.int8, 1024, 1024)}
    onnx.save(make_model(nodes, inputs, constants=constants), folder / "model.onnx")
    return "model.onnx"


def write_packed_products(folder):
    return RandomModel(("Q4_0",), width=1024, heads=8, hidden=2048).write(folder / "model.gguf")


@pytest.mark.parametrize(
    ("write", "target", "instruction"),
    [
        pytest.param(write_bytes_product, "nvidia/h100", "IMMA", marks=needs_nvrtc),
        (write_bytes_product, "amd/mi250", "v_mfma_i32"),
        (write_bytes_product, "amd/mi300x", "v_mfma_i32"),
        (write_bytes_product, "amd/rx7900xtx", "v_wmma_i32"),
        pytest.param(
            write_packed_products, "nvidia/h100", "HMMA", marks=[needs_nvrtc, pytest.mark.slow]
        ),
        pytest.param(write_packed_products, "amd/mi300x", "v_mfma", marks=pytest.mark.slow),
        pytest.param(write_packed_products, "amd/rx7900xtx", "v_wmma", marks=pytest.mark.slow),
    ],
)
def test_quantised_products_use_the_unit_and_do_not_spill(tenon, write, target, instruction):
    code = compiled(tenon, write(tenon.directory), target)
    if target.startswith("nvidia"):
        loop = nvidia_main_loop(code[".cubin"], instruction)
        # The rotary embedding's sine has a stack frame.
        assert {sizes[1:] for sizes in local_memory_of_kernels(code[".log"]).values()} == {(0, 0)}
    else:
        loop = amd_main_loop(code[".hsaco"], instruction)
        assert {kernel["vgpr_spill_count"] for kernel in kernels_in(code[".hsaco"])} == {0}
    assert sum(count for each, count in loop.items() if each.startswith(instruction)) >= 8
