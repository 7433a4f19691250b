#include "tenon/sdk/cpu/schedule.h"

#include <functional>

#include "tenon/ir/ops.h"
#include "tenon/ir/ordering.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/attention_problem.h"
#include "tenon/sdk/canonical_forms.h"
#include "tenon/sdk/cpu/custom_kernel.h"
#include "tenon/sdk/cpu/layer_fusion.h"
#include "tenon/sdk/cpu/sparse_layout.h"
#include "tenon/sdk/cpu/templates.h"
#include "tenon/sdk/frontend/sparse.h"
#include "tenon/sdk/in_place.h"
#include "tenon/sdk/packed_products.h"

namespace tenon::cpu {
namespace {

using sdk::OperandUse;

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
  if (columns != 1 && rows.is_open() && axes.size() > 1 && rows.typical() >= kLeastRows / 8) {
    return reduce(value.op(), reduce(value.op(), value.operand(0), {axes.begin() + 1, axes.end()}),
                  {axes.front()});
  }
  if (columns == 1 || !rows.is_constant() || rows.constant() < kLeastRows) return value;
  for (int64_t run = kLongestRun; run >= kShortestRun; --run) {
    if (mod(rows, run) != 0) continue;
    const Dim outer = element_count(std::span(shape).first(axes.front()));
    const Value runs = reshape(value.operand(0), {outer, floor_div(rows, run), run, columns});
    return reshape(reduce(value.op(), reduce(value.op(), runs, {2}), {1}), value.shape());
  }
  return value;
}

bool is_packed_product(const Graph&, const Node& node) { return !sdk::packed_parts(node).empty(); }

class CpuTarget {
 public:
  CpuTarget(const Machine& machine, const wire::BuildOptions& options, sdk::Tuning& tuning)
      : machine_(machine), options_(options), tuning_(tuning) {}

  sdk::ProgramBuilder schedule(const Graph& region, const sdk::TemplateEdit& edit) const {
    sdk::Schedule schedule{.templates = templates(),
                           .merges_projections = true,
                           .lower = [this](Graph graph) { return lower(std::move(graph)); }};
    // A chain would pass over a plugin's own templates.
    if (!edit && sdk::runs_pass(options_, "fuse-layers", 2))
      schedule.write_together = std::bind_front(&CpuTarget::write_layers, this);
    sdk::ProgramBuilder program = sdk::run_schedule(
        skips_zeros() ? frontend::with_sparse_weights_spelled_out(region) : region,
        std::move(schedule), options_, edit);
    program.set_record_use(tuning_.record_use());
    return program;
  }

