"""A program that embeds the runtime, and shares a GPU with it through the driver API.

    cuda_client.py RUNTIME_LIBRARY ARTIFACT SCENARIO

The artifact is that of tests/plugins/cuda/test_cuda_sessions.py.
The driver must be the stand-in, which logs its calls.
"""

import ctypes as c
import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

DL_CPU, DL_CUDA, DL_CUDA_HOST, DL_ROCM_HOST, DL_CUDA_MANAGED = 1, 2, 3, 11, 13
NON_BLOCKING = 1
TABLE = np.arange(64, dtype=np.float32).reshape(16, 4) / 16


class NamedTensor(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("name_size", c.c_size_t),
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.c_void_p),
        ("strides", c.c_void_p),
        ("byte_offset", c.c_uint64),
    )


class Result(c.Structure):
    _fields_ = (
        ("kind", c.c_int32),
        ("size", c.c_size_t),
        ("data", c.c_void_p),
        ("owner", c.c_void_p),
        ("release", c.c_void_p),
    )


def call(function, *arguments):
    error = Result()
    if getattr(runtime, function)(*arguments, c.byref(error)) != 0:
        raise RuntimeError(c.string_at(error.data, error.size).decode())


def create(function, *arguments):
    handle = c.c_void_p()
    call(function, *arguments, c.byref(handle))
    return handle


def cuda(function, *arguments):
    """Integers are passed in 64 bits."""
    wide = [c.c_uint64(each) if isinstance(each, int) else each for each in arguments]
    assert getattr(driver, function)(*wide) == 0, function


class Pinned(np.ndarray):
    """An array in host memory, which is given a `dlpack_type` of its own."""


class OnGpu:
    """A copy of an array, `offset` bytes into an allocation that ends where it does."""

    dlpack_type = DL_CUDA

    def __init__(self, array, offset=0):
        self.array, self.offset, self.device = array.copy(), offset, 0
        memory = c.c_uint64()
        cuda("cuMemAlloc_v2", c.byref(memory), offset + array.nbytes)
        self.address = memory.value
        allocations.append(self.address)
        cuda("cuMemcpyHtoDAsync_v2", self.address + offset, array.ctypes.data, array.nbytes, None)
        cuda("cuStreamSynchronize", None)

    def __array__(self, dtype=None, copy=None):
        array = self.array
        source = self.address + self.offset
        cuda("cuMemcpyDtoHAsync_v2", array.ctypes.data, source, array.nbytes, None)
        cuda("cuStreamSynchronize", None)
        return array


def describe(tensors):
    described = (NamedTensor * len(tensors))()
    described.shapes = []
    for entry, (name, tensor) in zip(described, tensors.items(), strict=True):
        array = tensor.array if isinstance(tensor, OnGpu) else tensor
        entry.name, entry.name_size = name.encode(), len(name)
        entry.ndim, entry.bits, entry.lanes = array.ndim, 8 * array.itemsize, 1
        entry.code = {"i": 0, "f": 2}[array.dtype.kind]
        described.shapes.append(np.array(array.shape, np.int64))
        entry.shape = described.shapes[-1].ctypes.data
        if isinstance(tensor, OnGpu):
            entry.data, entry.byte_offset = tensor.address, tensor.offset
            entry.device[:] = tensor.dlpack_type, tensor.device
        else:
            entry.data = array.ctypes.data
            entry.device[:] = getattr(tensor, "dlpack_type", DL_CPU), 0
    return described, c.c_size_t(len(tensors))


def run(session, x, at, y):
    """Returns how often the run made each call of the driver."""
    log = Path(os.environ["EMULATOR_LOG"])
    start = log.stat().st_size
    call("tenon_session_run", session, *describe({"x": x, "at": at}), *describe({"y": y}))
    return Counter(log.read_text()[start:].split())


def check(session, x, at, y):
    calls = run(session, x, at, y)
    scores = np.exp((np.asarray(x) + TABLE[np.asarray(at)]) @ TABLE.T / 8)
    np.testing.assert_allclose(np.asarray(y), scores / scores.sum(1, keepdims=True), rtol=1e-4)
    return calls


def tensors(rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, 4), np.float32)
    return x, random.integers(0, 16, rows, np.int32), np.zeros((rows, 16), np.float32)


def refusal(session, *arguments):
    try:
        run(session, *arguments)
    except RuntimeError as error:
        return str(error)
    return "none"


def new_session():
    sessions.append(create("tenon_session_create", model, None))
    return sessions[-1]


def copies(calls):
    return [calls[f"cuMemcpy{way}Async_v2"] for way in ("HtoD", "DtoH", "DtoD")]


def a_run_that_recurs_is_one_graph():
    session = new_session()
    for rows in (5, 7):
        launches = check(session, *tensors(rows))["cuLaunchKernel"]
        assert launches > 1
        calls = check(session, *tensors(rows, seed=1))
        assert calls["cuGraphAddKernelNode_v2"] == launches
        assert calls["cuGraphAddMemcpyNode"] == 4  # Two inputs, the output and the fault flag.
    for rows in (5, 7, 5):
        calls = check(session, *tensors(rows, seed=rows))
        del calls["cuCtxPushCurrent_v2"], calls["cuCtxPopCurrent_v2"]
        assert calls == {"cuGraphLaunch": 1, "cuStreamSynchronize": 1}, calls


