#include <dlfcn.h>

#include <thread>

#include "tests/core/runtime/sandbox.h"

namespace tenon::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

constexpr std::string_view kHeader = "abi = '1.0'\nir = 1\n";
constexpr std::string_view kBody = R"(
[libraries]
main = { file = "main.so" }
[hooks]
"test.count" = { library = "main", symbol = "fake_count" }
)";

class Plugins : public Sandbox {
 protected:
  Plugins() { set("TENON_PLUGIN_PATH", root() + "/plugins"); }

  // A plugin with its own copy of the fake library as main.so, whose path this returns.
  std::string install(const std::string& folder, const std::string& name,
                      std::string_view body = kBody, std::string_view header = kHeader) const {
    write(folder + "/plugin.toml", fmt::format("[plugin]\nname = '{}'\n{}{}", name, header, body));
    std::string library = root() + "/" + folder + "/main.so";
    std::filesystem::copy(FAKE_LIBRARY, library);
    return library;
  }

  // Without the plugins that are built beside the runtime.
  std::vector<Json> list(const abi::Context& context = abi::Context()) const {
    auto plugins = Json::parse(context.plugins()).get<std::vector<Json>>();
    std::erase_if(plugins, [&](const Json& plugin) {
      return !plugin["folder"].get<std::string>().starts_with(root());
    });
    return plugins;
  }
};

bool is_open(const std::string& library) {
  return dlopen(library.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr;
}

int64_t count(const abi::Context& context, const std::string& hook = "test.count") {
  return context.call(hook, {abi::Value::text("launches")}).as_integer();
}

std::string reason(const Json& entry) {
  EXPECT_EQ(entry["available"], entry["reason"].get<std::string>().empty());
  return entry["reason"];
}

std::vector<std::string> functions(const abi::Context& context) {
  return Json::parse(context.functions());
}

TEST_F(Plugins, TheListingGivesTheManifest) {
  const std::string library = install("plugins/a", "a", R"(version = "2"
future = 1
[libraries]
main = { file = "main.so", package = "pack" }
[hooks]
"pass.p" = { library = "main", symbol = "p", stage = "imported" }
[import.text]
extensions = [".txt"]
[target.t]
device = "d"
passes = ["tiling"]
attributes.mode = { type = "list", choices = ["x", "y"], default = ["x"], when = "load" }
)");
  Json expected = Json::parse(R"({
    "name": "a", "version": "2", "description": "", "abi": "1.0", "ir": 1,
    "available": true, "reason": "",
    "libraries": {"main": {"package": "pack", "present": true, "loaded": false}},
    "hooks": {"pass.p": {"library": "main", "symbol": "p", "stage": "imported",
                         "available": true, "reason": ""}},
    "imports": {"text": {"extensions": [".txt"]}},
    "targets": {"t": {"device": "d", "base": "", "also": "", "bytecode": false,
    "composites": [], "passes": ["tiling"],
                      "attributes": {"mode": {
      "type": "list", "choices": ["x", "y"], "default": ["x"], "when": "load", "help": "",
      "host": false, "path": false, "code": false}}}}})");
  expected["folder"] = root() + "/plugins/a";
  expected["libraries"]["main"]["path"] = library;
  EXPECT_EQ(list(), std::vector<Json>(1, expected));
}

TEST_F(Plugins, OnlyATargetWithABaseMayLeaveOutItsDevice) {
  install("plugins/a", "a", "[target.t]\nbase = 'u'\ncomposites = ['acme.norm']\n");
  install("plugins/b", "b", "[target.t]\ncomposites = ['acme.norm']\n");
  install("plugins/c", "c", "[target.t]\nbase = 'u'\ncomposites = 'acme.norm'\n");
  const std::vector<Json> found = list();
  EXPECT_EQ(found.at(0)["targets"]["t"], Json::parse(R"({
    "device": "", "base": "u", "also": "", "bytecode": false,
    "composites": ["acme.norm"], "passes": [], "attributes": {}})"));
  EXPECT_THAT(reason(found.at(1)), HasSubstr("'target.t.device' is missing"));
  EXPECT_THAT(
      reason(found.at(2)),
      testing::ContainsRegex("plugin.toml:[0-9]+:1: 'target.t.composites' must be an array"));
}

