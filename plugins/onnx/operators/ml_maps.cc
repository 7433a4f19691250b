// ai.onnx.ml's operators that take a map, which is a list of its keys and its values.
#include "operators/ml.h"
#include "structured.h"
#include "tenon/ir/ordering.h"

namespace tenon::onnx {
namespace {

std::pair<Value, Value> map_input(const StructuredCall& node) {
  const Datum map = node.input(0);
  const List* both = std::get_if<List>(&map);
  if (both == nullptr || node.call.contents(0).key_dtype.empty()) fail("its input must be a map");
  require_same_shape(both->front().shape(), both->back().shape(), "the map's values");
  return {both->front(), both->back()};
}

// One row of `count` elements. A value whose place is `count` is dropped.
Value placed_in_row(Value places, Value values, int64_t count) {
  const Value row =
      scatter(Op::Scatter, broadcast(zero_like(values), {count + 1}), places, values, 0);
  return unsqueeze(slice_axis(row, 0, 0, count), {0});
}

Data import_dict_vectorizer(const StructuredCall& node) {
  Call& call = node.call;
  const auto [keys, values] = map_input(node);
  const Contents map = call.contents(0);
  const Ints known = map.key_dtype == kString ? call.text_positions("string_vocabulary")
                                              : call.ints("int64_vocabulary");
  const int64_t count = std::ssize(known);
  call.set_output_contents(0, {map.dtype});
  const Value places = look_up(keys, vector_of(DType::I64, known),
                               vector_of(DType::I64, axes_from(0, count)), count);
  return {placed_in_row(places, values, count)};
}

Data import_cast_map(const StructuredCall& node) {
  Call& call = node.call;
  const auto [keys, given] = map_input(node);
  if (call.contents(0).dtype == kString) fail("a cast of strings is not supported");
  const bool is_real = call.choice("cast_to", {"TO_FLOAT", "TO_INT64"}) == "TO_FLOAT";
  const Value values = cast(given, is_real ? DType::F32 : DType::I64);
  const int64_t count = call.count("max_map", 1);
  if (call.choice("map_form", {"DENSE", "SPARSE"}) == "DENSE")
    return {unsqueeze(gather(values, arg_sort(keys, 0, keys.shape()[0], false), 0), {0})};
  const Value end = scalar_like(keys, count);
  return {placed_in_row(select(is_negative(keys), end, minimum(keys, end)), values, count)};
}

constexpr StructuredOperator kMapOperators[] = {
    {"ai.onnx.ml.CastMap", import_cast_map}, {"ai.onnx.ml.DictVectorizer", import_dict_vectorizer}};

}  // namespace

std::span<const StructuredOperator> map_operators() { return kMapOperators; }

}  // namespace tenon::onnx
