// The inputs and outputs that a caller gives in a device's memory.
#pragma once

#include <optional>
#include <vector>

#include "tenon/runtime/binding.h"
#include "tenon/runtime/model.h"

namespace tenon::runtime {

// A program has its inputs and outputs on the host, and copies them to and from slices of a device.
// For one run, this moves such a tensor to the device, and where it can, moves the slice at the
// copy's other end onto the tensor, so that nothing is left to copy. That is sound because a slice
// holds one value, which is reached through no other slice. Loops and branches break that rule, so
// a slice that is swapped, or one of a copy that is not its destination's only writer, stays.
//
// After it is made, it allocates only on failure.
class DeviceTensors {
 public:
  struct Place {
    int32_t target = 0;
    void* memory = nullptr;
    uint64_t offset = 0;
  };

  explicit DeviceTensors(const Model& model);

  void bind(const Binding& binding);

  // Empty for a slice that is where the program has it.
  const std::optional<Place>& place(uint32_t slice) const { return places_[slice]; }
  // The target whose device holds the slice in this run, or kHost.
  int32_t location(uint32_t slice) const;

 private:
  void move_tensor(uint32_t slice, const DLTensor& tensor, uint64_t bytes);
  void check_step(const artifact::StepT& step) const;
  void move_other_end(uint32_t tensor, uint32_t other);
  const artifact::AllocationT& allocation_of(uint32_t slice) const;
  [[noreturn]] void reject(uint32_t slice, std::string_view reason) const;

  const Model& model_;
  const artifact::ProgramT& program_;
  // The slices of inputs and outputs.
  std::vector<uint32_t> tensor_slices_;
  // By slice.
  std::vector<int64_t> writers_;
  std::vector<bool> is_swapped_;
  std::vector<std::optional<Place>> places_;
  bool has_moved_any_ = false;
};

}  // namespace tenon::runtime
