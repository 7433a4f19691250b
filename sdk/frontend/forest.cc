#include "tenon/sdk/frontend/forest.h"

#include <algorithm>
#include <limits>

#include "tenon/ir/custom_kernel.h"
#include "tenon/ir/kernel_builder.h"
#include "tenon/sdk/frontend/forest_tables.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {
namespace {

// A row walks so many trees at once, so that their loads overlap.
constexpr int64_t kTreesAtOnce = 8;
// Walks that have all reached their leaves stop at a multiple of this.
constexpr int64_t kStepsAtOnce = 3;
// A task's rows share a group of trees while it is in the cache.
constexpr int64_t kRowsOfTask = 64;
constexpr int64_t kThreadsOfGroup = 64;

// The kernel's operands.
enum ForestOperand : uint8_t { RowKeys, Records, Roots, Rounds, FirstTargets, LeafWeights, Scores };

class ForestKernel {
 public:
  ForestKernel(const Forest& forest, const ForestTables& tables, const std::vector<Value>& operands,
               const Dim& rows, double neutral)
      : forest_(forest),
        tables_(tables),
        rows_(rows),
        columns_(std::ssize(tables.features)),
        key_type_(operands[RowKeys].dtype()),
        score_type_(operands[LeafWeights].dtype()),
        neutral_(neutral) {
    b_.parameter(loop::Scope::Input, key_type_, rows * columns_);
    for (const Value& table : std::span(operands).subspan(1))
      b_.parameter(loop::Scope::Input, table.dtype(), element_count(table.shape()));
    b_.parameter(loop::Scope::Output, score_type_, rows * forest.targets);
  }

  loop::Kernel for_cpu(loop::LoopKind kind) && {
    b_.loop(kind, "task", ceil_div(rows_, kRowsOfTask), [&](const Dim& task) {
      const Dim first = task * kRowsOfTask;
      write_rows(first, min(rows_ - first, kRowsOfTask));
    });
    return std::move(b_).finish();
  }

  loop::Kernel for_gpu() && {
    b_.set_threads(kThreadsOfGroup);
    const int64_t groups = std::max<int64_t>(ceil_div(rows_, kThreadsOfGroup).bounds().max, 1);
    const Dim row = b_.coordinate(loop::Level::GroupX, groups) * kThreadsOfGroup +
                    b_.coordinate(loop::Level::Thread, kThreadsOfGroup);
    b_.branch(b_.less(row, rows_), [&] { write_rows(row, 1); });
    return std::move(b_).finish();
  }

 private:
  Dim index(loop::Value value, int64_t greatest) {
    return b_.bind("at", b_.convert(Op::Cast, value, DType::I64), {0, greatest});
  }

  loop::Value field(loop::Value record, ForestTables::Field which) {
    return b_.load(Records, index(record, std::ssize(tables_.records) - ForestTables::Fields) +
                                static_cast<int64_t>(which));
  }

  loop::Value step(loop::Value record, const Dim& row) {
    const Dim column = index(field(record, ForestTables::Column), columns_ - 1);
    const loop::Value is_above = b_.compute(Op::Less, {field(record, ForestTables::Threshold),
                                                       b_.load(RowKeys, row * columns_ + column)});
    const loop::Value distance =
        b_.compute(Op::Mul, {b_.convert(Op::Cast, is_above, key_type_),
                             b_.literal(key_type_, int64_t{ForestTables::Fields})});
    return b_.compute(Op::Add, {field(record, ForestTables::Successors), distance});
  }

  void walk(loop::BufferId walks, const Dim& group, const Dim& row) {
    const loop::BufferId has_moved = b_.allocate(loop::Scope::Register, DType::Bool, 1);
    b_.store(has_moved, 0, b_.literal(DType::Bool, int64_t{1}));
    for (int64_t i = 0; i < kTreesAtOnce; ++i)
      b_.store(walks, i, b_.load(Roots, group * kTreesAtOnce + i));
    const int64_t most = ceil_div(std::ranges::max(tables_.depths), kStepsAtOnce).constant();
    b_.serial("round", index(b_.load(Rounds, group), std::max<int64_t>(most, 2)), [&](const Dim&) {
      b_.branch(b_.load(has_moved, 0), [&] {
        std::vector<loop::Value> records;
        for (int64_t i = 0; i < kTreesAtOnce; ++i) records.push_back(b_.load(walks, i));
        loop::Value change = b_.literal(key_type_, int64_t{0});
        for (int64_t count = 1; count <= kStepsAtOnce; ++count) {
          for (loop::Value& record : records) {
            const loop::Value before = std::exchange(record, step(record, row));
            if (count == kStepsAtOnce)
              change = b_.compute(Op::Or, {change, b_.compute(Op::Xor, {before, record})});
          }
        }
        for (int64_t i = 0; i < kTreesAtOnce; ++i) b_.store(walks, i, records[i]);
        b_.store(has_moved, 0, b_.convert(Op::Cast, change, DType::Bool));
      });
    });
  }

