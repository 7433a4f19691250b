#include "tenon/verify/run_model.h"

#include <algorithm>

namespace tenon::driver {
namespace {

// DLPack has no const. The runtime writes only to outputs, which nothing else holds yet.
TenonNamedTensor view(std::string_view name, const Tensor& tensor) {
  return {name.data(),
          name.size(),
          {.data = const_cast<std::byte*>(tensor.bytes().data()),
           .device = {kDLCPU, 0},
           .ndim = static_cast<int>(tensor.shape().size()),
           .dtype = info(tensor.dtype()).dlpack,
           .shape = const_cast<int64_t*>(tensor.shape().data())}};
}

}  // namespace

std::vector<Tensor> run_model(const abi::Model& model,
                              const std::map<std::string, Tensor>& inputs) {
  abi::Session session(model);
  return run_session(session, inputs);
}

std::vector<Tensor> run_session(abi::Session& session,
                                const std::map<std::string, Tensor>& inputs) {
  return RunBuffers(session, inputs).run(session);
}

RunBuffers::RunBuffers(abi::Session& session, std::map<std::string, Tensor> inputs)
    : inputs_(std::move(inputs)) {
  for (const auto& [name, tensor] : inputs_) input_views_.push_back(view(name, tensor));
  for (const TenonNamedTensor& output : session.output_shapes(input_views_)) {
    const DLTensor& type = output.tensor;
    output_names_.emplace_back(abi::name_of(output));
    outputs_.push_back(Tensor::make(find_dtype(type.dtype).value(),
                                    Ints(type.shape, type.shape + type.ndim), [](void*) {}));
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    output_views_.push_back(view(output_names_[i], outputs_[i]));
  }
}

std::vector<Tensor> RunBuffers::run(abi::Session& session) {
  session.run(input_views_, output_views_);
  std::vector<Tensor> results;
  for (const TenonNamedTensor& named : session.result_shapes()) {
    const Tensor& room = outputs_[results.size()];
    const DLTensor& result = named.tensor;
    results.emplace_back(room.dtype(), Ints(result.shape, result.shape + result.ndim),
                         room.bytes().data(), room.owner());
  }
  return results;
}

void RunBuffers::spoil_outputs() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    std::fill_n(static_cast<uint8_t*>(output_views_[i].tensor.data), outputs_[i].bytes().size(),
                0xff);
  }
}

}  // namespace tenon::driver
