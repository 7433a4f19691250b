#include "tenon/runtime/binding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "tenon/abi/breach_message.h"
#include "tenon/abi/error.h"
#include "tenon/abi/memory_kinds.h"
#include "tenon/runtime/program.h"
#include "tenon/support/suggest.h"

namespace tenon::runtime {
namespace {

using artifact::AllocationKind;
using artifact::ProgramT;
using artifact::TensorT;
using Signature = std::vector<std::unique_ptr<TensorT>>;

std::span<const int64_t> shape_of(const DLTensor& tensor) {
  return {tensor.shape, static_cast<size_t>(tensor.ndim)};
}

std::string spell_shape(const DLTensor& tensor) {
  return fmt::format("[{}]", fmt::join(shape_of(tensor), ", "));
}

std::string spell_shape(const ProgramT& program, const TensorT& tensor) {
  std::vector<std::string> sizes;
  for (const uint32_t dim : tensor.shape) sizes.push_back(spell_dim(program, dim));
  return fmt::format("[{}]", fmt::join(sizes, ", "));
}

std::string spell_type(DLDataType type) {
  if (const auto known = find_dtype(type)) return std::string(info(*known).numpy_name);
  if (type.code == kDLFloat && type.lanes == 1) return fmt::format("float{}", type.bits);
  return fmt::format("DLPack code {} with {} bits and {} lanes", type.code, type.bits, type.lanes);
}

uintptr_t address_of(const DLTensor& tensor) {
  return reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset;
}

[[noreturn]] void reject_name(const char* role, std::string_view name, const Signature& wanted) {
  std::vector<std::string_view> names;
  for (const auto& tensor : wanted) names.push_back(tensor->name);
  if (std::ranges::find(names, name) != names.end()) {
    fail("the {} '{}' is given twice; give it once", role, name);
  }
  if (names.empty()) fail("the model has no {}s, but '{}' is given; leave it out", role, name);
  const std::string suggestion = did_you_mean(name, names);
  fail("the model has no {} named '{}'; its {}s are '{}'{}", role, name, role,
       fmt::join(names, "', '"), suggestion.empty() ? "; rename it or leave it out" : suggestion);
}

// Puts the given tensors in the order of `wanted`, and checks their types.
void match(const ProgramT& program, const char* role, const Signature& wanted,
           const PortIndex& ports, Tensors given, std::vector<const DLTensor*>& matched) {
  std::ranges::fill(matched, nullptr);
  const auto name_at = [&](size_t i) { return std::string_view(wanted[i]->name); };
  const auto is_free = [&](size_t i) { return matched[i] == nullptr; };
  for (size_t position = 0; position < given.size(); ++position) {
    const std::string_view name(given[position].name, given[position].name_size);
    size_t index = position;
    if (index >= wanted.size() || !is_free(index) || name_at(index) != name) {
      const auto named = std::ranges::equal_range(ports.by_name, name, {}, name_at);
      const auto found = std::ranges::find_if(named, is_free);
      if (found == named.end()) reject_name(role, name, wanted);
      index = *found;
    }
    matched[index] = &given[position].tensor;
  }
  for (size_t i = 0; i < wanted.size(); ++i) {
    const DType type = ports.dtypes[i];
    const std::string& name = wanted[i]->name;
    if (matched[i] == nullptr) {
      fail("the {} '{}' is missing; give it as {} of shape {}", role, name, info(type).numpy_name,
           spell_shape(program, *wanted[i]));
    }
    if (find_dtype(matched[i]->dtype) != type) {
      fail("the {0} '{1}' has type {2}, but the model wants {3}; convert it to {3}", role, name,
           spell_type(matched[i]->dtype), info(type).numpy_name);
    }
    if (!has_valid_shape(*matched[i])) fail("the {} '{}' has no valid shape", role, name);
  }
}

bool is_dense(const DLTensor& tensor) {
  if (tensor.strides == nullptr) return true;
  int64_t stride = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != stride) return false;
    stride *= tensor.shape[axis];
  }
  return true;
}

