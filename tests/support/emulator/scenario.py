"""Runs the Python on standard input, with a stand-in's C API at hand: scenario.py cuda|hip|metal.

A rejected call ends the process with "status N" as its last words.
"""

import ctypes
import struct
import sys
from ctypes import byref, c_float, c_uint64, c_void_p

FRONT = sys.argv[1]
FILES = {"cuda": "libcuda.so.1", "hip": "libamdhip64.so.7", "metal": "Metal"}
library = ctypes.CDLL(FILES[FRONT])


def widen(arguments):
    return [c_uint64(each) if isinstance(each, int) else each for each in arguments]


def call(name, *arguments):
    if status := getattr(library, name)(*widen(arguments)):
        sys.exit(f"status {status}")


def make(name, *arguments):
    """Calls a function whose first parameter receives its result."""
    result = c_uint64()
    call(name, byref(result), *arguments)
    return result.value


def image(architecture, source):
    return f"// emulator image for {architecture}\n{source}".encode()


def kernel(body, parameters="float* x", attributes=""):
    return f'extern "C" __global__ {attributes} void k({parameters}) {{\n{body}\n}}'


def load(source, architecture=None):
    prefix, default = ("cu", "sm_80") if FRONT == "cuda" else ("hip", "gfx90a")
    module = make(f"{prefix}ModuleLoadData", image(architecture or default, source))
    return make(f"{prefix}ModuleGetFunction", module, b"k")


def launch(function, packed, groups=(1, 1, 1), threads=64, stream=0, shared=0):
    """`packed` is the arguments' bytes, or one address."""
    packed = struct.pack("Q", packed) if isinstance(packed, int) else packed
    buffer, size = ctypes.create_string_buffer(packed), c_uint64(len(packed))
    name, end = ("cuLaunchKernel", 0) if FRONT == "cuda" else ("hipModuleLaunchKernel", 3)
    extra = (c_uint64 * 5)(1, ctypes.addressof(buffer), 2, ctypes.addressof(size), end)
    call(name, function, *groups, threads, 1, 1, shared, stream, None, extra)


def read(address, count=64, stream=0):
    values = (c_float * count)()
    if FRONT == "cuda":
        call("cuMemcpyDtoHAsync_v2", values, address, 4 * count, stream)
        call("cuStreamSynchronize", stream)
    else:
        call("hipMemcpyAsync", values, address, 4 * count, 2, stream)
        call("hipStreamSynchronize", stream)
    return list(values)


class Size(ctypes.Structure):
    _fields_ = tuple((name, c_uint64) for name in ("width", "height", "depth"))


def send(receiver, selector, *arguments):
    return library.objc_msgSend(*widen([receiver, selector.encode(), *arguments]))


def string(text):
    return send(library.objc_getClass(b"NSString"), "stringWithUTF8String:", text.encode())


def pipeline(body, parameters="device float* x [[buffer(0)]]"):
    source = f"""#include <metal_stdlib>
        using namespace metal;
        kernel void k({parameters}, uint t [[thread_index_in_threadgroup]]) {{\n{body}\n}}"""
    options = send(library.objc_getClass(b"MTLCompileOptions"), "new")
    send(options, "setFastMathEnabled:", 0)
    compiled = send(device, "newLibraryWithSource:options:error:", string(source), options, None)
    function = send(compiled, "newFunctionWithName:", string("k")) or sys.exit("no function")
    state = send(device, "newComputePipelineStateWithFunction:error:", function, None)
    return state or sys.exit("no pipeline")


def dispatch(state, threads=64):
    send(encoder, "setComputePipelineState:", state)
    send(encoder, "dispatchThreadgroups:threadsPerThreadgroup:", Size(1, 1, 1), Size(threads, 1, 1))


# Each front starts with `x`, a buffer of 64 floats.
if FRONT == "cuda":
    call("cuInit", 0)
    call("cuCtxPushCurrent_v2", make("cuDevicePrimaryCtxRetain", 0))
    x = make("cuMemAlloc_v2", 256)
    stream = make("cuStreamCreate", 1)
elif FRONT == "hip":
    x = make("hipMalloc", 256)
    stream = make("hipStreamCreateWithFlags", 1)
else:
    library.objc_msgSend.restype = c_void_p
    pool = library.objc_autoreleasePoolPush()
    device = send(library.MTLCopyAllDevices(), "objectAtIndex:", 0)
    x = send(device, "newBufferWithLength:options:", 256, 0)
    commands = send(send(device, "newCommandQueue"), "commandBuffer")
    encoder = send(commands, "computeCommandEncoder")
    send(encoder, "setBuffer:offset:atIndex:", x, 0, 0)
host = (c_float * 64)()

exec(sys.stdin.read())
