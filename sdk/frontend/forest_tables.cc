#include "tenon/sdk/frontend/forest_tables.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {
namespace {

class ForestTabulator {
 public:
  ForestTabulator(const Forest& forest, DType dtype, double neutral)
      : forest_(forest),
        is_single_(dtype == DType::F32),
        greatest_(is_single_ ? INT32_MAX : INT64_MAX),
        neutral_(neutral),
        states_(forest.nodes.size(), State::New),
        subtrees_(forest.nodes.size()) {}

  ForestTables run() && {
    std::vector<int64_t> order;
    for (const int64_t root : forest_.roots) list_from(root, order);
    for (const int64_t index : order) find_targets(index);
    for (const int64_t root : forest_.roots) {
      if (subtrees_[root].first < subtrees_[root].last) tables_.width = forest_.targets;
    }
    // The trees that have no vote at all point here.
    tables_.weights.assign(tables_.width, neutral_);
    for (const int64_t index : order) {
      const Forest::TreeNode& node = forest_.nodes[index];
      subtrees_[index].step = node.test == Test::Leaf ? leaf(node) : split(node);
    }
    for (const int64_t root : forest_.roots) {
      const Subtree& tree = subtrees_[root];
      tables_.roots.push_back(place(tree.step));
      tables_.depths.push_back(tree.step.depth);
      tables_.first_targets.push_back(tables_.width == 1 && tree.last >= 0 ? tree.last : 0);
    }
    return std::move(tables_);
  }

 private:
  using Test = Forest::Test;
  enum class State : uint8_t { New, Open, Listed };

  // A record, which may be placed several times.
  struct Step {
    std::array<int64_t, ForestTables::Fields> fields{};
    int64_t depth = 0;
  };

  struct Subtree {
    // The least and the greatest target of its votes.
    int64_t first = INT64_MAX;
    int64_t last = -1;
    Step step;
  };

  // The keys above the last interval's, up to `last`.
  struct Keys {
    int64_t last = 0;
    const Step* next = nullptr;
  };

  // Successors come first. A tree may be too deep for recursion.
  void list_from(int64_t root, std::vector<int64_t>& order) {
    std::vector<std::pair<int64_t, bool>> stack{{root, false}};
    while (!stack.empty()) {
      const auto [index, is_done] = stack.back();
      stack.pop_back();
      if (index < 0 || index >= std::ssize(states_)) fail("a tree lacks its node {}", index);
      if (is_done) {
        states_[index] = State::Listed;
        order.push_back(index);
      } else if (states_[index] == State::Open) {
        fail("a tree has a cycle");
      } else if (states_[index] == State::New) {
        states_[index] = State::Open;
        stack.emplace_back(index, true);
        const Forest::TreeNode& node = forest_.nodes[index];
        if (node.test == Test::Leaf) continue;
        stack.insert(stack.end(), {{node.if_true, false}, {node.if_false, false}});
      }
    }
  }

  void find_targets(int64_t index) {
    const Forest::TreeNode& node = forest_.nodes[index];
    Subtree& own = subtrees_[index];
    const auto include = [&](int64_t first, int64_t last) {
      own.first = std::min(own.first, first);
      own.last = std::max(own.last, last);
    };
    if (node.test != Test::Leaf) {
      for (const int64_t next : {node.if_true, node.if_false})
        include(subtrees_[next].first, subtrees_[next].last);
      return;
    }
    for (const auto& [target, weight] : node.votes) {
      if (target < 0 || target >= forest_.targets)
        fail("a leaf votes for the target {} of {}", target, forest_.targets);
      include(target, target);
    }
  }

  int64_t place(Step step) {
    constexpr size_t kMostWords = size_t{1} << 28;
    if (std::max(tables_.records.size(), tables_.weights.size()) > kMostWords)
      fail("the trees' tables would hold over {} numbers", kMostWords);
    const int64_t offset = std::ssize(tables_.records);
    if (step.depth == 0) step.fields[ForestTables::Successors] = offset;
    tables_.records.insert(tables_.records.end(), step.fields.begin(), step.fields.end());
    return offset;
  }

