#include "tenon/sdk/frontend/loops.h"

#include <algorithm>

#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/loop_variables.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {
namespace {

// Up to this, fusing and folding across passes is worth their code.
constexpr int64_t kShortLoop = 4;
constexpr int64_t kMostSpelledPasses = 1 << 12;
constexpr NodeId kMostSpelledNodes = 1 << 17;

Data spell_out(Graph& graph, const ModelLoop& loop) {
  const NodeId start = graph.size();
  Data carried = loop.initial;
  std::vector<List> kept;
  Dim proceed = 1;
  for (int64_t index = 0; index < loop.count.constant() && proceed.constant() > 0; ++index) {
    if (index >= kMostSpelledPasses || graph.size() - start > kMostSpelledNodes) {
      fail("the loop is too long to spell out");
    }
    PassResults pass = loop.pass(index, carried);
    carried = std::move(pass.next);
    kept.resize(pass.kept.size());
    for (size_t i = 0; i < kept.size(); ++i) kept[i].push_back(pass.kept[i]);
    proceed = pass.proceed;
  }
  for (const List& rows : kept) carried.emplace_back(as_rows(rows));
  return carried;
}

// A body that is imported for the initial values shows which of their sizes change. It is then
// imported again with symbols for those, until nothing more changes.
class LoopOfSteps {
 public:
  LoopOfSteps(const LoopSite& site, const ModelLoop& loop)
      : site_(site), loop_(loop), start_(site.graph.size()), initial_(loop.initial) {}

  Data add() {
    while (true) {
      try {
        return attempt();
      } catch (const Widened&) {
        continue;
      }
    }
  }

 private:
  struct Widened {};

  // A size that changes. Those that start and grow alike are one.
  struct Change {
    std::string name;
    Dim first;
    Dim second;
    Interval range;
    // As Symbol's.
    int64_t typical = 0;
  };
  // A carried datum, one of its tensors, and an axis.
  using Place = std::array<size_t, 3>;

  Data attempt() {
    RunTimeDims& dims = site_.dims;
    // No memory is planned for what so many passes would stack.
    constexpr int64_t kMostPlannedPasses = 1 << 24;
    is_open_ = (loop_.count.is_open() || loop_.count.bounds().max > kMostPlannedPasses) &&
               !dims.has_range(site_.name);
    const Symbol passes =
        dims.symbol(site_.name, {0, std::min(loop_.count.bounds().max, kMostPasses)},
                    is_open_ ? kTypicalSize : 0);
    most_passes_ = std::min(passes.range.max, loop_.count.bounds().max);
    LoopHead head{loop_.count, tensors_of(initial_), carried_shapes(), passes};
    head.passes->range.min = 0;
    const LoopResults results =
        repeat(site_.graph, head, [&](const Dim& index, const std::vector<Value>& tensors) {
          const Data carried = with_tensors(initial_, tensors);
          PassResults pass = loop_.pass(index, carried);
          if (stack_lists(pass.next) || replace_placeholders(carried, pass) ||
              note_changes(carried, pass.next)) {
            throw Widened();
          }
          for (Value& row : pass.kept) row = with_first_shape(row, index, tensors);
          return LoopPass{tensors_of(pass.next), std::move(pass.kept), pass.proceed};
        });
    if (!placeholder_.empty()) {
      require(site_.graph, loop_.count,
              fmt::format("must run once to give '{}' its rank", placeholder_));
    }
    Data data = with_tensors(initial_, results.last);
    data.insert(data.end(), results.stacked.begin(), results.stacked.end());
    for (const Value& result : tensors_of(data)) {
      for (const Dim& size : result.shape()) dims.keep_given_ranges_checked(size);
    }
    return data;
  }

  // What is stacked must have the first pass's shape in every pass, which the run checks.
  Value with_first_shape(Value row, const Dim& index, const std::vector<Value>& carried) const {
    std::map<Symbol, Dim> firsts{{*index.as_symbol(), 0}};
    const std::vector<Value> initial = tensors_of(initial_);
    for (size_t i = 0; i < carried.size(); ++i) {
      for (int64_t axis = 0; axis < carried[i].rank(); ++axis) {
        if (const Symbol* symbol = carried[i].shape()[axis].as_symbol())
          firsts.emplace(*symbol, initial[i].shape()[axis]);
      }
    }
    Shape shape = row.shape();
    for (Dim& size : shape) {
      const Dim first = site_.sizes.spelled_out(size).substitute([&](const Symbol& symbol) {
        return firsts.contains(symbol) ? std::optional(firsts.at(symbol)) : std::nullopt;
      });
      require(site_.graph, where_equal(size, first), "stacks a size of {} on one of {}",
              {size, first});
      size = first;
    }
    return slice(row, Shape(row.rank()), shape, Ints(row.rank(), 1));
  }

