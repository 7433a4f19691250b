#include "model.h"

#include "tenon/sdk/frontend/number_formats.h"

namespace tenon::onnx {

Value add_stored(Graph& graph, const LazyTensor& stored, Tensor read) {
  const Value constant = graph.add_constant(std::move(read));
  const NumberFormat* format = find_number_format(stored.contents.dtype);
  return format != nullptr ? packed_numbers(*format, constant, to_dims(stored.shape)) : constant;
}

int64_t Texts::add(const std::string& text) {
  const auto [entry, is_new] = positions_.try_emplace(text, std::ssize(all_));
  if (is_new) all_.push_back(text);
  return entry->second;
}

std::vector<const GraphDef*> subgraphs_of(const NodeDef& node) {
  std::vector<const GraphDef*> graphs;
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const GraphDef>>(&attribute))
      graphs.push_back(graph->get());
  }
  return graphs;
}

}  // namespace tenon::onnx