 private:
  sdk::Templates templates() const {
    using sdk::Fusing;
    using sdk::matching;
    const auto by = [this](std::function<void(const Job&)> write) {
      return
          [this, write = std::move(write)](sdk::ProgramBuilder& program, const sdk::Group& group) {
            write({program, group, machine_, tuning_});
          };
    };
    const auto product_use = std::bind_front(&CpuTarget::operand_use_of_product, this);
    const auto is_winograd = [this](const Graph& graph, const Node& node) {
      return node.op == Op::Conv && winograd_tile(graph, node) != 0;
    };
    const auto winograd = [this](const Job& job) {
      write_winograd(job, winograd_tile(job.program.graph(), job.subject()));
    };
    const auto scatters = [](const Graph&, const Node& node) {
      return is_scatter(node.op) && node.op != Op::UpdateSlice;
    };
    const bool is_in_place = sdk::runs_pass(options_, sdk::kUpdateInPlace, 0);
    const auto scatter_use = [is_in_place](const Graph&, const Node&, size_t operand) {
      if (operand == 0 && is_in_place) return OperandUse::Stored;
      return operand == 1 ? OperandUse::Repeated : OperandUse::Once;
    };
    const auto scatter = [is_in_place](const Job& job) {
      is_in_place ? sdk::start_as_first_operand(job.program, job.group) : write_copy(job);
      write_scatter(job);
    };
    const auto is_running = [](const Graph&, const Node& node) {
      return node.op == Op::RunningSum || node.op == Op::RunningProduct;
    };
    const auto frames = [](const Graph&, const Node& node) { return sdk::is_frame(node); };
    const auto rounds_activations = [this](const Graph& graph, const Node& node) {
      return machine_.rounds_activations && is_packed_product(graph, node) &&
             sdk::packed_parts(node)[0].allows_int8;
    };
    const auto rounds_once = [](const Graph&, const Node&, size_t operand) {
      return operand == 0 ? OperandUse::Once : OperandUse::Stored;
    };
    // The decomposition has several short rows in a vector.
    const auto is_softmax_of_rows = [this](const Graph&, const Node& node) {
      return node.op == Op::Softmax && node.integer("axis") == std::ssize(node.type.shape) - 1 &&
             !provably_at_most(node.type.shape.back(), machine_.lanes(DType::F32) / 4);
    };
    const auto first_once = sdk::reads_only_the_first_once;
    return {
        {"sparse-matmul", std::bind_front(&CpuTarget::is_sparse, this), by(write_sparse_product),
         Fusing::AnchorInPlace, sdk::reads_each_operand(OperandUse::Stored)},
        {"matmul", matching(Op::MatMul), by(write_product), Fusing::AnchorInPlace, product_use},
        {"sliding-window", std::bind_front(&CpuTarget::slides, this), by(write_sliding_window),
         Fusing::AnchorInPlace, sdk::reads_each_operand(OperandUse::StoredNarrow)},
        {"winograd", is_winograd, by(winograd), Fusing::AnchorInPlace, product_use},
        {"conv", matching(Op::Conv), by(write_product), Fusing::AnchorInPlace, product_use},
        {"packed-int8", rounds_activations, by(write_packed_integer_product), Fusing::Anchor,
         rounds_once},
        {"packed-matmul", is_packed_product, by(write_packed_float_product), Fusing::Anchor,
         sdk::reads_each_operand(OperandUse::Stored)},
        {"attention", sdk::AttentionProblem::describes, by(write_attention), Fusing::Anchor,
         first_once},
        {"softmax", is_softmax_of_rows, by(write_softmax)},
        {"layer-norm", matching(Op::LayerNorm), by(write_layer_norm), Fusing::Anchor, first_once},
        {"reduction", matching(OpClass::Reduction), by(write_reduction)},
        {"running-total", is_running, by(write_running_total)},
        {"sort", matching(Op::ArgSort), by(write_arg_sort)},
        sdk::update_slice_template(options_, by(write_updates)),
        {"scatter", scatters, by(scatter), Fusing::Anchor, scatter_use},
        {"concat", matching(Op::Concat), by(write_concat)},
        {"padding", frames, by(write_framed), Fusing::Inlined},
        {"kernel", matching(Op::Kernel), by(write_custom_kernel), Fusing::Inlined},
        {"map", sdk::matches_any, by(write_map), Fusing::Inlined},
    };
  }

  // A chain that starts with the first group.
  size_t write_layers(sdk::ProgramBuilder& program, std::span<const sdk::Group> groups) const {
    const Graph& graph = program.graph();
    const auto product_at = [&](size_t i) -> std::optional<Job> {
      if (i >= groups.size() || !is_gemm(graph, graph[groups[i].subject()])) return std::nullopt;
      return Job{program, groups[i], machine_, tuning_};
    };
    for (const size_t at : {0, 1}) {
      if (at >= groups.size() || !slides(graph, graph[groups[at].subject()])) continue;
      const std::optional<LayerChain> chain = plan_chain({at == 1 ? product_at(0) : std::nullopt,
                                                          {program, groups[at], machine_, tuning_},
                                                          product_at(at + 1)});
      if (!chain || (at == 1 && !chain->before)) return 0;
      write_chain(*chain);
      return at + (chain->after ? 2 : 1);
    }
    return 0;
  }

  bool skips_zeros() const { return sdk::runs_pass(options_, "sparse-products", 2); }

  bool is_sparse(const Graph& graph, const Node& node) const {
    return skips_zeros() && choose_sparse_layout(graph, node, machine_).has_value();
  }

  // Whether write_product gets the node.
  bool is_gemm(const Graph& graph, const Node& node) const {
    if (node.op == Op::MatMul) return !is_sparse(graph, node);
    return node.op == Op::Conv && !slides(graph, node) && winograd_tile(graph, node) == 0;
  }

  bool slides(const Graph& graph, const Node& node) const {
    return node.op == Op::MaxPool || node.op == Op::SumPool ||
           (node.op == Op::Conv && conv_slides(graph, node, machine_));
  }

  int64_t winograd_tile(const Graph& graph, const Node& conv) const {
    if (!sdk::runs_pass(options_, "winograd", 2)) return 0;
    return tuned_winograd_tile(graph, conv, machine_, tuning_);
  }

