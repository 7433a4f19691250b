// One operand of a call, as a tensor of the library.
#pragma once

#include <arm_compute/core/ITensor.h>
#include <arm_compute/core/TensorInfo.h>

#include "tenon/sdk/library/calls.h"

namespace tenon::compute_library {

// Configuring a function may pad its tensors' rows. A tensor that stays dense is used in place, and
// one that does not is copied a row at a time.
//
// So is an int8 tensor, which the library sees as uint8 with a zero point 128 higher: its signed
// products overflow 16 bits where two neighbours are both -128 * -128.
class Buffer : public arm_compute::ITensor {
 public:
  Buffer(const sdk::LibraryCall& call, const sdk::LibraryCall::Operand& operand);

  arm_compute::ITensorInfo* info() const override { return &info_; }
  arm_compute::ITensorInfo* info() override { return &info_; }
  uint8_t* buffer() const override { return is_staged() ? staged_.data() : dense_; }

  // Each of these is for after the function has been configured.
  void attach(void* dense);
  void copy_in();
  void copy_out();

 private:
  bool is_staged() const { return is_signed_ || info_.has_padding(); }
  void copy_rows(bool inward);

  // The library's interface hands out both from constant tensors.
  mutable arm_compute::TensorInfo info_;
  mutable std::vector<uint8_t> staged_;
  uint8_t* dense_ = nullptr;
  bool is_constant_ = false;
  bool is_signed_ = false;
  bool is_copied_ = false;
};

}  // namespace tenon::compute_library
