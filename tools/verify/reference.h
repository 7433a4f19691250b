// What the reference evaluator says that a graph gives, and how far a sound result may be from it.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "tenon/verify/comparison.h"
#include "tenon/verify/rounding_ties.h"

namespace tenon::driver {

// An element that is small beside the terms that it was computed from cannot be held to its own
// magnitude. To find those terms' scale, the graph is evaluated again with random relative errors
// in its arithmetic, and how far each element moves is its slack. So a huge value loosens only the
// elements that depend on it. Such runs are made only while some element is out of tolerance.
class Reference {
 public:
  // `inputs` are in the graph's order. Where a value is at a rounding tie, the graph rounds as
  // `observed` did.
  Reference(Graph graph, std::vector<Tensor> inputs, const Tolerance& tolerance,
            Roundings observed = {});

  // `output` is a position among the graph's outputs.
  Comparison compare(size_t output, std::string name, const Tensor& actual);

  // The elements that were rounded as observed, and not as the evaluator would.
  int64_t ties() const { return ties_; }
  // The origins of the nodes that these inputs do not reach.
  std::set<std::string> unreached() const;

 private:
  void add_disturbed_run();

  Graph graph_;
  std::vector<Tensor> inputs_;
  Tolerance tolerance_;
  // Disturbed runs make these roundings anew, so that the slack covers what a tie there can move.
  std::set<const Node*> hidden_;
  bool has_run_hidden_rounding_ = false;
  std::vector<Tensor> expected_;
  std::vector<Slack> slacks_;
  // The results of the nodes that turn floats into steps, in the order in which they ran.
  // Disturbed runs repeat them, and so keep the same shapes and branches.
  std::vector<Tensor> decisions_;
  std::set<std::string> reached_;
  int64_t ties_ = 0;
  size_t disturbed_runs_ = 0;
};

}  // namespace tenon::driver
