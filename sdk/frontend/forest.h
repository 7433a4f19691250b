// Ensembles of decision trees, as one kernel.
#pragma once

#include <vector>

#include "tenon/ir/graph.h"

namespace tenon::frontend {

struct Forest {
  enum class Test : uint8_t { LessEqual, Less, GreaterEqual, Greater, IsAmong, IsNotAmong, Leaf };

  struct Vote {
    int64_t target = 0;
    double weight = 0;
  };

  struct TreeNode {
    Test test = Test::Leaf;
    int64_t feature = 0;
    // One for a comparison.
    std::vector<double> values;
    // Positions among the nodes.
    int64_t if_true = 0;
    int64_t if_false = 0;
    bool is_true_for_nan = false;
    std::vector<Vote> votes;  // Of a leaf.
  };

  std::vector<TreeNode> nodes;
  Ints roots;
  int64_t targets = 1;
  // Add, Min or Max. A target that gets no vote is 0.
  Op combiner = Op::Add;
};

// From F32 or F64 [rows, features] to [rows, targets] of the same type. A position that is out of
// range, or a cycle, is an error.
Value predict(const Forest& forest, Value x);

}  // namespace tenon::frontend
