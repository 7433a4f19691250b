// TfIdfVectorizer, for tokens that are integers.
#include <algorithm>

#include "operators/helpers.h"
#include "tenon/ir/ordering.h"

namespace tenon::onnx {
namespace {

constexpr int64_t kMostPatterns = 4096;

// How often each of `grams`, which is [count, length], occurs in each row with `gap` between
// tokens.
Value count_occurrences(Value tokens, Value grams, int64_t gap) {
  const int64_t length = grams.shape()[1].constant();
  const Value found = windows(unsqueeze(tokens, {2}), {{length}, {1}, {gap + 1}, {0}, {0}}, 0.0);
  // [rows, positions, length, count].
  const Value is_match = reduce(Op::ReduceMin, equal(found, transpose_matrix(grams)), {2});
  return squeeze(reduce(Op::ReduceSum, cast(is_match, DType::F32), {1}), {1, 2});
}

// ONNX's text gives a weight to each n-gram, and its implementations one to each output.
Value output_weights(Call& call, const Ints& outputs, int64_t width) {
  const std::vector<double> weights = call.reals("weights");
  require_count("'weights'", weights.size(), outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] >= std::ssize(weights) || weights[outputs[i]] != weights[i]) {
      fail("'weights' is ambiguous unless 'ngram_indexes' is 0, 1, 2 and so on");
    }
  }
  return call.graph().add_constant(
      Tensor::of(DType::F32, {width}, {weights.begin(), weights.begin() + width}));
}

Results import_tf_idf_vectorizer(Call& call) {
  Graph& graph = call.graph();
  const Value x = cast(call.input(0), DType::I64);
  if (x.rank() != 1 && x.rank() != 2) fail("{} must have one or two axes", to_string(x.type()));
  const Value tokens = x.rank() == 1 ? unsqueeze(x, {0}) : x;
  const Value pool = graph.add_constant(vector_of(DType::I64, call.ints("pool_int64s")));
  const Ints outputs = call.ints("ngram_indexes");
  if (outputs.empty() || std::ranges::min(outputs) < 0) fail("'ngram_indexes' must hold indices");
  const Dim width = Dim(std::ranges::max(outputs)) + 1;
  const Value places = graph.add_constant(vector_of(DType::I64, outputs));
  Shape starts = to_dims(call.ints("ngram_counts"));
  starts.push_back(pool.shape()[0]);
  const int64_t shortest = call.integer("min_gram_length");
  const int64_t longest = call.integer("max_gram_length");
  const int64_t widest_gap = checked_count("max_skip_count", call.integer("max_skip_count"), 0);
  if (widest_gap > kMostPatterns / std::ssize(starts)) fail("'max_skip_count' is too large");

  Value y = broadcast(cast(zero_like(x), DType::F32), {tokens.shape()[0], width});
  Dim seen = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const Dim count = floor_div(starts[length] - starts[length - 1], length);
    const Value grams =
        reshape(slice_axis(pool, 0, starts[length - 1], count * length), {count, length});
    const Value targets = unsqueeze(slice_axis(places, 0, seen, count), {0});
    seen = seen + count;
    if (length < shortest || length > longest || count == 0) continue;
    for (int64_t gap = 0; gap <= (length == 1 ? 0 : widest_gap); ++gap) {
      y = scatter(Op::ScatterSum, y, targets, count_occurrences(tokens, grams, gap), 1);
    }
  }
  const std::string mode = call.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") y = minimum(y, one_like(y));
  if (mode != "TF" && call.has("weights")) y = y * output_weights(call, outputs, width.constant());
  call.ignore("weights");
  return x.rank() == 1 ? squeeze(y, {0}) : y;
}

constexpr Operator kNGramOperators[] = {{"TfIdfVectorizer", import_tf_idf_vectorizer}};

}  // namespace

std::span<const Operator> n_gram_operators() { return kNGramOperators; }

}  // namespace tenon::onnx