  Step leaf(const Forest::TreeNode& node) {
    const int64_t offset = node.votes.empty() ? 0 : std::ssize(tables_.weights);
    if (!node.votes.empty()) tables_.weights.resize(offset + tables_.width, neutral_);
    for (const auto& [target, weight] : node.votes) {
      double& total = tables_.weights[offset + (tables_.width == 1 ? 0 : target)];
      total = forest_.combiner == Op::Add   ? total + weight
              : forest_.combiner == Op::Min ? std::min(total, weight)
                                            : std::max(total, weight);
    }
    // Each copy that is placed becomes its own successor.
    return {{greatest_, 0, 0, offset}};
  }

  int64_t column(int64_t feature, int64_t sign) {
    const auto [entry, is_new] = columns_.try_emplace({feature, sign}, std::ssize(columns_));
    if (is_new) {
      tables_.features.push_back(feature);
      tables_.signs.push_back(sign);
    }
    return entry->second;
  }

  int64_t key_of(double value) const {
    const int64_t size = is_single_ ? std::bit_cast<int32_t>(std::abs(static_cast<float>(value)))
                                    : std::bit_cast<int64_t>(std::abs(value));
    return value < 0 ? -size : size;
  }

  // The greatest key of a feature that is at most `value`, or else less than it.
  int64_t key_up_to(double value, bool is_included) const {
    const double held = is_single_ ? static_cast<float>(value) : value;
    return key_of(value) - (held > value || (held == value && !is_included) ? 1 : 0);
  }

  Step choice(int64_t column, int64_t threshold, const Step& low, const Step& high) {
    const int64_t successors = place(low);
    place(high);
    return {{threshold, column, successors, 0}, std::max(low.depth, high.depth) + 1};
  }

  Step search(int64_t column, std::span<const Keys> intervals) {
    if (intervals.size() == 1) return *intervals[0].next;
    const size_t half = intervals.size() / 2;
    const Step low = search(column, intervals.first(half));
    return choice(column, intervals[half - 1].last, low, search(column, intervals.subspan(half)));
  }

  Step split(const Forest::TreeNode& node) {
    const Step* yes = &subtrees_[node.if_true].step;
    const Step* no = &subtrees_[node.if_false].step;
    const Step* for_nan = node.is_true_for_nan ? yes : no;
    if (node.test == Test::IsAmong) return search_set(node, for_nan, yes, no);
    if (node.test == Test::IsNotAmong) return search_set(node, for_nan, no, yes);
    const double value = node.values.at(0);
    if (std::isnan(value)) return search_set(node, for_nan, yes, no);
    const bool is_true_below = node.test == Test::LessEqual || node.test == Test::Less;
    const bool is_equal_below = node.test == Test::LessEqual || node.test == Test::Greater;
    const Step* below = is_true_below ? yes : no;
    const Step* above = is_true_below ? no : yes;
    // The sign puts NaN on the side where it belongs.
    return for_nan == below
               ? choice(column(node.feature, 1), key_up_to(value, is_equal_below), *below, *above)
               : choice(column(node.feature, -1), key_up_to(-value, !is_equal_below), *above,
                        *below);
  }

  Step search_set(const Forest::TreeNode& node, const Step* for_nan, const Step* member,
                  const Step* other) {
    std::set<int64_t> keys;
    for (const double value : node.values) {
      if (!std::isnan(value) && key_up_to(value, true) != key_up_to(value, false))
        keys.insert(key_of(value));
    }
    std::vector<Keys> intervals;
    if (for_nan != other) intervals.push_back({-greatest_ - 1, for_nan});
    for (const int64_t key : keys)
      intervals.insert(intervals.end(), {{key - 1, other}, {key, member}});
    intervals.push_back({greatest_, other});
    return search(column(node.feature, 1), intervals);
  }

  const Forest& forest_;
  bool is_single_;
  int64_t greatest_;
  double neutral_;
  std::vector<State> states_;
  std::vector<Subtree> subtrees_;
  std::map<std::pair<int64_t, int64_t>, int64_t> columns_;
  ForestTables tables_;
};

}  // namespace

ForestTables tabulate(const Forest& forest, DType dtype, double neutral) {
  return ForestTabulator(forest, dtype, neutral).run();
}

Value ordered_keys(Value x) {
  const Value bits = bitcast(x, x.dtype() == DType::F32 ? DType::I32 : DType::I64);
  const Value size = bits & scalar_like(bits, highest(bits.dtype()));
  return select(is_nan(x), scalar_like(bits, lowest(bits.dtype())),
                select(is_negative(bits), -size, size));
}

}  // namespace tenon::frontend
