// A language model's folder, as ONNX Runtime GenAI or Optimum writes it.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tenon::onnx {

struct DecoderFolder {
  std::string model;
  int64_t context = 0;
  // Of a head, for a model that does not declare it.
  int64_t head_size = 0;
  // The JSON of the attachment "language", less the context.
  std::string language;
  // The others that were read.
  std::vector<std::string> files;
};

// None for a path that is no folder.
std::optional<DecoderFolder> read_decoder_folder(const std::string& path);

}  // namespace tenon::onnx
