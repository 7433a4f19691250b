"""The plugin's declarations of HIP, against AMD's own headers."""

import os
import re
import subprocess
from pathlib import Path

import pytest

API = Path(__file__).resolve().parents[3] / "plugins" / "rocm" / "runtime" / "api.h"
INCLUDE_FOLDERS = [Path(os.environ.get("ROCM_PATH", "/opt/rocm")) / "include", Path("/usr/include")]

PROLOGUE = """
#include <hip/hip_runtime_api.h>
#include <type_traits>
#include "api.h"
using namespace tenon::rocm;

template <typename T> struct Theirs { using type = T; };
template <> struct Theirs<Status> { using type = hipError_t; };
template <> struct Theirs<Direction> { using type = hipMemcpyKind; };
template <> struct Theirs<CaptureMode> { using type = hipStreamCaptureMode; };
template <typename R, typename... P> struct Theirs<R (*)(P...)> {
  using type = typename Theirs<R>::type (*)(typename Theirs<P>::type...);
};

static_assert(sizeof(Status) == sizeof(hipError_t) && sizeof(Direction) == sizeof(hipMemcpyKind));
static_assert(int(Direction::HostToDevice) == hipMemcpyHostToDevice);
static_assert(int(Direction::DeviceToHost) == hipMemcpyDeviceToHost);
static_assert(int(Direction::DeviceToDevice) == hipMemcpyDeviceToDevice);
static_assert(sizeof(CaptureMode) == sizeof(hipStreamCaptureMode));
static_assert(int(CaptureMode::Relaxed) == hipStreamCaptureModeRelaxed);
static_assert(kStreamNonBlocking == hipStreamNonBlocking);
int main() {
  return kLaunchBufferPointer != uintptr_t(HIP_LAUNCH_PARAM_BUFFER_POINTER) ||
         kLaunchBufferSize != uintptr_t(HIP_LAUNCH_PARAM_BUFFER_SIZE) ||
         kLaunchEnd != uintptr_t(HIP_LAUNCH_PARAM_END);
}
"""


def test_every_signature_and_constant_is_amds(tenon_binary, tmp_path):
    folders = [each for each in INCLUDE_FOLDERS if (each / "hip" / "hip_runtime_api.h").exists()]
    if not folders:
        pytest.skip("HIP's headers are absent; install libamdhip64-dev")

    header = API.read_text()
    functions = re.findall(r'\(\*(\w+)\)\([^;]*library\.find\("(\w+)"\)', header)
    assert len(functions) == header.count("library.find") > 0
    statuses = re.findall(r"(\w+) = \d+,", re.search(r"enum class Status.*?}", header, re.S)[0])
    assert "Success" in statuses

    # A pointer takes the overload of exactly its type, or the program does not compile.
    checks = [
        f"using Of_{member} = decltype(Theirs<decltype(Api::{member})>::type{{&{symbol}}});"
        for member, symbol in functions
    ]
    for status in statuses:
        theirs = "hipSuccess" if status == "Success" else f"hipError{status}"
        checks.append(f"static_assert(int(Status::{status}) == {theirs});")
    (tmp_path / "check.cc").write_text(PROLOGUE + "\n".join(checks))

    includes = [API.parent, tenon_binary.parent.parent / "include", folders[0]]
    command = ["g++", "-std=c++20", "-D__HIP_PLATFORM_AMD__", "check.cc", "-lfmt", "-o", "check"]
    subprocess.run([*command, *(f"-I{each}" for each in includes)], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "check"], check=False).returncode == 0
