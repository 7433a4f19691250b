"""A model in its process: forks, signals, the exit, threads, and files that change."""

import os
import shutil
import signal
import threading
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

import tenon
from support.onnx_models import make_model, node, random_tensor

X = random_tensor(64, 64)
# Far longer than any of the work below takes to stop, and far shorter than it takes to finish.
MOST_SECONDS = 30


def product(scale=1, size=64):
    weights = {"w": np.eye(size, dtype=np.float32) * scale}
    return make_model([node("MatMul", ["x", "w"], ["y"])], {"x": weights["w"]}, constants=weights)


def many_kernels(count):
    nodes = [node("Mul", ["x", f"c{i}"], [f"y{i}"]) for i in range(count)]
    constants = {f"c{i}": np.float32(i + 2) for i in range(count)}
    outputs = [each.output[0] for each in nodes]
    return make_model(nodes, {"x": X[0]}, outputs, constants=constants, shapes={"x": ["n"]})


ENDLESS_LOOP = """
    <ir_version: 9, opset_import: ["" : 18]>
    g (float[4] x, bool go) => (float[4] y) {
        y = Loop("", go, x) <body = b (int64 i, bool k, float[4] s) => (bool ko, float[4] so) {
            ko = Identity(k)
            so = Tanh(s)
        }>
    }
"""


@pytest.fixture
def interrupt():
    """Raises KeyboardInterrupt, as Ctrl-C does, after the given processor time of the process."""
    inherited = signal.signal(signal.SIGPROF, signal.default_int_handler)
    yield lambda seconds: signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.signal(signal.SIGPROF, inherited)


def test_an_interrupt_ends_a_loop_and_leaves_the_model_usable(interrupt):
    model = tenon.compile(onnx.parser.parse_model(ENDLESS_LOOP))
    np.testing.assert_array_equal(model(X[0, :4], False), X[0, :4])
    interrupt(0.1)
    with pytest.raises(KeyboardInterrupt):
        model(X[0, :4], True)
    np.testing.assert_array_equal(model(X[0, :4], False), X[0, :4])


def test_an_interrupt_ends_a_long_kernel_before_it_is_done(interrupt):
    nodes = [node("Conv", ["x", "w"], ["y"])]
    x, w = np.ones((1, 1, 1 << 22), np.float32), np.ones((16, 1, 1 << 16), np.float32)
    model = tenon.compile(make_model(nodes, {"x": x}, constants={"w": w}), threads=2)
    started = time.process_time()
    interrupt(0.3)
    with pytest.raises(KeyboardInterrupt):
        model(x)
    # The whole takes 9 TFLOP.
    assert time.process_time() - started < 10


def test_an_interrupt_ends_code_generation(interrupt):
    proto = many_kernels(2000)
    tenon.compile(many_kernels(1), dims={"n": 4})
    started = time.process_time()
    interrupt(1)
    with pytest.raises(KeyboardInterrupt):
        tenon.compile(proto, dims={"n": (1, 64)}, threads=1)
    assert time.process_time() - started < 3


@pytest.mark.parametrize("mmap", [False, True])
def test_only_a_mapped_model_depends_on_its_file(mmap):
    tenon.compile(product(2)).save("old.tenon")
    tenon.compile(product(3)).save("new.tenon")
    shutil.copyfile("old.tenon", "model.tenon")
    model = tenon.load("model.tenon", mmap=mmap)
    assert ("model.tenon" in Path("/proc/self/maps").read_text()) == mmap
    if not mmap:
        shutil.copyfile("new.tenon", "model.tenon")
        np.testing.assert_array_equal(model(X), X * 2)
        os.truncate("model.tenon", 0)
    np.testing.assert_array_equal(model(X), X * 2)
    assert model.inputs[0].shape == X.shape
    model.save("saved.tenon")
    assert Path("saved.tenon").read_bytes() == Path("old.tenon").read_bytes()


def test_external_data_may_be_overwritten_during_a_compile():
    onnx.save(product(2), "model.onnx", save_as_external_data=True, location="weights")

    @tenon.registry.register("pass.overwrite")
    def overwrite(graph):
        Path("weights").write_bytes(bytes(X.nbytes))
        return graph

    # The first variant's pass runs while the second still has the imported weights.
    Path("two.toml").write_text('variants = [["llvm"], ["llvm -mcpu=native"]]')
    tenon.compile("model.onnx", config="two.toml", enable_passes=["overwrite"]).save("a.tenon")
    np.testing.assert_array_equal(tenon.load("a.tenon", variant=1)(X), X * 2)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_compile_works_on_the_threads_that_it_is_given(threads):
    counts, done = set(), threading.Event()

    def count():
        while not done.wait(0.001):
            counts.add(len(os.listdir("/proc/self/task")))  # noqa: PTH208

    counter = threading.Thread(target=count)
    counter.start()
    before = len(os.listdir("/proc/self/task"))  # noqa: PTH208
    try:
        tenon.compile(many_kernels(100), dims={"n": 64}, threads=threads)
    finally:
        done.set()
        counter.join()
    assert max(counts) == before + threads - 1


