#include <dlfcn.h>

#include "tests/core/runtime/sandbox.h"

namespace tenon::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kUserFile = "home/.config/tenon/tenon.toml";

class Config : public Sandbox {
 protected:
  // As the command does.
  static Json load(Json options = Json::object()) {
    options["search"] = ".";
    return Json::parse(abi::Context(options.dump()).config());
  }
  // What is wrong with a file, from its line number on.
  std::string fault(std::string_view contents) const {
    const std::string path = write("work/tenon.toml", contents);
    const std::string message = refusal([] { load(); });
    return message.starts_with(path + ":") ? message.substr(path.size() + 1) : message;
  }
};

TEST_F(Config, DefaultsComeFromTheShippedFile) {
  const Json config = load();
  EXPECT_EQ(config["settings"]["targets"], Json::array({"llvm"}));
  EXPECT_EQ(config["settings"]["passes"]["opt-level"], 2);
  EXPECT_THAT(config["origins"]["/targets/0"].get<std::string>(),
              StartsWith(config["data_dir"].get<std::string>() + "/tenon.toml:"));
  EXPECT_EQ(config["warnings"], Json::array());
}

TEST_F(Config, EachLayerWinsOverThoseBeforeIt) {
  const auto expect = [&](const Json& config, const char* target, const std::string& origin) {
    EXPECT_EQ(config["settings"]["targets"], Json::array({target}));
    EXPECT_EQ(config["origins"]["/targets/0"], origin);
  };
  std::string path = write(kUserFile, "targets = ['home']");
  expect(load(), "home", path + ":1:12");
  path = write("xdg/tenon/tenon.toml", "targets = ['xdg']");
  set("XDG_CONFIG_HOME", root() + "/xdg");
  expect(load(), "xdg", path + ":1:12");
  path = write("work/tenon.toml", "\ntargets = 'found'");
  expect(load(), "found", path + ":2:1");
  path = write("variable.toml", "targets = ['variable']");
  set("TENON_CONFIG", path);
  expect(load(), "variable", path + ":1:12");
  path = write("work/option.toml", "targets = ['option']");
  expect(load({{"config", "option.toml"}}), "option", path + ":1:12");
  set("TENON_TARGET", "a, b");
  expect(load({{"config", path}}), "a, b", "TENON_TARGET");
  expect(load({{"settings", {{"targets", {"flag"}}}}}), "flag", "command line");
}

TEST_F(Config, AMovedInstallationReadsItsOwnFiles) {
  if (!std::string_view(CONFIG_FOLDER).starts_with(PREFIX)) {
    GTEST_SKIP() << "this build's sysconfdir is outside its prefix";
  }
  const std::string library = write(LIBRARY_FOLDER "/libmoved.so", "");
  std::filesystem::copy(RUNTIME_LIBRARY, library,
                        std::filesystem::copy_options::overwrite_existing);
  write(DATA_FOLDER "/tenon/tenon.toml", "targets = ['shipped']\nhost = 'shipped'");
  write(CONFIG_FOLDER "/tenon/tenon.toml", "host = 'system'\nruntime.threads = 1");
  write(CONFIG_FOLDER "/tenon/conf.d/20.toml", "runtime.threads = 20\npasses.opt-level = 0");
  write(CONFIG_FOLDER "/tenon/conf.d/10.toml", "runtime.threads = 10");
  write(CONFIG_FOLDER "/tenon/conf.d/30.toml.bak", "runtime.threads = 30");
  write(kUserFile, "passes.opt-level = 1");

  void* moved = dlopen(library.c_str(), RTLD_NOW);
  ASSERT_NE(moved, nullptr) << dlerror();
  const auto twin = [&]<typename Function>(Function*, const char* name) {
    return reinterpret_cast<Function*>(dlsym(moved, name));
  };
  TenonContext* context = nullptr;
  abi::perform(twin(tenon_context_create, "tenon_context_create"), nullptr, &context);
  const abi::Value config =
      abi::invoke(twin(tenon_context_config, "tenon_context_config"), context);
  twin(tenon_context_destroy, "tenon_context_destroy")(context);
  EXPECT_EQ(Json::parse(config.as_bytes())["settings"], Json::parse(R"({"targets": ["shipped"],
      "host": "system", "runtime": {"threads": 20}, "passes": {"opt-level": 1}})"));
}

