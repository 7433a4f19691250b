#include "tenon/runtime/buffer.h"

#include "tenon/runtime/program.h"
#include "tenon/runtime/queue.h"

namespace tenon::runtime {

Buffer::Buffer(std::shared_ptr<const Model> model, const char* target, DLTensor& tensor)
    : model_(std::move(model)) {
  const int32_t owner = model_->first_device(target);
  if (owner == kHost && target == nullptr)
    fail("the model uses no device; give its tensors in host memory");
  if (owner == kHost) fail("the model has no target '{}' that works on a device", target);
  device_ = model_->device(owner);
  device_->require_usable();
  if (!find_dtype(tensor.dtype) || !has_valid_shape(tensor))
    fail("a buffer's tensor needs a type and a shape");
  bytes_ = bytes_of(tensor);
  if (bytes_ > device_->info().largest_allocation) {
    fail("{} allocates at most {} bytes at once, not {}", device_->name(),
         device_->info().largest_allocation, bytes_);
  }
  memory_ = device_->allocate_tensor(bytes_);
  tensor.data = memory_.get();
  tensor.device = model_->dlpack_device(owner);
  tensor.byte_offset = 0;
}

TenonSlice Buffer::first(uint64_t bytes) const {
  device_->require_usable();
  if (bytes > bytes_) fail("the buffer holds {} bytes, not {}", bytes_, bytes);
  return {memory_.get(), 0, bytes};
}

void Buffer::write(const void* from, uint64_t bytes) {
  const TenonSlice to = first(bytes);
  Queue queue(*device_);
  if (bytes != 0) queue.write(to, from);
  queue.finish();
}

void Buffer::read(void* to, uint64_t bytes) const {
  const TenonSlice from = first(bytes);
  Queue queue(*device_);
  if (bytes != 0) queue.read(to, from);
  queue.finish();
}

}  // namespace tenon::runtime
