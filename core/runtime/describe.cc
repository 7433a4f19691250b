#include "tenon/runtime/describe.h"

#include <nlohmann/json.hpp>
#include <set>

#include "tenon/abi/error.h"
#include "tenon/runtime/program.h"
#include "tenon/runtime/signature.h"

namespace tenon::runtime {
namespace {

using artifact::AllocationKind;
using artifact::ProgramT;

Json stored_object(const std::string& text, std::string_view what) {
  Json parsed = text.empty() ? Json::object() : parse_json(text);
  if (!parsed.is_object()) fail("the artifact is damaged ({} are no JSON object)", what);
  return parsed;
}

Json target_name(const ProgramT& program, int32_t target) {
  return target == kHost ? Json() : Json(program.targets[target]->name);
}

Json describe_tensor(const ProgramT& program, const artifact::TensorT& tensor) {
  Json shape = Json::array();
  for (const uint32_t dim : tensor.shape) {
    const auto size = as_constant(*program.dims[dim]);
    shape.push_back(size ? Json(*size) : Json(spell_dim(program, dim)));
  }
  Json described{
      {"name", tensor.name}, {"dtype", info(dtype_of(tensor)).numpy_name}, {"shape", shape}};
  if (!tensor.largest_shape.empty() && !is_delivered(program, tensor)) described["bounded"] = true;
  return described;
}

void add_tensors(const ProgramT& program, Json& described) {
  described["inputs"] = described["outputs"] = described["states"] = Json::array();
  for (const auto& input : program.inputs)
    described["inputs"].push_back(describe_tensor(program, *input));
  for (const auto& output : program.outputs)
    described["outputs"].push_back(describe_tensor(program, *output));
  for (const auto& state : program.states) {
    described["states"].emplace_back(describe_tensor(program, *state->tensor))["grows"] =
        state->grows;
  }
}

Json describe_step(const ProgramT& program, const artifact::StepT& step, int64_t flops) {
  // In the order of the union, which starts with none.
  static constexpr std::array kActions{"launch", "copy",  "read_dim", "set_dims", "jump",
                                       "swap",   "check", "deliver",  "write_dim"};
  return {{"kind", kActions[static_cast<size_t>(step.action.type) - 1]},
          {"label", step.label},
          {"origin", step.origin},
          {"target", target_name(program, performer(program, step))},
          {"flops", flops}};
}

Json describe_symbols(const ProgramT& program) {
  Json described = Json::array();
  for (const int64_t index : signature_symbols(program)) {
    const artifact::SymbolT& symbol = *program.symbols[index];
    described.push_back({{"name", plain_name(symbol)},
                         {"min", symbol.min},
                         {"max", symbol.max},
                         {"open", symbol.is_open}});
  }
  return described;
}

void add_targets(const ProgramT& program, Json& described) {
  Json& targets = described["targets"] = Json::array();
  std::set<std::string> plugins;
  for (size_t i = 0; i < program.targets.size(); ++i) {
    const artifact::TargetT& target = *program.targets[i];
    targets.push_back({{"name", target.name},
                       {"kind", target.kind},
                       {"plugin", target.plugin},
                       {"device", target.device},
                       {"attributes", attributes_of(target)},
                       {"shares", target_name(program, target.shares)}});
    if (uses_target(program, i)) plugins.insert(target.plugin);
  }
  std::map<std::string, std::set<std::string>> features;
  for (const auto& module : program.modules) {
    features[program.targets[module->target]->name].insert(module->features.begin(),
                                                           module->features.end());
  }
  described["requires"] = {{"plugins", plugins}, {"features", features}};
}

void add_memory(const ProgramT& program, const DimValues& samples, Json& described) {
  static constexpr std::array kKinds{"input", "output", "constant", "workspace", "state"};
  std::map<AllocationKind, uint64_t> totals;
  Json& allocations = described["allocations"] = Json::array();
  for (const auto& allocation : program.allocations) {
    totals[allocation->kind] += allocation->bytes;
    allocations.push_back({{"kind", kKinds[static_cast<size_t>(allocation->kind)]},
                           {"index", allocation->index},
                           {"bytes", allocation->bytes},
                           {"grows", allocation->grows},
                           {"device", target_name(program, allocation->target)}});
  }
  DimMaxima largest(program);
  Json& slices = described["slices"] = Json::array();
  for (const artifact::Slice& slice : program.slices) {
    slices.push_back({{"allocation", slice.allocation()},
                      {"offset", slice.offset()},
                      {"bytes", is_open(program, slice.bytes()) ? samples[slice.bytes()]
                                                                : largest[slice.bytes()]}});
  }
  described["constant_bytes"] = totals[AllocationKind::Constant];
  described["state_bytes"] = totals[AllocationKind::State];
  described["workspace_bytes"] = totals[AllocationKind::Workspace];
  described["workspace_lower_bound_bytes"] = program.workspace_lower_bound_bytes;
}

void add_steps(const ProgramT& program, const DimValues& dims, Json& described) {
  std::map<std::string, int64_t> placement;
  int64_t copies = 0;
  Json& steps = described["steps"] = Json::array();
  for (const auto& step : program.steps) {
    Json entry = describe_step(program, *step, step->flops == -1 ? 0 : dims[step->flops]);
    entry["reads"] = entry["writes"] = Json::array();
    for (const artifact::Argument& access : accesses(*step)) {
      entry[access.written() ? "writes" : "reads"].push_back(access.slice());
    }
    const artifact::LaunchT* launch = step->action.AsLaunch();
    entry["scratch"] = launch != nullptr && launch->scratch != -1 ? Json(launch->scratch) : Json();
    if (launch != nullptr) ++placement[entry["target"]];
    if (step->action.AsCopy() != nullptr) ++copies;
    if (const artifact::JumpT* jump = step->action.AsJump()) {
      entry["to"] = static_cast<int64_t>(steps.size()) + jump->distance;
    }
    steps.push_back(std::move(entry));
  }
  described["placement"] = placement;
  described["copies"] = copies;
}

Json describe_checks(const ProgramT& program) {
  Json messages = Json::array();
  for (const auto* steps : {&program.prologue, &program.steps}) {
    for (const auto& step : *steps) {
      if (const artifact::CheckT* check = step->action.AsCheck())
        messages.push_back({{"origin", step->origin}, {"message", check->message}});
    }
  }
  return messages;
}

Json describe_program(const ProgramT& program) {
  Json described{{"host", program.host},
                 {"symbols", describe_symbols(program)},
                 {"checks", describe_checks(program)},
                 {"random", program.run != -1},
                 {"forms", stored_object(program.forms, "the forms")}};
  Json& attachments = described["attachments"] = Json::array();
  for (const auto& each : program.attachments) attachments.push_back(each->name);
  add_tensors(program, described);
  add_targets(program, described);
  const DimValues samples(program);
  add_memory(program, samples, described);
  add_steps(program, samples, described);
  return described;
}

}  // namespace

Json attributes_of(const artifact::TargetT& target) {
  return stored_object(target.attributes, "the attributes of " + target.name);
}

Json describe(const ArtifactFile& file) {
  Json variants = Json::array();
  for (const auto& program : file.metadata().programs) {
    variants.push_back(describe_program(*program));
  }
  Json described = variants[0];
  described["format_version"] = file.format_version();
  described["producer"] = file.metadata().producer;
  described["file_bytes"] = file.size();
  described["variants"] = std::move(variants);
  return described;
}

Json describe(const Model& model) {
  Json described = describe_program(model.program());
  described["variant"] = model.variant();
  described["variant_count"] = model.file().metadata().programs.size();
  described["threads"] = model.context().threads();
  const DimValues dims(model.program());
  Json& input_shapes = described["input_shapes"] = Json::array();
  for (const auto& input : model.program().inputs) {
    Json& shape = input_shapes.emplace_back(Json::array());
    for (const uint32_t dim : input->shape) shape.push_back(dims[dim]);
  }
  Json& skipped = described["skipped"] = Json::array();
  for (const auto& [variant, reason] : model.skipped()) {
    skipped.push_back({{"variant", variant}, {"reason", reason}});
  }
  Json& devices = described["devices"] = Json::object();
  for (size_t i = 0; i < model.program().targets.size(); ++i) {
    if (const Backend* backend = model.backend(i)) {
      devices[model.program().targets[i]->name] = backend->device_name();
    }
  }
  return described;
}

Json describe_profile(const ProgramT& program, std::span<const StepCost> costs) {
  Json steps = Json::array();
  for (size_t i = 0; i < program.steps.size(); ++i) {
    steps.push_back(describe_step(program, *program.steps[i], costs[i].flops));
    steps.back()["runs"] = costs[i].runs;
    steps.back()["nanoseconds"] = costs[i].nanoseconds;
    steps.back()["bytes"] = costs[i].bytes;
    steps.back()["tasks"] = costs[i].tasks;
  }
  return steps;
}

}  // namespace tenon::runtime
