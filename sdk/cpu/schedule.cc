#include "tenon/sdk/cpu/schedule.h"

#include <algorithm>

#include "tenon/ir/decompose.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/ordering.h"
#include "tenon/ir/rewrite.h"
#include "tenon/ir/short_floats.h"
#include "tenon/sdk/canonical_forms.h"
#include "tenon/sdk/cpu/custom_kernel.h"
#include "tenon/sdk/cpu/integer_products.h"
#include "tenon/sdk/cpu/templates.h"
#include "tenon/sdk/projections.h"

namespace tenon::cpu {
namespace {

using sdk::OperandUse;

bool has_template(Value value) {
  switch (value.op()) {
    case Op::Softmax: return value.node().integer("axis") == value.rank() - 1;
    case Op::Attention: return attention_has_template(value.graph(), value.node());
    case Op::Conv:
    case Op::MaxPool:
    case Op::SumPool:
    case Op::RunningSum:
    case Op::RunningProduct:
    case Op::ArgSort:
    case Op::LayerNorm: return true;
    default: return is_scatter(value.op());
  }
}

// One pass over the input spares the inner loop of a convolution every test for the border.
Value pad_before_conv(Value value) {
  Sliding sliding = sliding_of(value.graph(), value.node());
  const Value padded = pad_image(value.operand(0), sliding, 0.0);
  sliding.low = sliding.high = Shape(sliding.sizes.size());
  return conv(padded, value.operand(1), sliding, value.node().integer("groups"));
}

// A long reduction down columns has too few results for the threads, each of which would stride
// through all of memory. So runs of rows are reduced first.
Value reduce_in_two_stages(Value value) {
  constexpr int64_t kLeastRows = 1024;
  constexpr int64_t kShortestRun = 16;
  constexpr int64_t kLongestRun = 256;
  if (class_of(value.op()) != OpClass::Reduction || value.op() == Op::MatMul) return value;
  const Ints axes = value.node().ints("axes");
  const Shape shape = value.operand(0).shape();
  if (axes.empty() || axes.back() - axes.front() + 1 != std::ssize(axes)) return value;
  const Dim rows = element_count(permute(shape, axes));
  const Dim columns = element_count(std::span(shape).subspan(axes.back() + 1));
  if (columns == 1 || !rows.is_constant() || rows.constant() < kLeastRows) return value;
  for (int64_t run = kLongestRun; run >= kShortestRun; --run) {
    if (mod(rows, run) != 0) continue;
    const Dim outer = element_count(std::span(shape).first(axes.front()));
    const Value runs = reshape(value.operand(0), {outer, floor_div(rows, run), run, columns});
    return reshape(reduce(value.op(), reduce(value.op(), runs, {2}), {1}), value.shape());
  }
  return value;
}

bool is_anchor(const Node& node) {
  return class_of(node.op) == OpClass::Reduction || class_of(node.op) == OpClass::Composite ||
         node.op == Op::Concat;
}

bool writes_each_result_once(const Node& anchor) {
  return anchor.op == Op::MatMul || anchor.op == Op::Conv || anchor.op == Op::MaxPool ||
         anchor.op == Op::SumPool;
}

OperandUse operand_use(const Graph& graph, const Machine& machine, sdk::Tuning& tuning,
                       const Node& anchor, size_t operand) {
  const bool is_product = anchor.op == Op::MatMul || anchor.op == Op::Conv;
  if (is_product && operand == 0 && packing_of(graph, anchor) > 1) return OperandUse::StoredNarrow;
  switch (anchor.op) {
    case Op::MatMul:
      return operand == 1 || matmul_reads_left_once(graph, anchor, machine, tuning)
                 ? OperandUse::Once
                 : OperandUse::Stored;
    case Op::Conv:
      if (conv_slides(graph, anchor, machine)) return OperandUse::StoredNarrow;
      return operand == 1 ? OperandUse::Repeated : OperandUse::Stored;
    case Op::MaxPool:
    case Op::SumPool: return OperandUse::StoredNarrow;
    case Op::Attention:
    case Op::LayerNorm: return operand == 0 ? OperandUse::Once : OperandUse::Repeated;
    default: return is_scatter(anchor.op) && operand == 1 ? OperandUse::Repeated : OperandUse::Once;
  }
}

class Scheduler {
 public:
  Scheduler(const Machine& machine, const wire::BuildOptions& options, sdk::Tuning& tuning)
      : machine_(machine), options_(options), tuning_(tuning) {}