TEST_F(Config, ANamedFileReplacesTheOneInTheWorkingDirectory) {
  write("work/tenon.toml", "host = 'found'");
  EXPECT_FALSE(load({{"config", "/dev/null"}})["settings"].contains("host"));
  EXPECT_THAT(refusal([] { load({{"config", "absent.toml"}}); }),
              HasSubstr("absent.toml': No such file"));
  EXPECT_THAT(refusal([] { load({{"config", "."}}); }), HasSubstr("Is a directory"));
}

TEST_F(Config, TablesMergeAndArraysReplace) {
  const std::string user = write(kUserFile, R"(passes.disable = ["a", "b"]
[target.gpu]
arch = "old"
device = 1
[[pin]]
nodes = "*"
target = "gpu")");
  const std::string project = write("work/tenon.toml", R"(passes.disable = ["c"]
pin = [{ ops = ["Softmax"], target = "cpu" }]
[target.gpu]
  arch = "new")");
  const Json config = load();
  EXPECT_EQ(config["settings"]["target"], Json::parse(R"({"gpu": {"arch": "new", "device": 1}})"));
  EXPECT_EQ(config["settings"]["passes"]["disable"], Json::array({"c"}));
  EXPECT_EQ(config["settings"]["pin"], Json::parse(R"([{"ops": ["Softmax"], "target": "cpu"}])"));
  EXPECT_EQ(config["origins"]["/target/gpu/device"], user + ":4:1");
  EXPECT_FALSE(config["origins"].contains("/passes/disable/1"));
  EXPECT_FALSE(config["origins"].contains("/pin/0/nodes"));
  const auto entries = config["entries"].get<std::vector<Json>>();
  EXPECT_THAT(entries,
              testing::Contains(Json{
                  {"key", "target.gpu.arch"}, {"value", "\"new\""}, {"origin", project + ":4:3"}}));
  EXPECT_THAT(entries, testing::Contains(Json{{"key", "pin[0].ops"},
                                              {"value", "[\"Softmax\"]"},
                                              {"origin", project + ":2:10"}}));
}

TEST_F(Config, TargetsAndVariantsReplaceEachOther) {
  write("work/tenon.toml", "variants = [['a', {kind = 'b'}], 'c']");
  EXPECT_FALSE(load()["settings"].contains("targets"));
  EXPECT_EQ(load()["settings"]["variants"], Json::parse(R"([["a", {"kind": "b"}], ["c"]])"));
  set("TENON_TARGET", "d");
  EXPECT_FALSE(load()["settings"].contains("variants"));
}

TEST_F(Config, PluginPathsAddUpAndAreRelativeToTheirFile) {
  const std::string user = write(kUserFile, "plugins.path = ['mine']");
  const Json config = load({{"config", write("project/a.toml", "plugins.path = ['../v', '/w']")}});
  EXPECT_EQ(config["settings"]["plugins"]["path"],
            Json::array({root() + "/v", "/w", root() + "/home/.config/tenon/mine"}));
  EXPECT_EQ(config["origins"]["/plugins/path/2"], user + ":1:17");
}

