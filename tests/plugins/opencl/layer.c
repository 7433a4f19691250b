/* A layer of the ICD loader, between Tenon and a real driver. It appends the name of each object
 * that is created, and each build's options, to the file $LAYER_LOG, and shows the flaw that
 * $LAYER_FLAW names. */
#define _POSIX_C_SOURCE 200809L
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const cl_icd_dispatch* driver;

static bool has_flaw(const char* flaw) {
  const char* wanted = getenv("LAYER_FLAW");
  return wanted != NULL && strcmp(wanted, flaw) == 0;
}

/* Subgroups of OpenCL 3.0, without their extension. Kernels compile, but cannot shuffle. */
static bool feigns_subgroups(void) { return has_flaw("subgroups") || has_flaw("intel"); }

static void note(const char* object) {
  FILE* log = fopen(getenv("LAYER_LOG"), "a");
  fprintf(log, "%s\n", object);
  fclose(log);
}

static cl_int answer(const void* value, size_t size, void* result, size_t* result_size) {
  if (result != NULL) memcpy(result, value, size);
  if (result_size != NULL) *result_size = size;
  return CL_SUCCESS;
}

static const char* flawed_text(cl_device_info name) {
  if (name == CL_DRIVER_VERSION && has_flaw("other-driver")) return "other";
  if (name == CL_DEVICE_VERSION && has_flaw("old")) return "OpenCL 1.1 test";
  if (name == CL_DEVICE_PROFILE && has_flaw("embedded")) return "EMBEDDED_PROFILE";
  if (name != CL_DEVICE_EXTENSIONS) return NULL;
  if (has_flaw("subgroups")) return "cl_khr_subgroup_shuffle";
  if (has_flaw("intel")) return "cl_khr_subgroup_shuffle cl_intel_required_subgroup_size";
  return has_flaw("embedded") ? "cl_khr_fp64_not" : NULL;
}

static cl_int get_device_info(cl_device_id device, cl_device_info name, size_t size, void* result,
                              size_t* result_size) {
  const char* text = flawed_text(name);
  if (text != NULL) return answer(text, strlen(text) + 1, result, result_size);
  const size_t argument_bytes = 256;
  if (name == CL_DEVICE_MAX_PARAMETER_SIZE && has_flaw("embedded")) {
    return answer(&argument_bytes, sizeof argument_bytes, result, result_size);
  }
  const cl_device_fp_config floats = CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;
  if (name == CL_DEVICE_SINGLE_FP_CONFIG && has_flaw("inexact")) {
    return answer(&floats, sizeof floats, result, result_size);
  }
  const cl_uint subgroups = 32;
  if (name == CL_DEVICE_MAX_NUM_SUB_GROUPS && feigns_subgroups()) {
    return answer(&subgroups, sizeof subgroups, result, result_size);
  }
  const size_t sizes[] = {16, 32};
  if (name == CL_DEVICE_SUB_GROUP_SIZES_INTEL && has_flaw("intel")) {
    return answer(sizes, sizeof sizes, result, result_size);
  }
  return driver->clGetDeviceInfo(device, name, size, result, result_size);
}

static cl_int get_subgroup_info(cl_kernel kernel, cl_device_id device,
                                cl_kernel_sub_group_info name, size_t input_size, const void* input,
                                size_t size, void* result, size_t* result_size) {
  const size_t threads = 16;
  if (feigns_subgroups()) return answer(&threads, sizeof threads, result, result_size);
  return driver->clGetKernelSubGroupInfo(kernel, device, name, input_size, input, size, result,
                                         result_size);
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id* devices,
                    const char* options, void (*notify)(cl_program, void*), void* data) {
  note(options);
  return driver->clBuildProgram(program, count, devices, options, notify, data);
}

