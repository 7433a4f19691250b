#include "tenon/ir/sample_sizes.h"

#include <algorithm>

#include "tenon/ir/control.h"

namespace tenon {
namespace {

class SizeSearch {
 public:
  SizeSearch(const Graph& graph, const DimValues& given)
      : graph_(graph), prologue_(prologue_of(graph)), given_(given) {
    for (const Symbol& symbol : graph.symbols())
      sizes_[symbol] = given.contains(symbol) ? given.at(symbol) : Dim(symbol).typical();
  }

  DimValues run() && {
    for (size_t met = follow(sizes_); met < prologue_.size() && mend(met);) met = follow(sizes_);
    return std::move(sizes_);
  }

 private:
  static int64_t value_of(const Dim& dim, const DimValues& sizes) {
    try {
      return dim.substitute([&](const Symbol& symbol) { return Dim(sizes.at(symbol)); }).constant();
    } catch (const Error&) {
      return -1;  // What overflows is no size.
    }
  }

  // Sets the dims that the prologue defines, and gives the position of the first node that refuses.
  size_t follow(DimValues& sizes) const {
    const auto refuses = [&](NodeId id) {
      const Node& node = graph_[id];
      if (node.op == Op::Require) return value_of(node.dims("holds")[0], sizes) <= 0;
      const Symbol symbol = symbols_set_by(node)[0];
      const int64_t size = sizes[symbol] = value_of(node.dims("value")[0], sizes);
      return size < symbol.range.min || size > symbol.range.max;
    };
    return std::ranges::find_if(prologue_, refuses) - prologue_.begin();
  }

  // The inputs' dims on which a node's verdict rests, and that the caller has left free.
  std::vector<Symbol> causes_of(size_t position) const {
    const Node& node = graph_[prologue_[position]];
    const std::vector<Symbol> own =
        node.dims(node.op == Op::Require ? "holds" : "value")[0].symbols();
    std::set<Symbol> causes(own.begin(), own.end());
    while (position-- > 0) {
      const Node& earlier = graph_[prologue_[position]];
      if (earlier.op != Op::SetDim || causes.erase(symbols_set_by(earlier)[0]) == 0) continue;
      for (Symbol& symbol : earlier.dims("value")[0].symbols()) causes.insert(std::move(symbol));
    }
    std::erase_if(causes, [&](const Symbol& symbol) { return given_.contains(symbol); });
    return {causes.begin(), causes.end()};
  }

  // The sizes that the node shows unless they are tiny, round ones, and the neighbours of
  // `present`.
  Ints candidates(const Node& node, int64_t present) const {
    constexpr int64_t kDoublings = 12;
    constexpr int64_t kFarthest = 1024;
    Ints sizes;
    if (node.op == Op::Require) {
      for (const Dim& dim : node.dims("shown")) sizes.push_back(value_of(dim, sizes_));
      std::erase_if(sizes, [&](int64_t size) { return size < present / 4; });
    }
    for (int64_t shift = 1; shift <= kDoublings; ++shift) sizes.push_back(present << shift);
    for (int64_t step = 1; step <= kFarthest; ++step)
      sizes.insert(sizes.end(), {present + step, present - step});
    return sizes;
  }

  // Changes all the causes alike, as the sides of an image, or else one of them.
  bool mend(size_t position) {
    const std::vector<Symbol> causes = causes_of(position);
    std::vector<std::vector<Symbol>> choices;
    for (const Symbol& symbol : causes) choices.push_back({symbol});
    if (causes.size() > 1) choices.push_back(causes);
    for (const bool may_be_one : {false, true}) {
      for (auto choice = choices.rbegin(); choice != choices.rend(); ++choice) {
        const Node& node = graph_[prologue_[position]];
        for (const int64_t size :
             may_be_one ? Ints{1} : candidates(node, sizes_.at(choice->front()))) {
          if (size >= (may_be_one ? 1 : 2) && try_size(*choice, size, position)) return true;
        }
      }
    }
    return false;
  }

  bool try_size(const std::vector<Symbol>& symbols, int64_t size, size_t position) {
    DimValues trial = sizes_;
    for (const Symbol& symbol : symbols) {
      if (size < symbol.range.min || size > symbol.range.max) return false;
      trial[symbol] = size;
    }
    if (follow(trial) <= position) return false;
    sizes_ = std::move(trial);
    return true;
  }

  const Graph& graph_;
  std::vector<NodeId> prologue_;
  const DimValues& given_;
  DimValues sizes_;
};

}  // namespace

std::vector<NodeId> prologue_of(const Graph& graph) {
  const std::vector<NodeId> scopes = scope_ends(graph);
  std::vector<NodeId> prologue;
  std::set<Symbol> late;
  const auto is_late = [&](const Symbol& symbol) { return late.contains(symbol); };
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (concerns_only_dims(node) && scopes[id] == graph.size() &&
        std::ranges::none_of(node.symbols(), is_late)) {
      prologue.push_back(id);
    } else {
      for (Symbol& symbol : symbols_set_by(node)) late.insert(std::move(symbol));
    }
  }
  return prologue;
}

DimValues sample_sizes(const Graph& graph, const DimValues& given) {
  return SizeSearch(graph, given).run();
}

}  // namespace tenon
