"""The stand-ins behave as GPUs do, and reject what they claim to."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.emulator import stand_ins

SCENARIO = Path(__file__).with_name("scenario.py")
CAPTURE = "call('cuStreamBeginCapture_v2', stream, 0); "
FREE = "call('cuMemFree_v2', x); "
COMMIT = "send(encoder, 'endEncoding'); send(commands, 'commit'); "
WAIT = "send(commands, 'waitUntilCompleted'); "


def run(body, options=""):
    return f"launch(load(kernel({body!r})), x, {options}); read(x)"


# What a program does, the complaint, and the status of the call that fails.
CUDA = {
    "no-context": ("make('cuCtxPopCurrent_v2'); make('cuMemAlloc_v2', 4)", "no current", 201),
    "released-context": ("call('cuDevicePrimaryCtxRelease_v2', 0); read(x)", "no current", 201),
    "no-such-device": ("make('cuDeviceGet', 1)", "no device 1", 101),
    "empty-allocation": ("make('cuMemAlloc_v2', 0)", "size is 0", 1),
    "out-of-memory": ("make('cuMemAlloc_v2', 1 << 40)", "", 2),
    "host-as-device": ("read(ctypes.addressof(host))", "not a device address", 1),
    "device-as-host": ("call('cuMemcpyHtoDAsync_v2', x, x, 4, 0)", "not a host address", 1),
    "copy-past-the-end": ("read(x + 4)", "out of bounds of an allocation", 1),
    "copy-past-pinned": (
        "call('cuMemcpyDtoHAsync_v2', make('cuMemHostAlloc', 8, 0), x, 12, 0)",
        "out of bounds of 8 pinned",
        1,
    ),
    "overlapping-copy": ("call('cuMemcpyDtoDAsync_v2', x, x + 4, 8, 0)", "overlap", 1),
    "misaligned-fill": ("call('cuMemsetD32Async', x + 2, 0, 1, 0)", "misaligned", 1),
    "copy-after-free": (FREE + "read(x)", "after it was freed", 1),
    "launch-after-free": (FREE + run(""), "after it was freed", 1),
    "double-free": (FREE + FREE, "after it was freed", 1),
    "free-inside": ("call('cuMemFree_v2', x + 4)", "inside an allocation", 1),
    "dead-stream": ("call('cuStreamDestroy_v2', stream); read(x, 1, stream)", "live stream", 400),
    "foreign-image": ("make('cuModuleLoadData', b'ELF')", "not made by", 200),
    "later-chip": ("load(kernel(''), 'sm_86')", "", 209),
    "earlier-generation": ("load(kernel(''), 'sm_75')", "", 209),
    "faulty-source": (run("nonsense;"), "nonsense", 200),
    "no-such-kernel": ("load('')", "no kernel k", 500),
    "empty-grid": (run("", "groups=(0, 1, 1)"), "grid is empty", 1),
    "tall-grid": (run("", "groups=(1, 65536, 1)"), "workgroups exceed", 1),
    "many-threads": (run("", "threads=1025"), "limit of 1024", 1),
    "launch-bounds": (
        "launch(load(kernel('', attributes='__launch_bounds__(32)')), x)",
        "limit of 32",
        1,
    ),
    "shared-memory": (run("__shared__ float s[12288];", "shared=4"), "49156 bytes of shared", 1),
    "dynamic-shared-memory": (
        "call('cuFuncSetAttribute', load(kernel('')), 8, 164 << 10)",
        "exceed the device's 166912",
        1,
    ),
    "dynamic-shared-index": (run("dynamic_shared()[64] = 0;", "shared=64"), "out of bounds", 700),
    "argument-size": ("launch(load(kernel('')), bytes(4))", "8 bytes of arguments, not 4", 1),
    "host-argument": ("launch(load(kernel('')), ctypes.addressof(host))", "not a device", 1),
    "store-past-the-end": (run("x[threadIdx.x + 1] = 0;"), "out of bounds of a buffer", 700),
    "shared-index": (run("__shared__ float s[63]; s[threadIdx.x] = 0;"), "of an array", 700),
    "misaligned-vector": (run("*(float4*)&x[2] = {};"), "misaligned access", 700),
    "barrier-in-one-warp": (run("if (threadIdx.x < 32) __syncthreads();"), "barrier at", 719),
    "barrier-in-one-thread": (run("if (threadIdx.x == 5) __syncthreads();"), "barrier at", 719),
    "two-barriers": (
        run("if (threadIdx.x % 2) __syncthreads();\nelse __syncthreads();"),
        "divergent barrier at line 3",
        719,
    ),
    "divergent-shuffle": (
        run("if (threadIdx.x < 7) __shfl_xor_sync(~0u, 1, 1);"),
        "divergent subgroup operation",
        719,
    ),
    "wait-in-capture": (CAPTURE + "call('cuStreamSynchronize', stream)", "during capture", 900),
    "allocate-in-capture": (CAPTURE + "make('cuMemAlloc_v2', 4)", "during capture", 900),
    "invalidated-capture": (
        CAPTURE + "library.cuMemFree_v2(c_uint64(x)); call('cuStreamEndCapture', stream, host)",
        "was invalidated",
        901,
    ),
    "capture-of-null": ("call('cuStreamBeginCapture_v2', 0, 0)", "cannot be captured", 900),
    "replay-after-free": (
        CAPTURE + "launch(load(kernel('')), x, stream=stream); graph = c_uint64();"
        "call('cuStreamEndCapture', stream, byref(graph));"
        + FREE
        + "call('cuGraphLaunch', make('cuGraphInstantiateWithFlags', graph, 0), stream);"
        "call('cuStreamSynchronize', stream)",
        "after it was freed",
        700,
    ),
    "time-without-wait": (
        "e = make('cuEventCreate', 0); call('cuEventRecord', e, 0);"
        "call('cuEventElapsedTime', host, e, e)",
        "nothing has waited",
        600,
    ),
}
HIP = {
    "wrong-direction": ("call('hipMemcpyAsync', host, x, 4, 1, 0)", "not a device address", 1),
    "other-chip": ("load(kernel(''), 'gfx1100')", "", 209),
    "long-grid": (run("", "groups=(1 << 26, 1, 1)"), "workgroups exceed", 1),
    "shared-memory": (
        "launch(load('namespace tenon {\\n%s}' % kernel('__shared__ float s[16385];')), x)",
        "65540 bytes of shared",
        1,
    ),
    "workgroup-size": (
        "a = '__attribute__((amdgpu_flat_work_group_size(1, 32)))';"
        "launch(load(kernel('', attributes=a)), x)",
        "limit of 32",
        1,
    ),
    "argument-size": ("launch(load(kernel('')), bytes(12))", "8 bytes of arguments, not 12", 1),
    "other-device": (
        "f = load(kernel('')); call('hipSetDevice', 1); launch(f, x)",
        "another device",
        101,
    ),
}
METAL = {
    "unknown-selector": ("send(device, 'commit')", "unrecognized selector"),
    "use-after-release": ("send(x, 'release'); send(x, 'contents')", "not a live object"),
    "wrong-class": ("dispatch(x)", "wrong class"),
    "no-pool": (
        COMMIT + "library.objc_autoreleasePoolPop(pool); send(device, 'name')",
        "no autorelease pool",
    ),
    "released-encoder": ("library.objc_autoreleasePoolPop(pool)", "without endEncoding"),
    "open-encoder": ("send(commands, 'commit')", "still open"),
    "ended-encoder": (COMMIT + "send(encoder, 'endEncoding')", "has ended"),
    "second-commit": (COMMIT + "send(commands, 'commit')", "committed already"),
    "wait-without-commit": (WAIT, "for ever"),
    "empty-buffer": ("send(device, 'newBufferWithLength:options:', 0, 0)", "length is 0"),
    "slot": ("send(encoder, 'setBuffer:offset:atIndex:', x, 0, 31)", "index 31"),
    "offset": ("send(encoder, 'setBuffer:offset:atIndex:', x, 256, 0)", "offset is out of"),
    "misaligned-offset": (
        "send(encoder, 'setBuffer:offset:atIndex:', x, 2, 0); dispatch(pipeline(''))",
        "misaligned",
    ),
    "many-bytes": ("send(encoder, 'setBytes:length:atIndex:', bytes(4097), 4097, 0)", "4097"),
    "few-bytes": (
        "send(encoder, 'setBytes:length:atIndex:', host, 2, 0); dispatch(pipeline(''))",
        "too short",
    ),
    "unbound": ("dispatch(pipeline('', 'device int* y [[buffer(1)]]'))", "bound at index 1"),
    "declared-slot": ("pipeline('', 'device int* y [[buffer(31)]]')", "buffer(31) is out of"),
    "many-threads": ("dispatch(pipeline(''), 1025)", "limit of 1024"),
    "double": ("pipeline('double y;')", "poisoned"),
    "threadgroup-memory": ("pipeline('threadgroup float s[8193];')", "32772 bytes"),
    "fault": (
        "dispatch(pipeline('x[t + 1] = 0;'));"
        + COMMIT
        + WAIT
        + "sys.exit(send(commands, 'status'))",
        "out of bounds of a buffer",
    ),
}


@pytest.fixture
def play(tenon_binary):
    def play_scenario(front, code, *devices, **variables):
        return subprocess.run(
            [sys.executable, "-S", SCENARIO, front],
            input=code,
            env=os.environ | stand_ins(tenon_binary, *devices) | variables,
            capture_output=True,
            text=True,
            check=False,
        )

    return play_scenario


def printed(process):
    assert process.returncode == 0, process.stderr
    return ast.literal_eval(process.stdout.replace("nan", "None"))


@pytest.mark.parametrize("name", CUDA)
def test_cuda_rejects(play, name):
    code, complaint, status = CUDA[name]
    errors = play("cuda", code).stderr
    assert complaint in errors
    assert f"status {status}\n" in errors


@pytest.mark.parametrize("name", HIP)
def test_hip_rejects(play, name):
    code, complaint, status = HIP[name]
    errors = play("hip", code, "gfx90a", "gfx90a").stderr
    assert complaint in errors
    assert f"status {status}\n" in errors


@pytest.mark.parametrize("name", METAL)
def test_metal_rejects(play, name):
    code, complaint = METAL[name]
    process = play("metal", code)
    assert complaint in process.stderr
    assert process.returncode != 0


@pytest.mark.parametrize(
    ("front", "leak"),
    [
        ("cuda", "1 x device allocation"),
        ("cuda", "1 x reference to a primary context"),
        ("hip", "1 x stream"),
        ("metal", "x object"),
    ],
)
def test_leaks_are_reported(play, front, leak):
    assert leak in play(front, "").stderr


def test_the_host_cannot_read_device_memory(play):
    assert play("cuda", "ctypes.string_at(x, 4)").returncode < 0


def test_fresh_memory_holds_nans(play):
    assert printed(play("cuda", "print(read(x))")) == [None] * 64
    body = "__shared__ float s[1]; x[blockIdx.x] = s[0]; s[0] = 1;"
    code = "call('cuMemsetD32Async', x, 0, 64, 0);" + run(body, "(2, 1, 1), 1")
    assert printed(play("cuda", code + "; print(read(x, 3))")) == [None, None, 0]


@pytest.mark.parametrize("barrier", ["__syncthreads();", ""])
def test_threads_see_each_others_stores_only_past_a_barrier(play, barrier):
    body = f"""__shared__ float s[64]; const int t = threadIdx.x;
        s[t] = t; {barrier} x[t] = s[63 - t];"""
    values = printed(play("cuda", run(body) + "; print(read(x))"))
    assert values == (list(range(63, -1, -1)) if barrier else [None] * 32 + list(range(31, -1, -1)))


@pytest.mark.parametrize(("chip", "width"), [("gfx90a", 64), ("gfx1100", 32)])
def test_a_shuffle_spans_the_chips_wavefront(play, chip, width):
    body = """const int t = __builtin_amdgcn_workitem_id_x();
        x[t] = __builtin_amdgcn_ds_bpermute((t + 1) * 4, t);"""
    code = f"launch(load(kernel({body!r}), {chip!r}), x); print(read(x))"
    assert printed(play("hip", code, chip)) == [t - t % width + (t + 1) % width for t in range(64)]


@pytest.mark.parametrize(("newest", "expected"), [(0, [7, 7]), (1, [7, None]), (2, [None, None])])
def test_an_asynchronous_copy_lands_only_at_its_wait(play, newest, expected):
    body = f"""__shared__ float s[2]; s[0] = s[1] = x[0] = 7;
        copy_4_bytes<0>(s, x, true); group_copies(); copy_4_bytes<4>(s, x, true); group_copies();
        await_copies<{newest}>(); x[1] = s[0]; x[2] = s[1];"""
    assert printed(play("cuda", run(body, "threads=1") + "; print(read(x, 3)[1:])")) == expected


@pytest.mark.parametrize(("pitch", "conflicts"), [(32, True), (36, False)])
@pytest.mark.parametrize("access", ["load_blocks<0>(row)", "copy_16_bytes<0>(row, x, true)"])
def test_bank_conflicts_are_logged(play, tmp_path, pitch, conflicts, access):
    body = f"""__shared__ __align__(16) float s[32 * 36]; float* row = s + threadIdx.x * {pitch};
        {access}; group_copies();"""
    process = play("cuda", run(body, "threads=32"), EMULATOR_BANK_LOG=str(tmp_path / "log"))
    assert process.returncode == 0, process.stderr
    assert (tmp_path / "log").exists() == conflicts


def test_a_collective_sees_every_lane(play):
    source = """void sum(float* const* lanes, unsigned count) {
          float total = 0;
          for (unsigned i = 0; i < count; ++i) total += *lanes[i];
          for (unsigned i = 0; i < count; ++i) *lanes[i] = total;
        }\n"""
    body = "float v = threadIdx.x; tenon::emulator::collective<sum>(v, 1); x[threadIdx.x] = v;"
    code = f"launch(load({source!r} + kernel({body!r})), x); print(read(x))"
    assert printed(play("cuda", code)) == [sum(range(32))] * 32 + [sum(range(32, 64))] * 32


def test_a_stream_works_only_when_it_is_waited_for(play):
    code = """launch(load(kernel('x[0] = 1;')), x, stream=stream)