TEST_F(Plugins, ALibraryIsOpenedByItsFirstCallLocallyAndForGood) {
  const std::string library = install("plugins/a", "a");
  {
    const abi::Context context;
    EXPECT_THAT(functions(context), Contains("test.count"));
    EXPECT_EQ(list(context)[0]["libraries"]["main"]["loaded"], false);
    EXPECT_FALSE(is_open(library));
    {
      std::vector<std::jthread> callers;
      for (int i = 0; i < 4; ++i) callers.emplace_back([&] { EXPECT_EQ(count(context), 0); });
    }
    EXPECT_EQ(list(context)[0]["libraries"]["main"]["loaded"], true);
  }
  EXPECT_TRUE(is_open(library));
  EXPECT_EQ(dlsym(RTLD_DEFAULT, "fake_count"), nullptr);
}

TEST_F(Plugins, APackageOfAnotherArchitectureIsNotAdvised) {
  install("plugins/a", "a", R"(
[libraries]
here = { file = "gone.so", package = "pack", architecture = ")" ARCHITECTURE R"(" }
there = { file = "gone.so", package = "pack", architecture = "sparc64" }
[hooks]
here = { library = "here", symbol = "f" }
there = { library = "there", symbol = "f" }
)");
  const Json plugin = list()[0];
  EXPECT_THAT(reason(plugin["hooks"]["here"]), HasSubstr("install the package pack"));
  EXPECT_EQ(reason(plugin["hooks"]["there"]),
            "its library exists only for sparc64, and this machine is " ARCHITECTURE);
  EXPECT_EQ(plugin["libraries"]["there"]["package"], "");
}

TEST_F(Plugins, TheFirstOfANameInTheSearchOrderWins) {
  const std::vector<std::string> folders{"plugins/z", "second/y", "configured/x",
                                         "home/.local/share/tenon/plugins/w"};
  for (const std::string& folder : folders) install(folder, "same");
  set("TENON_PLUGIN_PATH", fmt::format("{0}/plugins:{0}/absent:{0}/second:{0}/plugins/", root()));
  set("TENON_CONFIG", write("tenon.toml", "plugins.path = ['configured']"));
  const std::vector<Json> found = list();
  ASSERT_EQ(found.size(), folders.size());
  for (size_t i = 0; i < found.size(); ++i) {
    EXPECT_EQ(found[i]["folder"], root() + "/" + folders[i]);
    EXPECT_EQ(
        reason(found[i]),
        i == 0 ? "" : "it is hidden by the plugin of the same name in " + root() + "/plugins/z");
  }
}

TEST_F(Plugins, NothingIsLoadedFromTheWorkingDirectory) {
  for (const char* folder : {"work/a", "work/sub/a", "work/tenon/plugins/a"}) install(folder, "a");
  write("work/tenon.toml", "plugins.path = ['.']");
  set("TENON_PLUGIN_PATH", ":.::sub:");
  set("XDG_DATA_HOME", ".");
  const abi::Context context(R"({"search": "."})");
  EXPECT_TRUE(list(context).empty());
  EXPECT_THAT(context.config(), HasSubstr("'sub' is ignored because it is relative"));
}

TEST_F(Plugins, AFaultyPluginIsDisabledUnopenedAndHidesNothing) {
  const std::vector<std::tuple<std::string, std::string, std::string>> cases{
      {"abi = '2.0'\nir = 1", "", "built for ABI 2.0, but this Tenon has ABI 1.1"},
      {"abi = '1.9'\nir = 1", "", "built for ABI 1.9"},
      {"abi = '1'\nir = 1", "", "plugin.toml:3:1: 'plugin.abi' must have the form"},
      {"abi = '1.0'\nir = 99", "", "it reads IR version 99"},
      {"ir = 1", "", "'plugin.abi' is missing"},
      {"abi = = 1", "", "plugin.toml:3:7: "},
      {std::string(kHeader), "[target.t]", "'target.t.device' is missing"},
      {std::string(kHeader), "[target.t.attributes]\nx = { type = 'real' }", "must be one of"},
      {std::string(kHeader), "[target.t.attributes]\nx = { type = 'int', default = 'a' }",
       "'target.t.attributes.x.default' must be an integer"},
  };
  std::vector<std::string> libraries;
  for (const auto& [header, more, why] : cases) {
    libraries.push_back(install(fmt::format("plugins/bad{}", libraries.size()), "same",
                                std::string(kBody) + more, header));
  }
  EXPECT_THAT(refusal([] { count(abi::Context()); }, TENON_UNAVAILABLE),
              HasSubstr("the plugin 'same' is not available: it was built for ABI 2.0"));

  install("plugins/good", "same");
  const abi::Context context;
  EXPECT_EQ(count(context), 0);
  const std::vector<Json> found = list(context);
  for (size_t i = 0; i < cases.size(); ++i) {
    EXPECT_THAT(reason(found.at(i)), HasSubstr(std::get<2>(cases[i])));
    EXPECT_FALSE(is_open(libraries[i]));
  }
}

