// Sequences and optionals. They exist only while compiling: a program holds just their tensors.
#include "operators/operators.h"
#include "structured.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {
namespace {

// Beyond this, the equal parts of a tensor stay in it as rows.
constexpr int64_t kMostListedParts = 1 << 14;

Dim length_of(const Datum& sequence) {
  const List* list = std::get_if<List>(&sequence);
  return list != nullptr ? std::ssize(*list) : as_rows(sequence).shape()[0];
}

// A position that counts from the start, and is at most `last`.
Dim checked_position(Call& call, const Dim& given, const Dim& length, const Dim& last) {
  const Dim position = from_start(given, length);
  if (provably_less(position, 0) || provably_less(last, position)) {
    fail("the position {} lies outside a sequence of {}", to_string(given), to_string(length));
  }
  call.sizes().require(min(position, last - position) + 1,
                       "the position {} lies outside a sequence of {}", {given, length});
  return position;
}

// The sequence with `removed` items at `position` replaced by `added`.
Datum spliced(const Datum& sequence, const Dim& position, int64_t removed, const List& added) {
  if (const List* list = std::get_if<List>(&sequence); list != nullptr && position.is_constant()) {
    List items = *list;
    const auto first = items.begin() + position.constant();
    items.insert(items.erase(first, first + removed), added.begin(), added.end());
    return items;
  }
  const Value rows = as_rows(sequence);
  const Dim rest = position + removed;
  List parts{slice_axis(rows, 0, 0, position)};
  if (!added.empty()) parts.push_back(as_rows(added));
  if (rest != rows.shape()[0]) parts.push_back(slice_axis(rows, 0, rest, rows.shape()[0] - rest));
  return Rows{concat(parts, 0)};
}

Data import_sequence_empty(const StructuredCall& node) {
  node.call.ignore("dtype");
  return {List()};
}

Data import_sequence_construct(const StructuredCall& node) { return {node.call.inputs()}; }

Data import_sequence_length(const StructuredCall& node) {
  return {dim_value(node.call.graph(), length_of(node.input(0)))};
}

Data import_sequence_insert(const StructuredCall& node) {
  const Dim length = length_of(node.input(0));
  const Dim given = node.call.has_input(2) ? node.call.input_dims(2, -kMaxOpenSize)[0] : length;
  return {spliced(node.input(0), checked_position(node.call, given, length, length), 0,
                  {node.call.input(1)})};
}

Data import_sequence_erase(const StructuredCall& node) {
  const Dim length = length_of(node.input(0));
  const Dim given = node.call.has_input(1) ? node.call.input_dims(1, -kMaxOpenSize)[0] : -1;
  return {spliced(node.input(0), checked_position(node.call, given, length, length - 1), 1, {})};
}

Data import_sequence_at(const StructuredCall& node) {
  const Datum sequence = node.input(0);
  const Value position = node.call.scalar_input(1);
  const std::optional<Elements> known = node.call.known().find_elements(position);
  if (const List* list = std::get_if<List>(&sequence);
      list != nullptr && known && is_constant(*known)) {
    const int64_t length = std::ssize(*list);
    return {(*list)[checked_position(node.call, known->front(), length, length - 1).constant()]};
  }
  return {gather(as_rows(sequence), position, 0)};
}

Data import_split_to_sequence(const StructuredCall& node) {
  Call& call = node.call;
  const Value x = call.input(0);
  const int64_t axis = resolve_axis(call.integer("axis", 0), x.rank());
  const Dim total = x.shape()[axis];
  const bool drops_axis = !call.flag("keepdims", true) && !call.has_input(1);
  if (call.has_input(1) && call.input(1).rank() != 0) return {split(x, axis, call.input_dims(1))};

  const int64_t size = call.has_input(1) ? call.input_int(1) : 1;
  if (size < 1) fail("the parts' size must be positive, not {}", size);
  if (size == 1 && (!total.is_constant() || total.constant() > kMostListedParts)) {
    return {
        Rows{drops_axis ? move_axis(x, axis, 0) : move_axis(unsqueeze(x, {axis + 1}), axis, 0)}};
  }
  const int64_t count = ceil_div(total, size).constant();
  if (count > kMostListedParts) fail("it gives over {} parts", kMostListedParts);
  Shape sizes;
  for (int64_t i = 0; i < count; ++i) sizes.push_back(min(total - (i * size), size));
  List parts = split(x, axis, sizes);
  for (Value& part : parts) part = drops_axis ? squeeze(part, {axis}) : part;
  return {parts};
}

Data import_concat_from_sequence(const StructuredCall& node) {
  const Datum sequence = node.input(0);
  const int64_t given_axis = node.call.integer("axis");
  const bool stacks = node.call.flag("new_axis");
  if (const List* list = std::get_if<List>(&sequence); list != nullptr && !list->empty()) {
    const int64_t axis = resolve_axis(given_axis, list->front().rank() + (stacks ? 1 : 0));
    if (!stacks) return {concat(*list, axis)};
  }
  const Value rows = as_rows(sequence);
  const int64_t axis = resolve_axis(given_axis, rows.rank() - (stacks ? 0 : 1));
  const Value stacked = move_axis(rows, 0, axis);
  if (stacks) return {stacked};
  Shape shape = dims_between(rows, 1, rows.rank());
  shape[axis] = shape[axis] * rows.shape()[0];
  return {reshape(stacked, shape)};
}

Data import_sequence_map(const StructuredCall& node) {
  const GraphDef& body = node.call.subgraph("body");
  const int64_t length = length_of(node.input(0)).constant();
  if (length > kMostListedParts) fail("it maps over more than {} items", kMostListedParts);
  std::vector<List> lists(body.outputs.size());
  const Data inputs = node.inputs_from(0);
  const auto item = [&](const Datum& input, int64_t i) -> Value {
    if (const Value* tensor = std::get_if<Value>(&input)) return *tensor;
    require_count("each sequence", length_of(input).constant(), length);
    const List* list = std::get_if<List>(&input);
    return list != nullptr ? (*list)[i] : row_at(as_rows(input), 0, i);
  };
  for (int64_t i = 0; i < length; ++i) {
    Data arguments;
    for (const Datum& input : inputs) arguments.emplace_back(item(input, i));
    const Data results = node.import(body, arguments);
    for (size_t k = 0; k < lists.size(); ++k) lists[k].push_back(as_tensor(results[k]));
  }
  return {lists.begin(), lists.end()};
}

Data import_identity(const StructuredCall& node) {
  if (node.inputs.empty()) fail("input 0 is missing");
  return {node.input(0)};
}

Data import_optional(const StructuredCall& node) {
  node.call.ignore("type");
  return {node.input(0)};
}

bool has_element(const StructuredCall& node) {
  return !std::holds_alternative<std::monostate>(node.input(0));
}

Data import_optional_has_element(const StructuredCall& node) {
  return {node.call.graph().add_constant(Tensor::scalar(DType::Bool, int64_t{has_element(node)}))};
}

Data import_optional_get_element(const StructuredCall& node) {
  if (!has_element(node)) fail("the optional is empty");
  return {node.input(0)};
}

constexpr StructuredOperator kSequenceOperators[] = {
    {"ConcatFromSequence", import_concat_from_sequence},
    {"Identity", import_identity},
    {"Optional", import_optional},
    {"OptionalGetElement", import_optional_get_element},
    {"OptionalHasElement", import_optional_has_element},
    {"SequenceAt", import_sequence_at},
    {"SequenceConstruct", import_sequence_construct},
    {"SequenceEmpty", import_sequence_empty},
    {"SequenceErase", import_sequence_erase},
    {"SequenceInsert", import_sequence_insert},
    {"SequenceLength", import_sequence_length},
    {"SequenceMap", import_sequence_map},
    {"SplitToSequence", import_split_to_sequence},
};

}  // namespace

std::span<const StructuredOperator> sequence_operators() { return kSequenceOperators; }

}  // namespace tenon::onnx