  std::optional<Value> winograd_on_planes(Value volumes) const {
    // Each of the planes that a filter reaches is copied.
    constexpr int64_t kMostPlanes = 3;
    if (volumes.op() != Op::Conv || volumes.rank() != 5 || volumes.dtype() != DType::F32 ||
        volumes.node().integer("groups") != 1 || volumes.shape()[1] == 0 ||
        !provably_at_most(volumes.operand(1).shape()[0], kMostPlanes)) {
      return std::nullopt;
    }
    const Value planes = sdk::conv_of_planes(volumes);
    const bool pays = planes.op() == Op::Reshape && planes.operand(0).op() == Op::Conv &&
                      winograd_tile(planes.graph(), planes.operand(0).node()) != 0;
    return pays ? std::optional(planes) : std::nullopt;
  }

  std::optional<Value> winograd_on_phases(Value dilated) const {
    if (dilated.op() != Op::Conv || dilated.rank() != 4 || !is_constant(dilated.shape()))
      return std::nullopt;
    const Sliding sliding = sliding_of(dilated.graph(), dilated.node());
    if (sliding.sizes != Ints{3, 3} || sliding.strides != Ints{1, 1} ||
        sliding.dilations == Ints{1, 1} || element_count(dilated.shape()) == 0) {
      return std::nullopt;
    }
    const auto [phases, result] = sdk::conv_of_phases(dilated);
    // Phases are padded to one size, and their smaller tiles would gain too little for the copies.
    const bool pays =
        provably_at_most(4 * element_count(phases.shape()), 5 * element_count(dilated.shape())) &&
        phases.op() == Op::Conv && winograd_tile(phases.graph(), phases.node()) == 4;
    return pays ? std::optional(result) : std::nullopt;
  }

  OperandUse operand_use_of_product(const Graph& graph, const Node& node, size_t operand) const {
    if (operand == 1) return node.op == Op::Conv ? OperandUse::Repeated : OperandUse::Once;
    if (const sdk::Words words = sdk::words_of(graph, node); words != sdk::Words::None)
      return words == sdk::Words::Bits ? OperandUse::Stored : OperandUse::StoredNarrow;
    const bool reads_once =
        node.op == Op::MatMul && matmul_reads_left_once(graph, node, machine_, tuning_);
    return reads_once ? OperandUse::Once : OperandUse::Stored;
  }

  Graph lower(Graph graph) const {
    // Words are read from the narrow tensor, so the cast that widens it must not be a kernel.
    const bool fuses = sdk::runs_pass(options_, "fuse", 1);
    if (fuses && sdk::runs_pass(options_, "integer-products", 1)) {
      graph = sdk::lower_integer_products(graph, machine_.word_unit());
    }
    if (sdk::runs_pass(options_, "merge-projections", 2)) graph = sdk::merge_packed_products(graph);
    graph = rewrite(graph, [&](Value value, NodeId) {
      value = sdk::merge_batch_into_rows(sdk::pointwise_conv_as_matmul(value));
      value = reduce_in_two_stages(value);
      if (const std::optional<Value> planes = winograd_on_planes(value)) return *planes;
      if (const std::optional<Value> phases = winograd_on_phases(value)) return *phases;
      const bool is_direct_conv = value.op() == Op::Conv && is_gemm(value.graph(), value.node());
      return is_direct_conv ? pad_before_conv(value) : value;
    });
    if (!fuses || machine_.short_products == sdk::Words::None) return graph;
    return rewrite(graph, [&](Value value, NodeId) {
      if (!is_gemm(value.graph(), value.node())) return value;
      return sdk::with_short_operands(value, machine_.short_products);
    });
  }

  const Machine& machine_;
  const wire::BuildOptions& options_;
  sdk::Tuning& tuning_;
};

}  // namespace

sdk::ProgramBuilder schedule(const Graph& region, const Machine& machine,
                             const wire::BuildOptions& options, const sdk::TemplateEdit& edit) {
  sdk::Tuning tuning = tuning_for(sdk::Tuning::Purpose::Build, machine, options);
  return CpuTarget(machine, options, tuning).schedule(region, edit);
}

std::vector<wire::TuningProblem> tuning_problems(const Graph& region, const Machine& machine,
                                                 const wire::BuildOptions& options,
                                                 const sdk::TemplateEdit& edit) {
  sdk::Tuning tuning = tuning_for(sdk::Tuning::Purpose::ListCandidates, machine, options);
  CpuTarget(machine, options, tuning).schedule(region, edit);
  return tuning.problems();
}

}  // namespace tenon::cpu