void check_memory(const char* role, const std::string& name, const DLTensor& tensor) {
  if (bytes_of(tensor) == 0) return;
  if (tensor.data == nullptr) fail("the {} '{}' has no data", role, name);
  if (!is_dense(tensor)) {
    fail("the {} '{}' is not dense and row-major; give a contiguous copy", role, name);
  }
  const int element = tensor.dtype.bits / 8;
  if (tensor.device.device_type != kDLExtDev && address_of(tensor) % element != 0) {
    fail("the {} '{}' is not aligned to {} bytes; give an aligned copy", role, name, element);
  }
}

}  // namespace

bool has_valid_shape(const DLTensor& tensor) {
  return tensor.ndim == 0 || (tensor.ndim > 0 && tensor.shape != nullptr);
}

uint64_t bytes_of(const DLTensor& tensor) {
  int64_t bytes = tensor.dtype.bits / 8;
  for (const int64_t size : shape_of(tensor)) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) {
      fail("no tensor can have the shape {}", spell_shape(tensor));
    }
  }
  return bytes;
}

PortIndex::PortIndex(const Signature& ports) : by_name(ports.size()) {
  for (const auto& port : ports) dtypes.push_back(dtype_of(*port));
  std::iota(by_name.begin(), by_name.end(), 0);
  std::ranges::sort(by_name, {},
                    [&](size_t i) { return std::pair(std::string_view(ports[i]->name), i); });
}

Binding::Binding(const ProgramT& program)
    : program_(program),
      input_index_(program.inputs),
      output_index_(program.outputs),
      inputs_(program.inputs.size()),
      outputs_(program.outputs.size()),
      binders_(program.symbols.size()),
      dims_(program),
      wanted_outputs_(program),
      results_(program) {
  for (size_t i = 0; i < inputs_.size(); ++i) extents_.push_back({false, i});
  for (size_t i = 0; i < outputs_.size(); ++i) extents_.push_back({true, i});
  symbols_ = sample_values(program);
  for (const auto* steps : {&program.prologue, &program.steps}) {
    for (const auto& step : *steps)
      new_values_.resize(std::max(new_values_.size(), symbols_set_by(*step).size()));
  }
  aliases_.reserve(outputs_.size());
  settled_symbols_ = symbols_;
  for (const auto& allocation : program.allocations) allocation_bytes_.push_back(allocation->bytes);
}

void Binding::set_draw(int64_t seed, int64_t run) {
  if (program_.seed != -1) symbols_[program_.seed] = seed;
  if (program_.run != -1) symbols_[program_.run] = run;
}

void Binding::bind_inputs(Tensors inputs, int64_t length) {
  match(program_, "input", program_.inputs, input_index_, inputs, inputs_);
  bind_symbols(length);
  if (!is_settled_ || symbols_ != settled_symbols_) {
    is_settled_ = false;
    dims_.evaluate(symbols_);
    settled_symbols_ = symbols_;
  }
  check_input_sizes();
  if (is_settled_) return;
  run_prologue();
  settle_shapes();
  is_settled_ = true;
}

void Binding::run_prologue() {
  for (const auto& step : program_.prologue) {
    const artifact::SetDimsT* set = step->action.AsSetDims();
    set != nullptr ? set_dims(*set) : check(*step);
  }
}

void Binding::bind_symbols(int64_t length) {
  if (program_.length != -1) {
    const artifact::SymbolT& symbol = *program_.symbols[program_.length];
    if (length > symbol.max) {
      fail(
          "the state holds {1} positions, but a run can follow at most {2}; reset or rewind the "
          "session, or compile again with a larger --dim {0}",
          symbol.name, length, symbol.max);
    }
    symbols_[program_.length] = length;
  }
  std::ranges::fill(binders_, std::nullopt);
  for (size_t input = 0; input < inputs_.size(); ++input) {
    const std::vector<uint32_t>& wanted = program_.inputs[input]->shape;
    const std::span<const int64_t> shape = shape_of(*inputs_[input]);
    const bool stands_for_scalar = wanted.empty() && shape.size() == 1 && shape[0] == 1;
    if (stands_for_scalar) continue;
    if (shape.size() != wanted.size()) {
      reject_input(
          input, fmt::format("; reshape it from rank {} to rank {}", shape.size(), wanted.size()));
    }
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto multiple = as_multiple(*program_.dims[wanted[axis]]);
      if (!multiple || binders_[multiple->symbol] || multiple->symbol == program_.length) continue;
      const auto [factor, index] = *multiple;
      const artifact::SymbolT& symbol = *program_.symbols[index];
      const int64_t size = shape[axis] / factor;
      if (factor > 1 && (shape[axis] % factor != 0 || size < symbol.min || size > symbol.max)) {
        reject_input(input, fmt::format("; resize its axis {} to a multiple of {} from {} to {}",
                                        axis, factor, factor * symbol.min, factor * symbol.max));
      }
      if (size < symbol.min || size > symbol.max) {
        reject_input(input, fmt::format(" with {0} from {1} to {2}; resize it, or compile again "
                                        "with --dim {0}={3}..{4}",
                                        plain_name(symbol), symbol.min, symbol.max,
                                        std::min(symbol.min, size), std::max(symbol.max, size)));
      }
      symbols_[index] = size;
      binders_[index] = input;
    }
  }
}

