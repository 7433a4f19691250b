#include <algorithm>
#include <unordered_map>

#include "tenon/ir/composite.h"
#include "tenon/ir/control.h"
#include "tenon/ir/rewrite.h"
#include "tenon/ir/text.h"
#include "tenon/passes/passes.h"

namespace tenon {
namespace {

size_t mix(size_t hash, size_t value) {
  return (hash ^ value) * 0x9e3779b97f4a7c15U + (hash >> 29);
}

size_t mix(size_t hash, const Shape& dims) {
  for (const Dim& dim : dims) {
    hash = mix(hash, dim.is_constant() ? dim.offset() : std::hash<std::string>()(to_string(dim)));
  }
  return hash;
}

size_t hash_bytes(std::span<const std::byte> bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

// Weights nearly always differ in their first bytes, so only those that do not are read in full.
std::vector<size_t> hash_constants(const Graph& graph) {
  constexpr size_t kPrefixBytes = 256;
  std::vector<size_t> hashes(graph.size());
  std::unordered_map<size_t, int64_t> occurrences;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op != Op::Constant) continue;
    const std::span<const std::byte> bytes = graph[id].tensor.bytes();
    hashes[id] =
        mix(hash_bytes(bytes.first(std::min(bytes.size(), kPrefixBytes))), graph[id].type.shape);
    ++occurrences[hashes[id]];
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == Op::Constant && occurrences[hashes[id]] > 1) {
      hashes[id] = hash_bytes(graph[id].tensor.bytes());
    }
  }
  return hashes;
}

// Sorted, where their order makes no difference.
std::vector<NodeId> canonical_operands(const Node& node) {
  std::vector<NodeId> operands = node.operands;
  switch (node.op) {
    case Op::Add:
    case Op::Mul:
    case Op::And:
    case Op::Or:
    case Op::Xor:
    case Op::Equal: std::ranges::sort(operands); break;
    default: break;
  }
  return operands;
}

size_t hash_node(const Node& node, size_t contents) {
  size_t hash = mix(mix(contents, static_cast<size_t>(node.op)), node.type.shape);
  for (const NodeId operand : canonical_operands(node)) hash = mix(hash, operand);
  for (const auto& [name, dims] : node.attributes) hash = mix(hash, dims);
  return hash;
}

bool is_the_same(const Composite* a, const Composite* b) {
  if (a == b || a->name != b->name || a->attributes != b->attributes) return a == b;
  std::vector<Tensor> first;
  std::vector<Tensor> second;
  return to_text(a->body, &first) == to_text(b->body, &second) && first == second;
}

bool computes_the_same(const Node& a, const Node& b) {
  return a.op == b.op && a.type == b.type && a.attributes == b.attributes &&
         canonical_operands(a) == canonical_operands(b) && a.tensor == b.tensor &&
         is_the_same(a.composite.get(), b.composite.get()) &&
         (!a.kernel || to_text(*a.kernel) == to_text(*b.kernel));
}

}  // namespace

Graph merge_duplicates(const Graph& graph) {
  const std::vector<size_t> contents = hash_constants(graph);
  const std::vector<NodeId> ends = scope_ends(graph);
  // Each with the end of its scope, beyond which it has no value.
  std::unordered_map<size_t, std::vector<std::pair<Value, NodeId>>> seen;
  return rewrite(graph, [&](Value value, NodeId original) {
    if (class_of(value.op()) == OpClass::Control) return value;
    auto& candidates = seen[hash_node(value.node(), contents[original])];
    std::erase_if(candidates, [&](const auto& candidate) { return candidate.second <= original; });
    // A view costs nothing, unless it has to be stored to enter a loop or a branch.
    const bool is_view =
        class_of(value.op()) == OpClass::Movement && value.node().operands.size() == 1;
    for (const auto& [candidate, end] : candidates) {
      if (is_view && end != ends[original]) continue;
      if (computes_the_same(candidate.node(), value.node())) return candidate;
    }
    candidates.emplace_back(value, ends[original]);
    return value;
  });
}

}  // namespace tenon
