#include "tenon/sdk/library/rules.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "tenon/sdk/kernel_writer.h"
#include "tenon/sdk/library/calls.h"

namespace tenon::sdk {
namespace {

struct Covering {
  // In the graph's order.
  std::vector<std::pair<Match, const Rule*>> matches;
  // For each computed node that is in no match.
  std::map<NodeId, std::string> reasons;
};

Covering cover_with(Graph& graph, std::span<const Rule> rules) {
  Covering covering;
  Matcher matcher(graph);
  std::vector<bool> taken(graph.size());
  for (NodeId id = graph.size(); id-- > 0;) {
    if (taken[id] || graph[id].op == Op::Input || graph[id].op == Op::Constant) continue;
    for (const Rule& rule : rules) {
      std::optional<Match> match = matcher.match(rule.pattern, id);
      if (!match) continue;
      for (const NodeId covered : match->covered) taken[covered] = true;
      covering.matches.emplace_back(std::move(*match), &rule);
      break;
    }
    if (taken[id]) continue;
    const auto objection = matcher.objections().find(id);
    covering.reasons[id] =
        objection != matcher.objections().end()
            ? objection->second
            : fmt::format("its {} is in none of the library's patterns", name_of(graph[id].op));
  }
  std::ranges::reverse(covering.matches);
  return covering;
}

Shape shape_seen(const Shape& asked, Value value) {
  if (asked.empty()) return value.shape();
  if (element_count(asked) != element_count(value.shape())) {
    bug("a rule takes {} to have the shape {}", to_string(value.type()), to_string(asked));
  }
  return asked;
}

int64_t at_least_sizes(const Dim& dim, int64_t open_size) {
  const auto least = [&](const Symbol& symbol) {
    return Dim(symbol.typical > 0 ? std::clamp(open_size, symbol.range.min, symbol.range.max)
                                  : symbol.range.min);
  };
  return dim.substitute(least).constant();
}

// One for all open dims, at which no tensor is empty.
int64_t least_open_size(const Graph& region) {
  constexpr int64_t kLargest = 1 << 20;
  int64_t size = 1;
  for (NodeId id = 0; id < region.size(); ++id) {
    while (size < kLargest && at_least_sizes(element_count(region[id].type.shape), size) < 1)
      size *= 2;
  }
  return size;
}

class CallList {
  using Role = Program::Buffer::Role;

 public:
  explicit CallList(const Graph& region)
      : region_(region), least_open_size_(least_open_size(region)) {
    for (size_t i = 0; i < region.inputs().size(); ++i) {
      const NodeId id = region.inputs()[i].node;
      buffers_[id] = add_buffer(Role::Input, i, region[id].type);
    }
    for (size_t i = 0; i < region.outputs().size(); ++i) {
      const NodeId id = region.outputs()[i].node;
      buffers_[id] = add_buffer(Role::Output, i, region[id].type);
    }
  }

  void add(const Match& match, CallRequest request) {
    calls_.push_back({std::move(request.function), {}, std::move(request.attributes)});
    program_.steps.push_back(describe_launch(match));
    for (const auto& [name, dims] : request.open_attributes) {
      const Ints values = record_open_sizes(dims, {.attribute = name});
      calls_.back().attributes[name].assign(values.begin(), values.end());
    }
    for (const CallRequest::Operand& operand : request.operands) add_operand(operand);
    if (request.workspace_bytes > 0) {
      const TensorType bytes{DType::U8, {request.workspace_bytes}};
      calls_.back().operands.push_back({"workspace", bytes.dtype, {request.workspace_bytes}});
      program_.steps.back().arguments.push_back({add_buffer(Role::Temporary, 0, bytes), true});
      row_major_.insert(program_.buffers.size() - 1);
    }
    add_operand({"result", match.root, request.result_shape, request.result_layout});
    program_.steps.back().arguments.back().written = true;
    limit_open_sizes(program_.steps.back());
  }

  Program finish(bool dump_code) && {
    grant_layouts();
    // Whichever call a run makes, the loader can then prepare all of the region's.
    for (Program::Launch& launch : program_.steps) launch.scalars = scalars_;
    program_.payload = encode_calls(calls_);
    if (dump_code) {
      std::string text;
      for (size_t entry = 0; entry < calls_.size(); ++entry) {
        text += fmt::format("call_{}: {}", entry, spell_call(calls_[entry]));
      }
      program_.code_dumps.emplace_back("calls.txt", text);
    }
    return std::move(program_);
  }

 private:
  void limit_open_sizes(Program::Launch& launch) const {
    const Dim has_work = min(program_.buffers[launch.arguments.back().buffer].bytes, 1);
    if (has_work.is_open()) launch.grid = {has_work};
    for (const Program::Argument& argument : launch.arguments) {
      const Dim& bytes = program_.buffers[argument.buffer].bytes;
      if (!bytes.is_open()) continue;
      launch.limits.push_back({bytes, kLargestLibraryTensor, "bytes in a tensor"});
      launch.limits.push_back({has_work - min(bytes, 1), 0, "empty operand"});
    }
  }

  // Profiles know a call by its costliest node.
  Program::Launch describe_launch(const Match& match) const {
    const auto flops = [&](NodeId id) { return count_flops(region_, region_[id]); };
    const NodeId subject =
        std::ranges::max(match.covered, {}, [&](NodeId id) { return flops(id).typical(); });
    Program::Launch launch{.entry = static_cast<uint32_t>(calls_.size() - 1),
                           .origin = region_[subject].origin,
                           .flops = flops(subject)};
    for (const NodeId id : match.covered) {
      launch.label += fmt::format("{}{}", launch.label.empty() ? "" : "+", name_of(region_[id].op));
      launch.operations.push_back(Program::Operation::of(region_[id]));
    }
    return launch;
  }

