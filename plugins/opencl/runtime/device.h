// An open OpenCL device, and its memory.
#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "runtime/api.h"
#include "tenon/sdk/disk_cache.h"

namespace tenon::opencl {

class Device {
 public:
  // `choice` is an index or part of a name. Discrete GPUs are numbered first, and CPUs last.
  Device(std::string_view choice, sdk::CacheSettings cache);

  cl_device_id id() const { return id_; }
  cl_context context() const { return context_.get(); }
  const std::string& name() const { return name_; }
  // With the other devices that were found.
  const std::string& description() const { return description_; }
  const sdk::CacheSettings& cache() const { return cache_; }

  template <typename Result>
  Result get(cl_device_info property) const {
    return query<Result>(clGetDeviceInfo, id_, property);
  }
  // The major number of the OpenCL version.
  int generation() const;
  bool has_extension(std::string_view extension) const;
  // One of the features of payload.h.
  void require(std::string_view feature) const;

  cl_mem allocate(uint64_t bytes);
  void deallocate(cl_mem buffer) noexcept;

 private:
  bool has_feature(std::string_view feature) const;
  void check_usable() const;

  cl_device_id id_ = nullptr;
  std::string name_;
  std::string description_;
  sdk::CacheSettings cache_;
  Context context_;
  std::atomic<uint64_t> allocated_ = 0;
};

}  // namespace tenon::opencl