TEST_F(Config, AFileThatWasOnlyFoundChoosesNoCode) {
  const std::string path =
      write("work/tenon.toml", "host = 'h'\nplugins.path = ['p']\ncache-dir = 'c'");
  const Json found = load();
  EXPECT_EQ(found["settings"]["host"], "h");
  EXPECT_EQ(found["settings"]["plugins"]["path"], Json::array());
  EXPECT_FALSE(found["settings"].contains("cache-dir"));
  ASSERT_EQ(found["warnings"].size(), 2);
  EXPECT_THAT(found["warnings"][0].get<std::string>(),
              StartsWith(path + ":2:9: 'plugins.path' is ignored"));

  const Json named = load({{"config", "tenon.toml"}});
  EXPECT_EQ(named["settings"]["plugins"]["path"], Json::array({root() + "/work/p"}));
  EXPECT_EQ(named["warnings"], Json::array());
  set("TENON_CACHE_DIR", "cache");
  EXPECT_EQ(load()["settings"]["cache-dir"], root() + "/work/cache");
}

TEST_F(Config, AnApplicationDoesNotReadTheWorkingDirectory) {
  write("work/tenon.toml", "name = 'the file of another tool'");
  const Json config = Json::parse(abi::Context().config());
  EXPECT_THAT(config["files"].dump(), testing::Not(HasSubstr("/work/tenon.toml")));
}

TEST_F(Config, AFoundFileMayOnlyLowerTheBoundOfTheCache) {
  write(kUserFile, "cache-megabytes = 10");
  write("work/tenon.toml", "cache-megabytes = 11");
  EXPECT_EQ(load()["settings"]["cache-megabytes"], 10);
  write("work/tenon.toml", "cache-megabytes = 0");
  EXPECT_EQ(load()["settings"]["cache-megabytes"], 0);
}

TEST_F(Config, AFoundFileSetsOnlyAttributesThatNameNoCode) {
  write("plugins/chip/plugin.toml", R"([plugin]
name = "chip"
abi = "1.0"
ir = 1
[target.chip]
device = "cpu"
[target.chip.attributes]
firmware = { type = "string", path = true, when = "load" }
flags = { type = "list", code = true }
features = { type = "list", code = false }
lanes = { type = "int" }
undeclared = { type = "string" })");
  set("TENON_PLUGIN_PATH", root() + "/plugins");
  write("work/planted", "");
  const auto is_taken = [&](const std::string& table, const std::string& line) {
    write("work/tenon.toml", "[target." + table + "]\n" + line);
    const Json config = load();
    const bool is_set =
        config["settings"]["target"][table].contains(line.substr(0, line.find(' ')));
    EXPECT_EQ(config["warnings"].empty(), is_set);
    return is_set;
  };
  for (const char* table : {"chip", "named-by-an-artifact"}) {
    for (const char* line : {"features = ['-a/b']", "lanes = 4", "undeclared = 'Card 8.6'"}) {
      EXPECT_TRUE(is_taken(table, line)) << line;
    }
    for (const char* line :
         {"firmware = 'a'", "flags = ['a']", "undeclared = 'sub/tool'", "undeclared = 'a -fplugin'",
          "undeclared = 'planted'", "undeclared = 'sh'", "undeclared = '@file'"}) {
      EXPECT_FALSE(is_taken(table, line)) << line;
    }
  }
  write(kUserFile, "target.chip.flags = ['mine']");
  write("work/tenon.toml", "target.chip.flags = ['theirs']");
  EXPECT_EQ(load()["settings"]["target"]["chip"]["flags"][0], "mine");
  EXPECT_EQ(load({{"config", "tenon.toml"}})["settings"]["target"]["chip"]["flags"][0], "theirs");
}

TEST_F(Config, ATildeIsTheHomeFolder) {
  const std::string home = root() + "/home";
  write("home/a.toml", "cache-dir = '~/cache'\nplugins.path = ['~', './~']");
  const Json settings = load({{"config", "~/a.toml"}})["settings"];
  EXPECT_EQ(settings["cache-dir"], home + "/cache");
  EXPECT_EQ(settings["plugins"]["path"], Json::array({home, home + "/~"}));

  set("TENON_CONFIG", "~/a.toml");
  set("TENON_CACHE_DIR", "~/other");
  set("TENON_PLUGIN_PATH", "~/plugins");
  EXPECT_EQ(load()["settings"]["cache-dir"], home + "/other");
  EXPECT_EQ(load()["warnings"], Json::array());

  write("home/a.toml", "cache-dir = '~no-such-user/cache'");
  EXPECT_THAT(refusal([] { load(); }), HasSubstr("a.toml:1:1: '~no-such-user/cache' starts with"));
  write("home/a.toml", "cache-dir = '$HOME/cache'");
  EXPECT_THAT(refusal([] { load(); }), HasSubstr("'$HOME/cache' is not expanded"));
}

