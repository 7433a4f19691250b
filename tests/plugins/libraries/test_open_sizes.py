"""Libraries take bounded dims, and prepare their calls again when a run brings new sizes."""

import re
import sys

import numpy as np
import pytest

from support.commands import run
from support.growing_batch import growing_batch_model
from support.layers import Layers
from support.onnx_models import random_tensor
from support.oracle import assert_outputs_match, run_onnxruntime

SAME = {"pads": [1, 1, 1, 1]}


def check_at(library, model, shapes, **sizes):
    inputs = {
        name: random_tensor(*(sizes.get(dim, dim) for dim in shape), seed=seed)
        for seed, (name, shape) in enumerate(shapes.items())
    }
    assert_outputs_match(library.run(inputs), run_onnxruntime(model, inputs))


def test_layers_take_a_bounded_batch_rows_and_image(library):
    m = Layers()
    x, rows, batch = m.input(1, 8, 9, 9), m.input(1, 3, 17), m.input(1, 8, 5, 4)
    stem = m.op("relu", "Relu", m.conv("stem", x, (16, 8, 3, 3), strides=[2, 2], **SAME))
    pool = m.op("max", "MaxPool", stem, kernel_shape=[3, 3], strides=[2, 2], **SAME)
    m.conv("same", pool, (16, 16, 3, 3), **SAME)
    m.conv("valid", x, (5, 8, 3, 2), dilations=[2, 1])
    m.conv("auto", x, (4, 8, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER")
    m.conv("depthwise", x, (8, 1, 3, 3), group=8, strides=[2, 2], **SAME)
    m.op("ceil", "MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)
    m.op("counted", "AveragePool", x, kernel_shape=[3, 2], count_include_pad=1, **SAME)
    m.op("global max", "GlobalMaxPool", x)
    m.op("uncounted", "AveragePool", x, kernel_shape=[3, 3], **SAME)
    m.op("whole average", "GlobalAveragePool", x)
    m.op("average", "AveragePool", batch, kernel_shape=[3, 3], **SAME)
    m.op("global average", "GlobalAveragePool", batch)
    m.op("bias", "Add", m.op("dense", "MatMul", rows, (17, 6)), (6,))
    shapes = {x: ["n", 8, "h", "w"], rows: ["n", "rows", 17], batch: ["n", 8, 5, 4]}
    model = m.model(shapes=shapes)
    bounds = ("n=1..4", "h=5..40", "w=5..40", "rows=1..50")
    library.compile(model, *(f"--dim={each}" for each in bounds))
    assert library.calls.keys() >= {
        *("stem", "max", "same", "valid", "auto", "depthwise", "ceil", "counted", "global max"),
        *("average", "global average", "dense"),
    }
    check_at(library, model, shapes, n=1, h=5, w=5, rows=1)
    check_at(library, model, shapes, n=3, h=12, w=7, rows=50)
    check_at(library, model, shapes, n=2, h=9, w=40, rows=7)


def test_onednn_multiplies_variables_of_bounded_sizes_and_adds_a_residual(dnnl):
    m = Layers()
    a, b = m.input(1, 2, 3), m.input(1, 3, 2)
    m.op("sum", "Add", m.op("scores", "MatMul", a, b), m.input(1, 2, 2))
    shapes = dict(zip(m.inputs, (["n", "i", "k"], [1, "k", "i"], ["n", "i", "i"]), strict=True))
    model = m.model(shapes=shapes)
    dnnl.compile(model, "--dim=n=1..4", "--dim=i=1..32", "--dim=k=1..32", "--dump-code=code")
    assert dnnl.calls == {"scores": "matmul+add"}
    (calls,) = (dnnl.compiler.directory / "code").rglob("*calls.txt")
    assert "x: f32[n, i, k]" in calls.read_text()
    check_at(dnnl, model, shapes, n=1, i=1, k=1)
    check_at(dnnl, model, shapes, n=3, i=17, k=32)


def test_the_arm_library_adds_and_reshapes_bounded_sizes(compute_library):
    m = Layers()
    x = m.input(2, 3, 7)
    total = m.op("add", "Add", x, m.input(2, 3, 7))
    m.op("reshape", "Reshape", m.op("max", "Max", total, m.input(7)), np.array([-1]))
    shapes = dict(zip(m.inputs, (["n", 3, "c"], ["n", 3, "c"], ["c"]), strict=True))
    model = m.model(shapes=shapes)
    compute_library.compile(model, "--dim=n=1..4", "--dim=c=1..9")
    assert compute_library.calls.keys() >= {"add", "max"}
    check_at(compute_library, model, shapes, n=3, c=7)


def test_sizes_change_within_a_session(library):
    model, inputs = growing_batch_model(largest=10, rounds=2)
    library.compile(model)
    assert {"conv", "dense"} <= library.calls.keys()
    assert_outputs_match(library.run(inputs), run_onnxruntime(model, inputs))


def onednn_log(dnnl, **options):
    model, inputs = growing_batch_model(**options)
    dnnl.compile(model)
    np.savez(dnnl.compiler.directory / "inputs.npz", **inputs)
    return dnnl.runner.ok("run", "model.tenon", "-i", "inputs.npz", env={"DNNL_VERBOSE": 2}).stdout


def test_onednn_keeps_the_primitives_of_recent_sizes(dnnl):
    log = onednn_log(dnnl, largest=3, rounds=4)
    assert len(re.findall(r"create:\w+,cpu,convolution", log)) == 3
    assert len(re.findall(r"exec,cpu,convolution", log)) == 12


def test_onednn_reorders_weights_once_for_all_sizes(dnnl):
    log = onednn_log(dnnl, largest=20)
    assert len(re.findall(r"create:\w+,cpu,convolution", log)) == 20
    layouts = re.findall(r"exec,cpu,reorder,.*dst[_:]f32:(\S*?),.*,32x16x3x3,", log)
    assert len(layouts) == len(set(layouts)) > 0


@pytest.mark.slow
@pytest.mark.unsanitized("the sanitizer holds freed memory back")
def test_memory_does_not_grow_with_the_number_of_sizes(library, tenon):
    def peak_megabytes(largest):
        model, inputs = growing_batch_model(largest, columns=4096)
        library.compile(model)
        assert "dense" in library.calls
        np.savez(tenon.directory / "inputs.npz", **inputs)
        command = library.runner.ok("run", "model.tenon", "-i", "inputs.npz").args
        # A child of this large process would start from its figure.
        script = (
            "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        printed = run(
            sys.executable, "-c", script, *command, cwd=tenon.directory, env=tenon.environment
        )
        return int(printed.split()[-1]) / 1024

    # Fewer under QEMU, which is slow. A copy of the weights for each size would add 2 MB each.
    added = 300 if library.name == "dnnl" else 40
    assert peak_megabytes(10 + added) - peak_megabytes(10) < added / 4
