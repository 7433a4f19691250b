// The functions of OpenCL's ICD loader, which is opened when the first is called.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include "tenon/sdk/vendor_library.h"

namespace tenon::opencl {

inline const sdk::VendorLibrary& loader() {
  static const sdk::VendorLibrary library({"libOpenCL.so.1"},
                                          "install your GPU's OpenCL driver, or pocl-opencl-icd");
  return library;
}

// NOLINTBEGIN(readability-identifier-naming)
TENON_IMPORT(loader, clBuildProgram);
TENON_IMPORT(loader, clCreateBuffer);
TENON_IMPORT(loader, clCreateCommandQueue);
TENON_IMPORT(loader, clCreateContext);
TENON_IMPORT(loader, clCreateKernel);
TENON_IMPORT(loader, clCreateProgramWithBinary);
TENON_IMPORT(loader, clCreateProgramWithSource);
TENON_IMPORT(loader, clEnqueueCopyBuffer);
TENON_IMPORT(loader, clEnqueueNDRangeKernel);
TENON_IMPORT(loader, clEnqueueReadBuffer);
TENON_IMPORT(loader, clEnqueueWriteBuffer);
TENON_IMPORT(loader, clFinish);
TENON_IMPORT(loader, clGetDeviceIDs);
TENON_IMPORT(loader, clGetDeviceInfo);
TENON_IMPORT(loader, clGetExtensionFunctionAddressForPlatform);
TENON_IMPORT(loader, clGetKernelWorkGroupInfo);
TENON_IMPORT(loader, clGetMemObjectInfo);
TENON_IMPORT(loader, clGetPlatformIDs);
TENON_IMPORT(loader, clGetPlatformInfo);
TENON_IMPORT(loader, clGetProgramBuildInfo);
TENON_IMPORT(loader, clGetProgramInfo);
TENON_IMPORT(loader, clReleaseCommandQueue);
TENON_IMPORT(loader, clReleaseContext);
TENON_IMPORT(loader, clReleaseKernel);
TENON_IMPORT(loader, clReleaseMemObject);
TENON_IMPORT(loader, clReleaseProgram);
TENON_IMPORT(loader, clSetKernelArg);
// NOLINTEND(readability-identifier-naming)

}  // namespace tenon::opencl
