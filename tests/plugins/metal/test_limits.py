"""The generated MSL keeps within Metal's limits."""

import re

import numpy as np
import onnx
import pytest

from support.onnx_models import make_model, node, random_tensor


def kernels_of(tenon, model, *options):
    onnx.save(model, tenon.directory / "model.onnx")
    tenon.ok("compile", "model.onnx", "--target", "metal", "--dump-code", "code", *options)
    (path,) = (tenon.directory / "code").glob("*.metal")
    return path.read_text().split("kernel void ")[1:]


@pytest.mark.parametrize(("op", "attributes"), [("Sum", {}), ("Concat", {"axis": 0})])
def test_no_kernel_takes_more_than_31_buffers(tenon, op, attributes):
    inputs = {f"x{i}": random_tensor(3, 4) for i in range(70)}
    nodes = [node(op, list(inputs), ["all"], **attributes), node("Gather", ["all", "at"], ["y"])]
    kernels = kernels_of(tenon, make_model(nodes, inputs | {"at": np.array([1])}))
    assert len(kernels) > 2
    for kernel in kernels:
        *slots, last = map(int, re.findall(r"\[\[buffer\((\d+)\)\]\]", kernel))
        assert slots == list(range(len(slots)))
        assert len(slots) <= last == 30


def test_tiles_fit_32_kib_of_threadgroup_memory(tenon):
    inputs = {"q": random_tensor(2, 256, 128), "k": random_tensor(2, 128, 256)}
    inputs["v"] = random_tensor(2, 256, 128)
    nodes = [
        node("MatMul", ["q", "k"], ["scores"]),
        node("Softmax", ["scores"], ["weights"]),
        node("MatMul", ["weights", "v"], ["y"]),
    ]
    floats = [
        sum(map(int, re.findall(r"threadgroup float \w+\[(\d+)\]", kernel)))
        for kernel in kernels_of(tenon, make_model(nodes, inputs))
    ]
    assert 0 < 4 * max(floats) <= 32 << 10


def test_a_row_is_reduced_by_shuffles_within_a_simd_group(tenon):
    model = make_model([node("Softmax", ["x"], ["y"])], {"x": random_tensor(4, 1024)})
    (kernel,) = kernels_of(tenon, model)
    distances = re.findall(r"simd_shuffle_xor\(.*, \(ushort\)(\d+)u\)", kernel)
    assert set(map(int, distances)) == {1, 2, 4, 8, 16}
    assert "simd_index * 32u + lane" in kernel


def test_erf_is_spelled_out(tenon):
    (kernel,) = kernels_of(tenon, make_model([node("Erf", ["x"], ["y"])], {"x": random_tensor(8)}))
    assert "erf(" not in kernel
    assert "fma(" in kernel


def test_float64_is_refused_or_goes_to_the_next_target(tenon):
    inputs = {"x": random_tensor(8), "wide": random_tensor(8, dtype=np.float64)}
    nodes = [node("Softmax", ["x"], ["y"]), node("Sqrt", ["wide"], ["z"])]
    onnx.save(make_model(nodes, inputs, ["y", "z"]), tenon.directory / "model.onnx")

    refusal = tenon("compile", "model.onnx", "--target", "metal")
    assert refusal.returncode == 1
    assert "Metal has none, so list a second target" in refusal.stderr

    tenon.ok("compile", "model.onnx", "--target", "metal, llvm")
    assert set(tenon.json("inspect", "model.tenon")["placement"]) == {"metal", "llvm"}
