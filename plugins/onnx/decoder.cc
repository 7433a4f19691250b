#include "decoder.h"

#include "tenon/sdk/frontend/packed_weights.h"
#include "tenon/sdk/frontend/state.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {
namespace {

constexpr std::string_view kPast = "past_key_values.";

DType dtype_of_past(const GraphDef& definition) {
  for (const PortDef& input : definition.inputs) {
    if (input.name.starts_with(kPast) && find_dtype(input.dtype)) return *find_dtype(input.dtype);
  }
  fail(
      "the model has no inputs named {}N.key; export it with its cache, as Optimum's task "
      "text-generation-with-past does",
      kPast);
}

// From [1, tokens, size] to [1, rows, size]. The last product is done only for those rows.
Value only_rows(Value x, Value rows, int64_t depth = 0) {
  constexpr int64_t kMostDepth = 8;
  const Node& node = x.node();
  if (const Composite* product = as_composite(node, sdk::kPackedMatMul))
    return frontend::PackedWeights(x).multiply(gather(x.operand(0), rows, 1),
                                               product->integer("int8") != 0);
  if (node.op == Op::MatMul && x.operand(0).rank() == 3 && x.operand(1).rank() == 2)
    return matmul(gather(x.operand(0), rows, 1), x.operand(1));
  if (class_of(node.op) != OpClass::Elementwise || depth == kMostDepth) return gather(x, rows, 1);
  std::vector<Value> operands;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const Value operand = x.operand(i);
    operands.push_back(
        operand.rank() < 2 ? operand : only_rows(broadcast(operand, x.shape()), rows, depth + 1));
  }
  return operation(node.op, operands, node.attributes, {.dtype = x.dtype()});
}

}  // namespace

DecoderPorts::DecoderPorts(Graph& graph, const GraphDef& definition, const DecoderFolder& folder,
                           const wire::ImportRequest& request)
    : graph_(graph),
      folder_(folder),
      appends_in_place_(std::ranges::count(definition.nodes, "com.microsoft.GroupQueryAttention",
                                           &NodeDef::type) != 0),
      cache_dtype_(dtype_of_past(definition)),
      ports_(graph, request, folder.context, cache_dtype_) {
  if (ports_.cache_dtype == cache_dtype_) return;
  fail("an ONNX model's cache keeps its own type, {}; leave out the dim cache_bits",
       info(cache_dtype_).numpy_name);
}

Value DecoderPorts::feed(const PortDef& input) {
  if (input.name.starts_with(kPast)) return add_past(input);
  const DType dtype = find_dtype(input.dtype).value_or(DType::I64);
  const auto ones = [&](const Shape& shape) {
    return broadcast(graph_.add_constant(Tensor::scalar(dtype, int64_t{1})), shape);
  };
  if (input.name == "input_ids") return cast(frontend::unsqueeze(ports_.tokens, {0}), dtype);
  if (input.name == "position_ids") return cast(ports_.places(), dtype);
  if (input.name == "use_cache_branch") return ones({1});
  if (input.name == "attention_mask") {
    if (!appends_in_place_) return ones({1, ports_.next_length()});
    // Its size is then the same in every run.
    const Value end = ports_.start() + dim_value(graph_, ports_.tokens.shape()[0]);
    return cast(frontend::less(frontend::positions(graph_, DType::I64, ports_.context, 1, 2), end),
                dtype);
  }
  fail("the input '{}' is none that a text decoder has; give the .onnx file itself, and feed it",
       input.name);
}

Value DecoderPorts::add_past(const PortDef& input) {
  if (!input.shape || input.shape->size() != 4 || !(*input.shape)[1].size ||
      (*input.shape)[3].size.value_or(folder_.head_size) <= 0) {
    fail(
        "the cache '{}' must be [batch, heads, length, size], with the heads and their size fixed; "
        "export "
        "the model again with a current exporter",
        input.name);
  }
  const int64_t heads = (*input.shape)[1].size.value_or(0);
  const int64_t size = (*input.shape)[3].size.value_or(folder_.head_size);
  caches_.emplace_back(input.name, "present." + input.name.substr(kPast.size()));
  if (appends_in_place_) return ports_.add_cache(input.name, heads, size);
  return graph_.add_input(input.name, {cache_dtype_, {1, heads, ports_.length(), size}});
}

void DecoderPorts::add_outputs(const std::function<Value(const std::string&)>& output) {
  const Value logits = output("logits");
  frontend::require_count("the shape of the logits", logits.rank(), 3);
  graph_.set_origin(logits.node().origin);
  graph_.add_output("logits", widen(frontend::squeeze(only_rows(logits, ports_.rows), {0})).id());
  for (const auto& [past, present] : caches_)
    appends_in_place_ ? ports_.keep(past, output(present))
                      : graph_.add_output(present, output(present).id());
}

void DecoderPorts::finish(wire::Imported& model) const {
  ports_.finish(model, folder_.language);
  if (!appends_in_place_) frontend::declare_state(model, caches_);
  model.files.insert(model.files.end(), folder_.files.begin(), folder_.files.end());
}

}  // namespace tenon::onnx
