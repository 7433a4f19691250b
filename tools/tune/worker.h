// Runs a piece of the tuner's work in a child process, which may crash or hang.
#pragma once

#include <limits>
#include <nlohmann/json.hpp>

#include "tenon/serve/isolation.h"
#include "tenon/support/memory_file.h"
#include "tenon/tune/tuner.h"

namespace tenon::tuning {

using Json = nlohmann::json;
using Clock = std::chrono::steady_clock;
using Moment = std::chrono::time_point<Clock, Seconds>;

inline constexpr Seconds kForever{std::numeric_limits<double>::infinity()};

// What every piece of work needs.
struct Workshop {
  const abi::Context& context;
  const Request& request;
  const Listener& listener;
  Moment start = Clock::now();
  // The artifact of the untuned model.
  MemoryFile untuned;

  // For tenon_model_load: of the whole model, or of a sample on one target.
  std::string load_options() const;
  std::string load_options(const std::string& target) const;
};

// Lists and bytes, such as graphs with their weights, go in `data`.
struct Answer {
  Json json;
  abi::Value data;
};

struct Work {
  // For the progress line, before the latest announcement.
  std::string title;
  // It runs in the child.
  std::function<Answer(const serve::Announce&)> run;
  // The longest wait for the next announcement.
  Seconds patience = kForever;
  Moment deadline{kForever};
};

// What became of it. There is neither an answer nor a failure if it was interrupted or out of time.
struct WorkResult {
  std::optional<Answer> answer;
  // What it threw, or how it crashed or hung.
  std::optional<Error> failure;
  std::string last_announcement;
};

WorkResult run_in_child(const Workshop& workshop, const Work& work);

}  // namespace tenon::tuning
