#include "tenon/sdk/gpu/schedule.h"

#include <fmt/core.h>

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/ir/decompose.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/ordering.h"
#include "tenon/ir/rewrite.h"
#include "tenon/ir/short_floats.h"
#include "tenon/sdk/canonical_forms.h"
#include "tenon/sdk/gpu/custom_kernel.h"
#include "tenon/sdk/gpu/templates.h"
#include "tenon/sdk/gpu/usage.h"
#include "tenon/sdk/math.h"
#include "tenon/sdk/projections.h"

namespace tenon::sdk::gpu {
namespace {

// A larger window is better shared among threads.
bool has_small_window(const Graph& graph, const Node& node) {
  constexpr int64_t kMostPoolTaps = 128;
  constexpr int64_t kMostConvTaps = 1024;
  const int64_t taps = element_count(to_dims(sliding_of(graph, node).sizes)).constant();
  return taps <= (node.op == Op::Conv ? kMostConvTaps : kMostPoolTaps);
}

bool has_template(const Graph& graph, const Node& node, const Limits& limits,
                  TunedTilings& tilings) {
  switch (node.op) {
    case Op::Conv: return true;
    case Op::MaxPool:
    case Op::SumPool: return has_small_window(graph, node);
    case Op::Softmax:
    case Op::LayerNorm: return choose_resident_rows(normalized_rows(node), limits).has_value();
    case Op::Attention: return tilings.can_tile(attention_shape(graph, node));
    default: return false;
  }
}

Graph lower(const Graph& region, const Limits& limits, TunedTilings& tilings, bool merges) {
  const Graph wide = lower_short_floats(merges ? merge_projections(region) : region);
  const Graph decomposed = decompose_all(wide, [&](Value value) {
    return has_template(value.graph(), value.node(), limits, tilings);
  });
  return rewrite(decomposed, [](Value value, NodeId) {
    return merge_batch_into_rows(pointwise_conv_as_matmul(value));
  });
}

// Beside these, a kernel has its result and perhaps the fault flag.
size_t most_inputs(const Limits& limits) { return std::max<int64_t>(limits.max_buffers - 2, 1); }

bool is_anchor(const Node& node, const Limits& limits) {
  // Each element of an inlined concatenation tests every part.
  constexpr size_t kMostInlinedParts = 4;
  if (node.op == Op::Concat) {
    return node.operands.size() > std::min(kMostInlinedParts, most_inputs(limits));
  }
  // Spelled out, it holds a loop, which must not end up inside another kernel's.
  if (node.op == Op::Rem) return !limits.has_math_library && is_float(node.type.dtype);
  return class_of(node.op) == OpClass::Reduction || class_of(node.op) == OpClass::Composite;
}

bool matmul_reads_once(const Graph& graph, const Node& node, size_t operand,
                       TunedTilings& tilings) {
  const GemmShape shape = matmul_shape(graph, node);
  const Tile tile = tilings.gemm(graph, node, shape).value_or(GemmTiling{}).tile;
  return operand == 0 ? most(shape.columns) <= tile.columns : most(shape.rows) <= tile.rows;
}

OperandUse operand_use(const Graph& graph, const Node& anchor, size_t operand,
                       TunedTilings& tilings) {
  bool once = true;
  switch (anchor.op) {
    case Op::MatMul: once = matmul_reads_once(graph, anchor, operand, tilings); break;
    case Op::Conv:
    case Op::MaxPool:
    case Op::SumPool: once = false; break;
    case Op::LayerNorm:
    case Op::Attention: once = operand == 0; break;
    default: break;
  }
  return once ? OperandUse::Once : OperandUse::Repeated;
}

void write_group(const Job& job) {
  const Node& subject = job.subject();
  switch (subject.op) {
    case Op::MatMul: write_matmul(job); break;
    case Op::Conv: {
      const bool slides =
          is_depthwise(job.graph(), subject) && has_small_window(job.graph(), subject);
      (slides ? write_sliding_window : write_conv)(job);
      break;
    }
    case Op::MaxPool:
    case Op::SumPool: write_sliding_window(job); break;
    case Op::Softmax: write_softmax(job); break;
    case Op::LayerNorm: write_layer_norm(job); break;
    case Op::Attention: write_attention(job); break;
    case Op::Kernel: write_custom_kernel(job); break;
    case Op::Concat: (job.group.anchor ? write_concat : write_map)(job); break;
    default: (class_of(subject.op) == OpClass::Reduction ? write_reduce : write_map)(job);
  }
}

bool needs_math_library(const Node& node) {
  const bool holds_function =
      node.op == Op::Softmax || node.op == Op::Gelu || node.op == Op::Attention;
  return node.type.dtype == DType::F64 && (holds_function || can_spell_out(node.op, DType::F32));
}

ProgramBuilder write_program(const Graph& region, const Limits& limits,
                             const wire::BuildOptions& options, Tuning& tuning) {
  for (const Symbol& dim : region.symbols()) {
    if (dim.range.max > kMaxIndex) {
      fail("on a GPU the dim '{}' can be at most {}; give it a smaller range with --dim", dim.name,
           kMaxIndex);
    }
  }
  const auto runs = [&](std::string_view pass, int least_level) {
    return options.opt_level >= least_level &&
           std::ranges::count(options.disabled_passes, pass) == 0;
  };
  TunedTilings tilings(limits, tuning);
  const FusionPolicy policy{
      .is_anchor = [&](const Node& node) { return is_anchor(node, limits); },
      .operand_use = [&](const Graph& graph, const Node& anchor,
                         size_t operand) { return operand_use(graph, anchor, operand, tilings); },
      .fuse = runs("fuse", 1),
      .max_inputs = most_inputs(limits),
  };
  ProgramBuilder program(lower(region, limits, tilings, runs("merge-projections", 2)), policy);
  for (const Group& group : program.groups()) write_group({program, group, limits, tilings});
  program.set_record_use(tuning.record_use());
  return program;
}

}  // namespace

std::optional<std::string> objection(const Graph& graph, const Node& node, const Limits& limits) {
  std::vector<const Node*> touched{&node};
  for (const NodeId operand : node.operands) touched.push_back(&graph[operand]);
  for (const Node* tensor : touched) {
    // A view is seldom stored, so its size may not matter.
    if (auto excess = is_view(tensor->op) ? excess_of(tensor->type.dtype, limits)
                                          : excess_of(tensor->type, limits)) {
      return excess;
    }
  }
  if (node.op == Op::Kernel) return objection_to_kernel(node, limits);
  if (node.op == Op::Gather || node.op == Op::GatherElements || is_scatter(node.op)) {
    if (auto lacking = excess_of(DType::I64, limits)) return lacking;
  }
  if (!limits.has_math_library && needs_math_library(node)) {
    return fmt::format("the target has no {} on float64", name_of(node.op));
  }
  return std::nullopt;
}

ProgramBuilder schedule(const Graph& region, const Limits& limits,
                        const wire::BuildOptions& options) {
  Tuning tuning(Tuning::Purpose::Build, limits.architecture, options);
  return write_program(region, limits, options, tuning);
}

std::vector<wire::TuningProblem> tuning_problems(const Graph& region, const Limits& limits,
                                                 const wire::BuildOptions& options) {
  Tuning tuning(Tuning::Purpose::ListCandidates, limits.architecture, options);
  write_program(region, limits, options, tuning);
  return tuning.problems();
}

}  // namespace tenon::sdk::gpu
