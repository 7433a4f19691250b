#include "runtime/module.h"

#include <algorithm>
#include <span>
#include <utility>

#include "runtime/program.h"
#include "tenon/abi/error.h"

namespace tenon::opencl {
namespace {

void check_threads(const Device& device, size_t needed, size_t limit) {
  if (needed <= limit) return;
  unavailable(
      "a kernel needs workgroups of {0} threads, but {1} allows it {2}; compile with "
      "max-threads = {2}",
      needed, device.name(), limit);
}

// `declared` is what the kernel asks for, to which the driver may add.
void check_shared_bytes(const Device& device, uint64_t declared, uint64_t needed) {
  const auto limit = device.get<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE);
  if (needed <= limit) return;
  const uint64_t overhead = needed - std::min(needed, declared);
  unavailable(
      "a kernel needs {} bytes of local memory, but {} has {}; compile with max-shared-bytes = {}",
      needed, device.name(), limit, limit - std::min(limit, overhead));
}

void check_arguments(const Device& device, const KernelInfo& info) {
  // At most: a 64-bit pointer, its offset, and padding.
  constexpr size_t kBufferBytes = 16;
  const auto limit = device.get<size_t>(CL_DEVICE_MAX_PARAMETER_SIZE);
  const size_t room = (limit - std::min(limit, info.dims * sizeof(cl_int))) / kBufferBytes;
  const size_t needed = info.slices + info.has_fault_flag;
  if (needed <= room) return;
  unavailable(
      "a kernel takes {0} buffers, but {1} has room for {2}; compile with max-buffers = {2}",
      needed, device.name(), room);
}

void check_subgroups(const Device& device, cl_kernel kernel, const KernelInfo& info) {
  // The core function has the same parameters. It is looked up, since a loader for 1.2 lacks it.
  const auto subgroup_info = reinterpret_cast<clGetKernelSubGroupInfoKHR_fn>(
      device.has_extension("cl_khr_subgroups")
          ? clGetExtensionFunctionAddressForPlatform(device.get<cl_platform_id>(CL_DEVICE_PLATFORM),
                                                     "clGetKernelSubGroupInfoKHR")
          : loader().find_optional("clGetKernelSubGroupInfo").address);
  if (subgroup_info == nullptr) {
    unavailable("{} does not tell the size of its subgroups; compile with {} = 0", device.name(),
                kSubgroups);
  }
  const std::array<size_t, 3> local{info.threads, 1, 1};
  const auto size =
      query<size_t>(subgroup_info, kernel, device.id(),
                    CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE_KHR, sizeof local, local.data());
  if (size % info.subgroup_size == 0) return;
  unavailable(
      "a kernel needs subgroups of {0} threads, but {1} gives it {2}; compile with {3} = {2}",
      info.subgroup_size, device.name(), size, kSubgroups);
}

// What can be known without building. A compiler would refuse these with a worse message.
void check_device_limits(const Device& device, std::span<const KernelInfo> kernels) {
  const auto sizes = device.get<std::vector<size_t>>(CL_DEVICE_MAX_WORK_ITEM_SIZES);
  const size_t threads = std::min(sizes.at(0), device.get<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE));
  for (const KernelInfo& info : kernels) {
    check_threads(device, info.threads, threads);
    check_shared_bytes(device, info.shared_bytes, info.shared_bytes);
    check_arguments(device, info);
  }
}

// The registers that a kernel takes may leave room for fewer threads than the device allows.
void check_kernel_limits(const Device& device, cl_kernel kernel, const KernelInfo& info) {
  check_threads(
      device, info.threads,
      query<size_t>(clGetKernelWorkGroupInfo, kernel, device.id(), CL_KERNEL_WORK_GROUP_SIZE));
  check_shared_bytes(
      device, info.shared_bytes,
      query<cl_ulong>(clGetKernelWorkGroupInfo, kernel, device.id(), CL_KERNEL_LOCAL_MEM_SIZE));
  if (info.subgroup_size != 0) check_subgroups(device, kernel, info);
}

}  // namespace

Module::Module(const Device& device, std::string_view bytes) {
  Payload payload = Payload::decode(bytes);
  kernels_ = std::move(payload.kernels);
  if (kernels_.empty()) return;

  check_device_limits(device, kernels_);
  program_ =
      build_program(device, payload.source,
                    std::ranges::max(kernels_, {}, &KernelInfo::subgroup_size).subgroup_size);
  for (size_t entry = 0; entry < kernels_.size(); ++entry) {
    check_kernel_limits(device, create_kernel(entry).get(), kernels_[entry]);
  }
}

Kernel Module::create_kernel(size_t entry) const {
  return create<Kernel>("find a kernel", clCreateKernel, program_.get(),
                        kernel_name(entry).c_str());
}

Launcher::Launcher(const Module& module, Queue& queue) : module_(module), queue_(queue) {
  for (size_t entry = 0; entry < module.kernels().size(); ++entry) {
    kernels_.push_back(module.create_kernel(entry));
  }
}

void Launcher::launch(const TenonLaunch& launch) {
  if (launch.entry >= kernels_.size()) fail("there is no kernel {}", launch.entry);
  const KernelInfo& info = module_.kernels()[launch.entry];
  cl_kernel kernel = kernels_[launch.entry].get();

  cl_uint position = 0;
  const auto pass = [&]<typename Argument>(Argument argument) {
    check(clSetKernelArg(kernel, position++, sizeof(Argument), &argument), "pass an argument");
  };
  for (const TenonSlice& slice : std::span(launch.buffers, launch.buffer_count)) {
    const uint64_t units = slice.offset / kOffsetUnit;
    if (slice.offset % kOffsetUnit != 0 || !std::in_range<cl_uint>(units)) {
      bug("a kernel cannot take a slice at offset {}", slice.offset);
    }
    pass(static_cast<cl_mem>(slice.memory));
    pass(static_cast<cl_uint>(units));
  }
  if (info.has_fault_flag != 0) pass(queue_.fault_flag());
  for (const int64_t dim : std::span(launch.scalars, launch.scalar_count)) {
    pass(static_cast<cl_int>(dim));
  }
  std::array<size_t, 3> groups{};
  std::ranges::copy(launch.grid, groups.begin());
  queue_.launch(kernel, info.threads, groups);
}

}  // namespace tenon::opencl
