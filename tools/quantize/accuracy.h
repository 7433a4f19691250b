// How far a quantised model's outputs are from the float model's, on the held-out samples.
#pragma once

#include "tenon/quantize/calibration.h"

namespace tenon::quantize {

class Judge {
 public:
  Judge(const Workbench& bench, Trial& exact);

  size_t samples() const { return samples_.size(); }
  // For each output, over so many of the samples. A float's is its distance from the exact one,
  // over that one's spread about its mean. Another's is the share of its elements that differ.
  std::vector<double> errors(Trial& trial, size_t samples, const Inputs& extra = {}) const;
  // Of the float outputs, if there are any.
  double worst(const std::vector<double>& errors) const;

 private:
  const Workbench& bench_;
  std::vector<size_t> samples_;
  std::vector<std::vector<Tensor>> exact_;
};

// Steps from cheap options toward float, in the order of the error that each removes for its cost.
class Retreat {
 public:
  // Measures each option's harm on its own, and notes that in it.
  Retreat(const Workbench& bench, const Judge& judge, Options& options,
          const std::vector<bool>& is_pinned);

  size_t steps() const { return order_.size(); }
  // The fewest with which the outputs are within the limit; or all.
  size_t steps_for(double max_error);
  // Each layer's option after so many steps. One past its last is float.
  std::vector<size_t> positions_after(size_t steps) const;

 private:
  double error_at(const std::vector<size_t>& positions, size_t samples);
  void rank_steps(const std::vector<bool>& is_pinned);

  const Workbench& bench_;
  const Judge& judge_;
  Options& options_;
  Trial switched_;
  // The layer that each step moves on by one option.
  std::vector<size_t> order_;
};

}  // namespace tenon::quantize
