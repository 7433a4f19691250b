// Adds a model's loop to the graph: spelled out pass by pass, or as steps of the program.
#pragma once

#include "tenon/sdk/frontend/data.h"
#include "tenon/sdk/frontend/sizes.h"

namespace tenon::frontend {

// As LoopPass, with sequences too.
struct PassResults {
  Data next;
  std::vector<Value> kept;
  Dim proceed = 1;
};

struct ModelLoop {
  // One above kMostPasses stands for no limit.
  Dim count;
  Data initial;
  // The names of the carried values, for dims that change.
  std::vector<std::string> names;
  std::function<PassResults(const Dim& index, const Data& carried)> pass;
};

// Where a loop stands in its model.
struct LoopSite {
  Graph& graph;
  RunTimeDims& dims;
  Sizes& sizes;
  // Of the model's node.
  std::string name;
  // How many values it gives.
  int64_t results = 0;
};

// The last carried values, and then the kept ones, stacked. A loop is spelled out if it is short,
// or if its body needs to know which pass it is in.
Data add_loop(const LoopSite& site, const ModelLoop& loop);

// The tensors that data hold, in order.
std::vector<Value> tensors_of(const Data& data);
// `data` with other tensors in the places of its own.
Data with_tensors(Data data, std::span<const Value> tensors);
// Whether both are the same kind of datum, with as many tensors.
bool have_same_form(const Datum& a, const Datum& b);

}  // namespace tenon::frontend
