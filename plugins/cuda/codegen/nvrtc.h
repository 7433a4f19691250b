// Compiles CUDA C with NVRTC, which needs neither a GPU nor a driver.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tenon/sdk/vendor_library.h"

namespace tenon::cuda {

enum class NvrtcResult : int { Success = 0 };
using ProgramHandle = struct OpaqueProgram*;

struct Nvrtc {
  sdk::VendorLibrary library;

  NvrtcResult (*version)(int* major, int* minor) = library.find("nvrtcVersion");
  const char* (*get_error_string)(NvrtcResult result) = library.find("nvrtcGetErrorString");
  NvrtcResult (*get_num_supported_archs)(int* count) = library.find("nvrtcGetNumSupportedArchs");
  NvrtcResult (*get_supported_archs)(int* archs) = library.find("nvrtcGetSupportedArchs");

  NvrtcResult (*create_program)(ProgramHandle* program, const char* source, const char* name,
                                int header_count, const char* const* headers,
                                const char* const* header_names) =
      library.find("nvrtcCreateProgram");
  NvrtcResult (*destroy_program)(ProgramHandle* program) = library.find("nvrtcDestroyProgram");
  NvrtcResult (*compile_program)(ProgramHandle program, int option_count,
                                 const char* const* options) = library.find("nvrtcCompileProgram");

  NvrtcResult (*get_log_size)(ProgramHandle program,
                              size_t* size) = library.find("nvrtcGetProgramLogSize");
  NvrtcResult (*get_log)(ProgramHandle program, char* log) = library.find("nvrtcGetProgramLog");
  NvrtcResult (*get_ptx_size)(ProgramHandle program,
                              size_t* size) = library.find("nvrtcGetPTXSize");
  NvrtcResult (*get_ptx)(ProgramHandle program, char* ptx) = library.find("nvrtcGetPTX");
  NvrtcResult (*get_cubin_size)(ProgramHandle program,
                                size_t* size) = library.find("nvrtcGetCUBINSize");
  NvrtcResult (*get_cubin)(ProgramHandle program, char* cubin) = library.find("nvrtcGetCUBIN");
};

// The newest that is installed, but CUDA 12's first if the code is for a driver of that version,
// which loads nothing from a later one. Raises TENON_UNAVAILABLE if there is none.
const Nvrtc& open_nvrtc(bool is_for_cuda_12);

// In ascending order, with 86 for sm_86.
std::vector<int> supported_capabilities(const Nvrtc& api);

struct Compiled {
  std::string cubin;
  std::string ptx;
  // Each kernel's registers, shared memory and spills.
  std::string log;
};

Compiled compile(const Nvrtc& api, const std::string& source, int capability);

}  // namespace tenon::cuda
