#include "claims.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace tenon::provider {
namespace {

// Positions among the graph's nodes.
using Group = std::vector<size_t>;

class ClaimFinder {
 public:
  ClaimFinder(const OrtGraph* graph, const Programs& programs, const Log& log)
      : graph_(graph), programs_(programs), log_(log) {
    std::set<std::string> names;
    for (const OrtNode* node : nodes_of(graph)) {
      const std::string domain = get(ort->Node_GetDomain, node);
      Member member{node, get(ort->Node_GetName, node), get(ort->Node_GetOperatorType, node)};
      if (member.name.empty()) member.name = member.type;
      while (!names.insert(member.name).second) member.name += fmt::format("#{}", members_.size());
      if (!domain.empty() && domain != "ai.onnx") member.type.insert(0, domain + '.');
      const char* provider = get(ort->Node_GetEpName, node);
      member.is_taken = provider == nullptr || *provider == '\0';
      for (const OrtValueInfo* value : all_inputs_of(node))
        readers_[name_of(value)].push_back(members_.size());
      for (const OrtValueInfo* value : outputs_of(node)) writers_[name_of(value)] = members_.size();
      members_.push_back(std::move(member));
    }
  }

  std::vector<Claim> run() {
    leave_unknown_operators();
    std::vector<Group> groups;
    do {
      while (leave_uncrossable_borders()) {
      }
      groups = find_groups();
    } while (!std::ranges::all_of(groups, std::bind_front(&ClaimFinder::compiles, this)));
    std::vector<Claim> claims;
    for (const Group& group : groups) {
      Nodes nodes;
      for (const size_t index : group) nodes.push_back(members_[index].node);
      claims.push_back({nodes, models_.at(group)});
    }
    return claims;
  }

 private:
  struct Member {
    const OrtNode* node = nullptr;
    std::string name;
    std::string type;
    bool is_taken = true;
    // How many times the path to it comes back from ONNX Runtime.
    size_t stage = 0;
  };

  void leave(size_t index, std::string_view reason) {
    Member& member = members_[index];
    if (!std::exchange(member.is_taken, false)) return;
    log_(ORT_LOGGING_LEVEL_INFO,
         fmt::format("Tenon leaves the node '{}' ({}): {}", member.name, member.type, reason));
  }

  void leave_unknown_operators() {
    Part samples;
    std::set<std::string> types;
    for (const Member& member : members_) {
      if (types.insert(member.type).second) samples.nodes.emplace_back(member.name, member.node);
    }
    const std::set<std::string> unknown =
        programs_.unsupported_operators(write_model(graph_, samples));
    for (size_t i = 0; i < members_.size(); ++i) {
      if (unknown.contains(members_[i].type)) leave(i, "the operator is not supported");
    }
  }

  std::optional<size_t> writer_of(const OrtValueInfo* value) const {
    const auto found = writers_.find(name_of(value));
    return found == writers_.end() ? std::nullopt : std::optional(found->second);
  }

  bool are_together(size_t a, size_t b) const {
    return members_[a].is_taken && members_[b].is_taken && members_[a].stage == members_[b].stage;
  }

  bool comes_from_outside(const OrtValueInfo* value, size_t reader) const {
    const std::optional<size_t> writer = writer_of(value);
    return !writer || !are_together(*writer, reader);
  }

  bool goes_outside(const OrtValueInfo* value, size_t writer) const {
    if (value == nullptr) return false;
    const auto readers = readers_.find(name_of(value));
    return get(ort->ValueInfo_IsGraphOutput, value) ||
           (readers != readers_.end() && std::ranges::any_of(readers->second, [&](size_t reader) {
              return !are_together(writer, reader);
            }));
  }

  // It also sets the stages, and tells whether it has left a node.
  bool leave_uncrossable_borders() {
    bool has_left = false;
    const auto refuse = [&](size_t index, const OrtValueInfo* value) {
      leave(index,
            fmt::format("'{}' is no tensor of numbers, or its rank is unknown", name_of(value)));
      has_left = true;
    };
    for (size_t i = 0; i < members_.size(); ++i) {
      const Values inputs = all_inputs_of(members_[i].node);
      set_stage(i, inputs);
      for (const OrtValueInfo* value : inputs) {
        if (members_[i].is_taken && comes_from_outside(value, i) &&
            !get(ort->ValueInfo_IsConstantInitializer, value) && !can_cross(value, true))
          refuse(i, value);
      }
    }
    for (size_t i = members_.size(); i-- > 0;) {
      for (const OrtValueInfo* value : outputs_of(members_[i].node)) {
        if (members_[i].is_taken && goes_outside(value, i) && !can_cross(value, false))
          refuse(i, value);
      }
    }
    return has_left;
  }

