// Finds a recipe for a model, from samples of its inputs.
#pragma once

#include "tenon/compile/compile.h"
#include "tenon/quantize/ranges.h"
#include "tenon/quantize/samples.h"

namespace tenon::quantize {

inline constexpr double kDefaultMaxError = 0.1;

// Is told what is being done, and how many of how many steps are done. A total of 0 counts none.
using Progress = std::function<void(std::string_view activity, int64_t done, int64_t total)>;

struct Request {
  std::vector<SampleFile> samples;
  // If not empty, only weights are quantised, to this format.
  std::string weights;
  // These layers keep their choices.
  recipe::Recipe pinned;
  // Of the outputs, on the samples that are held out. By default kDefaultMaxError, or no limit if
  // only weights are quantised.
  std::optional<double> max_error;
  RangeMethod ranges = RangeMethod::Headroom;
  // Whether a layer stays quantised where that makes it slower.
  bool prefers_size = false;
  // Those of tenon_model_load.
  std::string load_options = "{}";
  Progress progress = [](std::string_view, int64_t, int64_t) {};
  const TenonCancellation* cancellation = nullptr;
};

struct Figures {
  // Of one run. Absent if the targets cannot run here.
  std::optional<double> seconds;
  int64_t artifact_bytes = 0;
};

struct Plan {
  recipe::Recipe recipe;
  size_t calibration_samples = 0;
  size_t held_out_samples = 0;
  // Each output's distance from the float model's, over that one's spread about its mean.
  std::vector<std::pair<std::string, double>> errors;
  Figures before;
  Figures after;
  std::vector<std::string> warnings;
};

// The targets are the context's.
Plan plan(const abi::Context& context, const wire::Imported& model, const Request& request);

}  // namespace tenon::quantize
