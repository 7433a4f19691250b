#include "tenon/driver/run_model.h"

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
  std::vector<TenonNamedTensor> input_views;
  for (const auto& [name, tensor] : inputs) input_views.push_back(view(name, tensor));

  const abi::Session::Tensors shapes = session.output_shapes(input_views);
  std::vector<Tensor> outputs(shapes.size());
  std::vector<TenonNamedTensor> output_views;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const DLTensor& type = shapes[i].tensor;
    outputs[i] = Tensor::make(find_dtype(type.dtype).value(),
                              Ints(type.shape, type.shape + type.ndim), [](void*) {});
    output_views.push_back(view(abi::name_of(shapes[i]), outputs[i]));
  }
  session.run(input_views, output_views);
  const abi::Session::Tensors results = session.result_shapes();
  for (size_t i = 0; i < results.size(); ++i) {
    const DLTensor& result = results[i].tensor;
    outputs[i] = Tensor(outputs[i].dtype(), Ints(result.shape, result.shape + result.ndim),
                        outputs[i].bytes().data(), outputs[i].owner());
  }
  return outputs;
}

}  // namespace tenon::driver
