// Gives an exported decoder the ports of a language model (sdk/frontend/language_model.h).
#pragma once

#include "decoder_folder.h"
#include "model.h"
#include "tenon/sdk/frontend/language_model.h"

namespace tenon::onnx {

class DecoderPorts {
 public:
  DecoderPorts(Graph& graph, const GraphDef& definition, const DecoderFolder& folder,
               const wire::ImportRequest& request);

  // The value of one of the model's inputs.
  Value feed(const PortDef& input);
  // `output` gives the model's outputs by name.
  void add_outputs(const std::function<Value(const std::string&)>& output);
  void finish(wire::Imported& model) const;

 private:
  Value add_past(const PortDef& input);

  Graph& graph_;
  const DecoderFolder& folder_;
  // GroupQueryAttention writes into a cache that has room. Other exports concatenate.
  bool appends_in_place_;
  DType cache_dtype_;
  frontend::LanguagePorts ports_;
  // Each input, and the output that it is in the next run.
  std::vector<std::pair<std::string, std::string>> caches_;
};

}  // namespace tenon::onnx
