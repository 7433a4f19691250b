"""Each primitive does what it says, and one that would break a dependence says why not."""

import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tenon
from examples.scheduled_matmul import main, scheduled_matmul
from support.onnx_models import random_tensor
from tenon import te


def matmul(m, depth, n):
    a, b = te.placeholder((m, depth), name="a"), te.placeholder((depth, n), name="b")
    k = te.reduce_axis((0, depth), "k")
    c = te.compute((m, n), lambda i, j: te.sum(a[i, k] * b[k, j], k), "c")
    i, j = c.op.axis
    return SimpleNamespace(a=a, b=b, c=c, i=i, j=j, k=k, s=te.create_schedule(c), args=[a, b, c])


def assert_multiplies(model):
    a, b = (random_tensor(*port.shape, seed=seed) for seed, port in enumerate(model.inputs))
    np.testing.assert_allclose(model(a, b), a @ b, atol=1e-4)


def form(p, name):
    return re.search(rf" {name} {{\n(.*?)\n}}", te.lower(p.s, p.args), re.DOTALL)[1]


@pytest.mark.parametrize("target", ["llvm", "opencl", "vulkan"])
def test_the_example_is_right_where_its_tiles_do_not_divide(target):
    model = scheduled_matmul(67, 45, 53, target)
    assert model.description["placement"] == {target: 2}
    assert_multiplies(model)


def test_the_example_runs(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["scheduled_matmul.py"])
    main()
    assert float(capsys.readouterr().out.split()[-1]) < 1e-4


def test_loops_for_a_cpu_are_as_scheduled():
    p = matmul(32, 20, 64)
    sums = p.s.cache_write(p.c, "local")
    top, left, _, _ = p.s[p.c].tile(p.i, p.j, 4, 16)
    tiles = p.s[p.c].fuse(top, left)
    p.s[p.c].parallel(tiles)
    p.s[sums].compute_at(p.s[p.c], tiles)
    p.s[sums].reorder(p.k, *sums.op.axis)
    p.s[sums].unroll(sums.op.axis[0])
    p.s[sums].vectorize(sums.op.axis[1])
    loops = form(p, "cpu")
    assert re.search(r"parallel \S+ in 0..31 until 32", loops)
    assert "register f32[64]" in loops
    # Four rows are zeroed, and four updated. No tile is partial, so nothing is tested.
    assert len(re.findall(r"vector \S+ in 0..15 until 16", loops)) == 8
    assert not re.search(r"\b(if|when)\b", loops)


@pytest.mark.parametrize("target", ["llvm", "opencl", "vulkan"])
def test_workgroups_fetch_shared_tiles_together(target):
    p = matmul(37, 29, 41)
    tiles = [p.s.cache_read(each, "shared", [p.c]) for each in (p.a, p.b)]
    sums = p.s.cache_write(p.c, "local")
    top, left, row, column = p.s[p.c].tile(p.i, p.j, 8, 16)
    thread, _ = p.s[p.c].split(column, nparts=4)
    axes = ["blockIdx.y", "blockIdx.x", "threadIdx.y", "threadIdx.x"]
    for loop, axis in zip([top, left, row, thread], axes, strict=True):
        p.s[p.c].bind(loop, te.thread_axis(axis))
    p.s[sums].compute_at(p.s[p.c], thread)
    run, step = p.s[sums].split(p.k, 5)
    p.s[sums].reorder(run, step, *sums.op.axis)
    for tile in tiles:
        p.s[tile].compute_at(p.s[sums], run)
    p.s[tiles[0]].bind(tiles[0].op.axis[0], "threadIdx.y")

    loops = form(p, "gpu")
    assert "threads 32" in loops
    assert re.findall(r"shared f32\[(\d+)\]", loops) == ["40", "80"]
    assert loops.count("barrier") == 2
    assert_multiplies(te.build(p.s, p.args, target))


