#include "tenon/sdk/frontend/language_model.h"

#include <nlohmann/json.hpp>

#include "tenon/ir/ordering.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/inputs.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {
namespace {

// A GPU allocates the whole cache, which at some models' limits is larger than their weights.
constexpr int64_t kLongestDefaultContext = 8192;
// A float32 still holds each position exactly.
constexpr int64_t kLongestContext = int64_t{1} << 24;
// More tokens in a run would be no faster, and take more memory.
constexpr int64_t kMostDefaultTokens = 512;

std::optional<int64_t> take_size(wire::ImportRequest& request, const std::string& name) {
  const auto given = request.dims.extract(name);
  if (given.empty()) return std::nullopt;
  if (given.mapped().min != given.mapped().max)
    fail("the dim '{0}' takes one size, as in --dim {0}={1}", name, given.mapped().max);
  return given.mapped().max;
}

}  // namespace

std::string describe_language_ports() {
  return R"({"inputs": [{"name": "tokens", "dtype": "int64", "shape": ["tokens"]},
                        {"name": "rows", "dtype": "int64", "shape": ["rows"]}],
             "outputs": [{"name": "logits", "dtype": "float32", "shape": ["rows", "vocabulary"]}]})";
}

LanguagePorts::LanguagePorts(Graph& graph, wire::ImportRequest request, int64_t trained_context,
                             DType cache)
    : context(take_size(request, "context")
                  .value_or(std::min(trained_context, kLongestDefaultContext))),
      cache_dtype(cache),
      graph_(graph) {
  if (context < 1 || context > kLongestContext)
    fail("a context of {} tokens is not from 1 to {}; set another with --dim context=N", context,
         kLongestContext);
  if (const std::optional<int64_t> bits = take_size(request, "cache_bits")) {
    if (*bits != 16 && *bits != 32) fail("the dim 'cache_bits' must be 16 or 32, not {}", *bits);
    cache_dtype = *bits == 16 ? DType::F16 : DType::F32;
  }
  for (const auto& [name, range] : request.dims) {
    if (name != "tokens" && name != "rows")
      fail("a language model has no dim '{}'; its dims are cache_bits, context, rows and tokens",
           name);
  }
  if (!request.bound.empty()) fail("a language model's inputs cannot be bound; leave out --bind");
  int64_t most = std::min(context, kMostDefaultTokens);
  for (const auto& [name, sample] : request.samples) most = std::max(most, sample.size());
  most = request.dims.try_emplace("tokens", Interval{1, most}).first->second.max;
  request.dims.try_emplace("rows", Interval{0, most});
  if (most > context)
    fail("a run of {0} tokens does not fit a context of {1}; add --dim context={0}", most, context);

  const auto port = [](const char* name) {
    return PortDef{name, "int64", std::vector<DimDef>{{.name = name}}};
  };
  const std::vector<Input> inputs = resolve_inputs({port("tokens"), port("rows")}, request);
  tokens = graph.add_input(inputs[0].name, inputs[0].type);
  rows = graph.add_input(inputs[1].name, inputs[1].type);
  length_ = Symbol::named("length", {0, context});
  graph.set_origin("context");
  require(graph, context + 1 - next_length(),
          fmt::format("is full: it holds {{}} of its {} tokens, and cannot take {{}} more; rewind "
                      "the session, or compile with a larger --dim context=N",
                      context),
          {length_, tokens.shape()[0]});
  start_ = reshape(dim_value(graph, length_), {1});
}

Value LanguagePorts::places() const {
  return start_ + positions(graph_, DType::I64, tokens.shape()[0], 1, 2);
}

Value LanguagePorts::add_cache(const std::string& name, const Dim& heads, const Dim& size) {
  return graph_.add_input(name, {cache_dtype, {1, heads, context, size}});
}

void LanguagePorts::keep(const std::string& name, Value cache) {
  graph_.add_output(caches_.emplace_back(wire::State::Tensor{name, name + ".next", true}).output,
                    cache.id());
}

Value LanguagePorts::append(const std::string& name, Value heads) {
  const Value past = add_cache(name, heads.shape()[1], heads.shape()[3]);
  const Value cache =
      update_slice(past, reshape(start_, {1, 1, 1, 1}), cast(heads, cache_dtype), 2);
  keep(name, cache);
  return cache;
}

void LanguagePorts::finish(wire::Imported& model, const std::string& language) const {
  model.state = {caches_, length_, next_length()};
  nlohmann::json described = nlohmann::json::parse(language);
  described["context"] = context;
  model.attachments[kLanguageAttachment] = described.dump();
}

}  // namespace tenon::frontend