  void set_stage(size_t index, const Values& inputs) {
    Member& member = members_[index];
    member.stage = 0;
    for (const OrtValueInfo* value : inputs) {
      const std::optional<size_t> writer = writer_of(value);
      if (!writer) continue;
      const bool comes_back = member.is_taken && !members_[*writer].is_taken;
      member.stage = std::max(member.stage, members_[*writer].stage + (comes_back ? 1 : 0));
    }
  }

  std::vector<Group> find_groups() const {
    std::vector<Group> groups;
    for (size_t i = 0; i < members_.size(); ++i) {
      if (!members_[i].is_taken) continue;
      groups.resize(std::max(groups.size(), members_[i].stage + 1));
      groups[members_[i].stage].push_back(i);
    }
    std::erase(groups, Group());
    return groups;
  }

  Part part_of(const Group& group) const {
    Part part;
    std::set<std::string> met;
    for (const size_t index : group) {
      const Member& member = members_[index];
      part.nodes.emplace_back(member.name, member.node);
      for (const OrtValueInfo* value : all_inputs_of(member.node)) {
        if (!comes_from_outside(value, index) || !met.insert(name_of(value)).second) continue;
        (get(ort->ValueInfo_IsConstantInitializer, value) ? part.constants : part.inputs)
            .push_back(value);
      }
      for (const OrtValueInfo* value : outputs_of(member.node)) {
        if (goes_outside(value, index)) part.outputs.push_back(value);
      }
    }
    return part;
  }

  // A run that takes another rank would need another compile, which ONNX Runtime does not.
  static void refuse_assumptions(const abi::Model& model) {
    const nlohmann::json description = nlohmann::json::parse(model.describe());
    for (const nlohmann::json& check : description.at("checks")) {
      if (check.at("message").get<std::string>().find("compile again with") != std::string::npos)
        fail("the rank of a result of '{}' depends on the run",
             check.at("origin").get<std::string>());
    }
  }

  bool compiles(const Group& group) {
    if (models_.contains(group)) return true;
    const ORTCHAR_T* path = get(ort->Graph_GetModelPath, graph_);
    std::vector<std::string> warnings;
    try {
      const abi::Model model = programs_.load(write_model(graph_, part_of(group)),
                                              path != nullptr && *path != '\0', warnings);
      refuse_assumptions(model);
      models_.emplace(group, model);
    } catch (const Error& error) {
      blame(group, error.what());
      return false;
    }
    for (const std::string& warning : warnings) log_(ORT_LOGGING_LEVEL_WARNING, warning);
    return true;
  }

  // Leaves the first node that the message names. Each costs a compile, so an operator that fails
  // again and again is left everywhere.
  void blame(const Group& group, const std::string& message) {
    constexpr int kMostFailuresOfOperator = 3;
    const auto place = [&](size_t index) {
      return message.find('\'' + members_[index].name + '\'');
    };
    const size_t culprit = std::ranges::min(group, {}, place);
    if (place(culprit) == std::string::npos) {
      log_(ORT_LOGGING_LEVEL_WARNING,
           fmt::format("Tenon leaves {} nodes: {}", group.size(), message));
      for (const size_t index : group) members_[index].is_taken = false;
      return;
    }
    leave(culprit, message);
    const std::string& type = members_[culprit].type;
    if (++failures_[type] < kMostFailuresOfOperator) return;
    for (size_t i = 0; i < members_.size(); ++i) {
      if (members_[i].type == type) leave(i, "others of its operator were refused");
    }
  }

  const OrtGraph* graph_;
  const Programs& programs_;
  const Log& log_;
  std::vector<Member> members_;
  // By the value's name.
  std::map<std::string, size_t> writers_;
  std::map<std::string, Group> readers_;
  std::map<std::string, int> failures_;
  std::map<Group, abi::Model> models_;
};

}  // namespace

std::vector<Claim> find_claims(const OrtGraph* graph, const Programs& programs, const Log& log) {
  return ClaimFinder(graph, programs, log).run();
}

}  // namespace tenon::provider
