// What a compile did: what went where, why, and how long it took.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tenon/driver/partition.h"
#include "tenon/recipe/recipe.h"

namespace tenon::compiler {

using driver::Environment;
using driver::Target;

struct TargetSummary {
  std::string name;
  std::string canonical_form;
  size_t nodes = 0;
  size_t regions = 0;
  size_t kernels = 0;
};

struct VariantSummary {
  std::vector<TargetSummary> targets;  // In order of preference.
  std::vector<driver::RefusalList::Refusal> refusals;
  size_t copies = 0;
  int64_t workspace_bytes = 0;
};

struct Timing {
  std::string stage;
  double seconds = 0;
};

struct TuningSummary {
  size_t records = 0;
  // The problem of each record that was used.
  std::vector<std::string> used;
  // The targets and devices of those records or, if none was used, of all.
  std::set<std::string> measured_on;
};

struct Summary {
  std::vector<VariantSummary> variants;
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
  std::optional<TuningSummary> tuning;
  // If there was a recipe or a format of weights: what each layer became.
  recipe::Recipe layers;
};

// Whole lines for a person: a line for each target, then why preferred targets left nodes.
std::string placement_summary(const Summary& summary);

// One line: "54 layers: 4 float; 50 int8".
std::string layers_summary(const recipe::Recipe& layers);

// One line: "Used 3 of 5 tuning records, measured for ...".
std::string tuning_summary(const TuningSummary& tuning);

}  // namespace tenon::compiler