static cl_int get_kernel_info(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name,
                              size_t size, void* result, size_t* result_size) {
  const size_t threads = 16;
  if (name == CL_KERNEL_WORK_GROUP_SIZE && has_flaw("few-registers")) {
    return answer(&threads, sizeof threads, result, result_size);
  }
  return driver->clGetKernelWorkGroupInfo(kernel, device, name, size, result, result_size);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset,
                     const size_t* global, const size_t* local, cl_uint waits,
                     const cl_event* events, cl_event* event) {
  if (has_flaw("full-on-first-use")) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return driver->clEnqueueNDRangeKernel(queue, kernel, axes, offset, global, local, waits, events,
                                        event);
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                            cl_int* status) {
  note("buffer");
  return driver->clCreateBuffer(context, flags, size, host, status);
}

static cl_kernel create_kernel(cl_program program, const char* name, cl_int* status) {
  note("kernel");
  return driver->clCreateKernel(program, name, status);
}

/* Puts each float quotient, root and library function off by about 2 units in the last place. */
static void write_inexactly(FILE* out, const char* text, size_t size) {
  static const char* const kFunctions[] = {" sqrt(", " tanh(", " erf(", " pow("};
  bool is_float = false;
  for (const char* at = text; at < text + size; fputc(*at++, out)) {
    if (at == text || at[-1] == '\n')
      is_float = strncasecmp(at + strspn(at, " "), "float ", 6) == 0;
    if (!is_float) continue;
    if (strncmp(at, " / ", 3) == 0) fputs(" * 0.99999988f", out);
    for (size_t i = 0; i < sizeof kFunctions / sizeof *kFunctions; ++i) {
      if (strncmp(at, kFunctions[i], strlen(kFunctions[i])) == 0) fputs(" 0.99999988f *", out);
    }
  }
}

static cl_program from_source(cl_context context, cl_uint count, const char** texts,
                              const size_t* sizes, cl_int* status) {
  note("source");
  char* source = NULL;
  size_t size = 0;
  FILE* out = open_memstream(&source, &size);
  if (feigns_subgroups()) {
    fputs(
        "#define sub_group_shuffle_xor(value, distance) (value)\n"
        "#define get_sub_group_id() 0\n#define get_max_sub_group_size() 16\n"
        "#define get_sub_group_local_id() get_local_id(0)\n",
        out);
  }
  for (cl_uint i = 0; i < count; ++i) {
    if (has_flaw("inexact")) {
      write_inexactly(out, texts[i], sizes[i]);
    } else {
      fwrite(texts[i], 1, sizes[i], out);
    }
  }
  fclose(out);
  cl_program program =
      driver->clCreateProgramWithSource(context, 1, (const char**)&source, &size, status);
  free(source);
  return program;
}

static cl_program from_binary(cl_context context, cl_uint count, const cl_device_id* devices,
                              const size_t* sizes, const unsigned char** binaries, cl_int* statuses,
                              cl_int* status) {
  note("binary");
  if (!has_flaw("refuses-binaries")) {
    return driver->clCreateProgramWithBinary(context, count, devices, sizes, binaries, statuses,
                                             status);
  }
  if (status != NULL) *status = CL_INVALID_BINARY;
  return NULL;
}

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void* result, size_t* result_size) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (name != CL_LAYER_API_VERSION || (result != NULL && size < sizeof version)) {
    return CL_INVALID_VALUE;
  }
  return answer(&version, sizeof version, result, result_size);
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch* below, cl_uint* own_entries,
                   const cl_icd_dispatch** own) {
  /* The loader passes on the calls whose entries are null. */
  static const cl_icd_dispatch kLayer = {.clGetDeviceInfo = get_device_info,
                                         .clGetKernelWorkGroupInfo = get_kernel_info,
                                         .clGetKernelSubGroupInfo = get_subgroup_info,
                                         .clBuildProgram = build,
                                         .clEnqueueNDRangeKernel = launch,
                                         .clCreateBuffer = create_buffer,
                                         .clCreateKernel = create_kernel,
                                         .clCreateProgramWithSource = from_source,
                                         .clCreateProgramWithBinary = from_binary};
  driver = below;
  *own = &kLayer;
  *own_entries = entries;
  return CL_SUCCESS;
}
