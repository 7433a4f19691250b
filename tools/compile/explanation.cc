#include "tenon/compile/explanation.h"

#include <nlohmann/json.hpp>

namespace tenon::compiler {
namespace {

using driver::LinkedProgram;

nlohmann::json explain_step(const LinkedProgram::Step& step) {
  const auto* launch = std::get_if<LinkedProgram::Launch>(&step);
  if (launch == nullptr) return nullptr;
  nlohmann::json operations = nlohmann::json::array();
  for (const auto& [op, origin, type] : launch->operations) {
    operations.push_back({{"op", op}, {"origin", origin}, {"type", type}});
  }
  return {{"region", launch->module},
          {"entry", launch->entry},
          {"grid", to_string(launch->grid)},
          {"operations", std::move(operations)}};
}

nlohmann::json explain_region(const LinkedProgram::Module& module) {
  nlohmann::json files = nlohmann::json::array();
  for (const auto& [name, contents] : module.dumps) {
    const bool is_binary = contents.find('\0') != std::string::npos;
    if (!is_binary && !contents.empty()) files.push_back({{"name", name}, {"text", contents}});
  }
  return files;
}

nlohmann::json explain_variant(const LinkedProgram& program, const VariantSummary& summary) {
  nlohmann::json variant;
  for (const char* key : {"targets", "refusals", "regions", "steps"}) {
    variant[key] = nlohmann::json::array();
  }
  for (const TargetSummary& target : summary.targets) {
    variant["targets"].push_back(target.canonical_form);
  }
  for (const auto& [target, reason, nodes] : summary.refusals) {
    variant["refusals"].push_back({{"target", target}, {"reason", reason}, {"nodes", nodes}});
  }
  for (const auto& module : program.modules) variant["regions"].push_back(explain_region(module));
  for (const auto& step : program.steps) variant["steps"].push_back(explain_step(step));
  return variant;
}

}  // namespace

void list_operations_of_lone_step(const Graph& region, Program& program) {
  if (program.steps.size() != 1 || !program.steps[0].operations.empty()) return;
  for (NodeId id = 0; id < region.size(); ++id) {
    if (!driver::is_computed(region[id])) continue;
    program.steps[0].operations.push_back(Program::Operation::of(region[id]));
  }
}

std::string explain(std::span<const driver::Variant> variants, const Summary& summary,
                    const std::map<std::string, std::string>& operators) {
  nlohmann::json explanation{{"operators", operators}, {"warnings", summary.warnings}};
  for (const recipe::Choice& choice : summary.layers) {
    nlohmann::json layer{
        {"name", choice.layer}, {"form", choice.describe()}, {"reason", choice.reason}};
    if (choice.error) layer["error"] = *choice.error;
    explanation["layers"].push_back(std::move(layer));
  }
  for (size_t i = 0; i < variants.size(); ++i) {
    explanation["variants"].push_back(explain_variant(variants[i].program, summary.variants[i]));
  }
  return explanation.dump(-1, ' ', /*ensure_ascii=*/false,
                          nlohmann::json::error_handler_t::replace);
}

}  // namespace tenon::compiler
