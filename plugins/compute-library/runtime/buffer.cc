#include "runtime/buffer.h"

#include <arm_compute/core/Helpers.h>

#include <algorithm>

namespace tenon::compute_library {
namespace {

constexpr uint8_t kSignBit = 0x80;

arm_compute::DataType library_type(DType dtype) {
  if (dtype == DType::F32) return arm_compute::DataType::F32;
  if (dtype == DType::U8 || dtype == DType::I8) return arm_compute::DataType::QASYMM8;
  if (dtype == DType::I32) return arm_compute::DataType::S32;
  unavailable("this plugin does not take {}; upgrade it", tenon::info(dtype).numpy_name);
}

}  // namespace

Buffer::Buffer(const sdk::LibraryCall& call, const sdk::LibraryCall::Operand& operand)
    : is_constant_(operand.is_constant), is_signed_(operand.dtype == DType::I8) {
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
    const double zero = call.number(operand.name + " zero point") + (is_signed_ ? kSignBit : 0);
    info_.set_quantization_info(
        {static_cast<float>(call.number(operand.name + " scale")), static_cast<int32_t>(zero)});
  }
}

void Buffer::attach(void* dense) {
  dense_ = static_cast<uint8_t*>(dense);
  if (is_staged()) staged_.resize(info_.total_size());
}

void Buffer::copy_in() {
  if (is_constant_ && is_copied_) return;
  is_copied_ = true;
  copy_rows(/*inward=*/true);
}

void Buffer::copy_out() { copy_rows(/*inward=*/false); }

void Buffer::copy_rows(bool inward) {
  if (!is_staged()) return;
  const arm_compute::TensorShape& shape = info_.tensor_shape();
  const size_t row_size = info_.has_padding() ? shape.x() : shape.total_size();
  const size_t row_bytes = row_size * info_.element_size();
  const auto flip = [mask = is_signed_ ? kSignBit : 0](uint8_t byte) { return byte ^ mask; };
  for (size_t first = 0; first < shape.total_size(); first += row_size) {
    uint8_t* from = dense_ + (first * info_.element_size());
    uint8_t* to = ptr_to_element(arm_compute::index2coords(shape, static_cast<int>(first)));
    if (!inward) std::swap(from, to);
    std::transform(from, from + row_bytes, to, flip);
  }
}

}  // namespace tenon::compute_library
