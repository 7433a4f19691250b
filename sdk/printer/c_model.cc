#include "tenon/sdk/printer/c_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "tenon/ir/memory_plan.h"

namespace tenon::sdk::c {
namespace {

class ModelPlanner {
 public:
  ModelPlanner(const Graph& graph, const Kernels& kernels)
      : graph_(graph),
        kernels_(kernels),
        program_(kernels.program),
        places_(program_.buffers.size()) {}

  Model plan(std::string_view workspace_prefix) && {
    find_uses();
    name_ports(Role::Input, graph_.inputs());
    name_ports(Role::Output, graph_.outputs());
    for (const Symbol& symbol : graph_.symbols())
      model_.sizes.push_back({new_identifier("dim_", symbol.name), symbol});
    name_weights();
    plan_workspaces(workspace_prefix);
    for (size_t step = 0; step < program_.steps.size(); ++step) write_call(step);
    return std::move(model_);
  }

 private:
  using Role = Program::Buffer::Role;

  struct Use {
    DType dtype = DType::U8;
    Block block;
  };

  void find_uses() {
    for (size_t step = 0; step < program_.steps.size(); ++step) {
      const Program::Launch& launch = program_.steps[step];
      const std::vector<DType> dtypes = kernels_.parameter_dtypes(launch.entry);
      for (size_t i = 0; i < dtypes.size(); ++i) {
        const size_t buffer = launch.arguments[i].buffer;
        const Use first{dtypes[i], {program_.buffers[buffer].bytes.bounds().max, step}};
        uses_.try_emplace(buffer, first).first->second.block.last = step;
      }
      scratch_.emplace_back();
      for (const Kernels::Scratch& block : kernels_.scratch(launch.entry)) {
        scratch_.back().push_back(places_.size());
        uses_[places_.size()] = {block.dtype, {block.bytes, step, step}};
        places_.emplace_back();
      }
    }
  }

  Role role_of(size_t buffer) const {
    return buffer < program_.buffers.size() ? program_.buffers[buffer].role : Role::Temporary;
  }

  // It resembles the model's name, and differs from all others in any case.
  std::string new_identifier(std::string identifier, std::string_view name) {
    constexpr size_t kLongestName = 32;
    for (const unsigned char c : name.substr(0, kLongestName)) {
      identifier += c <= '~' && std::isalnum(c) != 0 ? static_cast<char>(std::tolower(c)) : '_';
    }
    std::string unique = identifier;
    while (!copies_.emplace(unique, 1).second) {
      unique = fmt::format("{}_{}", identifier, ++copies_[identifier]);
    }
    return unique;
  }

  void name_ports(Role role, const std::vector<Graph::Port>& ports) {
    const bool is_input = role == Role::Input;
    for (size_t buffer = 0; buffer < places_.size(); ++buffer) {
      if (role_of(buffer) != role) continue;
      const auto& [name, node] = ports[program_.buffers[buffer].index];
      places_[buffer] = new_identifier(is_input ? "in_" : "out_", name);
      model_.ports.push_back({places_[buffer], name, graph_[node].type, is_input,
                              uses_.contains(buffer), program_.buffers[buffer].index});
    }
  }

  void name_weights() {
    for (const auto& [buffer, use] : uses_) {
      if (role_of(buffer) != Role::Constant) continue;
      const Tensor& given = program_.constants[program_.buffers[buffer].index];
      places_[buffer] = fmt::format("weights{}", program_.buffers[buffer].index);
      model_.weights.push_back(
          {places_[buffer], Tensor(use.dtype, {given.size()}, given.bytes().data(), nullptr)});
    }
  }

  void plan_workspaces(std::string_view prefix) {
    std::map<DType, std::vector<size_t>> temporaries;
    for (const auto& [buffer, use] : uses_) {
      if (role_of(buffer) == Role::Temporary) temporaries[use.dtype].push_back(buffer);
    }
    for (const auto& [dtype, buffers] : temporaries) {
      std::vector<Block> blocks;
      for (const size_t buffer : buffers) blocks.push_back(uses_.at(buffer).block);
      const MemoryPlan plan = plan_memory(blocks, {.alignment = size_of(dtype)});
      const std::string array = fmt::format("of_{}", info(dtype).name);
      for (size_t i = 0; i < buffers.size(); ++i) {
        places_[buffers[i]] =
            fmt::format("{}{} + {}", prefix, array, plan.positions[i].offset / size_of(dtype));
      }
      model_.workspaces.push_back({array, dtype, plan.total_bytes() / size_of(dtype)});
    }
  }

  void write_call(size_t position) {
    const Program::Launch& step = program_.steps[position];
    Kernels::Arguments given{.tasks = "(const int64_t[]){0, INT32_MAX}"};
    for (const Program::Argument& argument : step.arguments)
      given.buffers.push_back(places_[argument.buffer]);
    for (const size_t buffer : scratch_[position]) given.scratch.push_back(places_[buffer]);
    for (const Dim& dim : step.scalars) {
      given.dims.push_back(
          std::ranges::find(model_.sizes, *dim.as_symbol(), &Model::Size::symbol)->identifier);
    }
    model_.calls += fmt::format("  {} {}\n", kernels_.call(step.entry, given), comment(step.label));
  }

  const Graph& graph_;
  const Kernels& kernels_;
  const Program& program_;
  // By buffer: how the steps use it, if they do, and the expression that points to it.
  std::map<size_t, Use> uses_;
  std::vector<std::string> places_;
  // By step: its scratch memory, as temporary buffers that are numbered after the program's.
  std::vector<std::vector<size_t>> scratch_;
  // For each identifier that is taken, how many have been numbered after it.
  std::map<std::string, int> copies_;
  Model model_;
};

}  // namespace

Model lay_out_model(const Graph& graph, const Kernels& kernels, std::string_view workspace_prefix) {
  return ModelPlanner(graph, kernels).plan(workspace_prefix);
}

std::string comment(std::string_view text) {
  constexpr size_t kLongestComment = 512;
  std::string safe;
  for (const unsigned char c : text.substr(0, kLongestComment)) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '*' && c != '?' && c != '\\';
    safe += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\x{:02x}", c);
  }
  return fmt::format("/* {}{} */", safe, text.size() > kLongestComment ? "..." : "");
}

std::string prefix_of(const wire::Target& target) {
  auto prefix = target.get<std::string>("prefix");
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const auto continues = [&](char c) { return is_letter(c) || c == '_' || (c >= '0' && c <= '9'); };
  if (prefix.empty() || !is_letter(prefix[0]) || !std::ranges::all_of(prefix, continues)) {
    fail("the prefix '{}' is no C identifier; give a letter, then letters, digits and _", prefix);
  }
  return prefix;
}

}  // namespace tenon::sdk::c
