// A session's work, which is submitted when the host needs it or enough has gathered.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "runtime/device.h"
#include "tenon/abi/execution.h"

namespace tenon::webgpu {

class Queue {
 public:
  explicit Queue(const Device& device);

  void write(TenonSlice to, const std::byte* from);
  void read(std::byte* to, TenonSlice from);
  void copy(TenonSlice to, TenonSlice from);
  void launch(WGPUComputePipeline pipeline, bool has_fault_flag, const TenonLaunch& step);
  void synchronize();

 private:
  struct Read {
    std::byte* to;
    uint64_t skipped;
    uint64_t bytes;
    Owned<WGPUBuffer> staging;
  };

  // The encoder, outside any pass.
  WGPUCommandEncoder commands();
  void dispatch(WGPUComputePipeline pipeline, std::span<const TenonSlice> buffers,
                std::span<const int64_t> dims, std::span<const int64_t, 3> grid);
  Owned<WGPUBuffer> copy_words_around(TenonSlice from, WGPUBufferUsage usage);
  void start_read(std::byte* to, TenonSlice from);
  void move_bytes(TenonSlice to, WGPUBuffer from, int64_t first);
  void submit();
  void finish_reads(const std::vector<Read>& reads) const;

  const Device& device_;
  Owned<WGPUBuffer> uniforms_{nullptr, wgpuBufferRelease};
  Owned<WGPUBuffer> fault_flag_{nullptr, wgpuBufferRelease};
  bool may_have_faulted_ = false;
  // What is not yet submitted.
  Owned<WGPUCommandEncoder> encoder_{nullptr, wgpuCommandEncoderRelease};
  Owned<WGPUComputePassEncoder> pass_{nullptr, wgpuComputePassEncoderRelease};
  std::vector<int32_t> words_;
  std::vector<Read> reads_;
};

}  // namespace tenon::webgpu
