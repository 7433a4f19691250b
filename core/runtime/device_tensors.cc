#include "tenon/runtime/device_tensors.h"

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/abi/memory_kinds.h"
#include "tenon/runtime/program.h"

namespace tenon::runtime {

using artifact::AllocationKind;

DeviceTensors::DeviceTensors(const Model& model)
    : model_(model),
      program_(model.program()),
      writers_(program_.slices.size()),
      is_swapped_(program_.slices.size()),
      places_(program_.slices.size()) {
  for (const auto& step : program_.steps) {
    for (const artifact::Argument& access : accesses(*step)) {
      if (access.written()) ++writers_[access.slice()];
      if (step->action.AsSwap() != nullptr) is_swapped_[access.slice()] = true;
    }
  }
  for (uint32_t slice = 0; slice < places_.size(); ++slice) {
    const AllocationKind kind = allocation_of(slice).kind;
    if (kind == AllocationKind::Input || kind == AllocationKind::Output) {
      tensor_slices_.push_back(slice);
    }
  }
}

void DeviceTensors::bind(const Binding& binding) {
  if (std::exchange(has_moved_any_, false)) std::ranges::fill(places_, std::nullopt);
  for (const uint32_t slice : tensor_slices_) {
    const artifact::AllocationT& allocation = allocation_of(slice);
    const DLTensor& tensor = allocation.kind == AllocationKind::Input
                                 ? binding.input(allocation.index)
                                 : binding.output(allocation.index);
    const artifact::Slice& part = program_.slices[slice];
    const uint64_t bytes = binding.dims().is_late(part.bytes())
                               ? binding.allocation_bytes(part.allocation()) - part.offset()
                               : binding.dims()[part.bytes()];
    if (!is_host_memory(tensor.device) && bytes != 0) move_tensor(slice, tensor, bytes);
  }
  if (!has_moved_any_) return;
  for (const auto& step : program_.steps) check_step(*step);
  for (const auto& step : program_.steps) {
    const artifact::CopyT* copy = step->action.AsCopy();
    if (copy == nullptr || copy->offset != -1) continue;
    if (allocation_of(copy->source).kind == AllocationKind::Input) {
      if (writers_[copy->destination] == 1) move_other_end(copy->source, copy->destination);
    } else if (allocation_of(copy->destination).kind == AllocationKind::Output &&
               writers_[copy->destination] == 1 && !is_swapped_[copy->source]) {
      move_other_end(copy->destination, copy->source);
    }
  }
}

int32_t DeviceTensors::location(uint32_t slice) const {
  return places_[slice] ? places_[slice]->target : runtime::location(program_, slice);
}

void DeviceTensors::move_tensor(uint32_t slice, const DLTensor& tensor, uint64_t bytes) {
  const uint64_t offset = tensor.byte_offset + program_.slices[slice].offset();
  for (int32_t target = 0; target < std::ssize(program_.targets); ++target) {
    const Backend* backend = model_.backend(target);
    if (backend == nullptr || !backend->takes_tensors_on(owning_device(tensor.device))) continue;
    try {
      backend->check_tensor({tensor.data, offset, bytes});
    } catch (const Error& error) {
      reject(slice, fmt::format("cannot be used: {}", error.what()));
    }
    places_[slice] = {target, tensor.data, offset};
    has_moved_any_ = true;
    return;
  }
  reject(slice, fmt::format("is not in host memory; copy it there, since no target of the model "
                            "takes tensors on device {} of DLPack type {}",
                            tensor.device.device_id, static_cast<int>(tensor.device.device_type)));
}

void DeviceTensors::check_step(const artifact::StepT& step) const {
  const auto refuse = [&](uint32_t slice, int32_t user) {
    reject(slice,
           fmt::format("is on the device of {}, but {} works on it; give it in host memory",
                       program_.targets[location(slice)]->name, program_.targets[user]->name));
  };
  if (const artifact::LaunchT* launch = step.action.AsLaunch()) {
    for (const artifact::Argument& argument : launch->arguments) {
      if (places_[argument.slice()]) refuse(argument.slice(), performer(program_, step));
    }
    return;
  }
  if (step.action.AsCopy() == nullptr) return;
  const artifact::CopyT& copy = *step.action.AsCopy();
  const int32_t from = location(copy.source);
  const int32_t to = location(copy.destination);
  if (from == kHost || to == kHost || from == to) return;
  if (places_[copy.source]) refuse(copy.source, to);
  refuse(copy.destination, from);
}

void DeviceTensors::move_other_end(uint32_t tensor, uint32_t other) {
  const std::optional<Place>& place = places_[tensor];
  if (!place || places_[other] || location(other) != place->target ||
      allocation_of(other).kind != AllocationKind::Workspace) {
    return;
  }
  if (model_.backend(place->target)->can_use_in_place({place->memory, place->offset})) {
    places_[other] = place;
  }
}

const artifact::AllocationT& DeviceTensors::allocation_of(uint32_t slice) const {
  return *program_.allocations[program_.slices[slice].allocation()];
}

void DeviceTensors::reject(uint32_t slice, std::string_view reason) const {
  const artifact::AllocationT& allocation = allocation_of(slice);
  const bool is_input = allocation.kind == AllocationKind::Input;
  fail("the {} '{}' {}", is_input ? "input" : "output",
       (is_input ? program_.inputs : program_.outputs)[allocation.index]->name, reason);
}

}  // namespace tenon::runtime