def test_rfactor_lets_threads_share_a_reduction():
    a, k = te.placeholder((3, 1000)), te.reduce_axis((0, 1000))
    sums = te.compute(3, lambda i: te.sum(a[i, k], k))
    s = te.create_schedule(sums.op)
    parts = s.rfactor(sums, s[sums].split(k, 32)[1])
    s[sums].bind(sums.op.axis[0], "blockIdx.x")
    s[parts].compute_at(s[sums], sums.op.axis[0])
    s[parts].bind(parts.op.axis[0], "threadIdx.x")
    assert parts.shape == (32, 3)
    assert "shared f32[32]" in te.lower(s, [a, sums])
    x = random_tensor(3, 1000)
    np.testing.assert_allclose(te.build(s, [a, sums], "vulkan")(x), x.sum(1), atol=1e-4)


def test_a_stage_is_a_kernel_until_it_is_inlined_or_moved():
    def kernels(arrange):
        p = matmul(4, 4, 4)
        arrange(p.s[p.s.cache_read(p.a, "local", [p.c])], p)
        return te.build(p.s, p.args, "llvm").description["placement"]["llvm"]

    assert kernels(lambda stage, p: None) == 2
    assert kernels(lambda stage, p: stage.compute_inline()) == 1
    assert kernels(lambda stage, p: stage.compute_at(p.s[p.c], p.i)) == 1


def test_a_kernel_that_a_target_cannot_take_goes_to_the_next():
    p = matmul(4, 4, 4096)
    p.s[p.c].bind(p.j, "threadIdx.x")
    with pytest.raises(tenon.Error, match=r"vulkan.*needs 4096 threads in a workgroup"):
        te.build(p.s, p.args, "vulkan")
    assert te.build(p.s, p.args, "vulkan, llvm").description["placement"] == {"llvm": 1}


def moved_out_of_reach(p):
    """Computes a copy inside a loop that its reader, the sums, is outside of."""
    copy = p.s.cache_read(p.a, "local", [p.c])
    p.s[p.s.cache_write(p.c, "local")].compute_at(p.s[p.c], p.i)
    p.s[copy].compute_at(p.s[p.c], p.j)


def moved_into_its_producer(p):
    copy = p.s.cache_read(p.a, "local", [p.c])
    p.s[p.s.cache_write(p.c, "local")].compute_at(p.s[copy], copy.op.axis[0])


def split_again_and_again(p):
    loop = p.i
    for _ in range(100):
        loop = p.s[p.c].split(loop, 1)[0]


def parallel_inside_another_stage(p):
    sums = p.s[p.s.cache_write(p.c, "local")]
    sums.compute_at(p.s[p.c], p.i)
    sums.parallel(sums.op.axis[1])


@pytest.mark.parametrize(
    ("arrange", "message"),
    [
        (lambda p: p.s[p.c].parallel(p.k), "'k' of 'c': it reduces, so each iteration needs"),
        (lambda p: p.s[p.c].vectorize(p.k), "rfactor it, and vectorize the new axis"),
        (lambda p: p.s[p.c].bind(p.k, "threadIdx.x"), "rfactor it, and bind the new axis"),
        (lambda p: p.s[p.c].fuse(p.j, p.k), "one of them reduces"),
        (lambda p: p.s[p.c].fuse(p.j, p.i), "not directly inside"),
        (
            lambda p: (p.s[p.c].reorder(p.k, p.i), p.s[p.c].parallel(p.i)),
            "inside 'k', which reduces",
        ),
        (lambda p: p.s[p.s.cache_write(p.c, "local")].compute_inline(), "is a reduction"),
        (lambda p: p.s[p.c].compute_inline(), "'c' is an output"),
        (moved_out_of_reach, "'c.local' reads it, and is not computed inside that loop"),
        (moved_into_its_producer, "that stage does not depend on it"),
        (parallel_inside_another_stage, "the stage is computed inside 'c'"),
        (
            lambda p: (p.s[p.c].split(p.i, 2), p.s[p.c].unroll(p.i)),
            r"are \[i.outer, i.inner, j, k\]",
        ),
        (lambda p: p.s[p.c].split(p.i, 0), "by 0"),
        (lambda p: [p.s[p.c].unroll(each) for each in (p.i, p.j)], "more than 1024 copies"),
        (split_again_and_again, "inside 103 loops, and the limit is 100"),
        (lambda p: p.s.rfactor(p.c, p.i), "does not reduce"),
        (lambda p: p.s[p.a], "it is a placeholder"),
        (lambda p: p.args.pop(0), "'a' is read, but is not among the arguments"),
    ],
)
def test_refusals(arrange, message):
    p = matmul(40, 40, 40)

    def attempt():
        arrange(p)
        te.lower(p.s, p.args)

    with pytest.raises(tenon.Error, match=message):
        attempt()