  std::string spell_call(const LibraryCall& call) const {
    std::vector<Shape> shapes;
    for (const LibraryCall::Operand& operand : call.operands)
      shapes.push_back(to_dims(operand.shape));
    std::map<std::string, std::vector<std::string>> attributes;
    for (const auto& [name, values] : call.attributes) {
      std::vector<std::string>& texts = attributes[name];
      for (const double value : values) texts.push_back(fmt::to_string(value));
    }
    for (const LibraryCall::OpenSize& open : call.open_sizes) {
      if (open.operand >= 0) {
        shapes[open.operand][open.position] = scalars_[open.scalar];
      } else {
        attributes[open.attribute][open.position] = to_string(scalars_[open.scalar]);
      }
    }
    std::string text = call.function + '\n';
    for (size_t i = 0; i < shapes.size(); ++i) {
      const LibraryCall::Operand& operand = call.operands[i];
      text += fmt::format("  {}: {}{}{}\n", operand.name,
                          to_string(TensorType{operand.dtype, shapes[i]}),
                          operand.is_constant ? ", constant" : "",
                          operand.layout_owner < 0 ? "" : ", in the library's layout");
    }
    for (const auto& [name, texts] : attributes) {
      text += fmt::format("  {} = {}\n", name, fmt::join(texts, ", "));
    }
    return text;
  }

  // Gives each open size of the last call's operand or attribute a scalar. Returns the sizes to
  // store.
  Ints record_open_sizes(const Shape& dims, LibraryCall::OpenSize place) {
    Ints least;
    for (const Dim& dim : dims) {
      place.position = least.size();
      least.push_back(at_least_sizes(dim, least_open_size_));
      if (dim.is_constant()) continue;
      place.scalar = std::ranges::find(scalars_, dim) - scalars_.begin();
      if (place.scalar == scalars_.size()) scalars_.push_back(dim);
      calls_.back().open_sizes.push_back(place);
    }
    return least;
  }

  size_t add_buffer(Role role, size_t index, const TensorType& type) {
    program_.buffers.push_back({role, index, type.bytes()});
    return program_.buffers.size() - 1;
  }

  void add_operand(const CallRequest::Operand& operand) {
    const auto* value = std::get_if<Value>(&operand.source);
    if (value == nullptr || value->op() == Op::Constant) {
      const Tensor& tensor = value ? value->node().tensor : std::get<Tensor>(operand.source);
      program_.constants.push_back(operand.shape.empty() ? tensor : tensor.reshaped(operand.shape));
      calls_.back().operands.push_back(
          {operand.name, tensor.dtype(), program_.constants.back().shape(), true});
      program_.steps.back().arguments.push_back(
          {add_buffer(Role::Constant, program_.constants.size() - 1, tensor.type())});
      return;
    }
    const auto [buffer, is_new] = buffers_.try_emplace(value->id());
    if (is_new) buffer->second = add_buffer(Role::Temporary, 0, value->type());
    const Shape shape = shape_seen(operand.shape.dims(), *value);
    std::vector<LibraryCall::Operand>& operands = calls_.back().operands;
    operands.push_back({operand.name, value->dtype(),
                        record_open_sizes(shape, {.operand = std::ssize(operands)})});
    program_.steps.back().arguments.push_back({buffer->second});

    const Shape& first_shape = shapes_.try_emplace(buffer->second, shape).first->second;
    if (operand.layout == Layout::RowMajor || shape != first_shape) {
      row_major_.insert(buffer->second);
    }
  }

  void grant_layouts() {
    std::map<size_t, size_t> writers;
    for (size_t call = 0; call < calls_.size(); ++call) {
      const std::vector<Program::Argument>& arguments = program_.steps[call].arguments;
      for (size_t i = 0; i < arguments.size(); ++i) {
        const size_t buffer = arguments[i].buffer;
        if (program_.buffers[buffer].role != Role::Temporary || row_major_.contains(buffer))
          continue;
        calls_[call].operands[i].layout_owner = writers.try_emplace(buffer, call).first->second;
      }
    }
  }

  const Graph& region_;
  int64_t least_open_size_;
  Program program_;
  std::vector<LibraryCall> calls_;
  // The open sizes of all the calls, each once.
  Shape scalars_;
  std::map<NodeId, size_t> buffers_;
  // By buffer.
  std::map<size_t, Shape> shapes_;
  std::set<size_t> row_major_;
};

}  // namespace

void CallRequest::set(const std::string& name, const Sizes& values) {
  attributes.erase(name);
  open_attributes.erase(name);
  if (Shape dims = values.dims(); is_constant(dims)) {
    attributes[name].assign(values.begin(), values.end());
  } else {
    open_attributes[name] = std::move(dims);
  }
}

wire::Claims claim_by_rules(Graph graph, std::span<const Rule> rules) {
  Covering covering = cover_with(graph, rules);
  wire::Claims claims{.reasons = std::move(covering.reasons)};
  for (auto& [match, rule] : covering.matches) claims.groups.push_back(std::move(match.covered));
  return claims;
}

Program build_by_rules(Graph region, std::span<const Rule> rules,
                       const wire::BuildOptions& options) {
  const Covering covering = cover_with(region, rules);
  if (!covering.reasons.empty()) throw Error(TENON_DECLINED, covering.reasons.begin()->second);
  CallList calls(region);
  for (const auto& [match, rule] : covering.matches) calls.add(match, rule->request(match));
  return std::move(calls).finish(options.dump_code);
}

}  // namespace tenon::sdk
