#include "tenon/conformance/kit.h"

#include <fnmatch.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "tenon/compile/target_resolver.h"
#include "tenon/conformance/forms.h"
#include "tenon/conformance/hook_coverage.h"
#include "tenon/conformance/manifest_check.h"
#include "tenon/conformance/model_checks.h"
#include "tenon/conformance/operation_checks.h"
#include "tenon/driver/buffer_assignment.h"
#include "tenon/serve/model.h"
#include "tenon/serve/requests.h"

namespace tenon::conformance {
namespace {

using serve::ask;
using serve::message;
using serve::text;

constexpr const char* kRuntime = "runtime";

// A fault that hangs one case is likely to hang most.
constexpr int kMostHangs = 3;

// For what may be missing from this machine through no fault of the plugin.
Check unless_unavailable(const std::function<std::string()>& attempt) {
  return [attempt](const Announce&) -> Outcome {
    try {
      return {Verdict::Passed, attempt()};
    } catch (const Error& error) {
      if (error.status() != TENON_UNAVAILABLE) throw;
      return {Verdict::Unavailable, error.what()};
    }
  };
}

class Kit {
 public:
  Kit(const abi::Context& context, const Request& request,
      const std::function<void(const CaseResult&)>& report)
      : context_(context), request_(request), report_(report) {}

  std::vector<CaseResult> run() && {
    const nlohmann::json plugins = nlohmann::json::parse(context_.plugins());
    const auto plugin = std::ranges::find_if(
        plugins, [&](const nlohmann::json& each) { return each.at("folder") == request_.folder; });
    if (plugin == plugins.end()) bug("no plugin was found in {}", request_.folder);

    const nlohmann::json whole = with_the_far_runtime(*plugin);
    require("manifest", [&](const Announce&) { return check_manifest(whole); });
    if (plugin->at("available") == false) return std::move(results_);
    for (const auto& library : plugin->at("libraries").items()) check_library(whole, library.key());
    const HookCoverage coverage(context_, *plugin);
    for (const std::string& hook : operators_) {
      run_case(hook, [&](const Announce& announce) {
        return check_definition(context_, hook, announce);
      });
    }
    const std::vector<driver::Target> targets = targets_of(*plugin);
    for (const driver::Target& target : targets) check_target(target);
    if (targets.empty()) check_models("", nullptr);
    if (request_.only.empty()) list_unreached(coverage);
    const auto was_wanted = [&](const CaseResult& result) {
      return is_wanted(result.name) || result.outcome.verdict != Verdict::Passed;
    };
    if (std::ranges::none_of(results_, was_wanted)) {
      fail("no case matches --only; a run without it shows their names");
    }
    return std::move(results_);
  }

 private:
  // Where models run on another machine, so does the library that runs them.
  nlohmann::json with_the_far_runtime(nlohmann::json plugin) {
    if (context_.far_side() == nullptr || !plugin.at("libraries").contains(kRuntime)) return plugin;
    const auto listed = nlohmann::json::parse(ask(context_, message("plugins")).as_bytes());
    const auto found = std::ranges::find_if(listed, [&](const nlohmann::json& each) {
      return each.at("name") == plugin.at("name") && each.at("available") == true;
    });
    if (found == listed.end() || found->at("version") != plugin.at("version")) {
      unavailable("the far side lacks version {} of the plugin {}; install its runtime half there",
                  plugin.at("version").get<std::string>(), plugin.at("name").get<std::string>());
    }
    plugin["libraries"][kRuntime] = found->at("libraries").at(kRuntime);
    for (const auto& [name, hook] : found->at("hooks").items()) {
      if (hook.at("library") != kRuntime) continue;
      plugin["hooks"][name] = hook;
      far_hooks_.insert(name);
    }
    return plugin;
  }

  void check_library(const nlohmann::json& plugin, const std::string& role) {
    const auto request = [&](const char* name) -> Check {
      const abi::Value asked = message(name, {text(plugin.dump()), text(role)});
      if (role == kRuntime) return asking(asked);
      return [this, asked](const Announce& announce) {
        announce(serve::activity_of(asked));
        serve::execute(context_, asked, announce);
        return Outcome();
      };
    };
    if (require("symbols/" + role, request("check-symbols")) != Verdict::Passed) return;
    note_operators(plugin, role);
    run_case("exports/" + role, request("check-exports"));
  }

  // A check that is made where models run.
  Check asking(const abi::Value& request) const {
    return [this, request](const Announce& announce) {
      announce(serve::activity_of(request));
      ask(context_, request, announce);
      return Outcome();
    };
  }

  void check_runtime_half(const driver::Target& target) {
    const MemoryLimits limits = driver::memory_limits(target);
    const std::vector arguments{wire::encode(target), text(target.device),
                                abi::Value::integer(limits.sliceable ? limits.alignment : 0)};
    run_case(target.name + "/loader", asking(message("check-loader", arguments)));
    if (target.is_on_host()) return;
    run_case(target.name + "/device", asking(message("check-device", arguments)));
  }