def tensorized(function, sizes=(37, 29, 41), block=(8, 5, 20), tiles=(8, 5, 20)):
    p, pattern = matmul(*sizes), matmul(*block)
    _, left, row, column = p.s[p.c].tile(p.i, p.j, tiles[0], tiles[2])
    run, step = p.s[p.c].split(p.k, tiles[1])
    p.s[p.c].reorder(left, run, row, column, step)
    p.s[p.c].tensorize(row, te.Intrinsic(function, pattern.c, [pattern.a, pattern.b]))
    return p


def test_a_block_goes_to_the_targets_intrinsic():
    p = tensorized("matmul_update")
    assert "call matmul_update(" in form(p, "cpu")
    assert_multiplies(te.build(p.s, p.args, "llvm"))


def test_a_block_goes_to_an_external_function(tmp_path):
    # It adds 1000 too, which shows how often it ran on each element.
    (tmp_path / "block.c").write_text("""
        #include <stdint.h>
        void block(float* c, const float* a, const float* b, int64_t sc, int64_t sa, int64_t sb) {
          for (int i = 0; i < 8; ++i)
            for (int j = 0; j < 20; ++j) {
              for (int k = 0; k < 5; ++k) c[i * sc + j] += a[i * sa + k] * b[k * sb + j];
              c[i * sc + j] += 1000;
            }
        }""")
    subprocess.run(["cc", "-c", "-fPIC", "block.c"], check=True)
    p = tensorized("block")
    te.build(p.s, p.args, "llvm -link=block.o").save("product.tenon")
    misnamed = tensorized("blocks")
    with pytest.raises(tenon.Error, match="undefined hidden symbol: blocks"):
        te.build(misnamed.s, misnamed.args, "llvm -link=block.o")
    (tmp_path / "block.o").unlink()

    a, b = random_tensor(37, 29), random_tensor(29, 41)
    expected = a @ b
    expected[:32, :40] += 5 * 1000
    np.testing.assert_allclose(tenon.load("product.tenon")(a, b), expected, atol=1e-2)


def libraries_of_kernels():
    lines = Path("/proc/self/maps").read_text().splitlines()
    return {line.split()[4] for line in lines if "tenon-kernels" in line}


@pytest.mark.parametrize(
    ("source", "need"),
    [
        ("static float step = 1; static float* volatile p = &step;\n#define STEP *p", None),
        ("static _Thread_local volatile float STEP = 1;", "thread-local variables"),
        ("float STEP; __attribute__((constructor)) void start(void) { STEP = 1; }", "constructors"),
        ("int getpid(void);\n#define STEP (getpid() > 0)", "the symbol getpid"),
    ],
)
def test_only_linked_code_that_needs_it_goes_to_the_systems_loader(tmp_path, source, need):
    (tmp_path / "count.c").write_text(source + "\nvoid count(float* c) { *c += STEP; }")
    subprocess.run(["cc", "-c", "-fPIC", "count.c"], check=True)
    p = tensorized("count", sizes=(8, 5, 20))
    before = libraries_of_kernels()
    model = te.build(p.s, p.args, "llvm -link=count.o")
    assert model(random_tensor(8, 5), random_tensor(5, 20))[0, 0] == 1
    assert bool(libraries_of_kernels() - before) == (need is not None)
    if need:
        with pytest.raises(tenon.Error, match=f"needs .*{need}.* on Windows"):
            te.build(p.s, p.args, "llvm -link=count.o -mtriple=x86_64-windows-gnu")


