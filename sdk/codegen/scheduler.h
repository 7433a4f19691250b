// The scheduler of every target: it lowers a region, fuses it, and has a list of templates write
// its kernels.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenon/ir/wire.h"
#include "tenon/sdk/program_builder.h"

namespace tenon::sdk {

// How a template's node takes part in fusion.
enum class Fusing : uint8_t {
  // It may be computed inside another kernel. The template writes it only where it is stored.
  Inlined,
  // It has a kernel of its own, with an epilogue. Reductions and composites must.
  Anchor,
  // An anchor that writes each result once, and so can write straight into a Concat or a padding.
  AnchorInPlace,
};

// Writes the kernels of one kind of node.
struct Template {
  using Matcher = std::function<bool(const Graph&, const Node&)>;

  std::string name;
  Matcher matches;
  // Adds the launches of a fused group whose subject matched.
  std::function<void(ProgramBuilder&, const Group&)> write;
  Fusing fusing = Fusing::Anchor;
  // Of an anchor, how its kernel reads each operand. If empty, OperandUse::Once.
  std::function<OperandUse(const Graph&, const Node&, size_t operand)> operand_use;
};

// A node goes to the first template that matches it. A composite that none matches is decomposed.
using Templates = std::vector<Template>;
// Lets a plugin insert, remove or change templates in one of the SDK's lists.
using TemplateEdit = std::function<void(Templates&)>;

// A name that the list lacks is an error.
Template& template_named(Templates& templates, std::string_view name);

// For `matches`.
Template::Matcher matching(Op op);
Template::Matcher matching(OpClass op_class);
// Each result of the named composite.
Template::Matcher matching(std::string composite);
inline bool matches_any(const Graph&, const Node&) { return true; }

// For `operand_use`.
inline auto reads_each_operand(OperandUse use) {
  return [use](const Graph&, const Node&, size_t) { return use; };
}
inline OperandUse reads_only_the_first_once(const Graph&, const Node&, size_t operand) {
  return operand == 0 ? OperandUse::Once : OperandUse::Repeated;
}

struct Schedule {
  Templates templates;
  // Whether the target has the pass "merge-projections".
  bool merges_projections = false;
  // Brings the graph into the forms that the templates take, after composites are decomposed.
  std::function<Graph(Graph)> lower = std::identity();
  // As FusionPolicy's.
  std::optional<size_t> max_inputs;
  // Is offered the groups that are left, before a template gets the first. It may write some of the
  // leading ones together, and gives their number.
  std::function<size_t(ProgramBuilder&, std::span<const Group>)> write_together;
};

// Whether one of a target's own passes is on.
bool runs_pass(const wire::BuildOptions& options, std::string_view name, int least_opt_level);

ProgramBuilder run_schedule(const Graph& region, Schedule schedule,
                            const wire::BuildOptions& options, const TemplateEdit& edit = {});

}  // namespace tenon::sdk
