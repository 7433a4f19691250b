// An application that knows nothing of its model beforehand. It is compiled without exceptions.
#include "tenon/api/runtime.h"

namespace tenon::test {

// Runs an artifact on zeros, and returns its first output, which must hold floats.
Result<std::vector<float>> run_on_zeros(const std::string& path) {
  const Result<Context> context = Context::create();
  if (!context.ok()) return Status(context);
  const Result<Model> model = Model::load(*context, path);
  if (!model.ok()) return Status(model);
  Result<Session> session = Session::create(*model);
  if (!session.ok()) return Status(session);

  TensorViews inputs = model->inputs();
  TensorViews outputs = model->outputs();
  std::vector<std::vector<char>> memory;
  for (TensorViews* views : {&inputs, &outputs}) {
    for (TensorView& view : *views) view.data = memory.emplace_back(view.bytes()).data();
  }
  Status status = session->run(inputs, outputs);
  if (!status.ok()) return status;
  const auto* first = static_cast<const float*>(outputs[0].data);
  return std::vector<float>(first, first + outputs[0].element_count());
}

}  // namespace tenon::test
