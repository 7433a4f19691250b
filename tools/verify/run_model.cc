#include "tenon/verify/run_model.h"

namespace tenon::driver {

serve::Arrays to_arrays(const std::map<std::string, Tensor>& tensors) {
  serve::Arrays arrays;
  for (const auto& [name, tensor] : tensors) {
    arrays.push_back(
        {name, tensor.dtype(), tensor.shape(),
         abi::Value::bytes(tensor.bytes().data(), tensor.bytes().size(), tensor.owner())});
  }
  return arrays;
}

std::vector<Tensor> to_tensors(const serve::Arrays& arrays) {
  std::vector<Tensor> tensors;
  for (const serve::Array& array : arrays) {
    tensors.emplace_back(array.dtype, array.shape, array.data(), array.bytes.owner());
  }
  return tensors;
}

std::vector<Tensor> run_model(const serve::Model& model,
                              const std::map<std::string, Tensor>& inputs) {
  serve::Session session(model);
  return run_session(session, inputs);
}

std::vector<Tensor> run_session(serve::Session& session,
                                const std::map<std::string, Tensor>& inputs) {
  return to_tensors(session.run(session.make_buffers(to_arrays(inputs))));
}

}  // namespace tenon::driver
