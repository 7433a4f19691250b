#include "runtime/step.h"

namespace tenon::onednn {
namespace {

constexpr size_t kScratchAlignment = 64;
// Below this, starting the threads takes longer than a pass over the elements.
constexpr int64_t kLeastParallelElements = 1 << 14;

// The sum post-op adds to what the result holds, so that is where the residual goes.
int argument_for(std::string_view operand) {
  if (operand == "x") return DNNL_ARG_SRC;
  if (operand == "weights") return DNNL_ARG_WEIGHTS;
  return operand == "bias" ? DNNL_ARG_BIAS : DNNL_ARG_DST;
}

dnnl::reorder make_reorder(const Descriptor& from, const Descriptor& to) {
  return {dnnl::reorder::primitive_desc(cpu_engine(), from, cpu_engine(), to)};
}

float* floats_of(const dnnl::memory& memory) {
  return static_cast<float*>(memory.get_data_handle());
}

// oneDNN's own post-ops for this turn a NaN into a bound.
void clamp_in_place(sdk::Clamp clamp, float* values, int64_t count) {
#pragma omp parallel for simd firstprivate(clamp) if (parallel : count >= kLeastParallelElements)
  for (int64_t i = 0; i < count; ++i) values[i] = clamp(values[i]);
}

}  // namespace

Step::Step(const sdk::LibraryCall& call, const std::deque<Step>& earlier, WeightStore& weights)
    : call_(call), clamp_(call) {
  for (const sdk::LibraryCall::Operand& operand : call.operands) {
    const bool is_laid_out = operand.layout_owner >= 0 && operand.name != "result";
    operands_.push_back({argument_for(operand.name),
                         is_laid_out ? earlier.at(operand.layout_owner).operands_.back().stored
                                     : row_major(call, operand.name)});
  }
  description_ = describe_primitive(call, operands_[call.position("x")].stored);
  primitive_ = dnnl::primitive(description_);
  reserve(description_.scratchpad_desc());

  const Descriptor computed = wanted(DNNL_ARG_DST);
  result_size_ = static_cast<int64_t>(computed.get_size() / sizeof(float));
  Operand& result = operands_.back();
  if (call.operands.back().layout_owner >= 0 && layout_of(computed)) result.stored = computed;
  if (result.stored != computed) {
    result.reorder = make_reorder(computed, result.stored);
    result.scratch_offset = reserve(computed);
  }
  for (size_t i = 0; i + 1 < operands_.size(); ++i) {
    Operand& input = operands_[i];
    const Descriptor taken = wanted(input.argument);
    if (input.stored == taken && input.argument != DNNL_ARG_DST) continue;
    input.reorder = make_reorder(input.stored, taken);
    if (input.argument == DNNL_ARG_WEIGHTS && call.operands[i].is_constant) {
      converted_weights_ = weights.find_or_add(earlier.size(), taken);
    } else if (input.argument != DNNL_ARG_DST) {
      input.scratch_offset = reserve(taken);
    }
  }
}

Descriptor Step::wanted(int argument) const {
  return description_.query_md(dnnl::query::exec_arg_md, argument);
}

size_t Step::reserve(const Descriptor& tensor) {
  const size_t blocks = (tensor.get_size() + kScratchAlignment - 1) / kScratchAlignment;
  return std::exchange(scratch_bytes_, scratch_bytes_ + (blocks * kScratchAlignment));
}

Step::Binding Step::bind(std::byte* scratch) const {
  Binding binding;
  binding.arguments[DNNL_ARG_SCRATCHPAD] = {description_.scratchpad_desc(), cpu_engine(), scratch};
  // The result comes last, and so overrides the residual.
  for (const Operand& operand : operands_) {
    dnnl::memory& argument = binding.arguments[operand.argument];
    argument = binding.stored.emplace_back(operand.stored, cpu_engine(), nullptr);
    if (operand.argument == DNNL_ARG_WEIGHTS && converted_weights_) {
      argument = converted_weights_->memory;
    } else if (operand.reorder) {
      argument = {wanted(operand.argument), cpu_engine(), scratch + operand.scratch_offset};
    }
  }
  return binding;
}

void Step::run(const TenonLaunch& launch, Binding& binding, dnnl::stream& stream) {
  for (size_t i = 0; i < operands_.size(); ++i) {
    binding.stored[i].set_data_handle(sdk::address_of(launch, i));
  }
  for (size_t i = 0; i + 1 < operands_.size(); ++i) {
    const Operand& input = operands_[i];
    if (!input.reorder) continue;
    const auto reorder = [&] {
      input.reorder->execute(stream, binding.stored[i], binding.arguments.at(input.argument));
    };
    if (input.argument == DNNL_ARG_WEIGHTS && converted_weights_) {
      std::call_once(converted_weights_->is_filled, reorder);
    } else {
      reorder();
    }
  }
  compute(binding, stream);
  dnnl::memory& computed = binding.arguments.at(DNNL_ARG_DST);
  if (!clamp_.does_nothing()) clamp_in_place(clamp_, floats_of(computed), result_size_);
  if (const auto& reorder = operands_.back().reorder) {
    reorder->execute(stream, computed, binding.stored.back());
    stream.wait();
  }
}

void Step::compute(const Binding& binding, dnnl::stream& stream) const {
  const float* x = floats_of(binding.arguments.at(DNNL_ARG_SRC));
  if (call_.function == "max_pool" &&
      !sdk::has_no_nan_or_negative_infinity(x, call_.operand("x").size())) {
    return sdk::exact_max_pool(call_, layout_of(wanted(DNNL_ARG_SRC)).value().block, x,
                               floats_of(binding.arguments.at(DNNL_ARG_DST)));
  }
  primitive_.execute(stream, binding.arguments);
  stream.wait();
}

}  // namespace tenon::onednn
