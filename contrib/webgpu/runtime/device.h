// A WebGPU device, through wgpu-native.
#pragma once

#include <wgpu.h>

#include <memory>
#include <mutex>
#include <string>

namespace tenon::webgpu {

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, void (*)(Handle)>;

// Sizes and offsets of buffers are whole words, and no buffer or binding is empty.
inline uint64_t whole_words(uint64_t bytes) { return bytes == 0 ? 4 : (bytes + 3) / 4 * 4; }

class Device {
 public:
  explicit Device(const char* target);

  const std::string& description() const { return description_; }
  uint64_t largest_allocation() const;
  void require(std::string_view feature) const;
  // The memory is a WGPUBuffer.
  void* allocate(uint64_t bytes) const;
  static void deallocate(void* memory) { wgpuBufferRelease(static_cast<WGPUBuffer>(memory)); }

  // Errors are reported for the whole device, so only the holder of this lock may use the rest.
  std::unique_lock<std::mutex> lock() const { return std::unique_lock(mutex_); }
  // Throws the first error since the last call.
  void check() const;
  WGPUDevice handle() const { return device_.get(); }
  WGPUQueue queue() const { return queue_.get(); }
  Owned<WGPUBuffer> create_buffer(uint64_t bytes, WGPUBufferUsage usage = kStorage) const;
  Owned<WGPUComputePipeline> compile(std::string_view source) const;
  // The kernel of move_bytes.wgsl.
  WGPUComputePipeline byte_mover() const { return byte_mover_.get(); }

 private:
  static constexpr WGPUBufferUsage kStorage =
      WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst;

  Owned<WGPUAdapter> choose_adapter(const std::string& choice);

  mutable std::mutex mutex_;
  mutable std::string error_;
  std::string description_;
  WGPULimits limits_{};
  Owned<WGPUDevice> device_{nullptr, wgpuDeviceRelease};
  Owned<WGPUQueue> queue_{nullptr, wgpuQueueRelease};
  Owned<WGPUComputePipeline> byte_mover_{nullptr, wgpuComputePipelineRelease};
};

}  // namespace tenon::webgpu
