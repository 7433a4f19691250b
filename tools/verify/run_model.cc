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

// Empty, if a size is not known yet.
Tensor room_for(const DLTensor& type) {
  Ints shape(type.shape, type.shape + type.ndim);
  std::ranges::replace(shape, -1, 0);
  return Tensor::make(find_dtype(type.dtype).value(), shape, [](void*) {});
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
    output_shapes_.emplace_back(type.shape, type.shape + type.ndim);
    outputs_.push_back(room_for(type));
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    output_views_.emplace_back(view(output_names_[i], outputs_[i])).tensor.shape =
        output_shapes_[i].data();
  }
}

std::vector<Tensor> RunBuffers::run(abi::Session& session) {
  session.run(input_views_, output_views_, nullptr, [&](size_t output, const DLTensor& result) {
    outputs_[output] = room_for(result);
    return const_cast<std::byte*>(outputs_[output].bytes().data());
  });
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
  for (const Tensor& output : outputs_)
    std::fill_n(const_cast<std::byte*>(output.bytes().data()), output.bytes().size(),
                std::byte{0xff});
}

}  // namespace tenon::driver
