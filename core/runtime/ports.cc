#include "tenon/runtime/ports.h"

#include <algorithm>

#include "tenon/abi/memory_kinds.h"

namespace tenon::runtime {

using artifact::AllocationKind;

Ports::Ports(const Model& model)
    : model_(model),
      program_(model.program()),
      ports_(program_.inputs.size() + program_.outputs.size()),
      uses_(program_.slices.size()) {
  for (uint32_t i = 0; i < program_.allocations.size(); ++i) {
    if (Port* port = port_of(*program_.allocations[i])) port->allocations.push_back(i);
  }
  staged_.reserve(ports_.size());
  find_uses();
  for (const auto& step : program_.steps) find_users(*step);
  for (const bool is_output : {false, true}) {
    for (int64_t position = 0; position < std::ssize(program_.steps); ++position) {
      const artifact::CopyT* copy = program_.steps[position]->action.AsCopy();
      if (copy != nullptr && copy->offset == -1) find_partner(*copy, is_output, position);
    }
  }
}

Ports::Port* Ports::port_of(const artifact::AllocationT& allocation) {
  if (allocation.kind == AllocationKind::Input) return &ports_[allocation.index];
  return allocation.kind == AllocationKind::Output
             ? &ports_[program_.inputs.size() + allocation.index]
             : nullptr;
}

void Ports::find_uses() {
  int64_t first = INT64_MAX;
  int64_t last = 0;
  for (int64_t position = std::ssize(program_.steps); position-- > 0;) {
    const artifact::StepT& step = *program_.steps[position];
    if (position < first) first = last = position;
    if (const artifact::JumpT* jump = step.action.AsJump())
      first = std::min(first, position + jump->distance);
    for (const artifact::Argument& access : accesses(step)) {
      Port* port = port_of(allocation_of(program_, access.slice()));
      for (Use* use : {&uses_[access.slice()], port != nullptr ? &port->use : nullptr}) {
        if (use == nullptr) continue;
        use->is_taken |= step.action.AsSwap() != nullptr;
        int64_t& latest = access.written() ? use->last_write : use->last_read;
        latest = std::max(latest, last);
        if (!access.written()) continue;
        use->first_write = std::min(use->first_write, first);
        ++use->writers;
      }
    }
  }
}

void Ports::find_users(const artifact::StepT& step) {
  const auto require = [&](uint32_t slice, int32_t user) {
    if (Port* port = port_of(allocation_of(program_, slice)))
      port->user = port->user.value_or(user) == user ? user : kHost;
  };
  if (const artifact::LaunchT* launch = step.action.AsLaunch()) {
    for (const artifact::Argument& argument : launch->arguments) require(argument.slice(), kHost);
  }
  const artifact::CopyT* copy = step.action.AsCopy();
  if (copy == nullptr) return;
  // A device need not take any offset, and no copy joins two devices.
  if (copy->offset != -1) require(copy->destination, kHost);
  for (const auto& [end, other] :
       {std::pair(copy->source, copy->destination), std::pair(copy->destination, copy->source)}) {
    const bool is_port = port_of(allocation_of(program_, other)) != nullptr;
    const int32_t device = is_port ? model_.first_device() : location(program_, other);
    if (device != kHost) require(end, device);
  }
}

// An input's partner must hold nothing else, and an output's must not change after the copy.
void Ports::find_partner(const artifact::CopyT& copy, bool is_output, int64_t position) {
  const uint32_t own = is_output ? copy.destination : copy.source;
  const uint32_t other = is_output ? copy.source : copy.destination;
  const artifact::AllocationT& allocation = allocation_of(program_, own);
  if (allocation.kind != (is_output ? AllocationKind::Output : AllocationKind::Input)) return;
  Port& port = *port_of(allocation);
  Use& use = uses_[other];
  const bool is_safe =
      is_output ? port.use.writers == 1 && use.last_write < position : use.writers == 1;
  if (!is_safe || use.is_taken || port.partner || location(program_, other) == kHost ||
      allocation_of(program_, other).kind != AllocationKind::Workspace) {
    return;
  }
  use.is_taken = true;
  port.partner = {own, other};
}

void Ports::bind(const Binding& binding, std::span<Place> places, std::span<uint32_t> holders) {
  const size_t inputs = program_.inputs.size();
  const auto tensor_at = [&](size_t i) -> const DLTensor& {
    return i < inputs ? binding.input(i) : binding.output(i - inputs);
  };
  for (size_t i = 0; i < ports_.size(); ++i) {
    try {
      place(ports_[i], tensor_at(i));
    } catch (const Error& error) {
      fail("the {} '{}' {}", i < inputs ? "input" : "output",
           (i < inputs ? program_.inputs[i] : program_.outputs[i - inputs])->name, error.what());
    }
  }
  for (const auto& [input, output] : binding.aliases()) {
    Port& read = ports_[input];
    Port& written = ports_[inputs + output];
    if (!can_alias(read, written)) read.has_moved_partner = false;
    if (!can_alias(read, written)) written.has_moved_partner = false;
    if (!can_alias(read, written)) read.is_staged = true;
  }

  staged_.clear();
  for (size_t i = 0; i < ports_.size(); ++i) {
    Port& port = ports_[i];
    if (port.is_staged) {
      const uint64_t bytes = bytes_of(tensor_at(i));
      if (port.staging.size() < bytes) port.staging = Mapping::of_zeros(bytes);
      staged_.push_back({i >= inputs, port.tensor, {port.staging.data(), bytes}});
    }
    for (const uint32_t allocation : port.allocations) {
      places[allocation] = port.is_staged ? Place{kHost, port.staging.data()} : port.tensor;
    }
    if (!port.partner) continue;
    const auto [own, other] = *port.partner;
    holders[other] = port.has_moved_partner ? own : other;
  }
}

// An error continues a sentence that names the tensor.
void Ports::place(Port& port, const DLTensor& tensor) const {
  port.is_staged = port.has_moved_partner = false;
  if (is_host_memory(tensor.device) || bytes_of(tensor) == 0) {
    port.tensor = {kHost, static_cast<std::byte*>(tensor.data) + tensor.byte_offset};
    return;
  }
  const DLDevice given = owning_device(tensor.device);
  const auto holds_it = [&](int32_t target) {
    if (model_.device(target) == nullptr || memory_of(program_, target) != target) return false;
    const DLDevice own = model_.dlpack_device(target);
    return own.device_type == given.device_type && own.device_id == given.device_id;
  };
  // Two targets may have opened one device apart.
  int32_t target = port.user && holds_it(*port.user) ? *port.user : 0;
  while (target < std::ssize(program_.targets) && !holds_it(target)) ++target;
  if (target == std::ssize(program_.targets)) {
    fail(
        "is not in host memory; copy it there, since no target of the model takes tensors on "
        "device {} of DLPack type {}",
        tensor.device.device_id, static_cast<int>(tensor.device.device_type));
  }
  const Device& device = *model_.device(target);
  try {
    device.check_tensor({tensor.data, tensor.byte_offset, bytes_of(tensor)});
  } catch (const Error& error) {
    fail("cannot be used: {}", error.what());
  }
  port.tensor = {target, tensor.data, tensor.byte_offset};
  port.is_staged = port.user.value_or(target) != target;
  const uintptr_t address = reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset;
  const bool is_aligned =
      given.device_type == kDLExtDev || (address & (device.info().alignment - 1)) == 0;
  port.has_moved_partner = port.partner && !port.is_staged && is_aligned;
}

// The input must be read for the last time before the output is written, or in a copy of the one
// to the other, which then has nothing to do.
bool Ports::can_alias(const Port& input, const Port& output) const {
  if (input.is_staged || output.is_staged) return true;
  int64_t last_read = input.use.last_read;
  int64_t first_write = output.use.first_write;
  if (input.has_moved_partner)
    last_read = std::max(last_read, uses_[input.partner->second].last_read);
  if (output.has_moved_partner)
    first_write = std::min(first_write, uses_[output.partner->second].first_write);
  if (last_read != first_write) return last_read < first_write;
  const artifact::CopyT* copy = program_.steps[last_read]->action.AsCopy();
  return copy != nullptr && copy->offset == -1;
}

int32_t Ports::only_device() const {
  int32_t device = kHost;
  for (const Port& port : ports_) {
    if (port.tensor.target == kHost) continue;
    if (device != kHost && device != port.tensor.target)
      fail("the tensors of an enqueued run must lie on one device");
    device = port.tensor.target;
  }
  return device;
}

}  // namespace tenon::runtime
