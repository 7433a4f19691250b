#include "tenon/driver/target.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "tenon/compile/host.h"
#include "tenon/compile/target_resolver.h"
#include "tenon/compile/target_status.h"
#include "tests/core/driver/fake_machine.h"

namespace tenon::compiler {
namespace {

using namespace driver;

using testing::HasSubstr;

constexpr const char* kHost = "host = 'riscv64-linux-gnu'\n";
constexpr const char* kTables = R"(
[target.npu]
arch = "new"
[target.second]
kind = "npu"
device = 1
[target.boxed]
kind = "acme/board"
device = 3
)";

std::string in_json_strings(std::string text, int depth) {
  for (int i = 0; i < depth; ++i) text = nlohmann::json::array({text}).dump();
  return text;
}

// Made of all that means something to the parser. It may be empty.
std::string awkward_text(std::mt19937& random) {
  static const std::vector<std::string> kPieces{
      " ", "\t", "\n", ",", ",+", ",-",   "'",   "\"",         "\\", "=",      "-",
      "{", "[",  "}",  "a", "1",  "true", "gpu", "acme/board", "é",  "модель", "模型"};
  std::string text;
  for (size_t count = random() % 5; count > 0; --count) text += kPieces[random() % kPieces.size()];
  return text;
}

std::vector<std::string> awkward_list(std::mt19937& random) {
  std::vector<std::string> items(random() % 4);
  for (std::string& item : items) {
    item = awkward_text(random);
    std::erase(item, ',');
    if (item.empty()) item = "+";
  }
  return items;
}

class Targets : public testing::Test {
 protected:
  Targets() {
    machine_.write("plugins/fake/presets/acme/board.toml",
                   "kind = 'gpu'\narch = 'new'\ndevice = 2");
    machine_.write("plugins/fake/presets/acme/typo.toml", "kind = 'gpu'\narc = 'new'");
  }

  // Resolves `text`, or else the first list of the config.
  std::vector<Target> resolve(const std::string& config,
                              const std::optional<std::string>& text = {}) {
    Environment environment(machine_.context(config));
    // Which real plugins have been built must not matter.
    const auto is_real = [](const auto& entry) { return entry.second.plugin != "fake"; };
    std::erase_if(environment.kinds, is_real);
    std::erase_if(environment.unavailable_kinds, is_real);
    TargetResolver resolver(environment);
    resolver.check_tables();
    if (text) return resolver.resolve({{*text, "command line"}});
    return resolver.resolve(environment.settings.variants.front());
  }

  FakeMachine machine_;
};

TEST_F(Targets, EveryFormHasOneCanonicalFormThatParsesBack) {
  // H stands for the host.
  const std::vector<std::pair<std::string, std::string>> cases{
      {"  cpu ", "cpu H"},
      {"gpu", "gpu H -arch=old"},
      {"gpu --half -device=-1", "gpu H -arch=old -device=-1 -half=true"},
      {"gpu -half=0 -arch=old -arch=new", "gpu H -arch=new -half=false"},
      {"cpu -features=+avx2,-fma", "cpu H -features=+avx2,-fma"},
      {"cpu -features='+avx2,+fma'", "cpu H -features=+avx2,+fma"},
      {"cpu -features=", "cpu H -features="},
      {"cpu -features=a,b,gpu", "cpu H -features='a,b', gpu H -arch=old"},
      {"cpu -features='a,gpu'", "cpu H -features='a,gpu'"},
      {"gpu -arch=new,cpu", "gpu H -arch=new, cpu H"},
      {"gpu -arch=new, cpu -features=+a,+b,library",
       "gpu H -arch=new, cpu H -features=+a,+b, library H"},
      {R"(cpu -model="it's \"x\", \\")", R"(cpu H -model='it\'s "x", \\')"},
      {R"({"kind": "gpu", "half": true, "device": 1})", "gpu H -arch=old -device=1 -half=true"},
      {R"({"kind": "cpu", "model": "}\"", "features": ["+a"]},gpu)",
       R"(cpu H -features=+a -model='}"', gpu H -arch=old)"},
      {R"(gpu -arch=new,{"kind": "cpu"})", "gpu H -arch=new, cpu H"},
      {R"(["gpu, library", {"kind": "cpu"}])", "gpu H -arch=old, library H, cpu H"},
      {R"({"cpu": ["library", "cpu"], "gpu": {"kind": "gpu"}})",
       "gpu H -arch=old, library H, cpu H"},
      {"acme/board", "gpu H -arch=new -device=2"},
      {"acme/board -device=0", "gpu H -arch=new -device=0"},
      {"gpu, gpu -name=other", "gpu H -arch=old, gpu -name=other H -arch=old"},
      {"npu, second", "npu H -arch=new, npu -name=second H -arch=old -device=1"},
      {in_json_strings("cpu", 8), "cpu H"},
      {"cpu -host=riscv64-pc-unknown-linux-gnu", "cpu H"},
      {"npu -arch=old", "npu H -arch=old"},
      {"boxed -half", "gpu -name=boxed H -arch=new -device=3 -half=true"},
  };
  for (auto [text, canonical] : cases) {
    SCOPED_TRACE(text);
    for (size_t at = 0; (at = canonical.find('H')) != std::string::npos;) {
      canonical.replace(at, 1, "-host=riscv64-linux-gnu");
    }
    const std::vector<Target> targets = resolve(std::string(kHost) + kTables, text);
    EXPECT_EQ(to_string(targets), canonical);
    EXPECT_TRUE(resolve(kTables, canonical) == targets);
    EXPECT_TRUE(resolve("", canonical) == targets);
  }
}

