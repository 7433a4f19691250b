#include "tenon/compile/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

namespace tenon::compiler {
namespace {

constexpr size_t kMostRefusals = 10;

std::string counted(size_t count, std::string_view one, std::string_view several) {
  return fmt::format("{} {}", count, count == 1 ? one : several);
}

std::string placement_of(const VariantSummary& variant, std::string_view indent) {
  std::string text;
  for (const TargetSummary& target : variant.targets) {
    text +=
        fmt::format("{}{}: {} in {}", indent, target.name, counted(target.nodes, "node", "nodes"),
                    counted(target.kernels, "kernel", "kernels"));
    text += target.regions > 1 ? fmt::format(" and {} regions\n", target.regions) : "\n";
  }
  const size_t shown = std::min(variant.refusals.size(), kMostRefusals);
  for (const auto& [target, reason, nodes] : std::span(variant.refusals).first(shown)) {
    const std::string others =
        nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "";
    text += fmt::format("{}not on {}: '{}'{}: {}\n", indent, target, nodes.front(), others, reason);
  }
  if (const size_t hidden = variant.refusals.size() - shown; hidden > 0) {
    text += fmt::format("{}and {}\n", indent, counted(hidden, "other reason", "other reasons"));
  }
  if (variant.copies > 0) {
    text += fmt::format("{}{} in each run\n", indent, counted(variant.copies, "copy", "copies"));
  }
  return text;
}

}  // namespace

std::string placement_summary(const Summary& summary) {
  if (summary.variants.size() == 1) return placement_of(summary.variants.front(), "");
  std::string text;
  for (size_t i = 0; i < summary.variants.size(); ++i) {
    text += fmt::format("variant {}\n{}", i, placement_of(summary.variants[i], "  "));
  }
  return text;
}

std::string layers_summary(const recipe::Recipe& layers) {
  std::map<std::string, int> counts;
  for (const recipe::Choice& choice : layers) ++counts[choice.describe()];
  std::vector<std::string> parts;
  for (const auto& [form, count] : counts) parts.push_back(fmt::format("{} {}", count, form));
  return fmt::format("{} layer{}: {}", layers.size(), layers.size() == 1 ? "" : "s",
                     fmt::join(parts, "; "));
}

std::string tuning_summary(const TuningSummary& tuning) {
  std::string line = fmt::format("Used {} of {} tuning record{}", tuning.used.size(),
                                 tuning.records, tuning.records == 1 ? "" : "s");
  if (tuning.records == 0) return line;
  line += fmt::format(", measured for {}", fmt::join(tuning.measured_on, " and "));
  if (!tuning.used.empty()) return line;
  return line + "; a record serves only the same target, machine and kernel sizes";
}

}  // namespace tenon::compiler
