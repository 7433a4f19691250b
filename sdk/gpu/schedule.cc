#include "tenon/sdk/gpu/schedule.h"

#include <fmt/format.h>

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/ir/composite.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/ordering.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/attention_problem.h"
#include "tenon/sdk/canonical_forms.h"
#include "tenon/sdk/gpu/custom_kernel.h"
#include "tenon/sdk/gpu/decoding_attention.h"
#include "tenon/sdk/gpu/templates.h"
#include "tenon/sdk/gpu/usage.h"
#include "tenon/sdk/in_place.h"
#include "tenon/sdk/math.h"
#include "tenon/sdk/packing.h"

namespace tenon::sdk::gpu {
namespace {

// A larger window is better shared among threads.
bool has_small_window(const Graph& graph, const Node& node) {
  constexpr int64_t kMostPoolTaps = 128;
  constexpr int64_t kMostConvTaps = 1024;
  const int64_t taps = element_count(to_dims(sliding_of(graph, node).sizes)).constant();
  return taps <= (node.op == Op::Conv ? kMostConvTaps : kMostPoolTaps);
}

// Beside these, a kernel has its result and perhaps the fault flag.
size_t most_inputs(const Limits& limits) { return std::max<int64_t>(limits.max_buffers - 2, 1); }

bool matmul_reads_once(const Graph& graph, const Node& node, size_t operand,
                       TunedTilings& tilings) {
  const GemmShape shape = matmul_shape(graph, node);
  const auto tiling = tilings.gemm(graph, node, shape);
  // Its operands are best copied asynchronously, which leaves no room for arithmetic.
  if (std::holds_alternative<UnitGemmTiling>(tiling)) return false;
  const Tile tile = tiling.index() == 0 ? Tile{} : std::get<GemmTiling>(tiling).tile;
  return operand == 0 ? most(shape.columns) <= tile.columns : most(shape.rows) <= tile.rows;
}

bool is_packed_into_words(const Graph& graph, const Node& product) {
  return elements_per_word(words_of(graph, product)) > 1;
}

bool slides(const Graph& graph, const Node& node) {
  return (node.op == Op::MaxPool || node.op == Op::SumPool || is_depthwise(graph, node)) &&
         has_small_window(graph, node);
}

Templates gpu_templates(const Limits& limits, const wire::BuildOptions& options,
                        TunedTilings& tilings) {
  const auto by = [&](void (*write)(const Job&)) {
    return [write, &limits, &tilings](ProgramBuilder& program, const Group& group) {
      write({program, group, limits, tilings});
    };
  };
  const auto matmul_use = [&tilings](const Graph& graph, const Node& node, size_t operand) {
    if (operand == 0 && is_packed_into_words(graph, node)) return OperandUse::StoredNarrow;
    return matmul_reads_once(graph, node, operand, tilings) ? OperandUse::Once
                                                            : OperandUse::Repeated;
  };
  const auto conv_use = [](const Graph& graph, const Node& node, size_t operand) {
    return operand == 0 && is_packed_into_words(graph, node) ? OperandUse::StoredNarrow
                                                             : OperandUse::Repeated;
  };
  const auto resident = [&limits](Op op) {
    return [op, &limits](const Graph&, const Node& node) {
      return node.op == op && choose_resident_rows(normalized_rows(node), limits).has_value();
    };
  };
  const auto is_tiled_attention = [&tilings](const Graph& graph, const Node& node) {
    return node.op == Op::Attention && tilings.can_tile(attention_shape(graph, node));
  };
  // Each element of an inlined concatenation tests every part.
  const auto has_many_parts = [&limits](const Graph&, const Node& node) {
    constexpr size_t kMostInlinedParts = 4;
    return node.op == Op::Concat &&
           node.operands.size() > std::min(kMostInlinedParts, most_inputs(limits));
  };
  // Without a math library it is a loop, which must not end up inside another kernel's.
  const auto is_looping_remainder = [&limits](const Graph&, const Node& node) {
    return node.op == Op::Rem && !limits.has_math_library && is_float(node.type.dtype);
  };
  const auto decodes = [&limits](const Graph& graph, const Node& node) {
    return is_decoding_attention(graph, node, limits);
  };
  const auto decoding_use = [](const Graph&, const Node&, size_t operand) {
    return operand == AttentionProblem::Queries ? OperandUse::Once : OperandUse::Stored;
  };
  const auto is_packed = [&limits](const Graph&, const Node& node) {
    return as_composite(node, kPackedMatMul) != nullptr && limits.max_threads >= kPanelRows;
  };
  const auto repeatedly = reads_each_operand(OperandUse::Repeated);
  return {
      {"matmul", matching(Op::MatMul), by(write_matmul), Fusing::Anchor, matmul_use},
      {"sliding-window", slides, by(write_sliding_window), Fusing::Anchor, repeatedly},
      {"conv", matching(Op::Conv), by(write_conv), Fusing::Anchor, conv_use},
      {"attention", is_tiled_attention, by(write_attention), Fusing::Anchor,
       reads_only_the_first_once},
      {"decoding-attention", decodes, by(write_decoding_attention), Fusing::Anchor, decoding_use},
      {"packed-matmul", is_packed, by(write_packed_product), Fusing::Anchor,
       reads_each_operand(OperandUse::Stored)},
      {"softmax", resident(Op::Softmax), by(write_softmax)},
      {"layer-norm", resident(Op::LayerNorm), by(write_layer_norm), Fusing::Anchor,
       reads_only_the_first_once},
      {"reduction", matching(OpClass::Reduction), by(write_reduce)},
      update_slice_template(options, by(write_updates)),
      {"concat", has_many_parts, by(write_concat)},
      {"remainder", is_looping_remainder, by(write_map)},
      {"kernel", matching(Op::Kernel), by(write_custom_kernel), Fusing::Inlined},
      {"map", matches_any, by(write_map), Fusing::Inlined},
  };
}

Graph in_canonical_forms(Graph graph, const Limits& limits, const wire::BuildOptions& options) {
  // Words are read from the narrow tensor, so the cast that widens it must not be a kernel.
  if (runs_pass(options, "fuse", 1) && runs_pass(options, "integer-products", 1)) {
    graph = lower_integer_products(graph,
                                   {.bytes = limits.dots_bytes ? Words::SignedBytes : Words::None,
                                    .has_bits = limits.dots_bits});
  }
  return rewrite(graph, [](Value value, NodeId) {
    return merge_batch_into_rows(pointwise_conv_as_matmul(value));
  });
}

bool needs_math_library(const Node& node) {
  const bool holds_function =
      node.op == Op::Softmax || node.op == Op::Gelu || node.op == Op::Attention;
  return node.type.dtype == DType::F64 && !can_spell_out(node.op, DType::F64) &&
         (holds_function || can_spell_out(node.op, DType::F32));
}

ProgramBuilder write_program(const Graph& region, const Limits& limits,
                             const wire::BuildOptions& options, Tuning& tuning,
                             const TemplateEdit& edit) {
  for (const Symbol& dim : region.symbols()) {
    if (dim.range.max > kMaxIndex) {
      fail("on a GPU the dim '{}' can be at most {}; give it a smaller range with --dim", dim.name,
           kMaxIndex);
    }
  }
  TunedTilings tilings(limits, tuning);
  ProgramBuilder program = run_schedule(
      split_off_decoding(region, limits),
      {.templates = gpu_templates(limits, options, tilings),
       .merges_projections = true,
       .lower = [&](Graph graph) { return in_canonical_forms(std::move(graph), limits, options); },
       .max_inputs = most_inputs(limits)},
      options, edit);
  program.limit_reaches();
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
  // A packed product never stores its decoded weights.
  if (node.op == Op::Composite && as_composite(node, kPackedMatMul) == nullptr) {
    const Graph& body = node.composite->body;
    for (NodeId id = 0; id < body.size(); ++id) {
      if (auto reason = objection(body, body[id], limits)) return reason;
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
                        const wire::BuildOptions& options, const TemplateEdit& edit) {
  Tuning tuning(Tuning::Purpose::Build, limits.architecture, options);
  return write_program(region, limits, options, tuning, edit);
}

std::vector<wire::TuningProblem> tuning_problems(const Graph& region, const Limits& limits,
                                                 const wire::BuildOptions& options,
                                                 const TemplateEdit& edit) {
  Tuning tuning(Tuning::Purpose::ListCandidates, limits.architecture, options);
  write_program(region, limits, options, tuning, edit);
  return tuning.problems();
}

}  // namespace tenon::sdk::gpu
