#include "tenon/sdk/frontend/control.h"

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/ir/ops.h"

namespace tenon {
namespace {

Value add_marker(Graph& graph, Op op, std::optional<Value> opener, const std::vector<Value>& values,
                 Attributes attributes) {
  Node node{.op = op, .attributes = std::move(attributes)};
  if (opener) node.operands.push_back(opener->id());
  for (const Value& value : values) node.operands.push_back(value.id());
  return graph.add(std::move(node));
}

class OpenScope {
 public:
  explicit OpenScope(Value marker) : graph_(marker.graph()) {
    graph_.open_scopes().push_back(marker.id());
  }
  OpenScope(const OpenScope&) = delete;
  OpenScope& operator=(const OpenScope&) = delete;
  ~OpenScope() { graph_.open_scopes().pop_back(); }

 private:
  Graph& graph_;
};

Value pick(Op op, Value marker, size_t position, const Shape& shape) {
  return operation(op, {marker}, {{"position", {static_cast<int64_t>(position)}}},
                   {.shape = shape});
}

// The sizes that `values` have where `shapes` have one of the new symbols in `dims`.
Shape sizes_at(const Shape& dims, const std::vector<Shape>& shapes,
               const std::vector<Value>& values) {
  Shape sizes = dims;
  for (size_t i = 0; i < values.size(); ++i) {
    for (size_t axis = 0; axis < std::min(shapes[i].size(), values[i].shape().size()); ++axis) {
      const auto found = std::ranges::find(dims, shapes[i][axis]);
      if (found != dims.end()) sizes[found - dims.begin()] = values[i].shape()[axis];
    }
  }
  return sizes;
}

Shape changing_dims(const std::vector<Shape>& shapes, const std::vector<Value>& initial) {
  Shape dims;
  for (size_t i = 0; i < shapes.size(); ++i) {
    for (size_t axis = 0; axis < shapes[i].size(); ++axis) {
      const Dim& size = shapes[i][axis];
      if (size != initial[i].shape().at(axis) && std::ranges::count(dims, size) == 0) {
        dims.push_back(size);
      }
    }
  }
  return dims;
}

// A row must have the same shape in every pass.
void check_row(const Graph& graph, Value header, Value row) {
  for (NodeId id = header.id(); id < graph.size(); ++id) {
    for (const Symbol& symbol : symbols_set_by(graph[id])) {
      if (std::ranges::none_of(row.shape(), [&](const Dim& size) { return size.uses(symbol); })) {
        continue;
      }
      fail("a value that is kept from every pass must keep its shape, but {} can change",
           to_string(row.type()));
    }
  }
}

}  // namespace

Symbol new_symbol(const Graph& graph, std::string_view hint, Interval range) {
  return Symbol::named(fmt::format("{}#{}", hint, graph.size()), range);
}

Symbol new_size(const Graph& graph, std::string_view hint, const Dim& most) {
  Symbol symbol = new_symbol(graph, hint, {0, std::max<int64_t>(most.most(), 1)});
  if (most.is_open()) symbol.typical = std::clamp<int64_t>(most.typical(), 1, symbol.range.max);
  return symbol;
}

namespace {

void add_requirement(Graph& graph, const Dim& holds, std::string message, Shape shown) {
  Node node{.op = Op::Require,
            .attributes = {{"holds", {holds}}, {"shown", std::move(shown)}},
            .message = std::move(message)};
  if (!graph.open_scopes().empty()) node.operands = {graph.open_scopes().back()};
  graph.add(std::move(node));
}

}  // namespace

void require(Graph& graph, const Dim& holds, std::string message, Shape shown) {
  if (!provably_less(0, holds)) add_requirement(graph, holds, std::move(message), std::move(shown));
}

Dim keep_checked(Graph& graph, const Dim& dim) {
  for (const Symbol& symbol : dim.symbols())
    add_requirement(graph, Dim(symbol) + 1, "gives a negative size", {});
  return dim;
}

Dim where_equal(const Dim& a, const Dim& b) { return 1 - max(a - b, b - a); }

Dim set_dim(Value size, const Symbol& symbol) {
  if (symbol.range.min != symbol.range.max) {
    operation(Op::SetDim, {cast(reshape(size, {}), DType::I64)}, {{"dims", {symbol}}});
  }
  return symbol;
}

Dim as_condition(Value flag) { return set_dim(flag, new_symbol(flag.graph(), "flag", {0, 1})); }

LoopResults repeat(
    Graph& graph, const LoopHead& head,
    const std::function<LoopPass(const Dim& index, const std::vector<Value>& carried)>& body) {
  const Dim count = max(head.count, 0);
  const int64_t most =
      std::min(count.bounds().max, head.passes ? head.passes->range.max : kMostPasses);
  // A range of one value would make a symbol a constant.
  Symbol counter = new_symbol(graph, "index", {0, std::max<int64_t>(most - 1, 1)});
  const Dim limit = head.passes ? Dim(*head.passes) : count;
  if (limit.is_open()) counter.typical = std::clamp<int64_t>(limit.typical(), 1, counter.range.max);
  const Dim index = counter;
  std::vector<Shape> shapes = head.shapes;
  for (size_t i = shapes.size(); i < head.initial.size(); ++i) {
    shapes.push_back(head.initial[i].shape());
  }
  Shape dims = changing_dims(shapes, head.initial);
  const Value header = add_marker(graph, Op::Loop, {}, head.initial,
                                  {{"index", {index}},
                                   {"count", {count}},
                                   {"dims", dims},
                                   {"first", sizes_at(dims, shapes, head.initial)}});
  std::vector<Value> carried;
  for (const Shape& shape : shapes) {
    carried.push_back(pick(Op::Carried, header, carried.size(), shape));
  }

  const LoopPass pass = (OpenScope(header), body(index, carried));
  if (pass.next.size() != carried.size()) {
    fail("a loop carries {} values, but a pass gives {}", carried.size(), pass.next.size());
  }
  for (const Value& row : pass.kept) check_row(graph, header, row);
  const Shape next = sizes_at(dims, shapes, pass.next);
  Dim passes = count;
  // An open count beyond the range of the index is an error.
  if (!provably_less(0, pass.proceed) || (count.bounds().max > most && !limit.is_open())) {
    passes = head.passes.value_or(new_size(graph, "passes", count.is_open() ? count : most));
    if (passes.is_constant()) fail("the range of a loop's passes must have more than one value");
    dims.push_back(passes);
  }
  std::vector<Value> given = pass.next;
  given.insert(given.end(), pass.kept.begin(), pass.kept.end());
  const Value footer = add_marker(
      graph, Op::EndLoop, header, given,
      {{"proceed", {pass.proceed}}, {"passes", {passes}}, {"dims", dims}, {"next", next}});

  LoopResults results;
  for (const Shape& shape : shapes) {
    results.last.push_back(pick(Op::Result, footer, results.last.size(), shape));
  }
  for (const Value& row : pass.kept) {
    Shape shape = row.shape();
    shape.insert(shape.begin(), passes);
    results.stacked.push_back(
        pick(Op::Result, footer, carried.size() + results.stacked.size(), shape));
  }
  return results;
}

std::vector<Value> branch(Graph& graph, const Dim& condition,
                          const std::function<std::vector<Value>()>& if_true,
                          const std::function<std::vector<Value>()>& if_false) {
  const Value header = add_marker(graph, Op::If, {}, {}, {{"condition", {condition}}});
  const std::vector<Value> first = (OpenScope(header), if_true());
  const Value middle = add_marker(graph, Op::Else, header, first, {});
  const std::vector<Value> second = (OpenScope(middle), if_false());
  if (first.size() != second.size()) {
    fail("one branch gives {} tensors, and the other {}", first.size(), second.size());
  }

  Shape dims;
  Shape true_sizes;
  Shape false_sizes;
  const auto merge = [&](const Dim& a, const Dim& b) -> Dim {
    if (a == b) return a;
    for (size_t i = 0; i < dims.size(); ++i) {
      if (true_sizes[i] == a && false_sizes[i] == b) return dims[i];
    }
    true_sizes.push_back(a);
    false_sizes.push_back(b);
    Symbol size = new_size(graph, fmt::format("size{}", dims.size()), max(a, b));
    size.range.min =
        std::clamp<int64_t>(std::min(a.bounds().min, b.bounds().min), 0, size.range.max - 1);
    return dims.emplace_back(size);
  };
  std::vector<Shape> shapes(first.size());
  for (size_t i = 0; i < first.size(); ++i) {
    if (first[i].dtype() != second[i].dtype() || first[i].rank() != second[i].rank()) {
      fail("one branch gives {}, and the other {}", to_string(first[i].type()),
           to_string(second[i].type()));
    }
    std::ranges::transform(first[i].shape(), second[i].shape(), std::back_inserter(shapes[i]),
                           merge);
  }
  const Value footer = add_marker(graph, Op::EndIf, middle, second,
                                  {{"dims", dims}, {"then", true_sizes}, {"else", false_sizes}});
  std::vector<Value> results;
  for (const Shape& shape : shapes) {
    results.push_back(pick(Op::Result, footer, results.size(), shape));
  }
  return results;
}

}  // namespace tenon
