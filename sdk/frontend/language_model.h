// The form in which every importer gives a language model.
//
//   tokens  i64[tokens]  are appended to the context that the session keeps
//   rows    i64[rows]    says which of them to give logits for; -1 is the last
//   logits  f32[rows, vocabulary]
//
// The attachment "language" is a JSON object, which docs/users/language-models.md describes.
#pragma once

#include "tenon/ir/wire.h"

namespace tenon::frontend {

inline constexpr const char* kLanguageAttachment = "language";

// For an import hook that is asked to describe: a JSON object with those `inputs` and `outputs`.
std::string describe_language_ports();

class LanguagePorts {
 public:
  // Adds the inputs, and the check that the tokens fit. The request may give the dims `context`,
  // `cache_bits`, `tokens` and `rows`. The first is by default no more than `trained_context`.
  LanguagePorts(Graph& graph, wire::ImportRequest request, int64_t trained_context, DType cache);

  // How many tokens the context holds, before the run and after it.
  const Dim& length() const { return length_; }
  Dim next_length() const { return length_ + tokens.shape()[0]; }
  // The length as I64 [1], and the place of each token as I64 [1, tokens].
  Value start() const { return start_; }
  Value places() const;

  // The input for a cache of [1, heads, context, size].
  Value add_cache(const std::string& name, const Dim& heads, const Dim& size);
  // It must differ from its input only past length().
  void keep(const std::string& name, Value cache);
  // Both of those, for heads that go after the earlier ones.
  Value append(const std::string& name, Value heads);

  // `language` is the attachment, to which it adds the context.
  void finish(wire::Imported& model, const std::string& language) const;

  int64_t context = 0;
  DType cache_dtype;
  Value tokens;
  Value rows;

 private:
  Graph& graph_;
  Dim length_;
  Value start_;
  std::vector<wire::State::Tensor> caches_;
};

}  // namespace tenon::frontend
