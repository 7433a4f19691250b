// One library call: its primitive, and the reorders around it.
#pragma once

#include <deque>
#include <optional>
#include <unordered_map>

#include "runtime/primitives.h"
#include "runtime/weight_store.h"
#include "tenon/sdk/library/non_finite.h"

namespace tenon::onednn {

// Shared by the sessions that have one number of threads.
class Step {
 public:
  // One session's handles on the step's memory.
  struct Binding {
    // By operand.
    std::vector<dnnl::memory> stored;
    std::unordered_map<int, dnnl::memory> arguments;
  };

  // `earlier` are the steps before it in its region.
  Step(const sdk::LibraryCall& call, const std::deque<Step>& earlier, WeightStore& weights);

  size_t scratch_bytes() const { return scratch_bytes_; }
  // Other steps may use the same scratch memory.
  Binding bind(std::byte* scratch) const;
  void run(const TenonLaunch& launch, Binding& binding, dnnl::stream& stream);

 private:
  struct Operand {
    int argument = 0;
    Descriptor stored;
    // Between its buffer and what the primitive takes, if those differ.
    std::optional<dnnl::reorder> reorder;
    // Where the primitive then has it.
    size_t scratch_offset = 0;
  };

  Descriptor wanted(int argument) const;
  size_t reserve(const Descriptor& tensor);
  void compute(const Binding& binding, dnnl::stream& stream) const;

  const sdk::LibraryCall& call_;
  sdk::Clamp clamp_;
  dnnl::primitive_desc description_;
  dnnl::primitive primitive_;
  // In the call's order.
  std::vector<Operand> operands_;
  size_t scratch_bytes_ = 0;
  // Those of the primitive's result, with any padding.
  int64_t result_size_ = 0;

  // Null unless the weights are constant and the primitive wants another layout.
  std::shared_ptr<ConvertedWeights> converted_weights_;
};

}  // namespace tenon::onednn