def more_shapes_than_graphs_are_kept():
    session = new_session()
    for rows in [*range(1, 71), 1, 70]:
        check(session, *tensors(rows))
        check(session, *tensors(rows, seed=1))


def concurrent_sessions_keep_their_own_faults():
    def work(session, seed):
        for turn in range(6):
            x, at, y = tensors(3, seed + turn)
            check(session, x, at, y)
            if turn % 3 == seed:
                at[1] = 16
                assert "an index is out of range" in refusal(session, x, at, y)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, [new_session() for _ in range(4)], range(4)))


def device_tensors_are_used_in_place():
    session = new_session()
    for seed in range(2):
        given = [OnGpu(each, offset=16 * seed) for each in tensors(5, seed)]
        for turn in range(3):
            calls = check(session, *given)
            # Only the fault flag is copied, by itself and then as a node of the graph.
            assert copies(calls) == [0, turn == 0, 0], calls
            assert calls["cuGraphAddMemcpyNode"] == (turn == 1), calls
            assert calls["cuGraphLaunch"] == min(turn, 1)
    assert copies(check(session, *tensors(5, seed=2))) == [2, 2, 0]


def misaligned_device_tensors_are_copied_on_the_device():
    given = [OnGpu(each, offset=4) for each in tensors(5)]
    assert copies(check(new_session(), *given)) == [0, 1, 3]


def host_and_device_tensors_mix():
    session = new_session()
    x, at, y = tensors(6)
    assert copies(check(session, OnGpu(x), at, y)) == [1, 2, 0]
    assert copies(check(session, -x, at, OnGpu(y))) == [2, 1, 0]


def pinned_memory_is_the_hosts_and_managed_memory_the_gpus():
    x, at, y = tensors(6)
    x, y = x.view(Pinned), y.view(Pinned)
    x.dlpack_type, y.dlpack_type = DL_CUDA_HOST, DL_ROCM_HOST
    at = OnGpu(at)
    at.dlpack_type = DL_CUDA_MANAGED
    assert copies(check(new_session(), x, at, y)) == [1, 2, 0]


def tensors_that_are_not_on_the_gpu_are_refused():
    session = new_session()
    x, at, y = tensors(6)
    elsewhere, on_host, short = OnGpu(x), OnGpu(x), OnGpu(y[:5])
    elsewhere.device = 1
    on_host.address = x.ctypes.data
    short.array = y
    assert "takes tensors on device 1 of DLPack type 2" in refusal(session, elsewhere, at, y)
    assert "'x' cannot be used: its 96 bytes" in refusal(session, on_host, at, y)
    assert "'y' cannot be used: its 384 bytes" in refusal(session, x, at, short)
    check(session, OnGpu(x), at, OnGpu(y))


def a_device_tensor_that_the_host_works_on_passes_through_it():
    session = new_session()
    x, at, y = tensors(6)
    check(session, x, at, OnGpu(y))
    check(session, OnGpu(x), OnGpu(at), y)


def an_enqueued_run_keeps_the_order_of_the_callers_stream():
    """The stand-in does a stream's work only when something waits for it."""
    session, stream = new_session(), c.c_void_p()
    cuda("cuStreamCreate", c.byref(stream), NON_BLOCKING)
    x, at, y = tensors(5)
    given, places, result, taken = OnGpu(x * 0), OnGpu(at), OnGpu(y), OnGpu(y)
    source = OnGpu(x)

    def enqueue():
        ports = *describe({"x": given, "at": places}), *describe({"y": result})
        call("tenon_session_enqueue", session, *ports, stream)

    log = Path(os.environ["EMULATOR_LOG"])
    start = log.stat().st_size
    cuda("cuMemcpyDtoDAsync_v2", given.address, source.address, x.nbytes, stream)
    enqueue()
    cuda("cuMemcpyDtoDAsync_v2", taken.address, result.address, y.nbytes, stream)
    assert "Synchronize" not in log.read_text()[start:]
    cuda("cuStreamSynchronize", stream)
    check(new_session(), x, at, y)
    np.testing.assert_array_equal(np.asarray(taken), y)
    call("tenon_session_wait", session)

    places = OnGpu(at + 16)
    enqueue()
    try:
        call("tenon_session_wait", session)
        raise AssertionError("the wait reported nothing")
    except RuntimeError as error:
        assert "an index is out of range" in str(error)
    cuda("cuStreamSynchronize", stream)
    cuda("cuStreamDestroy_v2", stream)


if __name__ == "__main__":
    library, artifact, scenario = sys.argv[1:]
    runtime, driver = c.CDLL(library), c.CDLL("libcuda.so.1")
    sessions, allocations = [], []
    context = create("tenon_context_create", None)
    model = create("tenon_model_load", context, artifact.encode(), None)
    primary = c.c_void_p()
    cuda("cuDevicePrimaryCtxRetain", c.byref(primary), 0)
    cuda("cuCtxPushCurrent_v2", primary)

    globals()[scenario]()

    for each in sessions:
        runtime.tenon_session_destroy(each)
    runtime.tenon_model_destroy(model)
    runtime.tenon_context_destroy(context)
    for each in allocations:
        cuda("cuMemFree_v2", each)
    cuda("cuDevicePrimaryCtxRelease_v2", 0)
