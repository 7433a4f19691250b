// OpenCL's C API, with owners and exceptions.
#pragma once

#include <memory>
#include <string>
#include <type_traits>

#include "runtime/loader.h"

namespace tenon::opencl {

template <auto Function>
struct Release {
  void operator()(auto* object) const { Function(object); }
};
template <typename Object, auto Function>
using Owned = std::unique_ptr<std::remove_pointer_t<Object>, Release<Function>>;

using Buffer = Owned<cl_mem, clReleaseMemObject>;
using CommandQueue = Owned<cl_command_queue, clReleaseCommandQueue>;
using Context = Owned<cl_context, clReleaseContext>;
using Kernel = Owned<cl_kernel, clReleaseKernel>;
using Program = Owned<cl_program, clReleaseProgram>;

// Fails unless `status` is a success. `action` completes "cannot ...".
void check(cl_int status, const char* action);

// Calls a function whose last parameter receives the status.
template <typename Owner, typename Function, typename... Args>
Owner create(const char* action, Function function, Args... args) {
  cl_int status = CL_SUCCESS;
  Owner object(function(args..., &status));
  check(status, action);
  return object;
}

// Calls one of the clGet...Info functions, with the arguments that come before the size.
template <typename Result, typename Function, typename... Args>
Result query(Function function, Args... args) {
  constexpr const char* kAction = "query the driver";
  Result result{};
  if constexpr (requires { result.resize(0); }) {
    size_t size = 0;
    check(function(args..., 0, nullptr, &size), kAction);
    result.resize(size / sizeof result[0]);
    check(function(args..., result.size() * sizeof result[0], result.data(), nullptr), kAction);
    if constexpr (std::is_same_v<Result, std::string>)
      result.erase(std::min(result.find('\0'), size));
  } else {
    check(function(args..., sizeof(Result), &result, nullptr), kAction);
  }
  return result;
}

}  // namespace tenon::opencl
