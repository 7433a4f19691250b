// The conformance kit: everything that `tenon plugins check` asks of a plugin.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tenon/abi/runtime_api.h"
#include "tenon/conformance/outcome.h"
#include "tenon/ir/wire.h"

namespace tenon::conformance {

struct SampleModel {
  std::string name;
  // With samples of all its inputs. It is called in a child process.
  std::function<wire::ImportRequest()> request;
};

struct Request {
  // The plugin's folder, as the context lists it.
  std::string folder;
  // Targets of the plugin, as --target spells them. By default each kind, with its defaults.
  std::optional<std::string> targets;
  // Globs over the names of the cases to run; all, if there is none.
  std::vector<std::string> only;
  // Runs each operation once, all in one case.
  bool quick = false;
  // For each case.
  std::chrono::duration<double> timeout{};
  // Replaces the tolerance of every float type.
  std::optional<double> tolerance;
  std::vector<SampleModel> models;
};

struct CaseResult {
  std::string name;
  Outcome outcome;
  double seconds = 0;
};

// Calls `report` as each case ends. No code of the plugin runs in this process, which must not have
// started a thread. Afterwards the context can call none of the plugin's hooks.
std::vector<CaseResult> check_plugin(const abi::Context& context, const Request& request,
                                     const std::function<void(const CaseResult&)>& report);

}  // namespace tenon::conformance
