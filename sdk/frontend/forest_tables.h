// A forest in the form that its kernel walks with no branch.
//
// Features become integer keys in their own order, with NaN as the least. A column holds the keys
// of a feature or of its negation. Every test is then `threshold < key`, and a record's two
// successors are neighbours. A leaf is its own successor, so a walk may take more steps than it
// needs.
#pragma once

#include "tenon/sdk/frontend/forest.h"

namespace tenon::frontend {

struct ForestTables {
  // The fields of a record. The last two are offsets in `records` and in `weights`.
  enum Field : uint8_t { Threshold, Column, Successors, Weights, Fields };

  // The feature of each column, and 1 or -1.
  Ints features;
  Ints signs;
  Ints records;
  // For each tree: its root's offset, the most steps to a leaf, and the first target of its votes.
  Ints roots;
  Ints depths;
  Ints first_targets;
  // Each leaf has a weight for so many targets in a row.
  int64_t width = 1;
  std::vector<double> weights;
};

// For features of `dtype`, which is F32 or F64. `neutral` stands for no vote.
ForestTables tabulate(const Forest& forest, DType dtype, double neutral);

// The keys of F32 or F64 values, as I32 or I64.
Value ordered_keys(Value x);

}  // namespace tenon::frontend
