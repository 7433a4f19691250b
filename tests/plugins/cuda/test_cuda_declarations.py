"""The plugin's own declarations of the driver API and of NVRTC, against NVIDIA's headers."""

import re
from pathlib import Path

from support.nvidia_headers import (
    check_declarations,
    constant_checks,
    function_checks,
    needs_headers,
)

PLUGIN = Path(__file__).resolve().parents[3] / "plugins" / "cuda"

CHECKS = """
using namespace tenon::cuda;
MEANS(Result, CUresult) MEANS(NvrtcResult, nvrtcResult) MEANS(ProgramHandle, nvrtcProgram)
MEANS(DeviceAttribute, CUdevice_attribute) MEANS(PointerAttribute, CUpointer_attribute)
MEANS(ContextHandle, CUcontext) MEANS(EventHandle, CUevent) MEANS(FunctionHandle, CUfunction)
MEANS(GraphHandle, CUgraph) MEANS(GraphExecHandle, CUgraphExec) MEANS(GraphNodeHandle, CUgraphNode)
MEANS(FunctionAttribute, CUfunction_attribute) MEANS(ModuleHandle, CUmodule)
MEANS(KernelNodeParams, CUDA_KERNEL_NODE_PARAMS) MEANS(Memcpy3d, CUDA_MEMCPY3D)
MEANS(StreamHandle, CUstream) MEANS(StreamCaptureMode, CUstreamCaptureMode)
MEANS(GraphEdgeData, CUgraphEdgeData) MEANS(MemoryType, CUmemorytype)
template <> struct Theirs<CUdeviceptr> { using type = uint64_t; };

EQUAL(Result::Success, CUDA_SUCCESS) EQUAL(NvrtcResult::Success, NVRTC_SUCCESS)
EQUAL(kProgrammaticEdge.from_port, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC)
EQUAL(kProgrammaticEdge.type, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC)
EQUAL(kEventDisableTiming, CU_EVENT_DISABLE_TIMING)
EQUAL(kStreamNonBlocking, CU_STREAM_NON_BLOCKING)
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
    "FunctionAttribute": "CU_FUNC_ATTRIBUTE_",
    "StreamCaptureMode": "CU_STREAM_CAPTURE_MODE_",
    "MemoryType": "CU_MEMORYTYPE_",
    "PointerAttribute": "CU_POINTER_ATTRIBUTE_",
}


def field_checks(header):
    body = re.search(r"struct KernelNodeParams {(.*?)}", header, re.DOTALL)[1]
    for field in re.findall(r"(\w+) =", body):
        real = re.sub("_(.)", lambda match: match[1].upper(), field)
        ours = f"offsetof(KernelNodeParams, {field})"
        yield f"EQUAL({ours}, offsetof(CUDA_KERNEL_NODE_PARAMS, {real}))"


@needs_headers("cuda.h", "nvrtc.h")
def test_symbols_signatures_constants_and_layouts_are_nvidias(tenon_binary):
    driver = (PLUGIN / "driver.h").read_text()
    nvrtc = (PLUGIN / "codegen" / "nvrtc.h").read_text()
    checks = [
        CHECKS,
        *function_checks("Driver", driver, ["cuEventElapsedTime"]),
        *function_checks("Nvrtc", nvrtc),
        *constant_checks(driver, PREFIXES, ["Success"]),
        *field_checks(driver),
    ]
    headers = ["cuda.h", "nvrtc.h", "codegen/nvrtc.h", "driver.h"]
    check_declarations(tenon_binary, PLUGIN, headers, checks)
