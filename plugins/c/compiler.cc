#include "compiler.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>
#include <sstream>

namespace tenon::c99 {
namespace {

using Words = std::vector<std::string>;

// It is no attribute, since a tenon.toml in the working directory must not choose what runs.
sdk::Tool named_compiler() {
  const char* variable = secure_getenv("CC");
  std::istringstream words(variable != nullptr ? variable : "");
  Words command(std::istream_iterator<std::string>(words), {});
  if (command.empty()) command = {"cc"};
  return {command, "builds the c target's code", "install a C compiler, or name one in CC"};
}

Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// The best first. Beside fusing multiply-adds, none changes a value.
std::vector<Words> options_to_try(const Words& command) {
  const Words standard{"-std=c99", "-O2", "-fPIC"};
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

}  // namespace

Compiler::Compiler(const char* target)
    : tool_(named_compiler()), cache_(sdk::CacheSettings::of(nlohmann::json::parse(target))) {
  const Words command = tool_.command;
  const sdk::ToolFolder folder;
  const std::string empty = folder.write("empty.c", "");
  for (const Words& options : options_to_try(command)) {
    tool_.command = joined(command, options);
    sdk::ToolResult result = folder.run(tool_, {"-dM", "-E", empty});
    if (!result.succeeded) continue;
    if (result.printed.find("#define") != std::string::npos) macros_ = std::move(result.printed);
    return;
  }
}

std::string Compiler::build(std::string_view source) const {
  std::optional<sdk::CacheEntry> entry;
  if (macros_) {
    entry = cache_.entry("c", {source, fmt::to_string(fmt::join(tool_.command, " ")), *macros_});
    if (std::optional<std::string> library = entry->read()) return *std::move(library);
  }
  const sdk::ToolFolder folder;
  const sdk::ToolResult result = folder.run(tool_, {"-shared", "-o", folder.path("kernels.so"),
                                                    folder.write("kernels.c", source), "-lm"});
  if (!result.succeeded) {
    fail("{} cannot build the c target's code; name another compiler in CC:\n{}", tool_.command[0],
         result.printed);
  }
  std::string library = folder.read("kernels.so");
  if (entry) entry->write(library);
  return library;
}

}  // namespace tenon::c99
