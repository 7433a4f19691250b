// ai.onnx.ml's ensembles of trees.
#include <algorithm>
#include <cmath>
#include <map>

#include "operators/ml.h"
#include "tenon/sdk/frontend/forest.h"

namespace tenon::onnx {
namespace {

using TreeTest = Forest::Test;

// By TreeEnsemble's codes, and then the older operators' leaves.
constexpr auto kTreeModes = std::to_array<std::pair<std::string_view, TreeTest>>({
    {"BRANCH_LEQ", TreeTest::LessEqual},
    {"BRANCH_LT", TreeTest::Less},
    {"BRANCH_GTE", TreeTest::GreaterEqual},
    {"BRANCH_GT", TreeTest::Greater},
    {"BRANCH_EQ", TreeTest::IsAmong},
    {"BRANCH_NEQ", TreeTest::IsNotAmong},
    {"BRANCH_MEMBER", TreeTest::IsAmong},
    {"LEAF", TreeTest::Leaf},
});
constexpr size_t kMemberMode = 6;

std::vector<double> tensor_reals(Call& call, const std::string& name) {
  const Tensor tensor = call.tensor(name);
  std::vector<double> values;
  for (int64_t i = 0; i < tensor.size(); ++i)
    values.push_back(std::get<double>(convert(tensor.at(i), DType::F64)));
  return values;
}

std::vector<double> reals_or_tensor(Call& call, const std::string& name) {
  return call.has(name + "_as_tensor") ? tensor_reals(call, name + "_as_tensor")
                                       : call.optional_reals(name);
}

Ints parallel_ints(Call& call, const std::string& name, size_t count) {
  Ints values = call.ints(name, Ints());
  if (values.empty() && name == "nodes_missing_value_tracks_true") values.resize(count);
  require_count(fmt::format("'{}'", name), values.size(), count);
  return values;
}

// Their successors are as the model numbers them.
std::vector<Forest::TreeNode> read_tests(Call& call, const std::vector<size_t>& modes,
                                         const std::vector<double>& values) {
  require_count("the thresholds", values.size(), modes.size());
  const Ints features = parallel_ints(call, "nodes_featureids", modes.size());
  const Ints if_true = parallel_ints(call, "nodes_truenodeids", modes.size());
  const Ints if_false = parallel_ints(call, "nodes_falsenodeids", modes.size());
  const Ints for_nan = parallel_ints(call, "nodes_missing_value_tracks_true", modes.size());
  call.ignore("nodes_hitrates");
  call.ignore("nodes_hitrates_as_tensor");
  std::vector<Forest::TreeNode> nodes;
  for (size_t i = 0; i < modes.size(); ++i) {
    if (modes[i] >= kTreeModes.size()) fail("node {} of the trees has an unknown mode", i);
    const TreeTest test = kTreeModes[modes[i]].second;
    nodes.push_back({test,
                     features[i],
                     {values[i]},
                     if_true[i],
                     if_false[i],
                     for_nan[i] != 0 || test == TreeTest::IsNotAmong});
  }
  return nodes;
}

// The older operators name a node by its tree's number and its own. `role` starts the names of the
// votes' attributes.
Forest read_numbered_forest(Call& call, const std::string& role) {
  std::vector<size_t> modes;
  for (const std::string& mode : call.texts("nodes_modes"))
    modes.push_back(
        std::ranges::find_if(kTreeModes, [&](const auto& each) { return each.first == mode; }) -
        kTreeModes.begin());
  Forest forest{read_tests(call, modes, reals_or_tensor(call, "nodes_values"))};
  const Ints trees = parallel_ints(call, "nodes_treeids", modes.size());
  const Ints numbers = parallel_ints(call, "nodes_nodeids", modes.size());
  std::map<std::pair<int64_t, int64_t>, int64_t> places;
  std::set<int64_t> met;
  for (int64_t i = 0; i < std::ssize(modes); ++i) {
    if (met.insert(trees[i]).second) forest.roots.push_back(i);
    if (!places.try_emplace({trees[i], numbers[i]}, i).second)
      fail("tree {} has its node {} twice", trees[i], numbers[i]);
  }
  const auto place = [&](int64_t tree, int64_t number) {
    const auto found = places.find({tree, number});
    if (found == places.end()) fail("tree {} lacks its node {}", tree, number);
    return found->second;
  };
  for (size_t i = 0; i < modes.size(); ++i) {
    Forest::TreeNode& node = forest.nodes[i];
    if (node.test == TreeTest::Leaf) continue;
    node.if_true = place(trees[i], node.if_true);
    node.if_false = place(trees[i], node.if_false);
  }
  const std::vector<double> weights = reals_or_tensor(call, role + "_weights");
  const Ints voting_trees = parallel_ints(call, role + "_treeids", weights.size());
  const Ints leaves = parallel_ints(call, role + "_nodeids", weights.size());
  const Ints targets = parallel_ints(call, role + "_ids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    forest.nodes[place(voting_trees[i], leaves[i])].votes.push_back({targets[i], weights[i]});
  return forest;
}

// In the order of TreeEnsemble's codes.
enum class Aggregate : uint8_t { Average, Sum, Min, Max };

Value aggregated(Forest forest, Value x, Aggregate aggregate) {
  if (aggregate == Aggregate::Min) forest.combiner = Op::Min;
  if (aggregate == Aggregate::Max) forest.combiner = Op::Max;
  const Value scores = predict(forest, x);
  return aggregate == Aggregate::Average ? scores / dim_like(scores, std::ssize(forest.roots))
                                         : scores;
}

Value with_base(Value scores, const std::vector<double>& base) {
  return base.empty() ? scores
                      : scores + scores.graph().add_constant(vector_of(scores.dtype(), base));
}

Results import_tree_regressor(Call& call) {
  Forest forest = read_numbered_forest(call, "target");
  forest.targets = call.count("n_targets", 1);
  const std::string name = call.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  Aggregate aggregate = name == "AVERAGE" ? Aggregate::Average : Aggregate::Sum;
  if (name.starts_with('M')) aggregate = name == "MIN" ? Aggregate::Min : Aggregate::Max;
  const Value scores = aggregated(std::move(forest), feature_rows(call, true), aggregate);
  return cast(transformed(with_base(scores, reals_or_tensor(call, "base_values")),
                          read_post_transform(call)),
              DType::F32);
}

// For two classes, converters give only the second one's score, whichever class they name.
Results import_tree_classifier(Call& call) {
  Forest forest = read_numbered_forest(call, "class");
  const ClassLabels labels(call, "classlabels_int64s");
  const PostTransform transform = read_post_transform(call);
  const Value x = feature_rows(call, true);
  std::vector<double> base = reals_or_tensor(call, "base_values");
  const Ints classes = call.ints("class_ids", Ints());
  if (labels.count() != 2 ||
      std::ranges::adjacent_find(classes, std::not_equal_to()) != classes.end()) {
    forest.targets = labels.count();
    const Value scores = with_base(predict(forest, x), base);
    return std::vector{labels.of_greatest(scores),
                       cast(transformed(scores, transform), DType::F32)};
  }
  bool is_probability = transform != PostTransform::Logistic;
  for (Forest::TreeNode& node : forest.nodes) {
    for (Forest::Vote& vote : node.votes) {
      vote.target = 0;
      is_probability &= vote.weight >= 0;
    }
  }
  if (base.size() > 1) base = {base.back()};
  const Value score = with_base(predict(forest, x), base);
  return std::vector{labels.of_indices(less(scalar_like(score, is_probability ? 0.5 : 0.0), score)),
                     cast(two_scores(score, transform, is_probability), DType::F32)};
}

// Each set ends with a NaN.
void read_members(Call& call, const std::vector<size_t>& modes, Forest& forest) {
  const std::vector<double> members = call.has("membership_values")
                                          ? tensor_reals(call, "membership_values")
                                          : std::vector<double>();
  auto next = members.begin();
  for (size_t i = 0; i < modes.size(); ++i) {
    if (modes[i] != kMemberMode) continue;
    const auto end =
        std::find_if(next, members.end(), [](double value) { return std::isnan(value); });
    forest.nodes[i].values.assign(next, end);
    next = end == members.end() ? end : end + 1;
  }
}

template <typename Enumeration>
Enumeration read_code(Call& call, std::string_view name, Enumeration otherwise, Enumeration last) {
  const int64_t code = call.integer(name, static_cast<int64_t>(otherwise));
  if (code < 0 || code > static_cast<int64_t>(last)) fail("'{}' cannot be {}", name, code);
  return static_cast<Enumeration>(code);
}

Results import_tree_ensemble(Call& call) {
  std::vector<size_t> modes;
  for (const double mode : tensor_reals(call, "nodes_modes")) modes.push_back(std::llround(mode));
  Forest forest{read_tests(call, modes, tensor_reals(call, "nodes_splits")),
                call.ints("tree_roots"), call.count("n_targets", 1)};
  read_members(call, modes, forest);
  const Ints ends_if_true = parallel_ints(call, "nodes_trueleafs", modes.size());
  const Ints ends_if_false = parallel_ints(call, "nodes_falseleafs", modes.size());
  const std::vector<double> weights = tensor_reals(call, "leaf_weights");
  const auto place = [&](int64_t number, bool is_leaf) {
    if (number < 0 || number >= (is_leaf ? std::ssize(weights) : std::ssize(modes)))
      fail("a tree lacks its node {}", number);
    return is_leaf ? number + std::ssize(modes) : number;
  };
  for (size_t i = 0; i < modes.size(); ++i) {
    Forest::TreeNode& node = forest.nodes[i];
    node.if_true = place(node.if_true, ends_if_true[i] != 0);
    node.if_false = place(node.if_false, ends_if_false[i] != 0);
  }
  const Ints targets = parallel_ints(call, "leaf_targetids", weights.size());
  for (size_t i = 0; i < weights.size(); ++i)
    forest.nodes.push_back({.votes = {{targets[i], weights[i]}}});
  const Value scores =
      aggregated(std::move(forest), feature_rows(call, true),
                 read_code(call, "aggregate_function", Aggregate::Sum, Aggregate::Max));
  return cast(transformed(scores, read_code(call, "post_transform", PostTransform::None,
                                            PostTransform::Probit)),
              call.input(0).dtype());
}

constexpr Operator kMlTreeOperators[] = {
    {"ai.onnx.ml.TreeEnsemble", import_tree_ensemble},
    {"ai.onnx.ml.TreeEnsembleClassifier", import_tree_classifier},
    {"ai.onnx.ml.TreeEnsembleRegressor", import_tree_regressor},
};

}  // namespace

std::span<const Operator> ml_tree_operators() { return kMlTreeOperators; }

}  // namespace tenon::onnx
