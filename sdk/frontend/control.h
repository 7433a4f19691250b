// Adding loops, branches and run-time dims to a graph. ir/control.h describes their nodes.
#pragma once

#include <functional>
#include <limits>
#include <optional>

#include "tenon/ir/control.h"

namespace tenon {

// Kernels on a GPU count in 32 bits.
inline constexpr int64_t kMostPasses = std::numeric_limits<int32_t>::max();

// A symbol whose name the graph does not have, if no two calls between nodes give the same `hint`.
Symbol new_symbol(const Graph& graph, std::string_view hint, Interval range);

// The same, for a size from 0 to `most`, which is open if that is.
Symbol new_size(const Graph& graph, std::string_view hint, const Dim& most);

// Ends the run unless `holds` is positive. `message` continues "the node 'NAME' ", and has "{}" for
// each of `shown`.
void require(Graph& graph, const Dim& holds, std::string message, Shape shown = {});
// Positive where the two are equal.
Dim where_equal(const Dim& a, const Dim& b);

// Gives a new symbol the value of a one-element tensor, when the graph runs. A value outside the
// symbol's range is then an error.
Dim set_dim(Value size, const Symbol& symbol);
// Has the run set the dim's symbols, and so check their ranges, even if nothing comes to use them.
// A range that is only assumed needs this: a proof from it may remove every use. Returns the dim.
Dim keep_checked(Graph& graph, const Dim& dim);
// 1 where a one-element bool tensor is true, and otherwise 0.
Dim as_condition(Value flag);

struct LoopHead {
  // The most passes to make.
  Dim count;
  std::vector<Value> initial;
  // For carried values that change shape: the shape of each, with a new symbol for each size that
  // changes. Empty if none does.
  std::vector<Shape> shapes;
  // A new symbol for the number of passes made. A pass beyond its range is an error.
  std::optional<Symbol> passes;
};

struct LoopPass {
  // What the next pass gets.
  std::vector<Value> next;
  // Values to keep from every pass. Their shapes must not change.
  std::vector<Value> kept;
  // The loop ends early unless this is positive.
  Dim proceed = 1;
};

struct LoopResults {
  std::vector<Value> last;
  // The kept values, each with a new first axis over the passes.
  std::vector<Value> stacked;
};

// Adds a loop. `body` is called once, and may use any earlier value. Its index counts from 0 and is
// a dim, so a slice at it is a view. Nothing is moved out of a loop: compute beforehand what no
// pass changes.
LoopResults repeat(
    Graph& graph, const LoopHead& head,
    const std::function<LoopPass(const Dim& index, const std::vector<Value>& carried)>& body);

// Adds a branch, whose first arm runs where `condition` is positive. The arms must agree in their
// values' dtypes and ranks. A size in which they differ becomes a new symbol.
std::vector<Value> branch(Graph& graph, const Dim& condition,
                          const std::function<std::vector<Value>()>& if_true,
                          const std::function<std::vector<Value>()>& if_false);

}  // namespace tenon
