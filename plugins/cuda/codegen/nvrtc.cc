#include "codegen/nvrtc.h"

#include <array>
#include <cstring>
#include <memory>

#include "tenon/support/fork_guard.h"

namespace tenon::cuda {
namespace {

void check(const Nvrtc& api, NvrtcResult result) {
  if (result != NvrtcResult::Success) fail("NVRTC failed: {}", api.get_error_string(result));
}

std::string fetch(const Nvrtc& api, ProgramHandle program, auto get_size, auto get) {
  size_t size = 0;
  check(api, get_size(program, &size));
  std::string bytes(size, '\0');
  check(api, get(program, bytes.data()));
  return bytes;
}

// The size of a text counts its terminator.
std::string fetch_text(const Nvrtc& api, ProgramHandle program, auto get_size, auto get) {
  std::string text = fetch(api, program, get_size, get);
  text.resize(std::strlen(text.c_str()));
  return text;
}

}  // namespace

const Nvrtc& open_nvrtc(bool is_for_cuda_12) {
  constexpr const char* kFix =
      "install NVRTC from CUDA 12 or newer, and add its folder to LD_LIBRARY_PATH; with the wheel, "
      "run pip install 'tenon-compiler[cuda]'";
  if (is_for_cuda_12) {
    static const Nvrtc older{{{"libnvrtc.so.12", "libnvrtc.so.13", "libnvrtc.so"}, kFix}};
    return older;
  }
  static const Nvrtc newest{{{"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"}, kFix}};
  return newest;
}

std::vector<int> supported_capabilities(const Nvrtc& api) {
  int count = 0;
  check(api, api.get_num_supported_archs(&count));
  std::vector<int> capabilities(count);
  check(api, api.get_supported_archs(capabilities.data()));
  return capabilities;
}

Compiled compile(const Nvrtc& api, const std::string& source, int capability) {
  // NVRTC has locks of its own.
  const ForkGuard no_fork;
  ProgramHandle program = nullptr;
  check(api, api.create_program(&program, source.c_str(), "kernels.cu", 0, nullptr, nullptr));
  const std::unique_ptr<ProgramHandle, decltype(api.destroy_program)> owner(&program,
                                                                            api.destroy_program);

  // The defaults keep subnormals, and round quotients and square roots correctly.
  const std::string arch = fmt::format("--gpu-architecture=sm_{}", capability);
  std::vector<const char*> options{arch.c_str(), "--disable-warnings", "--ptxas-options=--verbose"};
  // A result from NVRTC's own disk cache comes with an empty log.
  std::array<int, 2> version{};
  check(api, api.version(version.data(), &version[1]));
  if (version >= std::array{12, 9}) options.push_back("--no-cache");
  const NvrtcResult result =
      api.compile_program(program, static_cast<int>(options.size()), options.data());
  std::string log = fetch_text(api, program, api.get_log_size, api.get_log);
  if (result != NvrtcResult::Success) {
    fail("NVRTC cannot compile the kernels for sm_{} ({}):\n{}", capability,
         api.get_error_string(result), log);
  }
  return {.cubin = fetch(api, program, api.get_cubin_size, api.get_cubin),
          .ptx = fetch_text(api, program, api.get_ptx_size, api.get_ptx),
          .log = std::move(log)};
}

}  // namespace tenon::cuda