  sdk::ProgramBuilder run(const Graph& region) const {
    const sdk::FusionPolicy policy{
        .is_anchor = is_anchor,
        .operand_use =
            [&](const Graph& graph, const Node& anchor, size_t operand) {
              return operand_use(graph, machine_, tuning_, anchor, operand);
            },
        .fuse = runs("fuse", 1),
        .writes_in_place = writes_each_result_once,
    };
    sdk::ProgramBuilder program(lower(region), policy);
    for (const sdk::Group& group : program.groups())
      write_group({program, group, machine_, tuning_});
    program.set_record_use(tuning_.record_use());
    return program;
  }

 private:
  bool runs(std::string_view pass, int least_level) const {
    return options_.opt_level >= least_level &&
           std::ranges::count(options_.disabled_passes, pass) == 0;
  }

  int64_t winograd_tile(const Graph& graph, const Node& conv) const {
    return runs("winograd", 2) ? tuned_winograd_tile(graph, conv, machine_, tuning_) : 0;
  }

  Graph lower(const Graph& region) const {
    const Graph wide =
        lower_short_floats(runs("merge-projections", 2) ? sdk::merge_projections(region) : region);
    Graph graph = decompose_all(wide, has_template);
    // Words are read from the narrow tensor, so the cast that widens it must not be a kernel.
    if (runs("fuse", 1) && runs("integer-products", 1)) {
      graph = lower_integer_products(graph, machine_);
    }
    return rewrite(graph, [&](Value value, NodeId) {
      value = sdk::merge_batch_into_rows(sdk::pointwise_conv_as_matmul(value));
      value = reduce_in_two_stages(value);
      const bool is_direct_conv = value.op() == Op::Conv &&
                                  !conv_slides(value.graph(), value.node(), machine_) &&
                                  winograd_tile(value.graph(), value.node()) == 0;
      return is_direct_conv ? pad_before_conv(value) : value;
    });
  }

  void write_group(const Job& job) const {
    const Node& subject = job.subject();
    switch (subject.op) {
      case Op::MatMul: write_matmul(job); break;
      case Op::Conv: write_any_conv(job); break;
      case Op::MaxPool:
      case Op::SumPool: write_sliding_window(job); break;
      case Op::Softmax: write_softmax(job); break;
      case Op::LayerNorm: write_layer_norm(job); break;
      case Op::Attention: write_attention(job); break;
      case Op::Pad: (sdk::is_frame(subject) ? write_framed : write_map)(job); break;
      case Op::Kernel: write_custom_kernel(job); break;
      case Op::Concat: write_concat(job); break;
      case Op::RunningSum:
      case Op::RunningProduct: write_running_total(job); break;
      case Op::ArgSort: write_arg_sort(job); break;
      case Op::Scatter:
      case Op::ScatterSum:
      case Op::ScatterProduct:
      case Op::ScatterMin:
      case Op::ScatterMax: write_scatter(job); break;
      default: (class_of(subject.op) == OpClass::Reduction ? write_reduction : write_map)(job);
    }
  }

  void write_any_conv(const Job& job) const {
    if (conv_slides(job.program.graph(), job.subject(), machine_)) {
      write_sliding_window(job);
    } else if (const int64_t tile = winograd_tile(job.program.graph(), job.subject())) {
      write_winograd(job, tile);
    } else {
      write_conv(job);
    }
  }

  const Machine& machine_;
  const wire::BuildOptions& options_;
  sdk::Tuning& tuning_;
};

}  // namespace

sdk::ProgramBuilder schedule(const Graph& region, const Machine& machine,
                             const wire::BuildOptions& options) {
  sdk::Tuning tuning = tuning_for(sdk::Tuning::Purpose::Build, machine, options);
  return Scheduler(machine, options, tuning).run(region);
}

std::vector<wire::TuningProblem> tuning_problems(const Graph& region, const Machine& machine,
                                                 const wire::BuildOptions& options) {
  sdk::Tuning tuning = tuning_for(sdk::Tuning::Purpose::ListCandidates, machine, options);
  Scheduler(machine, options, tuning).run(region);
  return tuning.problems();
}

}  // namespace tenon::cpu
