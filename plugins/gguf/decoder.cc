#include "decoder.h"

#include <cmath>

#include "families.h"
#include "rotary.h"
#include "tenon/sdk/frontend/activations.h"
#include "tenon/sdk/frontend/language_model.h"
#include "tenon/sdk/frontend/transformers.h"
#include "vocabulary.h"

namespace tenon::gguf {
namespace {

using namespace frontend;

// Hidden states are [tokens, width]. A part that only some families have is there if its tensor is.
class Decoder {
 public:
  Decoder(const Model& model, const wire::ImportRequest& request, wire::Imported& result)
      : model_(model),
        family_(family_of(model)),
        result_(result),
        graph_(result.graph),
        weights_(model, graph_),
        ports_(graph_, request, natural_context(model, weights_), DType::F16),
        layers_(model.count(".block_count")),
        width_(model.count(".embedding_length")),
        heads_(model.count(".attention.head_count")),
        groups_(model.count(".attention.head_count_kv", heads_)),
        key_size_(model.count(".attention.key_length", width_ / heads_)),
        value_size_(model.count(".attention.value_length", width_ / heads_)),
        turned_(model.count(".rope.dimension_count", key_size_)) {
    constexpr int64_t kMostHeadsOrSize = 4096;
    if (heads_ % groups_ != 0 || turned_ % 2 != 0 || turned_ > key_size_ ||
        std::min(key_size_, value_size_) == 0 ||
        std::max({heads_, key_size_, value_size_}) > kMostHeadsOrSize) {
      fail(
          "{} has impossible attention: {} heads of {} in {} groups, of which {} are turned; "
          "convert the model again",
          model.paths()[0], heads_, key_size_, groups_, turned_);
    }
  }

  void build() {
    const std::string language = describe_language(model_);
    enter("token_embd", "Embedding");
    const int64_t words = weights_.rows("token_embd.weight");
    const PackedWeights embedding = weights_.matrix("token_embd.weight", words, width_);
    Value x = embedding.gather_rows(ports_.tokens);
    if (family_.scales_embeddings) x = x * std::sqrt(width_);

    enter("rope", "Rotary");
    const Angles global = angles_of(scaled_rotary(model_, weights_, turned_ / 2, ports_.context));
    const Angles local =
        family_.global_period == 0
            ? global
            : angles_of(plain_rotary(turned_ / 2, model_.real(".rope.freq_base_swa", 10000)));
    for (int64_t layer = 0; layer < layers_; ++layer) {
      const std::string block = fmt::format("blk.{}.", layer);
      const int64_t window = window_of(layer);
      const Value attended =
          attend(block, normalize(block + "attn_norm", x), window > 0 ? local : global, window);
      x = x + normalize_if_asked(block + "post_attention_norm", attended);
      const Value fed = feed_forward(block, normalize(block + "ffn_norm", x));
      x = x + normalize_if_asked(block + "post_ffw_norm", fed);
    }

    enter("rows", "Gather");
    x = normalize("output_norm", gather(x, ports_.rows, 0));
    enter("output", "Linear");
    Value logits = weights_.has("output.weight") ? linear("output", x, words)
                                                 : biased("output", embedding.multiply(x, true));
    if (const double cap = model_.real(".final_logit_softcapping", 0); cap > 0)
      logits = tanh(logits / scalar_like(logits, cap)) * cap;
    graph_.add_output("logits", logits.id());
    weights_.refuse_unused();
    ports_.finish(result_, language);
  }

 private:
  struct Angles {
    Value cosines;
    Value sines;
  };

  Angles angles_of(const Rotary& rotary) {
    const Value places = unsqueeze(cast(ports_.places(), DType::F32), {2});
    const Value angles = places * graph_.add_constant(vector_of(DType::F32, rotary.frequencies));
    return {operation(Op::Cos, {angles}) * rotary.factor,
            operation(Op::Sin, {angles}) * rotary.factor};
  }

  // 0 for none. The pattern is a period, or says for each layer whether it has one.
  int64_t window_of(int64_t layer) const {
    const std::string key = ".attention.sliding_window_pattern";
    const int64_t window = model_.integer(".attention.sliding_window", 0);
    if (const Json* flags = model_.find(key);
        flags != nullptr && flags->is_array() && std::ssize(*flags) == layers_)
      return (*flags)[layer] == true || (*flags)[layer] == 1 ? window : 0;
    const int64_t period = model_.integer(key, family_.global_period);
    return period > 0 && (layer + 1) % period == 0 ? 0 : window;
  }

