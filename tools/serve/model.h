// Models for the tools, which run on the context's far side if it has one, and otherwise here.
#pragma once

#include <string>
#include <vector>

#include "tenon/abi/runtime_api.h"
#include "tenon/serve/array.h"
#include "tenon/serve/worker.h"

namespace tenon::serve {

// One of requests.h.
Value ask(const abi::Context& context, const Value& request, const Announce& announce = {});

// Copies share one model.
class Model {
 public:
  // The artifact is a file of this machine's. `options` are those of tenon_model_load.
  Model(abi::Context context, const std::string& artifact, const std::string& options = "{}");

  std::string describe() const;
  std::string attachment(const std::string& name) const;

 private:
  friend class Session;

  abi::Context context_;
  Value handle_;
};

// Measuring goes on until both are reached.
struct Effort {
  int least_runs = 1;
  double seconds = 0;
};

// A run's inputs, and room for its outputs. Any session with the same ports can use them.
struct Buffers {
  Value handle;
};

// Times are taken where the model runs, and leave out the connection.
class Session {
 public:
  explicit Session(const Model& model);

  Buffers make_buffers(const Arrays& inputs);
  // Sets every bit, which is a NaN, so that an element that the next run does not write shows.
  void spoil_outputs(const Buffers& buffers);

  // In the model's order. They may share the buffers' memory, which the next run changes.
  Arrays run(const Buffers& buffers);
  // The JSON of tenon_session_profile.
  std::string profile(const Buffers& buffers);
  // The seconds of one run.
  double time(const Buffers& buffers);
  // Those of each of many, with no pause between them. Each starts with empty caches.
  std::vector<double> time(const Buffers& buffers, Effort effort);

  // For a model with state.
  void rewind(int64_t length);
  void empty_caches();

  // Each session runs on each of its buffers in turn, and all do so at once. No two may share any.
  struct Lane {
    Session& session;
    std::vector<Buffers> buffers;
  };
  static std::vector<std::vector<Arrays>> run_together(const std::vector<Lane>& lanes);

 private:
  Value ask(std::string_view name, std::vector<Value> arguments = {});
  std::vector<double> time_runs(const Buffers& buffers, Effort effort, bool empties_caches);

  abi::Context context_;
  Value handle_;
};

}  // namespace tenon::serve
