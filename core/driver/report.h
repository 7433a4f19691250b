// What a compile did: what went where, why, and how long it took.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace tenon::driver {

struct TargetReport {
  std::string name;
  std::string canonical_form;
  size_t nodes = 0;
  size_t regions = 0;
  size_t kernels = 0;
};

// Nodes that a preferred target left to a later one, all for the same reason.
struct Refusal {
  std::string target;
  std::string reason;
  std::vector<std::string> nodes;  // By the model's names.
};

// Gathers nodes by target and reason. Each is listed once, in the order of first mention.
class RefusalList {
 public:
  void add(const std::string& target, const std::string& reason, const std::string& node);
  std::vector<Refusal> take() && { return std::move(refusals_); }

 private:
  std::vector<Refusal> refusals_;
  std::map<std::pair<std::string, std::string>, size_t> positions_;
  std::set<std::pair<size_t, std::string>> listed_;
};

struct VariantReport {
  std::vector<TargetReport> targets;  // In order of preference.
  std::vector<Refusal> refusals;
  size_t copies = 0;
  int64_t workspace_bytes = 0;
};

struct Timing {
  std::string stage;
  double seconds = 0;
};

struct TuningReport {
  size_t records = 0;
  // The problem of each record that was used.
  std::vector<std::string> used;
  // The targets and devices of those records or, if none was used, of all.
  std::set<std::string> measured_on;
};

struct Report {
  std::vector<VariantReport> variants;
  // For the caller to show. The context's own warnings are not among them.
  std::vector<std::string> warnings;
  // Each stage and pass once, in the order in which they first ran.
  std::vector<Timing> timings;
  // The model's files, the tuning file, the presets and the files that attributes name. The context
  // lists the config files.
  std::vector<std::string> files;
  int64_t artifact_bytes = 0;
  // The files that were written to CompileOptions::export_folder.
  std::vector<std::string> exported;
  // Where a page was asked for: its report::Page::compilation.
  std::string explanation;
  // If there was a tuning file.
  std::optional<TuningReport> tuning;
};

// Whole lines for a person: a line for each target, then why preferred targets left nodes.
std::string placement_summary(const Report& report);

// One line: "Used 3 of 5 tuning records, measured for ...".
std::string tuning_summary(const TuningReport& tuning);

}  // namespace tenon::driver