void Binding::check_input_sizes() const {
  for (size_t input = 0; input < inputs_.size(); ++input) {
    const TensorT& wanted = *program_.inputs[input];
    for (size_t axis = 0; axis < wanted.shape.size(); ++axis) {
      const uint32_t dim = wanted.shape[axis];
      if (inputs_[input]->shape[axis] == dims_[dim] && dims_[dim] >= 0) continue;
      if (as_constant(*program_.dims[dim])) {
        reject_input(input,
                     wanted.reason.empty()
                         ? "; resize it, or compile again for this shape with --shape or --dim"
                         : "; resize it. " + wanted.reason);
      }
      const auto multiple = as_multiple(*program_.dims[dim]);
      std::string source =
          program_.length == -1 ? "the inputs make" : "the inputs and the state make";
      if (multiple && binders_[multiple->symbol]) {
        const size_t binder = *binders_[multiple->symbol];
        source = fmt::format("the input '{}' of shape {} makes", program_.inputs[binder]->name,
                             spell_shape(*inputs_[binder]));
      }
      reject_input(input, fmt::format(", and {} {} {}; give sizes that agree{}", source,
                                      spell_dim(program_, dim), dims_[dim],
                                      wanted.reason.empty() ? "" : ". " + wanted.reason));
    }
  }
}

void Binding::settle_shapes() {
  try {
    for (size_t output = 0; output < program_.outputs.size(); ++output) {
      const TensorT& wanted = *program_.outputs[output];
      std::vector<int64_t>& shape = wanted_outputs_.shapes[output];
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        shape[axis] = dims_[room_of(wanted)[axis]];
        if (shape[axis] >= 0 || dims_.is_late(wanted.shape[axis])) continue;
        fail("'{}' would have a negative size", wanted.name);
      }
    }
    for (size_t i = 0; i < allocation_bytes_.size(); ++i) {
      const artifact::AllocationT& allocation = *program_.allocations[i];
      if (allocation.kind == AllocationKind::Input) {
        allocation_bytes_[i] = bytes_of(*inputs_[allocation.index]);
      } else if (allocation.kind == AllocationKind::Output) {
        allocation_bytes_[i] = bytes_of(wanted_outputs()[allocation.index].tensor);
      }
    }
  } catch (const Error& fault) {
    std::string values;
    for (size_t i = 0; i < symbols_.size(); ++i) {
      if (!binders_[i]) continue;
      values += fmt::format("{} {} = {}", values.empty() ? " with" : ",",
                            plain_name(*program_.symbols[i]), symbols_[i]);
    }
    fail("the model cannot run{}: {}", values, fault.what());
  }
}

void Binding::bind_outputs(Tensors outputs) {
  match(program_, "output", program_.outputs, output_index_, outputs, outputs_);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    check_memory("input", program_.inputs[i]->name, *inputs_[i]);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const std::string& name = program_.outputs[i]->name;
    if (is_delivered(program_, *program_.outputs[i])) {
      if (std::ranges::count(shape_of(*outputs_[i]), -1) != 0) outputs_[i] = &no_memory_;
      if (!is_host_memory(outputs_[i]->device))
        fail("data decide the size of the output '{}', so it must be in host memory", name);
    } else if (!std::ranges::equal(shape_of(*outputs_[i]), wanted_outputs_.shapes[i])) {
      fail("the output '{}' has shape {}, but these inputs give {}; allocate it with that shape",
           name, spell_shape(*outputs_[i]), spell_shape(wanted_outputs()[i].tensor));
    }
    check_memory("output", name, *outputs_[i]);
  }
  check_overlaps();
}

