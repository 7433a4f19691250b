// Searches the parameters of a model's kernels on the real device: `tenon tune`.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tenon/compile/compile.h"
#include "tenon/verify/comparison.h"

namespace tenon::tuning {

using Seconds = std::chrono::duration<double>;

struct Request {
  // Inputs that its samples lack are made up.
  wire::ImportRequest model;
  // Its dumps and report are of the untuned model. The records of its tuning file are copied to
  // `file`.
  compiler::CompileOptions compile;
  // As tenon_model_load takes them.
  std::optional<int> variant;
  std::map<std::string, std::string> devices;

  // The tuning file, which is kept up to date. The search goes on from what it holds.
  std::string file;
  // For everything, though the first and the last compile and run of the model are never cut short.
  Seconds budget{};
  // A candidate has hung if one of its stages takes this much longer than is usual.
  Seconds timeout{};
  // Between the outputs of the tuned model and the untuned one.
  driver::Tolerance tolerance;
};

struct Listener {
  // What is going on, several times a second.
  std::function<void(const std::string&)> progress;
  // A record that was found, and a candidate or a problem that was given up.
  std::function<void(const std::string&)> news;
  std::function<void(const std::string&)> warning;
  // Asked as often. True ends the search at once.
  std::function<bool()> is_interrupted;
};

struct ProblemResult {
  std::string target;
  std::string name;
  // Of the untuned model's time, in the nodes that pose it.
  double share = 0;
  // Beside the default, and in all runs.
  size_t tried = 0;
  size_t candidates = 0;
  // If it has a record.
  std::optional<double> speedup;
};

struct Result {
  // Of the untuned model.
  compiler::Summary summary;
  // Hottest first.
  std::vector<ProblemResult> problems;
  // In this run.
  size_t tried = 0;
  // The time of the model's steps, if it was measured with the records.
  struct ModelTimes {
    Seconds untuned{};
    Seconds tuned{};
  };
  std::optional<ModelTimes> times;
};

// Plugins run in child processes only, so this one must not have started a thread or opened a
// device.
Result tune(const abi::Context& context, const Request& request, const Listener& listener);

}  // namespace tenon::tuning
