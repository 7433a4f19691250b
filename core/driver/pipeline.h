// The compile, from a model to an artifact.
#pragma once

#include <variant>

#include "tenon/driver/artifact_writer.h"
#include "tenon/passes/runner.h"

namespace tenon::driver {

enum class Stage : uint8_t { Import, Passes, Partition, Build, Link, Write };

// Follows a compile. It may change whatever it is given by a reference that is not const.
class Observer {
 public:
  virtual ~Observer() = default;

  // A stage lasts until the next one starts. Only Build has a target.
  virtual void start(Stage /*stage*/, const Target* /*target*/) {}
  virtual void warn(const std::string& /*message*/) {}
  virtual void after_import(wire::Imported& /*model*/) {}
  virtual void before_passes(Graph& /*graph*/, const std::vector<Target>& /*targets*/) {}
  virtual void after_pass(const PassRecord& /*pass*/, const Graph& /*result*/) {}
  virtual void before_build(const Target& /*target*/, wire::BuildOptions& /*options*/) {}
  // For each region that is kept, in order.
  virtual void after_build(const Target& /*target*/, BuiltRegion& /*built*/) {}
  virtual void after_link(const Graph& /*graph*/, Variant& /*variant*/) {}
  // The artifact is written, and has yet to replace what is at its path.
  virtual void before_commit(std::span<const Variant> /*variants*/, int64_t /*bytes*/) {}
};

struct Job {
  std::variant<wire::ImportRequest, wire::Imported> model;
  // The targets of each program in the artifact, in order of preference.
  std::vector<std::vector<Target>> variants;
  std::string artifact;
  // If not null, it can end the compile with TENON_CANCELLED.
  const TenonCancellation* cancellation = nullptr;
};

// Pins and passes are the environment's settings. The artifact is written whole or not at all.
void compile(const Environment& environment, Job job, Observer& observer);

// What the build and candidates hooks are given, before an observer changes it.
wire::BuildOptions build_options(const Environment& environment);

}  // namespace tenon::driver