void Binding::set_symbol(uint32_t index, int64_t value) {
  const artifact::SymbolT& symbol = *program_.symbols[index];
  if (value < 0)
    fail("the dim '{}' cannot be negative, but the data make it {}", symbol.name, value);
  if (value < symbol.min || value > symbol.max) {
    fail(
        "the dim '{}' reached {}, outside its range {}..{}; compile again with a wider range for "
        "it in --dim",
        symbol.name, value, symbol.min, symbol.max);
  }
  if (std::exchange(symbols_[index], value) == value) return;
  dims_.update(symbols_, index);
  settled_symbols_[index] = value;
}

void Binding::set_dims(const artifact::SetDimsT& set) {
  for (size_t i = 0; i < set.values.size(); ++i) new_values_[i] = dims_[set.values[i]];
  for (size_t i = 0; i < set.values.size(); ++i) set_symbol(set.symbols[i], new_values_[i]);
}

void Binding::check(const artifact::StepT& step) const {
  const artifact::CheckT& check = *step.action.AsCheck();
  if (dims_[check.holds] > 0) return;
  std::vector<int64_t> shown;
  for (const uint32_t dim : check.shown) shown.push_back(dims_[dim]);
  fail("{}", breach_message(step.origin, check.message, shown));
}

Tensors Binding::results() {
  for (size_t i = 0; i < program_.outputs.size(); ++i) {
    const TensorT& output = *program_.outputs[i];
    for (size_t axis = 0; axis < output.shape.size(); ++axis) {
      const int64_t size = results_.shapes[i][axis] = dims_[output.shape[axis]];
      const int64_t room = wanted_outputs_.shapes[i][axis];
      if (size < 0 || (size > room && room != -1)) {
        fail("the artifact is damaged (the output '{}' outgrew its bounds)", output.name);
      }
    }
  }
  return results_.tensors;
}

// In the order of addresses, a tensor overlaps an earlier one if it overlaps the one that reaches
// furthest.
void Binding::check_overlaps() {
  for (Extent& extent : extents_) {
    const DLTensor& tensor = *(extent.is_output ? outputs_ : inputs_)[extent.index];
    const bool is_handle = tensor.device.device_type == kDLExtDev;
    extent.begin = address_of(tensor);
    extent.end = extent.begin + std::min(bytes_of(tensor), is_handle ? 1 : UINT64_MAX);
  }
  const auto order = [](const Extent& extent) { return std::pair(extent.begin, extent.is_output); };
  if (!std::ranges::is_sorted(extents_, {}, order)) std::ranges::sort(extents_, {}, order);

  const auto reject = [&](const Extent& output, const Extent& other) {
    fail(
        "the output '{}' overlaps '{}'; give it memory of its own, or start it where one input "
        "starts",
        program_.outputs[output.index]->name,
        (other.is_output ? program_.outputs : program_.inputs)[other.index]->name);
  };
  aliases_.clear();
  Extent previous;
  Extent furthest_before_it;
  Extent furthest_output;
  for (const Extent& extent : extents_) {
    if (extent.begin == extent.end) continue;
    if (extent.begin < furthest_output.end) reject(furthest_output, extent);
    if (extent.is_output) {
      if (extent.begin < furthest_before_it.end) reject(extent, furthest_before_it);
      if (extent.begin < previous.end) {
        if (extent.begin != previous.begin) reject(extent, previous);
        aliases_.emplace_back(previous.index, extent.index);
      }
      furthest_output = extent;
    }
    if (previous.end > furthest_before_it.end) furthest_before_it = previous;
    previous = extent;
  }
}

void Binding::reject_input(size_t input, const std::string& detail) const {
  const TensorT& wanted = *program_.inputs[input];
  fail("the input '{}' has shape {}, but the model wants {}{}", wanted.name,
       spell_shape(*inputs_[input]), spell_shape(program_, wanted), detail);
}

bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  const std::less<> before;
  return !a.empty() && !b.empty() && before(a.data(), b.data() + b.size()) &&
         before(b.data(), a.data() + a.size());
}

}  // namespace tenon::runtime
