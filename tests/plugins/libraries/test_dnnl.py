"""oneDNN's post-ops, layouts and threads, as its own log shows them."""

import platform
import re

import pytest

from support.cli import Tenon
from support.layers import Layers
from support.outlier_cases import Outliers

SAME = {"pads": [1, 1, 1, 1]}


def residual_block():
    m = Layers()
    stem = m.op("stem relu", "Relu", m.conv("stem", m.input(1, 16, 12, 12), (32, 16, 3, 3)))
    pool = m.op("pool", "MaxPool", stem, kernel_shape=[2, 2], strides=[2, 2])
    inner = m.op("inner relu", "Relu", m.conv("inner", pool, (32, 32, 3, 3), **SAME))
    total = m.op("sum", "Add", m.conv("outer", inner, (32, 32, 3, 3), **SAME), pool)
    m.conv("head", m.op("sum relu", "Relu", total), (16, 32, 1, 1))
    return m


def bench_log(tenon, runs, threads=2, **env):
    """Returns oneDNN's lines as lists of fields, from the event on."""
    options = ("--repeat", runs, "--threads", threads)
    log = tenon.ok("bench", "model.tenon", *options, env={"DNNL_VERBOSE": 2} | env).stdout
    # oneDNN 3 puts the log's version and the component first.
    lines = re.findall(r"_verbose,(?:v\d+,)?(?:primitive,)?(.*)", log)
    return [line.split(",") for line in lines]


def test_products_take_their_post_ops(dnnl):
    m = Layers()
    image, rows = m.input(1, 12, 6, 6), m.input(2, 5, 24)
    conv = m.conv("swish", image, (16, 12, 3, 3))
    m.op("product", "Mul", conv, m.op("sigmoid", "Sigmoid", conv))
    stem = m.conv("stem", image, (12, 12, 1, 1))
    m.op("sum", "Add", stem, m.conv("grouped", stem, (12, 4, 3, 3), group=3, **SAME))
    for form in ("none", "tanh"):
        dense = m.op(f"bias {form}", "Add", m.op(form, "MatMul", rows, (24, 7)), (7,))
        m.op(f"gelu {form}", "Gelu", dense, approximate=form)
    total = m.op("skip", "Add", m.op("residual", "MatMul", rows, (24, 24)), rows)
    m.op("relu", "Relu", total)
    m.op("batched", "MatMul", m.input(3, 1, 4, 5), rows)
    dnnl.check(m)
    assert dnnl.calls == {
        "swish": "conv+add+neg+exp+add+div+mul",
        "stem": "conv+add",
        "grouped": "conv+add+add",
        "none": "matmul+add+gelu",
        "tanh": "matmul+add+gelu",
        "residual": "matmul+add+max",
        "batched": "matmul",
    }


@pytest.mark.skipif(platform.machine() != "x86_64", reason="asks for AVX2's blocked layout")
def test_layouts_change_only_at_a_regions_edges_and_weights_once(dnnl, tenon):
    dnnl.check(residual_block())
    log = bench_log(tenon, runs=3, DNNL_MAX_CPU_ISA="AVX2")
    events = [fields[0].partition(":")[0] for fields in log]
    assert "create" in events
    assert "create" not in events[events.index("exec") :]

    def layouts(fields):
        return re.findall(r"(?:src|dst)[_:]f32:\w*:blocked:(\w+)", fields[5])

    calls = [fields for fields in log if fields[0] == "exec"]
    convolutions = [layouts(fields) for fields in calls if fields[2] == "convolution"]
    # With AVX2, oneDNN 2 prefers blocks of channels, and oneDNN 3 the model's own layout.
    is_blocked = any("oneDNN v2." in field for fields in log for field in fields)
    assert all(each == ["aBcd8b" if is_blocked else "acdb"] * 2 for each in convolutions)
    runs = len(convolutions) // 4
    assert runs >= 3
    changes = [layouts(fields) for fields in calls if fields[2] == "reorder"]
    changes = [each for each in changes if each[0] != each[1]]
    edges = [each for each in changes if "aBcd8b" in each]
    assert edges == ([["acdb", "aBcd8b"], ["aBcd8b", "acdb"]] * runs if is_blocked else [])
    assert len(changes) - len(edges) == 4


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.unsanitized("it reads what GCC's OpenMP prints, and clang links its own")
def test_it_obeys_the_number_of_threads_and_leaves_none_spinning(dnnl, tenon, threads):
    m = Layers()
    m.conv("conv", m.input(1, 32, 32, 32), (32, 32, 3, 3))
    dnnl.compile(m.model())
    # OpenMP then prints a line for each of its threads when a team differs from the last one.
    env = {
        "OMP_NUM_THREADS": 7,
        "OMP_DISPLAY_AFFINITY": "true",
        "OMP_AFFINITY_FORMAT": "team %N %i",
    }
    log = tenon.ok("bench", "model.tenon", "--repeat", 5, "--threads", threads, env=env).stderr
    members = re.findall(r"team (\d+) (\w+)", log)
    assert max((int(size) for size, _ in members), default=1) == threads
    # Every run starts its team anew, so the last run's threads had ended.
    assert threads == 1 or len(members) >= 5 * threads


def test_concurrent_sessions_share_primitives_and_weights(dnnl, tenon):
    dnnl.compile(residual_block().model())
    program = tenon.binary.parents[1] / "tests/plugins/libraries" / "compare_sessions"
    sessions = Tenon(program, tenon.directory, tenon.environment["HOME"])
    log = sessions.ok("model.tenon", env={"DNNL_VERBOSE": 2}).stdout
    assert log.endswith("4 of 4 agree\n")
    # Four convolutions, in the shared model and in each of the four that it is compared with.
    assert len(re.findall(r"create:\w+,cpu,convolution", log)) == 4 * 5


def test_an_output_depends_on_its_own_window_alone(dnnl):
    m = Outliers(channels=32, filters=32, side=28)
    dnnl.compile(m.model())
    assert "conv" in dnnl.calls
    m.check(dnnl.run(m.inputs)["y"])