@pytest.mark.parametrize("setting", ['target.llvm.link = ["a.o"]', 'targets = "llvm -link=a.o"'])
def test_a_function_that_only_a_found_file_gives_is_replaced_by_its_definition(tmp_path, setting):
    (tmp_path / "tenon.toml").write_text(setting)
    (tmp_path / "a.o").write_text("linking this would fail")
    p = tensorized("block")
    with pytest.warns(RuntimeWarning) as warnings:
        model = te.build(p.s, p.args)
    assert "the function 'block'" in str([str(each.message) for each in warnings])
    a, b = random_tensor(37, 29), random_tensor(29, 41)
    np.testing.assert_allclose(model(a, b), a @ b, atol=1e-4)


@pytest.mark.parametrize(
    ("target", "message"),
    [("llvm", "-link=FILE"), ("opencl", "no such intrinsic"), ("c", "no such intrinsic")],
)
def test_a_target_without_the_function_says_so(target, message):
    p = tensorized("block")
    with pytest.raises(tenon.Error, match=f"tensorized with 'block'.*{message}"):
        te.build(p.s, p.args, target)


def test_a_block_that_differs_from_the_intrinsic_is_refused():
    p = tensorized("block", tiles=(8, 5, 10))
    with pytest.raises(tenon.Error, match=r"extents \[8, 10\], and the intrinsic's have \[8, 20\]"):
        te.lower(p.s, p.args)

    p, pattern = matmul(4, 4, 4), matmul(4, 4, 4)
    a, b, k = pattern.a, pattern.b, pattern.k
    for element, message in [
        (lambda i, j: te.sum(a[i, k] + b[k, j], k), "different expressions"),
        (lambda i, j: te.max(a[i, k] * b[k, j], axis=k), "do not reduce in the same way"),
        (lambda i, j: te.sum(a[i, k] * b[j, k], k), "elements of 'b' are not laid out"),
    ]:
        s = te.create_schedule(p.c)
        s[p.c].tensorize(p.i, te.Intrinsic("block", te.compute((4, 4), element), [a, b]))
        with pytest.raises(tenon.Error, match=message):
            te.lower(s, p.args)


def test_matmul_update_must_be_declared_as_what_it_computes():
    p = matmul(4, 4, 4)
    a, b, k, half = p.a, p.b, p.k, te.reduce_axis((0, 2))
    for element, inputs in [
        (lambda i, j: te.sum(a[i, k] * b[k, j], k), [b, a]),
        (lambda i, j: te.sum(a[i, k] * b[j, k], k), [a, b]),
        (lambda i, j: te.sum(a[i, k] + b[k, j], k), [a, b]),
        (lambda i, j: te.max(a[i, k] * b[k, j], axis=k), [a, b]),
        (lambda i, j: te.sum(a[i, half] * b[half, j], half), [a, b]),
    ]:
        intrinsic = te.Intrinsic("matmul_update", te.compute((4, 4), element), inputs)
        with pytest.raises(tenon.Error, match="declare that"):
            p.s[p.c].tensorize(p.i, intrinsic)


def test_an_intrinsic_works_on_cached_blocks_and_open_sizes():
    p, pattern = matmul(te.var("m", (1, 40)), 24, te.var("n", (1, 70))), matmul(7, 8, 19)
    panel = p.s.cache_read(p.b, "local", [p.c])
    sums = p.s.cache_write(p.c, "local")
    left = p.s[p.c].tile(p.i, p.j, 7, 19)[1]
    p.s[sums].compute_at(p.s[p.c], left)
    run, step = p.s[sums].split(p.k, 8)
    p.s[sums].reorder(run, *sums.op.axis, step)
    p.s[panel].compute_at(p.s[sums], run)
    update = te.Intrinsic("matmul_update", pattern.c, [pattern.a, pattern.b])
    p.s[sums].tensorize(sums.op.axis[0], update)
    assert "call matmul_update(" in form(p, "cpu")
    model = te.build(p.s, p.args, "llvm")
    for m, n in (3, 5), (30, 70):
        a, b = random_tensor(m, 24), random_tensor(24, n)
        np.testing.assert_allclose(model(a, b), a @ b, atol=1e-4)