  std::vector<Shape> carried_shapes() {
    Shape symbols;
    for (const Change& change : changes_) {
      symbols.emplace_back(site_.dims.symbol(change.name, change.range, change.typical));
    }
    std::vector<Shape> shapes;
    for (size_t i = 0; i < initial_.size(); ++i) {
      const std::vector<Value> tensors = tensors_of({initial_[i]});
      for (size_t k = 0; k < tensors.size(); ++k) {
        Shape& shape = shapes.emplace_back(tensors[k].shape());
        for (size_t axis = 0; axis < shape.size(); ++axis) {
          const auto change = changing_.find({i, k, axis});
          if (change != changing_.end()) shape[axis] = symbols[change->second];
        }
      }
    }
    return shapes;
  }

  // Turns each list whose length changes into rows, and says if there was one.
  bool stack_lists(Data& next) {
    bool has_stacked = false;
    for (size_t i = 0; i < next.size(); ++i) {
      if (have_same_form(initial_[i], next[i])) continue;
      if (std::holds_alternative<Rows>(initial_[i])) {
        next[i] = Rows{as_rows(next[i])};
        continue;
      }
      const List* list = std::get_if<List>(&initial_[i]);
      if (list == nullptr) fail("'{}' changes its kind from pass to pass", loop_.names[i]);
      initial_[i] = Rows{list->empty() ? no_rows(as_rows(next[i]).type()) : as_rows(*list)};
      std::erase_if(changing_, [&](const auto& entry) { return entry.first[0] == i; });
      has_stacked = true;
    }
    return has_stacked;
  }

  // A variable that the body only assigns may start as anything, such as a scalar. It becomes an
  // empty tensor of the rank that it will have. Says if there was one.
  bool replace_placeholders(const Data& carried, const PassResults& pass) {
    const std::vector<std::vector<NodeId>> users = site_.graph.users();
    bool has_replaced = false;
    for (size_t i = 0; i < carried.size(); ++i) {
      const Value* before = std::get_if<Value>(&carried[i]);
      const Value* after = std::get_if<Value>(&pass.next[i]);
      if (!before || !after || before->rank() >= after->rank()) continue;
      if (!users[before->id()].empty() || std::ranges::count(tensors_of(pass.next), *before) != 0 ||
          std::ranges::count(pass.kept, *before) != 0) {
        continue;
      }
      const Value zero = site_.graph.add_constant(Tensor::scalar(after->dtype(), 0.0));
      initial_[i] = broadcast(zero, Shape(after->rank()));
      placeholder_ = loop_.names[i];
      has_replaced = true;
    }
    return has_replaced;
  }

  Value no_rows(TensorType type) const {
    type.shape[0] = 0;
    for (NodeId id = start_; id < site_.graph.size(); ++id) {
      for (const Symbol& symbol : symbols_set_by(site_.graph[id])) {
        if (std::ranges::none_of(type.shape, [&](const Dim& size) { return size.uses(symbol); })) {
          continue;
        }
        fail("the items that a loop adds to a sequence must have the same shape in every pass");
      }
    }
    return broadcast(site_.graph.add_constant(Tensor::scalar(type.dtype, 0.0)), type.shape);
  }

  bool note_changes(const Data& carried, const Data& next) {
    const size_t known = changing_.size();
    bool has_opened = false;
    for (size_t i = 0; i < next.size(); ++i) {
      const std::vector<Value> before = tensors_of({carried[i]});
      const std::vector<Value> after = tensors_of({next[i]});
      for (size_t k = 0; k < before.size(); ++k) {
        if (before[k].rank() != after[k].rank()) {
          fail("'{}' changes from {} to {}, and must keep its rank", loop_.names[i],
               to_string(before[k].type()), to_string(after[k].type()));
        }
        for (size_t axis = 0; axis < before[k].shape().size(); ++axis) {
          const Dim& first = before[k].shape()[axis];
          const Dim& second = after[k].shape()[axis];
          if (const auto found = changing_.find({i, k, axis}); found != changing_.end()) {
            has_opened |= open_if_faster(changes_[found->second], second - first);
          } else if (first != second) {
            changing_[{i, k, axis}] = find_change(loop_.names[i], first, second);
          }
        }
      }
    }
    return has_opened || changing_.size() > known;
  }

