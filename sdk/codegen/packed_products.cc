#include "tenon/sdk/packed_products.h"

#include <fmt/format.h>

#include <map>
#include <utility>

#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"

namespace tenon::sdk {
namespace {

// Its body is the products and their concatenation.
constexpr std::string_view kMergedProducts = "tenon.packed_matmuls";

PackedPart part_of(const Composite& product) {
  const Packing packing = Packing::of(product);
  return {packing, 1, 0, packing.bits > 0 && product.integer("int8") != 0};
}

bool can_merge(const Graph& graph, const Node& node) {
  return as_composite(node, kPackedMatMul) != nullptr &&
         mod(node.type.shape.back(), kPanelRows) == 0 &&
         std::all_of(node.operands.begin() + 1, node.operands.end(),
                     [&](NodeId id) { return graph[id].op == Op::Constant; });
}

Value merged_product(const Graph& source, const std::vector<NodeId>& products, Value x) {
  Composite merged{.name = std::string(kMergedProducts)};
  std::vector<Value> operands{x};
  std::vector<std::vector<Value>> inputs(products.size(), {merged.body.add_input("x", x.type())});
  for (size_t i = 0; i < products.size(); ++i) {
    for (const NodeId id : std::span(source[products[i]].operands).subspan(1)) {
      inputs[i].push_back(
          merged.body.add_input(fmt::format("w{}", operands.size()), source[id].type));
      operands.push_back(x.graph().add(source[id]));
    }
  }
  std::vector<Value> results;
  for (size_t i = 0; i < products.size(); ++i)
    results.push_back(clone(merged.body, source[products[i]], inputs[i]));
  merged.body.add_output("y", concat(results, x.rank() - 1).id());
  return add_composite(x.graph(), std::move(merged), operands)[0];
}

}  // namespace

Graph merge_packed_products(const Graph& graph) {
  // The code of a kernel grows with its parts.
  constexpr size_t kMostParts = 4;
  using Family = std::pair<NodeId, bool>;
  const auto family_of = [&](NodeId id) {
    return Family(graph[id].operands[0], part_of(*graph[id].composite).allows_int8);
  };
  std::map<Family, std::vector<NodeId>> families;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (can_merge(graph, graph[id])) families[family_of(id)].push_back(id);
  }
  if (families.empty()) return graph;

  std::map<Family, std::pair<Value, Dim>> merged;
  return rewrite(graph, [&](Value copy, NodeId original) {
    if (!can_merge(graph, graph[original])) return copy;
    const std::vector<NodeId>& products = families.at(family_of(original));
    if (products.size() < 2 || products.size() > kMostParts) return copy;
    auto& [all, taken] = merged[family_of(original)];
    if (original == products.front()) all = merged_product(graph, products, copy.operand(0));
    const Dim& count = copy.shape().back();
    return slice_axis(all, copy.rank() - 1, std::exchange(taken, taken + count), count);
  });
}

std::vector<PackedPart> packed_parts(const Node& node) {
  if (const Composite* product = as_composite(node, kPackedMatMul)) return {part_of(*product)};
  std::vector<PackedPart> parts;
  if (as_composite(node, kMergedProducts) == nullptr) return parts;
  const Graph& body = node.composite->body;
  int64_t panels = 0;
  for (const NodeId id : body[body.outputs()[0].node].operands) {
    PackedPart& part = parts.emplace_back(part_of(*body[id].composite));
    // The inputs are the body's first nodes.
    part.first_operand = body[id].operands[1];
    part.first_panel = std::exchange(panels, panels + part.packing.panels());
  }
  return parts;
}

}  // namespace tenon::sdk