def test_a_child_may_compile_and_load_whenever_it_is_forked(python):
    onnx.save(many_kernels(8), "model.onnx")
    python(f"""
        import os, signal, threading, time, warnings, numpy as np, tenon
        warnings.simplefilter("ignore", DeprecationWarning)
        session = tenon.InferenceSession("model.onnx", cache=False, threads=2)

        def check(size):
            x = np.ones(size, np.float32)
            assert (session.run(["y7"], {{"x": x}})[0] == 9).all()
            assert (tenon.compile("model.onnx", dims={{"n": size}})(x)[7] == 9).all()

        for size, delay in [(1, 0.01), (2, 0.02), (3, 0.05), (9, 0.1)]:
            other = threading.Thread(target=check, args=[size])
            other.start()
            time.sleep(delay)
            if os.fork() == 0:
                signal.alarm({MOST_SECONDS})
                check(size)
                del session
                raise SystemExit
            other.join()
            assert os.wait()[1] == 0
    """)


@pytest.mark.parametrize(
    "work",
    [
        "tenon.compile('many.onnx', dims={'n': 64})",
        "tenon.compile('many.onnx', dims={'n': 64}, enable_passes=['wait'])",
        "tenon.compile('loop.onnx')(np.ones(4, 'f'), True)",
        "tenon.compile('loop.onnx').run({'x': np.ones((3000, 3000), 'f').T, 'go': False})",
    ],
    ids=["compiling", "in a hook", "running", "copying an input"],
)
def test_the_process_may_exit_while_a_daemon_thread_is(python, work):
    onnx.save(many_kernels(500), "many.onnx")
    onnx.save(onnx.parser.parse_model(ENDLESS_LOOP), "loop.onnx")
    python(f"""
        import contextlib, threading, time, numpy as np, tenon

        @tenon.registry.register("pass.wait")
        def wait(graph):
            while True:
                sum(range(1000))

        def serve():
            while True:
                with contextlib.suppress(tenon.InputError):
                    {work}

        start = time.process_time()
        threading.Thread(target=serve, daemon=True).start()
        while time.process_time() < start + 0.5:
            time.sleep(0.01)
    """)


def test_a_child_may_compile_for_a_gpu_while_its_parent_does(python):
    onnx.save(many_kernels(30), "model.onnx")
    python(f"""
        import os, signal, threading, time, warnings, tenon
        warnings.simplefilter("ignore", DeprecationWarning)
        work = lambda: tenon.compile("model.onnx", "vulkan", dims={{"n": 8}})
        other = threading.Thread(target=work)
        other.start()
        for _ in range(12):
            time.sleep(0.003)
            if os.fork() == 0:
                signal.alarm({MOST_SECONDS})
                work()
                os._exit(0)
        assert [os.wait()[1] for _ in range(12)] == [0] * 12
    """)


def test_the_exit_does_not_wait_for_a_kernel_that_cannot_be_cancelled(python):
    x = np.ones((6000, 6000), np.float32)
    model = make_model([node("MatMul", ["x", "x"], ["y"])], {"x": x})
    tenon.compile(model, "c -vector-bytes=0").save("a.tenon")
    printed = python("""
        import threading, time, numpy as np, tenon
        model, x = tenon.load("a.tenon"), np.ones((6000, 6000), np.float32)
        start = time.process_time()
        threading.Thread(target=model, args=[x], daemon=True).start()
        while time.process_time() < start + 0.2:
            time.sleep(0.01)
        print("ended")
    """)
    assert printed.split() == ["ended"]


def test_a_child_is_told_that_a_gpu_driver_does_not_survive_a_fork(python):
    tenon.compile(product(2), "opencl").save("a.tenon")
    printed = python(f"""
        import os, signal, warnings, numpy as np, tenon
        warnings.simplefilter("ignore", DeprecationWarning)
        x = np.ones((64, 64), np.float32)
        model = tenon.load("a.tenon")
        model(x)
        if os.fork() == 0:
            signal.alarm({MOST_SECONDS})
            for attempt in (lambda: model(x), lambda: tenon.load("a.tenon")):
                try:
                    attempt()
                except tenon.UnavailableError as error:
                    print(error)
            del model
            raise SystemExit
        assert os.wait()[1] == 0
        assert (model(x) == 2).all()
    """)
    assert printed.count("the opencl driver was in use before this process forked") == 2


def test_onednn_keeps_openmps_settings_and_works_in_a_child(python):
    tenon.compile(product(2, 256), "dnnl, llvm").save("a.tenon")
    python(f"""
        import ctypes, os, signal, warnings, numpy as np, tenon
        warnings.simplefilter("ignore", DeprecationWarning)
        openmp = ctypes.CDLL("libgomp.so.1")
        openmp.omp_set_num_threads(5)
        openmp.omp_set_max_active_levels(3)
        x = np.ones((256, 256), np.float32)
        model = tenon.load("a.tenon", threads=2)
        assert list(model.description["placement"]) == ["dnnl"]
        model(x)
        assert (openmp.omp_get_max_threads(), openmp.omp_get_max_active_levels()) == (5, 3)
        # The application's own parallel region leaves a team of idle threads.
        openmp.GOMP_parallel(ctypes.CDLL(None).getpid, None, 2, 0)
        if os.fork() == 0:
            signal.alarm({MOST_SECONDS})
            raise SystemExit(int((model(x) != 2).any()))
        assert os.wait()[1] == 0
    """)
