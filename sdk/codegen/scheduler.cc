#include "tenon/sdk/scheduler.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "tenon/abi/error.h"
#include "tenon/ir/decompose.h"
#include "tenon/sdk/projections.h"
#include "tenon/sdk/wide_arithmetic.h"
#include "tenon/sdk/word_products.h"

namespace tenon::sdk {
namespace {

Graph lowered_for(const Schedule& schedule, const Graph& region,
                  const wire::BuildOptions& options) {
  // The general templates stand last, and are the quickest to ask.
  const auto has_template = [&](Value composite) {
    return std::ranges::any_of(std::views::reverse(schedule.templates), [&](const Template& each) {
      return each.fusing != Fusing::Inlined && each.matches(composite.graph(), composite.node());
    });
  };
  // A body may hold projections and 16-bit arithmetic, so it is inlined before those are lowered.
  const Graph inlined = inline_composites(region, has_template);
  const bool merges = schedule.merges_projections && runs_pass(options, "merge-projections", 2);
  const Graph wide = lower_short_floats(merges ? merge_projections(inlined) : inlined);
  return schedule.lower(decompose_all(wide, has_template));
}

// Fusion asks about a node many times, and matching may read its weights.
class TemplateChoices {
 public:
  explicit TemplateChoices(const Templates& templates) : templates_(templates) {}

  const Template& of(const Graph& graph, const Node& node) {
    const Template*& choice = choices_[&node];
    if (choice != nullptr) return *choice;
    const auto found = std::ranges::find_if(
        templates_, [&](const Template& each) { return each.matches(graph, node); });
    const bool needs_anchor =
        class_of(node.op) == OpClass::Reduction || class_of(node.op) == OpClass::Composite;
    if (found == templates_.end() || (needs_anchor && found->fusing == Fusing::Inlined)) {
      bug("the target has no template for {} '{}'", name_of(node.op), node.origin);
    }
    choice = &*found;
    return *choice;
  }

 private:
  const Templates& templates_;
  std::unordered_map<const Node*, const Template*> choices_;
};

// A product of packed words does not mean what its node says, so it stays with the templates that
// know of them.
Templates edited(const Templates& own, const TemplateEdit& edit) {
  Templates result = own;
  for (Template& each : result) {
    each.matches = [matches = each.matches](const Graph& graph, const Node& node) {
      const bool is_product = node.op == Op::MatMul || node.op == Op::Conv;
      return is_product && words_of(graph, node) != Words::None && matches(graph, node);
    };
  }
  Templates theirs = own;
  edit(theirs);
  result.insert(result.end(), theirs.begin(), theirs.end());
  return result;
}

}  // namespace

Template& template_named(Templates& templates, std::string_view name) {
  const auto found = std::ranges::find(templates, name, &Template::name);
  if (found != templates.end()) return *found;
  std::vector<std::string> names;
  for (const Template& each : templates) names.push_back(each.name);
  bug("there is no template named '{}'; the templates are {}", name, fmt::join(names, ", "));
}

Template::Matcher matching(Op op) {
  return [op](const Graph&, const Node& node) { return node.op == op; };
}

Template::Matcher matching(OpClass op_class) {
  return [op_class](const Graph&, const Node& node) { return class_of(node.op) == op_class; };
}

Template::Matcher matching(std::string composite) {
  return [name = std::move(composite)](const Graph&, const Node& node) {
    return as_composite(node, name) != nullptr;
  };
}

bool runs_pass(const wire::BuildOptions& options, std::string_view name, int least_opt_level) {
  return options.opt_level >= least_opt_level &&
         std::ranges::count(options.disabled_passes, name) == 0;
}

ProgramBuilder run_schedule(const Graph& region, Schedule schedule,
                            const wire::BuildOptions& options, const TemplateEdit& edit) {
  if (edit) schedule.templates = edited(schedule.templates, edit);
  TemplateChoices choices(schedule.templates);
  const FusionPolicy policy{
      .is_anchor =
          [&](const Graph& graph, const Node& node) {
            return choices.of(graph, node).fusing != Fusing::Inlined;
          },
      .operand_use =
          [&](const Graph& graph, const Node& anchor, size_t operand) {
            const auto& use = choices.of(graph, anchor).operand_use;
            return use ? use(graph, anchor, operand) : OperandUse::Once;
          },
      .fuse = runs_pass(options, "fuse", 1),
      .max_inputs = schedule.max_inputs,
      .writes_in_place =
          [&](const Graph& graph, const Node& anchor) {
            return choices.of(graph, anchor).fusing == Fusing::AnchorInPlace;
          },
  };
  ProgramBuilder program(lowered_for(schedule, region, options), policy);
  for (std::span<const Group> left = program.groups(); !left.empty();) {
    const size_t written = schedule.write_together ? schedule.write_together(program, left) : 0;
    if (written == 0)
      choices.of(program.graph(), program.graph()[left[0].subject()]).write(program, left[0]);
    left = left.subspan(std::max<size_t>(written, 1));
  }
  return program;
}

}  // namespace tenon::sdk
