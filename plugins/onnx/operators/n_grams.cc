// TfIdfVectorizer, for tokens that are integers.
#include <algorithm>

#include "operators/operators.h"
#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {
namespace {

constexpr int64_t kMostPatterns = 4096;

// Numbers each different key by its place among the sorted keys.
class Dictionary {
 public:
  explicit Dictionary(Ints keys) : keys_(std::move(keys)) { std::ranges::sort(keys_); }

  int64_t size() const { return std::ssize(keys_); }
  int64_t number_of(int64_t key) const {
    return std::ranges::upper_bound(keys_, key) - keys_.begin();
  }

  // From 1 to `size`, or 0 for a key that is absent.
  Value numbers_of(Value keys) const {
    const Value table = keys.graph().add_constant(vector_of(DType::I64, keys_));
    const Value place = search_sorted(table, keys);
    return select(equal(gather(table, place + -1.0, 0), keys), place, zero_like(place));
  }

 private:
  Ints keys_;
};

// How often each of the n-grams, which lie end to end in `grams`, occurs in each row with `gap`
// between tokens. A token at a time, the grams' prefixes are numbered, and those in the rows are
// looked up by bisection.
Value count_occurrences(Value tokens, std::span<const int64_t> grams, int64_t length, int64_t gap) {
  const Value found = windows(unsqueeze(tokens, {2}), {{length}, {1}, {gap + 1}, {0}, {0}}, 0.0);
  const Shape places = dims_between(found, 0, 2);
  Ints prefixes(grams.size() / length);
  Value seen = zero_like(tokens);
  for (int64_t k = 0; k < length; ++k) {
    Ints next;
    for (size_t i = k; i < grams.size(); i += length) next.push_back(grams[i]);
    const Dictionary words(next);
    const int64_t base = words.size() + 1;
    for (size_t i = 0; i < next.size(); ++i)
      next[i] = (prefixes[i] * base) + words.number_of(next[i]);
    const Dictionary longer(next);
    for (size_t i = 0; i < next.size(); ++i) prefixes[i] = longer.number_of(next[i]);
    const Value word = words.numbers_of(flatten_from(row_at(found, 2, k), 0));
    seen = longer.numbers_of(seen * scalar_like(seen, base) + word);
  }
  const Value one = cast(one_like(tokens), DType::F32);
  const Value totals =
      scatter(Op::ScatterSum, broadcast(zero_like(one), {places[0], std::ssize(prefixes) + 1}),
              reshape(seen, places), broadcast(one, places), 1);
  return gather(totals, tokens.graph().add_constant(vector_of(DType::I64, prefixes)), 1);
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
  const Ints pool = call.contents(0).dtype == kString ? call.text_positions("pool_strings")
                                                      : call.ints("pool_int64s");
  const Ints outputs = call.ints("ngram_indexes");
  if (outputs.empty() || std::ranges::min(outputs) < 0) fail("'ngram_indexes' must hold indices");
  const Dim width = Dim(std::ranges::max(outputs)) + 1;
  const Value places = graph.add_constant(vector_of(DType::I64, outputs));
  Ints starts = call.ints("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (starts[0] < 0 || !std::ranges::is_sorted(starts)) {
    fail("'ngram_counts' must hold rising positions in the pool");
  }
  const int64_t shortest = call.integer("min_gram_length");
  const int64_t longest = call.integer("max_gram_length");
  const int64_t widest_gap = checked_count("max_skip_count", call.integer("max_skip_count"), 0);
  if (widest_gap > kMostPatterns / std::ssize(starts)) fail("'max_skip_count' is too large");

  Value y = broadcast(cast(zero_like(x), DType::F32), {tokens.shape()[0], width});
  Dim seen = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    const int64_t count = (starts[length] - starts[length - 1]) / length;
    const auto grams = std::span(pool).subspan(starts[length - 1], count * length);
    const Value targets = unsqueeze(slice_axis(places, 0, seen, count), {0});
    seen = seen + count;
    if (length < shortest || length > longest || count == 0) continue;
    for (int64_t gap = 0; gap <= (length == 1 ? 0 : widest_gap); ++gap) {
      y = scatter(Op::ScatterSum, y, targets, count_occurrences(tokens, grams, length, gap), 1);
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
