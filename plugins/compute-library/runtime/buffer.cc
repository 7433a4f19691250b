#include "runtime/buffer.h"

#include <arm_compute/core/Helpers.h>

#include <cstring>

namespace tenon::compute_library {
namespace {

arm_compute::DataType library_type(DType dtype) {
  if (dtype == DType::F32) return arm_compute::DataType::F32;
  if (dtype == DType::U8) return arm_compute::DataType::QASYMM8;
  if (dtype == DType::I8) return arm_compute::DataType::QASYMM8_SIGNED;
  if (dtype == DType::I32) return arm_compute::DataType::S32;
  unavailable("this plugin does not take {}; upgrade it", tenon::info(dtype).numpy_name);
}

}  // namespace

Buffer::Buffer(const sdk::LibraryCall& call, const sdk::LibraryCall::Operand& operand)
    : is_constant_(operand.is_constant) {
  // The library numbers axes from the innermost, and drops outer ones of size 1 unless told not to.
  // Its kernels for images use the strides of such axes all the same.
  const bool is_image = operand.shape.size() == 4;
  arm_compute::TensorShape shape;
  for (size_t axis = 0; axis < operand.shape.size(); ++axis) {
    shape.set(axis, operand.shape.rbegin()[axis], /*apply_dim_correction=*/!is_image);
  }
  info_.init(shape, 1, library_type(operand.dtype));
  if (is_image) info_.set_data_layout(arm_compute::DataLayout::NHWC);
  if (call.has(operand.name + " scale")) {
    info_.set_quantization_info({static_cast<float>(call.number(operand.name + " scale")),
                                 static_cast<int32_t>(call.number(operand.name + " zero point"))});
  }
}

void Buffer::attach(void* dense) {
  dense_ = static_cast<uint8_t*>(dense);
  if (info_.has_padding()) padded_.resize(info_.total_size());
}

template <typename Copy>
void Buffer::for_each_row(const Copy& copy) {
  if (!info_.has_padding()) return;
  const arm_compute::TensorShape& shape = info_.tensor_shape();
  const size_t bytes = shape.x() * info_.element_size();
  for (size_t row = 0; row < shape.total_size_upper(1); ++row) {
    const arm_compute::Coordinates start =
        arm_compute::index2coords(shape, static_cast<int>(row * shape.x()));
    copy(ptr_to_element(start), dense_ + (row * bytes), bytes);
  }
}

void Buffer::copy_in() {
  if (is_constant_ && is_copied_) return;
  is_copied_ = true;
  for_each_row(
      [](uint8_t* padded, uint8_t* dense, size_t bytes) { std::memcpy(padded, dense, bytes); });
}

void Buffer::copy_out() {
  for_each_row(
      [](uint8_t* padded, uint8_t* dense, size_t bytes) { std::memcpy(dense, padded, bytes); });
}

}  // namespace tenon::compute_library
