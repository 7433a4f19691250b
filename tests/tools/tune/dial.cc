// A vendor's target with one template, whose speed and faults the tests choose. It appends the size
// and the setting of each kernel that it builds to the file `builds`.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "tenon/sdk/claims.h"
#include "tenon/sdk/host_loader.h"
#include "tenon/sdk/tuning.h"

namespace dial {
namespace {

using namespace tenon;

constexpr int64_t kStandardEffort = 100;
// Those "in-model" show only in a region with several outputs. The last two signal the tuner, once.
constexpr auto kQuirks =
    std::to_array<std::string_view>({"none", "refusal", "wrong", "idle", "crash", "hang",
                                     "slow-in-model", "wrong-in-model", "interrupt", "kill"});

struct Setting {
  // How many times over the work is done.
  int64_t effort = kStandardEffort;
  int64_t quirk = 0;
};

constexpr auto kParameters = std::to_array<sdk::Parameter<Setting>>({
    {"effort", [](const Setting& setting) { return setting.effort; }},
    {"quirk", [](const Setting& setting) { return setting.quirk; }},
});

std::vector<Setting> settings_of(const wire::Target& target) {
  std::vector<Setting> settings;
  for (const std::string& word : target.get<std::vector<std::string>>("candidates")) {
    const auto* quirk = std::ranges::find(kQuirks, word);
    settings.push_back(quirk == kQuirks.end() ? Setting{std::stoi(word)}
                                              : Setting{1, quirk - kQuirks.begin()});
  }
  return settings;
}

Setting choose(const wire::Target& target, const Graph& region, const Node& node,
               sdk::Tuning& tuning) {
  return tuning.choose(
      {region, node, "negate " + sdk::describe_sizes(node.type.shape)}, Setting(),
      [&] { return settings_of(target); }, kParameters);
}

Program build(const wire::Target& target, const Graph& region, const wire::BuildOptions& options) {
  using Role = Program::Buffer::Role;
  sdk::Tuning tuning(sdk::Tuning::Purpose::Build, "", options);
  Program program{.payload = region.outputs().size() > 1 ? "model" : "sample"};
  for (NodeId id = 0; id < region.size(); ++id) {
    program.buffers.push_back({Role::Temporary, 0, region[id].type.bytes()});
  }
  const auto add_ports = [&](Role role, const std::vector<Graph::Port>& ports) {
    for (size_t i = 0; i < ports.size(); ++i) {
      program.buffers[ports[i].node] = {role, i, region[ports[i].node].type.bytes()};
    }
  };
  add_ports(Role::Input, region.inputs());
  add_ports(Role::Output, region.outputs());
  for (NodeId id = 0; id < region.size(); ++id) {
    const Node& node = region[id];
    if (node.op != Op::Neg) continue;
    const auto [effort, quirk] = choose(target, region, node, tuning);
    std::ofstream("builds", std::ios::app)
        << fmt::format("{} {} {}\n", sdk::describe_sizes(node.type.shape), effort, kQuirks[quirk]);
    if (kQuirks[quirk] == "refusal") fail("the dial is stuck");
    program.steps.push_back({.arguments = {{node.operands[0], false}, {id, true}},
                             .scalars = {element_count(node.type.shape), effort, quirk},
                             .origin = node.origin});
  }
  program.records = tuning.record_use();
  return program;
}

struct Module {
  explicit Module(std::string_view payload) : is_in_model(payload == "model") {}

  void launch(const TenonLaunch& launch) const {
    const std::string_view quirk = kQuirks[launch.scalars[2]];
    if (quirk == "idle") return;
    if (quirk == "crash") {
      std::signal(SIGSEGV, SIG_DFL);  // A sanitizer's handler would end in another signal.
      std::raise(SIGSEGV);
    }
    const bool signals =
        (quirk == "interrupt" || quirk == "kill") && std::filesystem::create_directory("signalled");
    if (signals) kill(getppid(), quirk == "kill" ? SIGKILL : SIGINT);
    if (signals || quirk == "hang") pause();

    const auto address = [&](size_t i) {
      return static_cast<float*>(launch.buffers[i].memory) +
             (launch.buffers[i].offset / sizeof(float));
    };
    const float* from = address(0);
    float* to = address(1);
    const bool is_slow = is_in_model && quirk == "slow-in-model";
    for (int64_t pass = 0; pass < (is_slow ? 5 * kStandardEffort : launch.scalars[1]); ++pass) {
      for (int64_t i = 0; i < launch.scalars[0]; ++i) to[i] = -from[i];
    }
    if (quirk == "wrong" || (is_in_model && quirk == "wrong-in-model")) to[1] += 0.01F;
  }

  bool is_in_model;
};

}  // namespace
}  // namespace dial

namespace sdk = tenon::sdk;
namespace wire = tenon::wire;

TENON_HOOK(dial_claim) {
  const auto objection = [](const tenon::Node& node) -> std::optional<std::string> {
    if (node.op == tenon::Op::Neg && node.type.dtype == tenon::DType::F32) return std::nullopt;
    return "it only negates float32";
  };
  return wire::encode(sdk::claim_each(wire::decode_graph(arguments[1]), objection));
}

TENON_HOOK(dial_build) {
  return wire::encode(dial::build(wire::decode_target(arguments[0]),
                                  wire::decode_graph(arguments[1]),
                                  wire::decode_build_options(arguments[2])));
}

TENON_HOOK(dial_candidates) {
  const tenon::Graph region = wire::decode_graph(arguments[1]);
  sdk::Tuning tuning(sdk::Tuning::Purpose::ListCandidates, "",
                     wire::decode_build_options(arguments[2]));
  for (tenon::NodeId id = 0; id < region.size(); ++id) {
    if (region[id].op != tenon::Op::Neg) continue;
    dial::choose(wire::decode_target(arguments[0]), region, region[id], tuning);
  }
  return wire::encode(tuning.problems());
}

TENON_HOOK(dial_load) { return tenon::abi::Value::pointer(&sdk::kHostLoader<dial::Module>); }
