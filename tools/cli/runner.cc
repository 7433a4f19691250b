#include "runner.h"

#include <algorithm>

namespace tenon::cli {
namespace {

std::vector<TenonNamedTensor> views_of(const NamedArrays& arrays) {
  std::vector<TenonNamedTensor> views;
  for (const auto& [name, array] : arrays) {
    const DLTensor tensor{.data = array.bytes().data(),
                          .device = {kDLCPU, 0},
                          .ndim = static_cast<int>(array.shape().size()),
                          .dtype = info(array.dtype()).dlpack,
                          .shape = const_cast<int64_t*>(array.shape().data())};
    views.push_back({name.data(), name.size(), tensor});
  }
  return views;
}

NamedArrays allocate(abi::Session::Tensors tensors) {
  NamedArrays arrays;
  for (const TenonNamedTensor& named : tensors) {
    const DLTensor& tensor = named.tensor;
    std::vector<int64_t> shape(tensor.shape, tensor.shape + tensor.ndim);
    std::ranges::replace(shape, -1, 0);
    arrays.push_back({std::string(abi::name_of(named)), {find_dtype(tensor.dtype).value(), shape}});
  }
  return arrays;
}

}  // namespace

Runner::Runner(const LoadedModel& loaded)
    : session_(loaded.model.value()), input_views_(views_of(loaded.inputs)) {
  const abi::Session::Tensors wanted = session_.output_shapes(input_views_);
  outputs_ = allocate(wanted);
  output_views_.assign(wanted.begin(), wanted.end());
  for (size_t i = 0; i < outputs_.size(); ++i)
    output_views_[i].tensor.data = outputs_[i].array.bytes().data();
}

void Runner::run() {
  const auto make_room = [this](size_t output, const DLTensor& result) {
    Array& array = outputs_[output].array;
    const std::vector<int64_t> shape(result.shape, result.shape + result.ndim);
    if (array.shape() != shape) array = {array.dtype(), shape};
    return array.bytes().data();
  };
  with_empty_caches().run(input_views_, output_views_, nullptr, make_room);
}

NamedArrays Runner::results() {
  NamedArrays arrays;
  for (const TenonNamedTensor& result : session_.result_shapes()) {
    const auto& [name, room] = outputs_[arrays.size()];
    arrays.push_back(
        {name, room.prefix({result.tensor.shape, result.tensor.shape + result.tensor.ndim})});
  }
  return arrays;
}

}  // namespace tenon::cli