  // Says whether the size has become open, since some pass may add more to it than the first.
  bool open_if_faster(Change& change, const Dim& growth) const {
    const int64_t first_growth = std::max<int64_t>((change.second - change.first).bounds().max, 0);
    if (change.typical > 0 || site_.dims.has_range(change.name) ||
        provably_at_most(growth, first_growth)) {
      return false;
    }
    make_open(change);
    return true;
  }

  static void make_open(Change& change) {
    change.range = {0, kMaxOpenSize};
    change.typical = std::max({change.first.typical(), change.second.typical(), kTypicalSize});
  }

  // The range supposes that no pass adds more than the first.
  size_t find_change(const std::string& name, const Dim& first, const Dim& second) {
    for (size_t i = 0; i < changes_.size(); ++i) {
      if (changes_[i].first == first && changes_[i].second == second) return i;
    }
    Interval range{provably_at_most(first, second) ? first.bounds().min : 0, first.bounds().max};
    const int64_t growth = (second - first).bounds().max;
    Change& change = changes_.emplace_back(Change{name, first, second, range});
    if (first.is_open() || second.is_open() || (growth > 0 && is_open_)) {
      make_open(change);
    } else if (growth > 0 && !site_.dims.has_range(name)) {
      change.range.max = (Dim(growth) * most_passes_ + range.max).constant();
    }
    return changes_.size() - 1;
  }

  const LoopSite& site_;
  const ModelLoop& loop_;
  // The loop's first node.
  NodeId start_;
  Data initial_;
  int64_t most_passes_ = 0;
  bool is_open_ = false;
  std::string placeholder_;
  std::vector<Change> changes_;
  std::map<Place, size_t> changing_;
};

// What `add` gives, or nothing if it refuses. Its nodes are then dead.
std::optional<Data> unless_refused(const std::function<Data()>& add) {
  try {
    return add();
  } catch (const Error& error) {
    if (error.status() != TENON_FAILED) throw;
    return std::nullopt;
  }
}

}  // namespace

Data add_loop(const LoopSite& site, const ModelLoop& loop) {
  const auto spelled = [&] { return unless_refused([&] { return spell_out(site.graph, loop); }); };
  // With no pass, only the body's types tell the shapes of what would be stacked.
  const bool can_spell = loop.count.is_constant() && loop.count.constant() > 0;
  const bool is_short = can_spell && loop.count.constant() <= kShortLoop;
  if (auto results = is_short ? spelled() : std::nullopt) return *results;
  try {
    return with_known_variables(
        loop, [&](const ModelLoop& rest) { return LoopOfSteps(site, rest).add(); });
  } catch (const Error&) {
    if (auto results = can_spell && !is_short ? spelled() : std::nullopt) return *results;
    if (loop.count == 0 && site.results <= std::ssize(loop.initial)) return loop.initial;
    throw;
  }
}

std::vector<Value> tensors_of(const Data& data) {
  std::vector<Value> tensors;
  for (const Datum& datum : data) {
    if (const Value* tensor = std::get_if<Value>(&datum)) tensors.push_back(*tensor);
    if (const Rows* rows = std::get_if<Rows>(&datum)) tensors.push_back(rows->tensor);
    if (const List* list = std::get_if<List>(&datum)) {
      tensors.insert(tensors.end(), list->begin(), list->end());
    }
  }
  return tensors;
}

Data with_tensors(Data data, std::span<const Value> tensors) {
  auto next = tensors.begin();
  for (Datum& datum : data) {
    if (Value* tensor = std::get_if<Value>(&datum)) *tensor = *next++;
    if (Rows* rows = std::get_if<Rows>(&datum)) rows->tensor = *next++;
    if (List* list = std::get_if<List>(&datum)) {
      for (Value& item : *list) item = *next++;
    }
  }
  return data;
}

bool have_same_form(const Datum& a, const Datum& b) {
  return a.index() == b.index() && tensors_of({a}).size() == tensors_of({b}).size();
}

}  // namespace tenon::frontend