TEST_F(Config, ReadsAByteOrderMarkAndCrLf) {
  write("work/tenon.toml", "\xEF\xBB\xBFhost = 'h'\r\n[runtime]\r\nthreads = 3\r\n");
  EXPECT_EQ(load()["settings"]["host"], "h");
  EXPECT_EQ(load()["settings"]["runtime"]["threads"], 3);
}

TEST_F(Config, ErrorsGiveThePlaceAndTheFix) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"tragets = ['a']", "1:1: 'tragets' is an unknown key; did you mean 'targets'?"},
      {"[passes]\n opt_level = 1",
       "2:2: 'passes.opt_level' is an unknown key; did you mean 'opt-level'?"},
      {"runtime.colour = 1", "1:9: 'runtime.colour' is an unknown key; the keys here are threads"},
      {"[runtime]\nthreads = '4'", "2:1: 'runtime.threads' must be an integer, not \"4\""},
      {"[runtime]\nthreads = -1", "2:1: 'runtime.threads' must be from 0 to 1024, not -1"},
      {"passes.opt-level = 4", "1:8: 'passes.opt-level' must be from 0 to 3, not 4"},
      {"runtime = 4", "1:1: 'runtime' must be a table, not 4"},
      {"host = 1979-05-27", "1:1: 'host' must be a string"},
      {"passes.disable = 'x'", "1:8: 'passes.disable' must be an array of strings, not \"x\""},
      {"targets = []", "1:1: 'targets' must list a target"},
      {"targets = ['a', 2]", "1:17: 'targets[1]' must be a string or a table, not 2"},
      {"target = 'a'", "1:1: 'target' holds tables such as [target.NAME]; did you mean 'targets'?"},
      {"target.'a/b' = 1", "1:8: 'target.\"a/b\"' must be a table, not 1"},
      {"targets = 'a'\nvariants = ['a']", "2:1: 'variants' replaces 'targets'; keep only one"},
      {"[pin]\nnodes = '*'", "1:2: 'pin' is a list; write [[pin]]"},
      {"[[pin]]\nnodes = '*'", "1:1: 'pin[0].target' is missing; it must be a string"},
      {"[[pin]]\ntarget = 'a'", "1:1: 'pin[0]' needs 'nodes' or 'ops'"},
      {"[[pin]]\nnode = '*'", "2:1: 'pin[0].node' is an unknown key; did you mean 'nodes'?"},
  };
  for (const auto& [contents, message] : cases) EXPECT_EQ(fault(contents), message);
  EXPECT_THAT(fault("host = 'h'\ntargets = [a]"), StartsWith("2:12: "));
}

TEST_F(Config, FlagsAreCheckedLikeFiles) {
  EXPECT_EQ(refusal([] { load({{"settings", {{"runtime", {{"threads", 5000}}}}}}); }),
            "command line: 'runtime.threads' must be from 0 to 1024, not 5000");
  EXPECT_THAT(refusal([] { load({{"settings", {{"plugins", {{"path", {"."}}}}}}}); }),
              HasSubstr("must be an absolute path"));
  EXPECT_THAT(refusal([] { abi::Context("{"); }), HasSubstr("no JSON object"));
  EXPECT_THAT(refusal([] { load({{"confg", "a"}}); }), HasSubstr("did you mean 'config'?"));
}

}  // namespace
}  // namespace tenon::test