TEST_F(Targets, RandomTargetsPrintAndParseBack) {
  const Environment environment(machine_.context(""));
  TargetResolver resolver(environment);
  for (unsigned seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    const std::string model = awkward_text(random);
    const std::vector<std::string> features = awkward_list(random);
    const int64_t device = static_cast<int64_t>(random() % 2001) - 1000;
    const nlohmann::json on_host{{"kind", "cpu"},
                                 {"name", awkward_text(random) + '0'},
                                 {"model", model},
                                 {"features", features}};
    const nlohmann::json on_device{{"kind", "gpu"},
                                   {"name", '#' + awkward_text(random) + '#'},
                                   {"device", device},
                                   {"half", random() % 2 == 0},
                                   {"refuses", awkward_list(random)}};
    const std::string given = nlohmann::json::array({on_host, on_device, "library"}).dump();
    SCOPED_TRACE(given);

    const std::vector<Target> targets = resolver.resolve({Located{given}});
    ASSERT_EQ(targets.size(), 3);
    EXPECT_EQ(targets[0].get<std::string>("model", "absent"), model);
    EXPECT_EQ(targets[0].get<std::vector<std::string>>("features", {"absent"}), features);
    EXPECT_EQ(targets[1].get<int64_t>("device"), device);
    ASSERT_TRUE(resolver.resolve({Located{to_string(targets)}}) == targets) << to_string(targets);
  }
}

TEST_F(Targets, TheConfigListsStringsAndObjects) {
  EXPECT_EQ(
      to_string(resolve("targets = [{kind = 'gpu', device = 1}, 'library, cpu -triple=a-b']")),
      "gpu -host=a-b -arch=old -device=1, library -host=a-b, cpu -host=a-b -triple=a-b");
}

TEST_F(Targets, ADeviceTakesTheGivenHostOrTheDefault) {
  EXPECT_EQ(resolve("", "gpu")[0].host, settle_host({}));
  EXPECT_EQ(resolve(kHost, "gpu")[0].host, "riscv64-linux-gnu");
  EXPECT_EQ(resolve("", "gpu, cpu -triple=aarch64-unknown-linux-gnu")[0].host, "aarch64-linux-gnu");
  EXPECT_EQ(resolve("", R"({"gpu": "gpu", "host": "arm64-linux-gnu"})")[0].host,
            "aarch64-linux-gnu");
  EXPECT_EQ(resolve("host = 'amd64-linux-gnu'", "cpu -triple=x86_64-pc-linux-gnu")[0].host,
            "x86_64-linux-gnu");
}