  Value attend(const std::string& block, Value x, const Angles& angles, int64_t window) {
    const Ints sizes{heads_ * key_size_, groups_ * key_size_, groups_ * value_size_};
    const std::vector<Value> projected =
        weights_.has(block + "attn_qkv.weight")
            ? split(linear(block + "attn_qkv", x, sizes[0] + sizes[1] + sizes[2]), 1,
                    to_dims(sizes))
            : std::vector{linear(block + "attn_q", x, sizes[0]),
                          linear(block + "attn_k", x, sizes[1]),
                          linear(block + "attn_v", x, sizes[2])};
    const auto heads_of = [&](Value all, int64_t count, int64_t size) {
      return transpose(reshape(all, {1, all.shape()[0], count, size}), {0, 2, 1, 3});
    };
    const auto turned = [&](const std::string& norm, Value all, int64_t count) {
      const Value heads = normalize_if_asked(block + norm, heads_of(all, count, key_size_));
      enter(block + "attn", "Attention");
      return rotate_heads(heads, angles.cosines, angles.sines, family_.rotates_neighbours);
    };
    const Value q = turned("attn_q_norm", projected[0], heads_);
    const Value k = ports_.append(block + "keys", turned("attn_k_norm", projected[1], groups_));
    const Value v = ports_.append(block + "values", heads_of(projected[2], groups_, value_size_));
    const int64_t size = layers_ == family_.layers_scaled_by_width ? width_ / heads_ : key_size_;
    const double scale = model_.real(".attention.scale", 0);
    const Value y = causal_attention(
        q, k, v, scalar_like(q, scale > 0 ? scale : 1 / std::sqrt(size)), ports_.start(), window);
    return linear(block + "attn_output", squeeze(merge_heads(y), {0}), width_);
  }

  Value feed_forward(const std::string& block, Value x) {
    const int64_t size = model_.count(".feed_forward_length");
    const std::vector<Value> both =
        weights_.has(block + "ffn_gate.weight")
            ? std::vector{linear(block + "ffn_gate", x, size), linear(block + "ffn_up", x, size)}
            : split(linear(block + "ffn_up", x, 2 * size), 1, {size, size});
    const Value gate = family_.gates_with_gelu ? gelu(both[0], true) : both[0] * sigmoid(both[0]);
    return linear(block + "ffn_down", gate * both[1], width_);
  }

  Value linear(const std::string& name, Value x, int64_t size) {
    enter(name, "Linear");
    return biased(
        name,
        weights_.matrix(name + ".weight", size, x.shape().back().constant()).multiply(x, true));
  }

  Value biased(const std::string& name, Value x) {
    return weights_.has(name + ".bias") ? x + vector_like(name + ".bias", x) : x;
  }

  Value normalize(const std::string& name, Value x) {
    enter(name, "RMSNorm");
    const Value unit = rms_norm(x, x.rank() - 1, model_.real(".attention.layer_norm_rms_epsilon"));
    return biased(name, unit * vector_like(name + ".weight", x));
  }

  Value normalize_if_asked(const std::string& name, Value x) {
    return weights_.has(name + ".weight") ? normalize(name, x) : x;
  }

  Value vector_like(const std::string& name, Value x) {
    return graph_.add_constant(
        vector_of(DType::F32, weights_.numbers(name, x.shape().back().constant())));
  }

  void enter(const std::string& origin, const char* operation) {
    graph_.set_origin(origin);
    result_.operators[origin] = operation;
  }

  const Model& model_;
  const Family& family_;
  wire::Imported& result_;
  Graph& graph_;
  Weights weights_;
  LanguagePorts ports_;
  int64_t layers_;
  int64_t width_;
  int64_t heads_;
  int64_t groups_;
  int64_t key_size_;
  int64_t value_size_;
  // How many of a head's elements the rotary embedding turns.
  int64_t turned_;
};

}  // namespace

wire::Imported import_decoder(const Model& model, const wire::ImportRequest& request) {
  wire::Imported result{.files = model.paths()};
  Decoder(model, request, result).build();
  model.require_unchanged();
  return result;
}

}  // namespace tenon::gguf
