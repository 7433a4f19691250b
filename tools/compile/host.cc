#include "tenon/compile/host.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <ranges>

namespace tenon::compiler {

using driver::fail_at;
using driver::Located;
namespace {

std::string canonical_triple(const Located& triple) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(triple.text, '-'))
    parts.emplace_back(part.begin(), part.end());
  const auto is_word = [](const std::string& part) {
    return !part.empty() && std::ranges::all_of(part, [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '.';
    });
  };
  // It has no system, so all its triples mean the same.
  if (!parts.empty() && parts[0] == "wasm32") return parts[0];
  if (parts.size() < 2 || !std::ranges::all_of(parts, is_word)) {
    fail_at(triple.origin, "the host '{}' is not a triple such as {}", triple.text,
            TENON_MACHINE_TRIPLE);
  }
  if (parts[0] == "amd64") parts[0] = "x86_64";
  if (parts[0] == "arm64") parts[0] = "aarch64";
  while (parts.size() > 2 && (parts[1] == "pc" || parts[1] == "unknown" || parts[1] == "w64"))
    parts.erase(parts.begin() + 1);
  if (parts[1] == "mingw32" || parts[1] == "windows") return parts[0] + "-windows-gnu";
  return fmt::to_string(fmt::join(parts, "-"));
}

}  // namespace

std::string settle_host(const std::vector<Located>& stated) {
  const Located first = stated.empty() ? Located{TENON_MACHINE_TRIPLE} : stated.front();
  std::string host = canonical_triple(first);
  for (const Located& other : stated) {
    if (canonical_triple(other) == host) continue;
    fail(
        "two hosts disagree: {} ({}) and {} ({}). A program loads on one host, so give just one, "
        "or list the targets in separate variants",
        first.text, first.origin, other.text, other.origin);
  }
  return host;
}

}  // namespace tenon::compiler
