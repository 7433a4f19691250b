#include "tenon/sdk/tuning.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "tenon/ir/rewrite.h"
#include "tenon/sdk/fusion.h"

namespace tenon::sdk {
namespace {

// Templates treat constants and widened operands in ways of their own, also through views.
// `depth` is the node's distance from the one that is tuned.
bool belongs_in_sample(const Graph& graph, const Node& node, int depth) {
  constexpr int kMaxSampleDepth = 48;
  if (depth > kMaxSampleDepth) return false;
  if (node.op == Op::Constant || widens(graph, node)) return true;
  return is_view(node.op) && belongs_in_sample(graph, graph[node.operands[0]], depth + 1);
}

Value copy_to_sample(const Graph& graph, const Node& node, int depth, Graph& sample) {
  std::vector<Value> operands;
  for (const NodeId id : node.operands) {
    operands.push_back(belongs_in_sample(graph, graph[id], depth + 1)
                           ? copy_to_sample(graph, graph[id], depth + 1, sample)
                           : sample.add_input(fmt::format("x{}", sample.size()), graph[id].type));
  }
  return clone(sample, node, operands);
}

// The node without its epilogue, which the problem's name leaves out too.
Graph sample_of(const TuningSite& site) {
  Graph sample;
  sample.add_output("y", copy_to_sample(site.graph, site.node, 0, sample).id());
  return sample;
}

std::vector<Ints> without_repeats(const std::vector<Ints>& candidates) {
  std::set<Ints> seen;
  std::vector<Ints> distinct;
  for (const Ints& candidate : candidates) {
    if (seen.insert(candidate).second) distinct.push_back(candidate);
  }
  return distinct;
}

// In the order of `names`, if the parameters are just those.
std::optional<Ints> values_of(const wire::Parameters& parameters,
                              const std::vector<std::string>& names) {
  if (parameters.size() != names.size()) return std::nullopt;
  Ints values;
  for (const std::string& name : names) {
    const auto found = parameters.find(name);
    if (found == parameters.end()) return std::nullopt;
    values.push_back(found->second);
  }
  return values;
}

}  // namespace

std::string describe_sizes(const Shape& sizes) {
  std::string text;
  for (const Dim& size : sizes) {
    const auto [least, greatest] = size.bounds();
    if (!text.empty()) text += 'x';
    text += size.is_open()      ? fmt::format("~{}", size.typical())
            : least == greatest ? std::to_string(least)
                                : fmt::format("{}..{}", least, greatest);
  }
  return text.empty() ? "1" : text;
}

Tuning::Tuning(Purpose purpose, std::string machine, const wire::BuildOptions& options)
    : purpose_(purpose), machine_(std::move(machine)) {
  for (size_t i = 0; i < options.records.size(); ++i) {
    const wire::TuningRecord& record = options.records[i];
    if (record.machine == machine_) records_[record.problem] = {i, record.parameters};
  }
}

wire::TuningProblem* Tuning::find_problem(const std::string& name) {
  const auto found = std::ranges::find(problems_, name, &wire::TuningProblem::name);
  return found == problems_.end() ? nullptr : &*found;
}

bool Tuning::needs_candidates(const TuningSite& site) {
  if (purpose_ == Purpose::ListCandidates) {
    wire::TuningProblem* listed = find_problem(site.problem);
    if (listed == nullptr) return true;
    listed->origins.insert(site.node.origin);
  }
  return records_.contains(site.problem);
}

size_t Tuning::pick(const TuningSite& site, const std::vector<std::string>& names,
                    const std::vector<Ints>& candidates) {
  if (purpose_ == Purpose::ListCandidates && find_problem(site.problem) == nullptr) {
    problems_.push_back({machine_,
                         site.problem,
                         {site.node.origin},
                         names,
                         without_repeats(candidates),
                         sample_of(site)});
  }
  const auto record = records_.find(site.problem);
  if (record == records_.end()) return 0;
  const std::optional<Ints> values = values_of(record->second.parameters, names);
  const auto named = values ? std::ranges::find(candidates, *values) : candidates.end();
  const bool is_valid = named != candidates.end();
  (is_valid ? use_.used : use_.refused).insert(record->second.position);
  return is_valid ? named - candidates.begin() : 0;
}

}  // namespace tenon::sdk