  // The trees vote in their order, so that equal votes give equal sums.
  void add_votes(loop::BufferId walks, const Dim& group, const Dim& row) {
    const int64_t width = tables_.width;
    const auto vote = [&](int64_t tree, const Dim& target, loop::Value total) {
      const Dim leaf = index(field(b_.load(walks, tree), ForestTables::Weights),
                             std::ssize(tables_.weights) - width);
      return b_.compute(forest_.combiner, {total, b_.load(LeafWeights, leaf + target)});
    };
    const Dim scores = row * forest_.targets;
    if (width == forest_.targets) {
      return b_.serial("target", width, [&](const Dim& target) {
        loop::Value total = b_.load(Scores, scores + target);
        for (int64_t i = 0; i < kTreesAtOnce; ++i) total = vote(i, target, total);
        b_.store(Scores, scores + target, total);
      });
    }
    for (int64_t i = 0; i < kTreesAtOnce; ++i) {
      const Dim at =
          scores + index(b_.load(FirstTargets, group * kTreesAtOnce + i), forest_.targets - 1);
      b_.store(Scores, at, vote(i, 0, b_.load(Scores, at)));
    }
  }

  void write_rows(const Dim& first, const Dim& count) {
    b_.serial("score", count * forest_.targets, [&](const Dim& score) {
      b_.store(Scores, first * forest_.targets + score, b_.literal(score_type_, neutral_));
    });
    b_.serial("group", std::ssize(tables_.roots) / kTreesAtOnce, [&](const Dim& group) {
      b_.serial("row", count, [&](const Dim& row) {
        const loop::BufferId walks = b_.allocate(loop::Scope::Register, key_type_, kTreesAtOnce);
        walk(walks, group, first + row);
        add_votes(walks, group, first + row);
      });
    });
  }

  const Forest& forest_;
  const ForestTables& tables_;
  Dim rows_;
  int64_t columns_;
  DType key_type_;
  DType score_type_;
  double neutral_;
  loop::Builder b_;
};

// Fills the last group with trees that are one leaf with no vote.
Forest in_whole_groups(Forest forest) {
  while (forest.roots.empty() || std::ssize(forest.roots) % kTreesAtOnce != 0)
    forest.roots.push_back(std::ssize(forest.nodes));
  forest.nodes.emplace_back();
  return forest;
}

Ints rounds_of_groups(const Ints& depths) {
  Ints rounds(depths.size() / kTreesAtOnce);
  for (size_t tree = 0; tree < depths.size(); ++tree) {
    int64_t& most = rounds[tree / kTreesAtOnce];
    most = std::max(most, ceil_div(depths[tree], kStepsAtOnce).constant());
  }
  return rounds;
}

Value column_keys(Value x, const ForestTables& tables) {
  Graph& graph = x.graph();
  const auto [least, greatest] = std::ranges::minmax(tables.features);
  if (least < 0 || provably_at_most(x.shape()[1], greatest))
    fail("a tree tests the feature {} of {}", least < 0 ? least : greatest, to_string(x.type()));
  const Value columns = gather(x, graph.add_constant(vector_of(DType::I64, tables.features)), 1);
  const Value is_negated = is_negative(graph.add_constant(vector_of(DType::I32, tables.signs)));
  return ordered_keys(select(is_negated, -columns, columns));
}

}  // namespace

Value predict(const Forest& given, Value x) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr int64_t kFlopsOfStep = 8;
  require_count("the features' shape", x.rank(), 2);
  const Forest forest = in_whole_groups(given);
  double neutral = 0;
  if (forest.combiner != Op::Add) neutral = forest.combiner == Op::Min ? kInfinity : -kInfinity;
  ForestTables tables = tabulate(forest, x.dtype(), neutral);
  if (tables.features.empty()) {
    tables.features = {0};
    tables.signs = {1};
  }

  const Value keys = column_keys(x, tables);
  const auto table = [&](DType dtype, const auto& numbers) {
    return x.graph().add_constant(vector_of(dtype, numbers));
  };
  const std::vector<Value> operands{keys,
                                    table(keys.dtype(), tables.records),
                                    table(keys.dtype(), tables.roots),
                                    table(DType::I32, rounds_of_groups(tables.depths)),
                                    table(DType::I32, tables.first_targets),
                                    table(x.dtype(), tables.weights)};
  const Dim rows = x.shape()[0];
  const Dim own_rows = rows.is_constant() ? rows
                                          : Symbol::named("rows", {0, rows.bounds().max},
                                                          rows.is_open() ? rows.typical() : 0);
  const auto form = [&] { return ForestKernel(forest, tables, operands, own_rows, neutral); };
  int64_t steps = 0;
  for (const int64_t depth : tables.depths) steps += depth + tables.width;
  Node node{.op = Op::Kernel,
            .attributes = {{"dims", rows.is_constant() ? Shape() : Shape{rows}},
                           {"flops", {rows * steps * kFlopsOfStep}},
                           {"groups", {ceil_div(rows, kThreadsOfGroup)}}},
            .type = {x.dtype(), {rows, forest.targets}},
            .kernel = std::make_shared<const CustomKernel>(
                CustomKernel{form().for_cpu(loop::LoopKind::Serial),
                             form().for_cpu(loop::LoopKind::Parallel), form().for_gpu()})};
  for (const Value& operand : operands) node.operands.push_back(operand.id());
  const Value scores = x.graph().add(std::move(node));
  if (neutral == 0) return scores;
  return select(equal(scores, scalar_like(scores, neutral)), zero_like(scores), scores);
}

}  // namespace tenon::frontend
