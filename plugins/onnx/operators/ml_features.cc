// ai.onnx.ml's scalers and encoders.
#include <cmath>

#include "operators/ml.h"
#include "tenon/sdk/frontend/control.h"

namespace tenon::onnx {
namespace {

Results import_scaler(Call& call) {
  const Value given = call.input(0);
  Value x = cast(given, given.dtype() == DType::F64 ? DType::F64 : DType::F32);
  if (call.has("offset")) x = x - cast(real_attribute(call, "offset"), x.dtype());
  if (call.has("scale")) x = x * cast(real_attribute(call, "scale"), x.dtype());
  return cast(x, DType::F32);
}

Results import_normalizer(Call& call) {
  const Value x = feature_rows(call);
  const std::string norm = call.choice("norm", {"MAX", "L1", "L2"});
  Value divisor = reduce(Op::ReduceMax, x, {1});
  if (norm == "L1") divisor = reduce(Op::ReduceSum, abs(x), {1});
  if (norm == "L2") divisor = sqrt(reduce(Op::ReduceSum, x * x, {1}));
  return reshape(select(equal(divisor, zero_like(x)), x, x / divisor), call.input(0).shape());
}

Results import_binarizer(Call& call) {
  const Value x = call.input(0);
  const Value real = is_float(x.dtype()) ? x : cast(x, DType::F64);
  return cast(less(scalar_like(real, call.real("threshold", 0)), real), x.dtype());
}

Results import_imputer(Call& call) {
  const Value x = call.input(0);
  const double real = call.real("replaced_value_float", 0);
  const int64_t whole = call.integer("replaced_value_int64", 0);
  const Tensor values = call.has("imputed_value_int64s")
                            ? vector_of(x.dtype(), call.ints("imputed_value_int64s"))
                            : vector_of(x.dtype(), call.reals("imputed_value_floats"));
  const Value replaced = is_float(x.dtype()) ? scalar_like(x, real) : scalar_like(x, whole);
  const Value is_missing = is_float(x.dtype()) && std::isnan(real) ? is_nan(x) : equal(x, replaced);
  return select(is_missing, call.graph().add_constant(values), x);
}

Results import_array_feature_extractor(Call& call) {
  const Value given = require_rank(call.input(0), 1);
  const Value x = given.rank() == 1 ? unsqueeze(given, {0}) : given;
  return gather(x, flatten_from(call.input(1), 0), x.rank() - 1);
}

Results import_feature_vectorizer(Call& call) {
  const Ints sizes = call.ints("inputdimensions");
  std::vector<Value> parts = call.inputs();
  require_count("'inputdimensions'", sizes.size(), parts.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    const Value x = cast(require_rank(parts[i], 1), DType::F32);
    parts[i] = resized_axis(x.rank() == 1 ? unsqueeze(x, {0}) : flatten_from(x, 1), 1,
                            checked_count("inputdimensions", sizes[i], 0));
  }
  return concat(parts, 1);
}

bool holds_strings(Call& call) { return call.contents(0).dtype == kString; }

Results import_one_hot_encoder(Call& call) {
  const Value x = unsqueeze(cast(call.input(0), DType::I64), {call.input(0).rank()});
  const Ints categories =
      holds_strings(call) ? call.text_positions("cats_strings") : call.ints("cats_int64s");
  const Value hits =
      cast(equal(x, call.graph().add_constant(vector_of(DType::I64, categories))), DType::F32);
  if (!call.flag("zeros", true)) {
    const Value fewest = reduce(Op::ReduceMin, reduce(Op::ReduceSum, hits, {hits.rank() - 1}),
                                axes_from(0, hits.rank()));
    require(call.graph(), as_condition(less(zero_like(fewest), fewest)),
            "(OneHotEncoder) meets an unknown category");
  }
  return hits;
}

// Between strings and integers, in the direction that the input has.
Value translated(Call& call, const Ints& strings, const Ints& integers) {
  const int64_t no_integer = call.integer("default_int64", -1);
  const int64_t no_string = call.text_position("default_string");
  const Tensor texts = vector_of(DType::I64, strings);
  const Tensor numbers = vector_of(DType::I64, integers);
  if (holds_strings(call)) return look_up(call.input(0), texts, numbers, no_integer);
  call.set_output_contents(0, {std::string(kString)});
  return look_up(call.input(0), numbers, texts, no_string);
}

Results import_category_mapper(Call& call) {
  return translated(call, call.text_positions("cats_strings"), call.ints("cats_int64s"));
}

struct LabelColumn {
  Tensor elements;
  bool are_strings = false;
};

// `role` is "keys" or "values".
LabelColumn label_column(Call& call, const std::string& role) {
  if (call.has(role + "_strings"))
    return {vector_of(DType::I64, call.text_positions(role + "_strings")), true};
  if (call.has(role + "_int64s")) return {vector_of(DType::I64, call.ints(role + "_int64s"))};
  if (call.has(role + "_floats")) return {vector_of(DType::F32, call.reals(role + "_floats"))};
  return {call.tensor(role + "_tensor"), call.stored(role + "_tensor").contents.dtype == kString};
}

Results import_label_encoder(Call& call) {
  if (call.has("classes_strings")) {
    const Ints strings = call.text_positions("classes_strings");
    return translated(call, strings, axes_from(0, std::ssize(strings)));
  }
  const LabelColumn keys = label_column(call, "keys");
  const LabelColumn values = label_column(call, "values");
  if (keys.are_strings != holds_strings(call)) fail("its keys and its input differ in type");
  const int64_t no_string = call.text_position("default_string");
  const double no_real = call.real("default_float", -0.0);
  Scalar otherwise = call.integer("default_int64", -1);
  if (is_float(values.elements.dtype())) otherwise = no_real;
  if (values.are_strings) {
    otherwise = no_string;
    call.set_output_contents(0, {std::string(kString)});
  }
  if (call.has("default_tensor")) otherwise = call.tensor("default_tensor").reshaped({}).at(0);
  return look_up(call.input(0), keys.elements, values.elements, otherwise);
}

// The scores stay a matrix, and the caller's side makes the maps.
Results import_zip_map(Call& call) {
  const Value scores = feature_rows(call);
  const Contents maps =
      call.has("classlabels_strings")
          ? Contents{"", std::string(kString), call.text_positions("classlabels_strings")}
          : Contents{"", "int64", call.ints("classlabels_int64s")};
  require_same_size(scores.shape()[1], std::ssize(maps.keys), "the labels do not fit the scores");
  call.set_output_contents(0, maps);
  return scores;
}

constexpr Operator kMlFeatureOperators[] = {
    {"ai.onnx.ml.ArrayFeatureExtractor", import_array_feature_extractor},
    {"ai.onnx.ml.Binarizer", import_binarizer},
    {"ai.onnx.ml.CategoryMapper", import_category_mapper},
    {"ai.onnx.ml.FeatureVectorizer", import_feature_vectorizer},
    {"ai.onnx.ml.Imputer", import_imputer},
    {"ai.onnx.ml.LabelEncoder", import_label_encoder},
    {"ai.onnx.ml.Normalizer", import_normalizer},
    {"ai.onnx.ml.OneHotEncoder", import_one_hot_encoder},
    {"ai.onnx.ml.Scaler", import_scaler},
    {"ai.onnx.ml.ZipMap", import_zip_map},
};

}  // namespace

std::span<const Operator> ml_feature_operators() { return kMlFeatureOperators; }

}  // namespace tenon::onnx