TEST_F(Plugins, AFaultyHookOrLibraryDisablesOnlyItself) {
  install("plugins/a", "a");
  install("plugins/b", "b", R"(
[libraries]
main = { file = "main.so" }
gone = { file = "gone.so", package = "tenon-plugin-gone" }
junk = { file = "plugin.toml" }
[hooks]
"b.works" = { library = "main", symbol = "fake_count" }
"test.count" = { library = "main", symbol = "fake_count" }
"b.gone" = { library = "gone", symbol = "f" }
"b.junk" = { library = "junk", symbol = "f" }
"b.symbol" = { library = "main", symbol = "absent" }
"b.role" = { library = "other", symbol = "f" }
"b.shape" = "f"
)");
  const abi::Context context;
  const Json plugin = list(context).at(1);
  EXPECT_EQ(reason(plugin), "");
  EXPECT_EQ(plugin["libraries"]["gone"]["present"], false);
  EXPECT_THAT(reason(plugin["hooks"]["test.count"]), HasSubstr("the plugin 'a'"));
  EXPECT_THAT(reason(plugin["hooks"]["b.role"]), HasSubstr("'other', which [libraries] lacks"));
  EXPECT_THAT(reason(plugin["hooks"]["b.shape"]), HasSubstr("must be a table"));
  EXPECT_THAT(functions(context), AllOf(Contains("b.works"), Not(Contains("b.gone"))));

  const auto failure = [&](const char* hook) {
    return refusal([&] { count(context, hook); }, TENON_UNAVAILABLE);
  };
  EXPECT_EQ(failure("b.gone"), "the library " + root() +
                                   "/plugins/b/gone.so is missing; install the package "
                                   "tenon-plugin-gone");
  EXPECT_THAT(failure("b.junk"), HasSubstr("invalid ELF header"));
  EXPECT_THAT(failure("b.symbol"), HasSubstr("does not export 'absent'"));
  EXPECT_THAT(failure("b.wroks"), HasSubstr("did you mean 'b.works'?"));
  EXPECT_EQ(count(context, "b.works"), 0);
}

TEST_F(Plugins, TheConfigDisablesAPlugin) {
  install("plugins/a", "a");
  write("home/.config/tenon/tenon.toml", "plugins.disable = ['a']");
  EXPECT_THAT(reason(list().at(0)), HasSubstr("plugins.disable"));
  EXPECT_THAT(refusal([] { count(abi::Context()); }, TENON_UNAVAILABLE),
              HasSubstr("plugins.disable"));
}

TEST_F(Plugins, AHooksFailureKeepsItsStatusAndMessage) {
  install("plugins/a", "a");
  EXPECT_EQ(refusal([] { abi::Context().call("test.count"); }), "no such fake counter");
}

TEST_F(Plugins, ARegisteredFunctionHidesAHookInItsOwnContext) {
  const std::string library = install("plugins/a", "a");
  const TenonFunction give = [](void* closure, const TenonValue*, size_t, TenonResult* result) {
    result->value = abi::Value::integer(*static_cast<int*>(closure)).raw();
    return TenonStatus{TENON_OK};
  };
  int answer = 42;
  const abi::Context context;
  context.register_function("test.count", give, &answer);
  context.register_function("test.own", give, &answer);
  EXPECT_EQ(count(context), 42);
  EXPECT_FALSE(is_open(library));
  EXPECT_THAT(functions(context), Contains("test.own"));
  EXPECT_THAT(refusal([&] { context.register_function("test.own", give); }), HasSubstr("already"));
  EXPECT_EQ(count(abi::Context()), 0);
}

TEST_F(Plugins, ProbingOpensTheDevice) {
  set("TENON_PLUGIN_PATH", TEST_PLUGINS);
  const abi::Context context;
  EXPECT_EQ(context.probe(R"({"kind": "fake-cpu"})"), R"({"device":"cpu"})");
  EXPECT_EQ(context.probe(R"({"kind": "fake-gpu"})"), R"({"device":"Fake 0"})");
  EXPECT_EQ(refusal([&] { context.probe(R"({"kind": "fake-gpu", "attributes": {"device": 7}})"); },
                    TENON_UNAVAILABLE),
            "no such fake device");
}

}  // namespace
}  // namespace tenon::test
