"""The plugin's own declarations of the driver API and of NVRTC, against NVIDIA's headers."""

import os
import re
import subprocess
from pathlib import Path

import pytest

PLUGIN = Path(__file__).resolve().parents[3] / "plugins" / "cuda"
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"
# Symbols that the plugin takes in an older version than the header's macro names.
OLDER_ON_PURPOSE = {"cuEventElapsedTime"}

CHECKS = """
#include <cuda.h>
#include <nvrtc.h>
#include <string_view>
#include "codegen/nvrtc.h"
#include "driver.h"
using namespace tenon::cuda;

template <typename T> struct Theirs { using type = T; };
template <typename T> using theirs = typename Theirs<T>::type;
template <typename T> struct Theirs<T*> { using type = theirs<T>*; };
template <typename T> struct Theirs<const T> { using type = const theirs<T>; };
template <typename R, typename... P>
struct Theirs<R(P...)> { using type = theirs<R>(theirs<P>...); };
#define MEANS(ours, other) \\
  template <> struct Theirs<ours> { using type = other; }; \\
  static_assert(sizeof(ours) == sizeof(other));
MEANS(Result, CUresult) MEANS(NvrtcResult, nvrtcResult) MEANS(ProgramHandle, nvrtcProgram)
MEANS(DeviceAttribute, CUdevice_attribute) MEANS(PointerAttribute, CUpointer_attribute)
MEANS(ContextHandle, CUcontext) MEANS(EventHandle, CUevent) MEANS(FunctionHandle, CUfunction)
MEANS(GraphHandle, CUgraph) MEANS(GraphExecHandle, CUgraphExec) MEANS(GraphNodeHandle, CUgraphNode)
MEANS(ModuleHandle, CUmodule) MEANS(StreamHandle, CUstream)
MEANS(KernelNodeParams, CUDA_KERNEL_NODE_PARAMS) MEANS(Memcpy3d, CUDA_MEMCPY3D)
MEANS(GraphEdgeData, CUgraphEdgeData) MEANS(MemoryType, CUmemorytype)
template <> struct Theirs<CUdeviceptr> { using type = uint64_t; };

#define TEXT(name) #name
#define SYMBOL_OF(name) std::string_view(TEXT(name))
#define EQUAL(ours, other) static_assert(static_cast<int>(ours) == other);
EQUAL(Result::Success, CUDA_SUCCESS) EQUAL(NvrtcResult::Success, NVRTC_SUCCESS)
EQUAL(kProgrammaticEdge.from_port, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC)
EQUAL(kProgrammaticEdge.type, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC)
#define AT(ours, field, other, name) EQUAL(offsetof(ours, field), offsetof(other, name))
AT(GraphEdgeData, from_port, CUgraphEdgeData, from_port)
AT(GraphEdgeData, type, CUgraphEdgeData, type)
#define COPY(field, name) AT(Memcpy3d, field, CUDA_MEMCPY3D, name)
COPY(src.memory_type, srcMemoryType) COPY(src.host, srcHost) COPY(src.device, srcDevice)
COPY(dst.memory_type, dstMemoryType) COPY(dst.host, dstHost) COPY(dst.device, dstDevice)
COPY(width_in_bytes, WidthInBytes) COPY(height, Height) COPY(depth, Depth)
"""
PREFIXES = {
    "Result": "CUDA_ERROR_",
    "DeviceAttribute": "CU_DEVICE_ATTRIBUTE_",
    "MemoryType": "CU_MEMORYTYPE_",
    "PointerAttribute": "CU_POINTER_ATTRIBUTE_",
}


def function_checks(struct, header):
    functions = re.findall(r'\(\*(\w+)\)\([^;]*?library\.find\w*\("(\w+)"\)', header)
    assert len(functions) == header.count("library.find") > 0
    for member, symbol in functions:
        ours, real = f"decltype({struct}::{member})", f"decltype(&{symbol})"
        yield f"static_assert(std::is_same_v<theirs<{ours}>, theirs<{real}>>);"
        if symbol not in OLDER_ON_PURPOSE:
            yield f'static_assert(SYMBOL_OF({re.sub(r"_v[0-9]$", "", symbol)}) == "{symbol}");'


def constant_checks(header):
    for enum, prefix in PREFIXES.items():
        body = re.search(rf"enum class {enum} : int {{(.*?)}}", header, re.DOTALL)[1]
        for name in set(re.findall(r"(\w+) =", body)) - {"Success"}:
            yield f"EQUAL({enum}::{name}, {prefix}{re.sub('(?<!^)(?=[A-Z])', '_', name).upper()})"


def field_checks(header):
    body = re.search(r"struct KernelNodeParams {(.*?)}", header, re.DOTALL)[1]
    for field in re.findall(r"(\w+) =", body):
        real = re.sub("_(.)", lambda match: match[1].upper(), field)
        ours = f"offsetof(KernelNodeParams, {field})"
        yield f"EQUAL({ours}, offsetof(CUDA_KERNEL_NODE_PARAMS, {real}))"


@pytest.mark.skipif(
    not all((TOOLKIT / name).exists() for name in ("cuda.h", "nvrtc.h")),
    reason=f"cuda.h and nvrtc.h are not in {TOOLKIT}",
)
def test_symbols_signatures_constants_and_layouts_are_nvidias(tenon_binary):
    driver = (PLUGIN / "driver.h").read_text()
    nvrtc = (PLUGIN / "codegen" / "nvrtc.h").read_text()
    checks = [
        *function_checks("Driver", driver),
        *function_checks("Nvrtc", nvrtc),
        *constant_checks(driver),
        *field_checks(driver),
    ]
    includes = [f"-I{each}" for each in (TOOLKIT, PLUGIN, tenon_binary.parent.parent / "include")]
    process = subprocess.run(
        ["c++", "-std=c++20", "-fsyntax-only", *includes, "-xc++", "-"],
        input=CHECKS + "\n".join(checks),
        capture_output=True,
        text=True,
        check=False,
    )
    assert process.returncode == 0, process.stderr
