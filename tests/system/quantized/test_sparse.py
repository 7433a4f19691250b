"""Pruned weights, ONNX's sparse initializers, and sparse matrices that a run is given."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support.machines import CPUS, Machine, kernel_labels, on_every_machine
from support.onnx_models import make_model, node, random_tensor
from support.oracle import assert_outputs_match

LLVM = Machine("llvm -check-bounds=true")


def pruned(depth, columns, block=(1, 1), share=0.05):
    blocks = -(-depth // block[0]), -(-columns // block[1])
    kept = np.kron(np.random.default_rng(2).random(blocks) < share, np.ones(block))
    return random_tensor(depth, columns, seed=3) * kept[:depth, :columns].astype(np.float32)


def dense_layers(cases, shapes=None):
    nodes, inputs, constants = [], {}, {}
    for i, (x, weights) in enumerate(cases):
        nodes += [node("MatMul", [f"x{i}", f"w{i}"], [f"p{i}"]), node("Neg", [f"p{i}"], [f"y{i}"])]
        inputs[f"x{i}"], constants[f"w{i}"] = x, weights
    outputs = [f"y{i}" for i in range(len(cases))]
    with np.errstate(invalid="ignore"):
        expected = {f"y{i}": -(x[..., None] * w).sum(-2) for i, (x, w) in enumerate(cases)}
    return make_model(nodes, inputs, outputs, constants=constants, shapes=shapes), inputs, expected


def sparse_kernels(tenon):
    return sum(label.startswith("sparse_") for label in kernel_labels(tenon))


@pytest.mark.parametrize("machine", CPUS)
def test_pruned_weights_are_skipped(tenon, machine):
    cases = [
        (random_tensor(70, 301), pruned(301, 150, share=0.02)),
        (random_tensor(2, 33, 256), pruned(256, 131, (4, 4))),
        (random_tensor(21, 200), pruned(200, 200, (1, 32))),
        (random_tensor(1, 512), pruned(512, 96, (16, 16))),
        (random_tensor(19, 256), pruned(256, 64, (1, 16))),
        (random_tensor(40, 256), np.zeros((256, 64), np.float32)),
    ]
    model, inputs, expected = dense_layers(cases, {"x4": ["n", 256], "x0": ["m", 301]})
    assert_outputs_match(machine.run(tenon, model, inputs), expected)
    assert sparse_kernels(tenon) == len(cases)


def test_an_infinity_that_meets_a_zero_gives_nan(tenon):
    x = random_tensor(70, 256)
    x[3, 5], x[40, 9], x[41, 200], x[69, :2] = np.inf, np.nan, -np.inf, np.inf
    weights = [pruned(256, 128, (1, width)) for width in (1, 32)]
    for w in weights:
        w[5, :32] = 1
    model, inputs, expected = dense_layers([(x, w) for w in weights])
    assert all(np.isinf(y).any() and np.isnan(y).any() for y in expected.values())
    assert_outputs_match(LLVM.run(tenon, model, inputs), expected)
    assert sparse_kernels(tenon) == 2


@pytest.mark.parametrize(
    ("share", "options"), [(0.45, []), (0.05, ["--disable-pass", "sparse-products"])]
)
def test_the_dense_product_stays_where_it_should(tenon, share, options):
    model, inputs, expected = dense_layers(
        [(random_tensor(64, 256), pruned(256, 128, share=share))]
    )
    assert_outputs_match(LLVM.run(tenon, model, inputs, *options), expected)
    assert sparse_kernels(tenon) == 0


def add_sparse(model, name, shape, positions, values):
    parts = numpy_helper.from_array(values, name), numpy_helper.from_array(positions)
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, shape))


@on_every_machine
def test_a_sparse_initializer_stays_sparse(tenon, machine):
    weights, x = pruned(512, 384, share=0.01), random_tensor(3, 512)
    nodes = [
        node("MatMul", ["x", "w"], ["right"]),
        node("Gemm", ["right", "w"], ["transposed"], transB=1),
        node(
            "SparseToDenseMatMul", ["v", "x"], ["left"], domain="com.microsoft", transA=1, transB=1
        ),
        node("Gather", ["v", "at"], ["rows"]),
    ]
    inputs = {"x": x, "at": np.array([7, 500])}
    model = make_model(nodes, inputs, [each.output[0] for each in nodes])
    backwards = np.flatnonzero(weights)[::-1].copy()
    add_sparse(model, "w", weights.shape, backwards, weights.flat[backwards])
    add_sparse(model, "v", weights.shape, np.argwhere(weights), 2 * weights[weights != 0])
    expected = {"right": x @ weights, "transposed": x @ weights @ weights.T}
    expected |= {"left": 2 * (x @ weights).T, "rows": 2 * weights[inputs["at"]]}
    assert_outputs_match(machine.run(tenon, model, inputs), expected)
    assert tenon.json("inspect", "model.tenon")["constant_bytes"] < weights.nbytes / 4


def test_a_matrix_too_large_to_be_dense(tenon):
    size = 300_000
    x, rows = random_tensor(size, 2), np.arange(0, size, 7)
    nodes = [node("MatMul", ["a", "x"], ["y"]), node("Gemm", ["x", "a"], ["z"], transA=1, transB=1)]
    model = make_model(nodes, {"x": x}, ["y", "z"])
    add_sparse(
        model, "a", [size, size], np.stack([rows, rows[::-1]], 1), np.full(len(rows), 3, "f")
    )
    y = np.zeros_like(x)
    y[rows] = 3 * x[rows[::-1]]
    assert_outputs_match(LLVM.run(tenon, model, {"x": x}), {"y": y, "z": y.T})


def compressed(matrix, dtype):
    rows, columns = np.nonzero(matrix)
    starts = np.searchsorted(rows, np.arange(len(matrix) + 1))
    return matrix[rows, columns], columns.astype(dtype), starts.astype(dtype)


def graph_layer(matrix, x, dtype=np.int64):
    parts = ["values", "columns", "starts"]
    turned = [f"turned_{name}" for name in parts]
    nodes = [
        node("SparseMatMul", [*parts, "x"], ["y"], domain="tenon"),
        node("SparseTranspose", [*parts, "x"], turned, domain="tenon"),
        node("SparseMatMul", [*turned, "y"], ["z"], domain="tenon"),
    ]
    inputs = dict(zip(parts, compressed(matrix, dtype), strict=True)) | {"x": x}
    shapes = {"values": ["entries"], "columns": ["entries"], "starts": ["n"], "x": ["m", 5]}
    expected = dict(zip(turned, compressed(matrix.T, dtype), strict=True))
    expected |= {"y": matrix @ x, "z": matrix.T @ matrix @ x}
    return make_model(nodes, inputs, list(expected), shapes=shapes), inputs, expected


@on_every_machine
def test_a_sparse_matrix_that_the_run_is_given(tenon, machine):
    model, inputs, expected = graph_layer(pruned(40, 23), random_tensor(23, 5), np.int32)
    bounds = ["--dim", "entries=0..64"] if machine.target in ("", "opencl", "vulkan") else []
    assert_outputs_match(machine.run(tenon, model, inputs, *bounds), expected)


def test_a_sparse_matrix_with_no_entries(tenon):
    model, inputs, expected = graph_layer(np.zeros((4, 3), np.float32), random_tensor(3, 5))
    assert_outputs_match(LLVM.run(tenon, model, inputs), expected)


@pytest.mark.parametrize(("name", "wrong"), [("columns", 23), ("starts", 0)])
def test_an_index_out_of_range_is_an_error(tenon, name, wrong):
    model, inputs, _ = graph_layer(pruned(40, 23), random_tensor(23, 5))
    inputs[name][-1 if name == "columns" else slice(None)] = wrong
    onnx.save(model, tenon.directory / "model.onnx")
    np.savez(tenon.directory / "inputs.npz", **inputs)
    process = tenon("run", "model.onnx", "-i", "inputs.npz")
    assert process.returncode == 1
    assert "out of range" in process.stderr
