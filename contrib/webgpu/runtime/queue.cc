#include "runtime/queue.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "payload.h"
#include "tenon/abi/error.h"

namespace tenon::webgpu {
namespace {

constexpr uint64_t kUniformBytes = kUniformWords * sizeof(int32_t);
constexpr size_t kLaunchesPerSubmission = 256;

WGPUBuffer buffer_of(TenonSlice slice) { return static_cast<WGPUBuffer>(slice.memory); }
TenonSlice all_of(WGPUBuffer buffer) { return {buffer, 0, wgpuBufferGetSize(buffer)}; }

WGPUBindGroupEntry binding(size_t number, TenonSlice slice) {
  WGPUBindGroupEntry entry{};
  entry.binding = static_cast<uint32_t>(number);
  entry.buffer = buffer_of(slice);
  entry.offset = slice.offset;
  entry.size = whole_words(slice.bytes);
  return entry;
}

}  // namespace

Queue::Queue(const Device& device) : device_(device) {
  const auto locked = device_.lock();
  uniforms_ = device_.create_buffer(kUniformBytes * kLaunchesPerSubmission,
                                    WGPUBufferUsage_Uniform | WGPUBufferUsage_CopyDst);
  fault_flag_ = device_.create_buffer(sizeof(uint32_t));
}

void Queue::write(TenonSlice to, const std::byte* from) {
  const auto locked = device_.lock();
  if (to.offset % 4 == 0 && to.bytes % 4 == 0) {
    // The device's queue writes before it runs what is submitted later.
    submit();
    wgpuQueueWriteBuffer(device_.queue(), buffer_of(to), to.offset, from, to.bytes);
    return device_.check();
  }
  std::vector<std::byte> padded(whole_words(to.bytes));
  std::copy_n(from, to.bytes, padded.begin());
  const Owned<WGPUBuffer> staging = device_.create_buffer(padded.size());
  wgpuQueueWriteBuffer(device_.queue(), staging.get(), 0, padded.data(), padded.size());
  move_bytes(to, staging.get(), 0);
}

void Queue::read(std::byte* to, TenonSlice from) {
  const auto locked = device_.lock();
  start_read(to, from);
}

void Queue::copy(TenonSlice to, TenonSlice from) {
  const auto locked = device_.lock();
  if (to.memory != from.memory && (to.offset | from.offset | from.bytes) % 4 == 0) {
    wgpuCommandEncoderCopyBufferToBuffer(commands(), buffer_of(from), from.offset, buffer_of(to),
                                         to.offset, from.bytes);
    return device_.check();
  }
  const Owned<WGPUBuffer> staging = copy_words_around(from, WGPUBufferUsage_Storage);
  move_bytes(to, staging.get(), static_cast<int64_t>(from.offset % 4));
}

void Queue::launch(WGPUComputePipeline pipeline, bool has_fault_flag, const TenonLaunch& step) {
  std::vector<TenonSlice> buffers(step.buffers, step.buffers + step.buffer_count);
  if (has_fault_flag) buffers.push_back(all_of(fault_flag_.get()));
  may_have_faulted_ |= has_fault_flag;
  const auto locked = device_.lock();
  dispatch(pipeline, buffers, {step.scalars, step.scalar_count}, step.grid);
}

void Queue::synchronize() {
  const auto locked = device_.lock();
  std::array<std::byte, sizeof(uint32_t)> flag{};
  if (std::exchange(may_have_faulted_, false)) {
    start_read(flag.data(), all_of(fault_flag_.get()));
    wgpuCommandEncoderClearBuffer(commands(), fault_flag_.get(), 0, flag.size());
  }
  const std::vector<Read> reads = std::exchange(reads_, std::vector<Read>());
  // Only a submission starts the writes that wait in the device's queue.
  commands();
  submit();
  finish_reads(reads);
  if (flag[0] != std::byte{0}) fail("an index is out of range; check the values of the inputs");
}

WGPUCommandEncoder Queue::commands() {
  if (pass_) wgpuComputePassEncoderEnd(pass_.get());
  pass_.reset();
  if (!encoder_) encoder_.reset(wgpuDeviceCreateCommandEncoder(device_.handle(), nullptr));
  return encoder_.get();
}

void Queue::dispatch(WGPUComputePipeline pipeline, std::span<const TenonSlice> buffers,
                     std::span<const int64_t> dims, std::span<const int64_t, 3> grid) {
  if (dims.size() >= kUniformWords) fail("a kernel cannot take {} dims", dims.size());
  if (words_.size() == kUniformWords * kLaunchesPerSubmission) submit();
  const size_t first = words_.size();
  words_.resize(first + kUniformWords);
  std::ranges::copy(dims, &words_[first + 1]);

  std::vector<WGPUBindGroupEntry> entries;
  for (const TenonSlice& slice : buffers) entries.push_back(binding(entries.size(), slice));
  entries.push_back(
      binding(kUniformBinding, {uniforms_.get(), first * sizeof(int32_t), kUniformBytes}));
  const Owned<WGPUBindGroupLayout> layout(wgpuComputePipelineGetBindGroupLayout(pipeline, 0),
                                          wgpuBindGroupLayoutRelease);
  WGPUBindGroupDescriptor descriptor{};
  descriptor.layout = layout.get();
  descriptor.entryCount = entries.size();
  descriptor.entries = entries.data();
  const Owned<WGPUBindGroup> group(wgpuDeviceCreateBindGroup(device_.handle(), &descriptor),
                                   wgpuBindGroupRelease);
  device_.check();

  if (!pass_) pass_.reset(wgpuCommandEncoderBeginComputePass(commands(), nullptr));
  wgpuComputePassEncoderSetPipeline(pass_.get(), pipeline);
  wgpuComputePassEncoderSetBindGroup(pass_.get(), 0, group.get(), 0, nullptr);
  wgpuComputePassEncoderDispatchWorkgroups(pass_.get(), grid[0], grid[1], grid[2]);
  device_.check();
}

// Commands keep their buffers alive.
Owned<WGPUBuffer> Queue::copy_words_around(TenonSlice from, WGPUBufferUsage usage) {
  const uint64_t skipped = from.offset % 4;
  const uint64_t bytes = whole_words(skipped + from.bytes);
  Owned<WGPUBuffer> staging = device_.create_buffer(bytes, usage | WGPUBufferUsage_CopyDst);
  wgpuCommandEncoderCopyBufferToBuffer(commands(), buffer_of(from), from.offset - skipped,
                                       staging.get(), 0, bytes);
  device_.check();
  return staging;
}

void Queue::start_read(std::byte* to, TenonSlice from) {
  if (from.bytes == 0) return;
  reads_.push_back(
      {to, from.offset % 4, from.bytes, copy_words_around(from, WGPUBufferUsage_MapRead)});
}

void Queue::move_bytes(TenonSlice to, WGPUBuffer from, int64_t first) {
  constexpr int64_t kThreads = 64;
  constexpr int64_t kGroupsInARow = 4096;
  const auto bytes = static_cast<int64_t>(to.bytes);
  const int64_t groups = ((bytes / 4 + 1) / kThreads) + 1;
  dispatch(device_.byte_mover(), std::array{all_of(from), all_of(buffer_of(to))},
           std::array{first, static_cast<int64_t>(to.offset), bytes},
           std::array<int64_t, 3>{std::min(groups, kGroupsInARow),
                                  (groups + kGroupsInARow - 1) / kGroupsInARow, 1});
}

void Queue::submit() {
  if (!encoder_) return;
  const Owned<WGPUCommandBuffer> finished(wgpuCommandEncoderFinish(commands(), nullptr),
                                          wgpuCommandBufferRelease);
  encoder_.reset();
  const std::vector<int32_t> words = std::exchange(words_, {});
  if (!words.empty()) {
    wgpuQueueWriteBuffer(device_.queue(), uniforms_.get(), 0, words.data(),
                         words.size() * sizeof(int32_t));
  }
  // wgpu ends the process if it is given commands that are not valid.
  device_.check();
  WGPUCommandBuffer handle = finished.get();
  wgpuQueueSubmit(device_.queue(), 1, &handle);
}

void Queue::finish_reads(const std::vector<Read>& reads) const {
  size_t mapped = 0;
  WGPUBufferMapCallbackInfo request{};
  request.mode = WGPUCallbackMode_AllowSpontaneous;
  request.userdata1 = &mapped;
  request.callback = [](WGPUMapAsyncStatus status, WGPUStringView, void* count, void*) {
    if (status == WGPUMapAsyncStatus_Success) ++*static_cast<size_t*>(count);
  };
  for (const Read& read : reads) {
    WGPUBuffer staging = read.staging.get();
    wgpuBufferMapAsync(staging, WGPUMapMode_Read, 0, wgpuBufferGetSize(staging), request);
  }
  wgpuDevicePoll(device_.handle(), 1, nullptr);
  device_.check();
  if (mapped != reads.size()) fail("WebGPU cannot read the results; the device may be lost");
  for (const auto& [to, skipped, bytes, staging] : reads) {
    const void* data =
        wgpuBufferGetConstMappedRange(staging.get(), 0, wgpuBufferGetSize(staging.get()));
    std::memcpy(to, static_cast<const std::byte*>(data) + skipped, bytes);
  }
}

}  // namespace tenon::webgpu