call('cuMemcpyDtoHAsync_v2', host, x, 4, stream)
before = host[0], read(x, 1)[0]
call('cuStreamSynchronize', stream)
print([*before, host[0]])"""
    assert printed(play("cuda", code)) == [0, None, 1]


def test_a_command_buffer_works_only_when_it_is_waited_for(play):
    code = "dispatch(pipeline('x[0] = 1;')); value = c_float.from_address(send(x, 'contents'));"
    code += COMMIT + "before = value.value;" + WAIT + "print([before, value.value])"
    assert printed(play("metal", code)) == [0, 1]


@pytest.mark.parametrize(("dependencies", "last"), [(1, 2), (0, 1)])
def test_only_dependencies_order_a_graph(play, dependencies, last):
    code = f"""graph, node, address = make('cuGraphCreate', 0), 0, c_uint64(x)
arguments = c_uint64(ctypes.addressof(address))
for value, count in (1, 0), (2, {dependencies}):
    function = load(kernel(f'x[0] = {{value}};'))
    params = struct.pack('Q7I4Q', function, *[1] * 6, 0, ctypes.addressof(arguments), 0, 0, 0)
    node = make('cuGraphAddKernelNode_v2', graph, byref(c_uint64(node)), count, params)
call('cuGraphLaunch', make('cuGraphInstantiateWithFlags', graph, 0), 0)
print(read(x, 1))"""
    assert printed(play("cuda", code)) == [last]


def test_a_source_is_compiled_once(play, tmp_path):
    log = tmp_path / "log"
    for body in ("", "", "x[0] = 1;"):
        play("cuda", run(body), EMULATOR_CACHE=str(tmp_path), EMULATOR_LOG=str(log))
    assert log.read_text().split().count("compile") == 2
