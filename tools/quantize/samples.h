// The inputs on which a model is calibrated and judged. One file of them is in memory at a time.
#pragma once

#include <functional>

#include "tenon/ir/wire.h"

namespace tenon::quantize {

using Inputs = std::map<std::string, Tensor>;

struct SampleFile {
  // As messages call it.
  std::string name;
  // It is called many times, and gives the same each time. A model's only input needs no name.
  std::function<Inputs()> read;
};

// A file is one sample, or several that are stacked along the first axis of each array: an extra
// axis, one where the model has size 1, or, if the files are few, an open one.
class Samples {
 public:
  static constexpr size_t kFewestAdvised = 16;

  // Reads every file once, and refuses one that does not suit the model, or too few of them.
  Samples(std::vector<SampleFile> files, const Graph& graph, const wire::State& state,
          const std::function<void(size_t done)>& progress);

  size_t size() const { return places_.size(); }
  Inputs read(size_t sample) const;
  std::string name(size_t sample) const;

  // Positions of samples. No sample is in both.
  std::vector<size_t> for_calibration() const;
  std::vector<size_t> held_out() const;

 private:
  struct Place {
    size_t file = 0;
    std::optional<int64_t> row;
  };

  const Inputs& contents(size_t file) const;
  // How many samples the file stacks, if it does.
  std::optional<int64_t> check(const Inputs& inputs, bool splits_batches) const;

  std::vector<SampleFile> files_;
  std::map<std::string, TensorType> ports_;
  // State starts as zeros.
  Inputs zeros_;
  std::vector<Place> places_;
  mutable std::pair<std::optional<size_t>, Inputs> last_read_;
};

}  // namespace tenon::quantize
