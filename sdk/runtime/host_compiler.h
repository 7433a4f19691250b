// The system's C or C++ compiler, and the cache of what it has built, for a runtime half whose
// payload is the source of printer/c_kernels.h. It needs nlohmann-json and xxHash.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>

#include "tenon/abi/execution.h"
#include "tenon/sdk/disk_cache.h"
#include "tenon/sdk/external_tool.h"

namespace tenon::sdk::c {

// That source defines this function, which runs a kernel's tasks from tasks[0] up to tasks[1]. The
// result is not zero if an index was out of range.
inline constexpr const char* kLaunchFunction = "launch";
using LaunchFunction = uint32_t (*)(uint32_t entry, const TenonSlice* buffers, const int64_t* dims,
                                    void* scratch, const int64_t* tasks);

struct Language {
  const char* name;
  // The environment's variable that names the compiler. It is no attribute, since a tenon.toml in
  // the working directory must not choose what runs.
  const char* variable;
  const char* usual_compiler;
  const char* standard;
  const char* extension;
};
inline constexpr Language kC99{"C", "CC", "cc", "-std=c99", ".c"};
inline constexpr Language kCpp14{"C++", "CXX", "c++", "-std=c++14", ".cpp"};

template <const Language& Source>
class HostCompiler {
 public:
  // `target` is the target's JSON. Without a compiler this is TENON_UNAVAILABLE.
  explicit HostCompiler(const char* target) {
    const auto json = nlohmann::json::parse(target);
    kind_ = json.at("kind");
    cache_ = CacheSettings::of(json);
    const Words command = named_command();
    tool_ = {command, fmt::format("builds the {} target's code", kind_),
             fmt::format("install a {} compiler, or name one in {}", Source.name, Source.variable)};
    const ToolFolder folder;
    const std::string empty = folder.write(std::string("empty") + Source.extension, "");
    for (const Words& options : options_to_try(command)) {
      tool_.command = joined(command, options);
      ToolResult result = folder.run(tool_, {"-dM", "-E", empty});
      if (!result.succeeded) continue;
      if (result.printed.find("#define") != std::string::npos) macros_ = std::move(result.printed);
      return;
    }
  }

  // A shared object for this CPU.
  std::string build(std::string_view source) const {
    std::optional<CacheEntry> entry;
    if (macros_) {
      entry =
          cache_.entry(kind_, {source, fmt::to_string(fmt::join(tool_.command, " ")), *macros_});
      if (std::optional<std::string> library = entry->read()) return *std::move(library);
    }
    const ToolFolder folder;
    const std::string file = folder.write(std::string("kernels") + Source.extension, source);
    const ToolResult result =
        folder.run(tool_, {"-shared", "-o", folder.path("kernels.so"), file, "-lm"});
    if (!result.succeeded) {
      fail("{} cannot build the {} target's code; name another compiler in {}:\n{}",
           tool_.command[0], kind_, Source.variable, result.printed);
    }
    std::string library = folder.read("kernels.so");
    if (entry) entry->write(library);
    return library;
  }

 private:
  using Words = std::vector<std::string>;

  static Words named_command() {
    const char* variable = secure_getenv(Source.variable);
    std::istringstream words(variable != nullptr ? variable : "");
    const Words command(std::istream_iterator<std::string>(words), {});
    return command.empty() ? Words{Source.usual_compiler} : command;
  }

  static Words joined(Words first, const Words& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  // The best first. Beside fusing multiply-adds, none changes a value.
  static std::vector<Words> options_to_try(const Words& command) {
    const Words standard{Source.standard, "-O2", "-fPIC"};
    // Inlined, all kernels would be one function, which takes longer to build.
    const Words vectorizing =
        joined(standard, {"-ftree-vectorize", "-ffp-contract=fast", "-fno-math-errno",
                          "-fno-trapping-math", "-fno-inline"});
    const bool names_cpu = std::ranges::any_of(command, [](const std::string& word) {
      return word.starts_with("-march=") || word.starts_with("-mcpu=");
    });
    if (names_cpu) return {vectorizing, standard};
    return {joined(vectorizing, {"-march=native"}), vectorizing, standard};
  }

  std::string kind_;
  // Its command ends with the options that it has accepted.
  Tool tool_;
  // What it predefines under those options, which names its version and the CPU's extensions. If
  // it does not tell, nothing is cached.
  std::optional<std::string> macros_;
  CacheSettings cache_;
};

}  // namespace tenon::sdk::c
