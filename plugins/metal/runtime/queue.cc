#include "runtime/queue.h"

#include <cstring>
#include <utility>

#include "bindings.h"
#include "runtime/methods.h"

namespace tenon::metal {
namespace {

std::byte* address_of(TenonSlice slice) {
  return static_cast<std::byte*>(mtl::kContents(slice.memory)) + slice.offset;
}

}  // namespace

Queue::Queue(const Device& device) : fault_flag_(device.allocate(sizeof(uint32_t))) {
  const AutoreleasePool pool;
  queue_.reset(mtl::kNewCommandQueue(device.id()));
  if (!queue_) fail("{} cannot create a command queue", device.name());
}

Queue::~Queue() {
  // Metal ends the process if an open encoder is released.
  const AutoreleasePool pool;
  if (encoder_) mtl::kEndEncoding(encoder_.get());
}

void Queue::write(TenonSlice to, const void* from) {
  const AutoreleasePool pool;
  finish();
  std::memcpy(address_of(to), from, to.bytes);
}

void Queue::read(void* to, TenonSlice from) {
  const AutoreleasePool pool;
  finish();
  std::memcpy(to, address_of(from), from.bytes);
}

void Queue::copy(TenonSlice to, TenonSlice from) { write(to, address_of(from)); }

void Queue::launch(Id pipeline, const sdk::KernelSignature& signature, const TenonLaunch& launch) {
  const AutoreleasePool pool;
  Id to = encoder();
  mtl::kSetPipeline(to, pipeline);
  for (size_t slot = 0; slot < launch.buffer_count; ++slot) {
    mtl::kSetBuffer(to, launch.buffers[slot].memory, launch.buffers[slot].offset, slot);
  }
  if (signature.has_fault_flag) mtl::kSetBuffer(to, fault_flag_.get(), 0, launch.buffer_count);
  dims_.assign(launch.scalars, launch.scalars + launch.scalar_count);
  // Every kernel declares the slot, and a binding cannot be empty.
  if (dims_.empty()) dims_.push_back(0);
  mtl::kSetBytes(to, dims_.data(), dims_.size() * sizeof(int32_t), kDimsSlot);

  const auto groups = [&](size_t axis) { return static_cast<Unsigned>(launch.grid[axis]); };
  mtl::kDispatch(to, {groups(0), groups(1), groups(2)}, {signature.threads, 1, 1});
}

void Queue::synchronize() {
  const AutoreleasePool pool;
  finish();
  auto& fault = *static_cast<uint32_t*>(mtl::kContents(fault_flag_.get()));
  if (std::exchange(fault, 0) != 0) {
    fail("an index is out of range; check the values of the inputs");
  }
}

Id Queue::encoder() {
  if (!encoder_) {
    Owned commands = retain(mtl::kCommandBuffer(queue_.get()));
    if (commands) encoder_ = retain(mtl::kComputeCommandEncoder(commands.get()));
    if (!encoder_) fail("Metal cannot start a command buffer");
    commands_ = std::move(commands);
  }
  return encoder_.get();
}

void Queue::finish() {
  if (!encoder_) return;
  mtl::kEndEncoding(encoder_.get());
  encoder_.reset();
  const Owned commands = std::move(commands_);
  mtl::kCommit(commands.get());
  mtl::kWaitUntilCompleted(commands.get());
  if (mtl::kStatus(commands.get()) != mtl::kCommandBufferStatusCompleted) {
    fail("the GPU did not finish the queued work: {}", describe_error(mtl::kError(commands.get())));
  }
}

}  // namespace tenon::metal