TEST_F(Targets, MistakesNameTheCauseAndTheFix) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "no target is listed"},
      {"cpu,", "a comma has no target"},
      {"-model=x", "options must follow the name"},
      {"cpu gpu", "expected a comma or an option -KEY=VALUE before 'gpu'"},
      {"cpu -model='x", "a quote is not closed"},
      {R"({"kind": "cpu")", "not valid JSON"},
      {std::string(100000, '['), "nests too deeply"},
      {in_json_strings("cpu", 9), "nests too deeply"},
      {"[1]", "neither a string nor an object"},
      {R"({"kind": 1})", "'kind' must be a string"},
      {R"({"device": 1})", "lacks the key 'kind'"},
      {R"({"kind": "gpu", "device": 1.5})", "not 1.5"},
      {R"({"kind": "gpu", "device": 18446744073709551615})", "must be an integer"},
      {R"({"kind": "cpu", "features": ["a,b"]})", "may not be empty or hold a comma"},
      {R"({"npu": "gpu"})", "runs on the device 'gpu', but is listed under 'npu'"},
      {R"({"host": "x86_64-linux-gnu"})", "a host but no target"},
      {"libary", "unknown target 'libary'; did you mean 'library'?\nInstalled targets: cpu, gpu"},
      {"acme/bord", "did you mean 'acme/board'?"},
      {"acme/../acme/board", "unknown target"},
      {"gpu -arch=new,libary", "unknown target 'libary' after -arch"},
      {"gpu -devise=1", "gpu has no attribute 'devise'; did you mean 'device'?"},
      {"acme/typo", "typo.toml:2:1: the target gpu has no attribute 'arc'; did you mean 'arch'?"},
      {"gpu -device=1x", "must be an integer, not '1x'"},
      {"gpu -half=maybe", "must be true or false"},
      {"gpu -arch", "must be a string"},
      {"gpu -arch=neww", "must be one of old, new, not 'neww'; did you mean 'new'?"},
      {"gpu, cpu, gpu", "'gpu' is listed twice"},
      {"gpu, acme/board", "'gpu' is listed twice"},
      {"gpu -host=linux", "not a triple"},
      {"gpu -host=a-b, cpu -triple=c-d",
       "two hosts disagree: a-b (-host of gpu) and c-d (-triple of cpu)"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(error_of([&] { resolve("", text); }),
                testing::Pair(TENON_FAILED, HasSubstr(message)));
  }
}

TEST_F(Targets, MistakesInTheConfigGiveTheirPlace) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"\ntargets = ['cpu', 'libary']", "tenon.toml:2:19: unknown target 'libary'"},
      {"targets = ['cpu']\n[target.gpu]\ndevise = 1", "tenon.toml:3:"},
      {"targets = ['cpu']\n[target.libary]\nmodel = 'x'", "did you mean 'library'?"},
      {"targets = ['mine']\n[target.mine]\nkind = 'xyzzy'", "tenon.toml:3:"},
      {"host = 'a-b'\ntargets = ['cpu -triple=c-d']", "tenon.toml:1:"},
      {"host = 'a-b'\ntargets = ['']", "a host is given, but no target"},
  };
  for (const auto& [config, message] : cases) {
    EXPECT_THAT(error_of([&] { resolve(config); }),
                testing::Pair(TENON_FAILED, HasSubstr(message)));
  }
}

TEST_F(Targets, ATableForAPluginThatIsNotInstalledDoesNoHarm) {
  EXPECT_EQ(resolve("[target.metal]\nx = 1\n[target.vendors-own]\nx = 1", "cpu").size(), 1);
}

TEST_F(Targets, WhatThisMachineLacksIsUnavailable) {
  EXPECT_THAT(error_of([&] { resolve("", "cpu -model=x,metal"); }),
              testing::Pair(TENON_UNAVAILABLE, HasSubstr("tenon-plugin-metal")));
  EXPECT_THAT(error_of([&] { resolve("plugins.disable = ['fake']", "cpu"); }),
              testing::Pair(TENON_UNAVAILABLE, HasSubstr("disable")));
}

TEST_F(Targets, ShippedPresetsAreReadable) {
  const std::map<std::string, std::string> presets =
      find_presets(Environment(machine_.context("")));
  ASSERT_TRUE(presets.contains("nvidia/h100"));
  for (const auto& [name, path] : presets) EXPECT_FALSE(read_preset(path).options.empty()) << name;
}

TEST_F(Targets, StatusSaysWhatEachCanDoHere) {
  std::map<std::string, TargetStatus> statuses;
  for (const TargetStatus& status : target_statuses(machine_.context(kTables)))
    statuses[status.name] = status;
  EXPECT_THAT(statuses["second"],
              testing::FieldsAre("second", "npu", "fake", true, true, "a fake device", ""));
  EXPECT_THAT(statuses["missing"], testing::FieldsAre("missing", "missing", "fake", false, false,
                                                      "", HasSubstr("fake-codegen")));
}

}  // namespace
}  // namespace tenon::compiler
