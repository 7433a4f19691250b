// Runs a model on the first OpenCL device: from its .cl source, or from a binary such as an .aocx.
// The program ends afterwards, which releases everything.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <stdexcept>

#include "tenon_testbench.h"

namespace {

void check(cl_int status, const std::string& action) {
  if (status != CL_SUCCESS)
    throw std::runtime_error("OpenCL cannot " + action + " (error " + std::to_string(status) + ")");
}

cl_kernel build(cl_context context, cl_device_id device, const std::string& path) {
  const Bytes bytes = read_file(path);
  const char* text = bytes.data();
  const auto* binary = reinterpret_cast<const unsigned char*>(text);
  const size_t size = bytes.size();
  cl_int status = CL_SUCCESS;
  const bool is_source = path.size() > 3 && path.substr(path.size() - 3) == ".cl";
  cl_program program =
      is_source ? clCreateProgramWithSource(context, 1, &text, &size, &status)
                : clCreateProgramWithBinary(context, 1, &device, &size, &binary, nullptr, &status);
  check(status, "read " + path);
  status = clBuildProgram(program, 1, &device, "", nullptr, nullptr);
  Bytes log(size_t{1} << 20);
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, log.size() - 1, log.data(), nullptr);
  check(status, "build " + path + ":\n" + log.data());
  cl_kernel kernel = clCreateKernel(program, kDesign.name.c_str(), &status);
  check(status, "find the kernel");
  return kernel;
}

}  // namespace

void run_design(std::vector<Bytes>& buffers, const char* binary) {
  if (binary == nullptr) throw std::runtime_error("name the model's .cl or .aocx file");
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  check(clGetPlatformIDs(1, &platform, nullptr), "find a platform");
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr), "find a device");
  cl_int status = CL_SUCCESS;
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
  check(status, "open the device");
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
  check(status, "make a queue");
  cl_kernel kernel = build(context, device, binary);

  std::vector<cl_mem> memories;
  cl_uint position = 0;
  for (Bytes& buffer : buffers) {
    cl_mem memory =
        clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, buffer.size(), buffer.data(), &status);
    check(status, "allocate a buffer");
    check(clSetKernelArg(kernel, position++, sizeof(cl_mem), static_cast<const void*>(&memory)),
          "pass a buffer");
    memories.push_back(memory);
  }
  for (const int32_t dim : kDesign.dims)
    check(clSetKernelArg(kernel, position++, sizeof dim, &dim), "pass a dim");
  const size_t one = 1;
  check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &one, &one, 0, nullptr, nullptr),
        "run the kernel");
  for (size_t i = 0; i < buffers.size(); ++i) {
    check(clEnqueueReadBuffer(queue, memories[i], CL_TRUE, 0, buffers[i].size(), buffers[i].data(),
                              0, nullptr, nullptr),
          "read a buffer");
  }
}