  std::vector<driver::Target> targets_of(const nlohmann::json& plugin) const {
    const driver::Environment environment(context_);
    compiler::TargetResolver resolver(environment);
    std::vector<driver::Target> targets;
    if (request_.targets) {
      targets = resolver.resolve({{*request_.targets, "--target"}});
    } else {
      for (const auto& kind : plugin.at("targets").items()) {
        targets.push_back(resolver.resolve_name(kind.key()));
      }
    }
    for (const driver::Target& target : targets) {
      if (plugin.at("name") == target.plugin) continue;
      fail("the target {} belongs to the plugin {}, not to this one", target.name, target.plugin);
    }
    return targets;
  }

  void note_operators(const nlohmann::json& plugin, const std::string& role) {
    for (const auto& [name, hook] : plugin.at("hooks").items()) {
      if (name.starts_with("op.") && hook.at("library") == role && hook.at("available") == true) {
        operators_.push_back(name);
      }
    }
  }

  void check_models(const std::string& group, const driver::Target* target) {
    for (const SampleModel& model : request_.models) {
      run_case(group + "model/" + model.name, [&](const Announce& announce) {
        announce("reading the model");
        return check_model(context_, target, model.request(), request_.tolerance, announce);
      });
    }
  }

  void list_unreached(const HookCoverage& coverage) {
    for (const std::string& hook : coverage.unreached()) {
      // Only `--remote` asks for the native attributes, and only `--export` for a script.
      const bool is_for_a_flag =
          hook.starts_with("runtime.native.") || hook.starts_with("codegen.script.");
      if (far_hooks_.contains(hook) || is_for_a_flag) continue;
      record({"unreached/" + hook, {Verdict::Skipped, "no case reached this hook"}});
    }
  }

  void check_target(const driver::Target& target) {
    const std::string group = target.name + '/';
    const Verdict compiles = require(group + "compiler", unless_unavailable([&] {
                                       context_.call("codegen.claim." + target.kind,
                                                     {wire::encode(target), wire::encode(Graph())});
                                       return "";
                                     }));
    const Verdict opens =
        require(group + "open", unless_unavailable([&] { return probe(context_, target); }));

    const Subject subject{context_, target, request_.tolerance, opens == Verdict::Passed};
    const auto add = [&](const char* name, Outcome (*check)(const Subject&, const Announce&)) {
      run_case(group + name, [&](const Announce& announce) { return check(subject, announce); });
    };
    if (subject.can_run) check_runtime_half(target);
    if (compiles != Verdict::Passed) return;

    const size_t first = results_.size();
    if (request_.quick) {
      add("operations", check_each_operation_once);
    } else {
      for (const Form& form : all_forms()) {
        run_case(group + form.name(),
                 [&](const Announce& announce) { return check_form(subject, form, announce); });
      }
      add("bad-index", check_bad_index);
      add("loop", check_loop);
      add("sessions", check_sessions);
      add("repeatable", check_repeatable);
      const driver::Environment environment(context_);
      const auto has = [&](const std::string& hook) {
        return !environment.why_unavailable("codegen." + hook + '.' + target.kind);
      };
      if (has("emit")) add("as-base", check_as_base);
      if (has("candidates")) add("tuning", check_tuning);
      if (has("export")) add("export", check_export);
    }
    for (const std::string& hook : operators_) {
      run_case(group + hook,
               [&](const Announce& announce) { return check_operator(subject, hook, announce); });
    }
    if (subject.can_run) check_models(group, &target);
    const bool claims_nothing = std::ranges::all_of(
        std::span(results_).subspan(first),
        [](const CaseResult& result) { return result.outcome.verdict == Verdict::Skipped; });
    if (claims_nothing && request_.only.empty() && hangs_ < kMostHangs) {
      record({group + "claims", {Verdict::Failed, "it claims no sample, so nothing was checked"}});
    }
  }

  bool is_wanted(const std::string& name) const {
    return request_.only.empty() ||
           std::ranges::any_of(request_.only, [&](const std::string& glob) {
             return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
           });
  }

  void run_case(const std::string& name, const Check& check) {
    if (is_wanted(name)) require(name, check);
  }

  // A case that later ones depend on, and which therefore runs even if it was not asked for.
  Verdict require(const std::string& name, const Check& check) {
    if (hangs_ == kMostHangs) {
      return record({name, {Verdict::Skipped, fmt::format("{} cases have hung", kMostHangs)}});
    }
    const auto start = std::chrono::steady_clock::now();
    Outcome outcome = serve::run_isolated(context_, check, request_.timeout);
    if (outcome.timed_out) ++hangs_;
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    return record({name, std::move(outcome), time.count()});
  }

  Verdict record(CaseResult result) {
    report_(result);
    return results_.emplace_back(std::move(result)).outcome.verdict;
  }

  const abi::Context& context_;
  const Request& request_;
  const std::function<void(const CaseResult&)>& report_;
  std::vector<CaseResult> results_;
  // The `op.` hooks of the libraries that load.
  std::vector<std::string> operators_;
  // Those that run on another machine, where no call is noted.
  std::set<std::string> far_hooks_;
  int hangs_ = 0;
};

}  // namespace

std::vector<CaseResult> check_plugin(const abi::Context& context, const Request& request,
                                     const std::function<void(const CaseResult&)>& report) {
  return Kit(context, request, report).run();
}

}  // namespace tenon::conformance
