#include "junit.h"

#include <ranges>

#include "terminal.h"

namespace tenon::cli {
namespace {

// For an element's text or an attribute's value. XML cannot hold control characters at all.
std::string escape_for_xml(std::string_view text) {
  std::string escaped;
  for (const auto line : std::views::split(text, '\n')) {
    if (line.begin() != text.begin()) escaped += "&#10;";
    for (const char c : printable({line.begin(), line.end()})) {
      const bool is_markup = c == '<' || c == '>' || c == '&' || c == '"';
      escaped += is_markup ? fmt::format("&#{};", int{c}) : std::string(1, c);
    }
  }
  return escaped;
}

}  // namespace

std::string to_junit(const std::string& plugin,
                     const std::vector<conformance::CaseResult>& results) {
  const std::string suite = escape_for_xml(plugin);
  std::string cases;
  int failures = 0;
  int skipped = 0;
  double total_seconds = 0;
  for (const auto& [name, outcome, seconds] : results) {
    total_seconds += seconds;
    cases += fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.3f}">)", suite,
                         escape_for_xml(name), seconds);
    if (outcome.verdict != conformance::Verdict::Passed) {
      const bool failed = outcome.verdict == conformance::Verdict::Failed;
      ++(failed ? failures : skipped);
      cases += fmt::format(R"(<{} message="{}"/>)", failed ? "failure" : "skipped",
                           escape_for_xml(outcome.message));
    }
    if (!outcome.printed.empty()) {
      cases += fmt::format("<system-out>{}</system-out>", escape_for_xml(outcome.printed));
    }
    cases += "</testcase>\n";
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{}" tests="{}" failures="{}" errors="0" skipped="{}" time="{:.3f}">
{}  </testsuite>
</testsuites>
)",
                     suite, results.size(), failures, skipped, total_seconds, cases);
}

}  // namespace tenon::cli
