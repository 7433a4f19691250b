// ONNX Runtime's C API, with exceptions and vectors.
#pragma once

#include <onnxruntime_c_api.h>

#include <string>
#include <vector>

#include "tenon/abi/error.h"

namespace tenon::provider {

// CreateEpFactories sets both, before anything else is called.
inline const OrtApi* ort = nullptr;
inline uint32_t ort_version = 0;

inline void check(OrtStatus* status) {
  if (status == nullptr) return;
  const std::string message = ort->GetErrorMessage(status);
  ort->ReleaseStatus(status);
  fail("{}", message);
}

// For a function that ONNX Runtime calls.
template <typename Body>
OrtStatus* guarded(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    return ort->CreateStatus(ORT_EP_FAIL, error.what());
  }
}

// Calls a function of one object whose other argument is its result.
template <typename Object, typename Result>
Result get(OrtStatus* (*function)(const Object*, Result*), const Object* object) {
  Result result{};
  check(function(object, &result));
  return result;
}

template <typename Object, typename Item>
std::vector<Item> list(OrtStatus* (*count)(const Object*, size_t*),
                       OrtStatus* (*items)(const Object*, Item*, size_t), const Object* object) {
  std::vector<Item> result(get(count, object));
  if (!result.empty()) check(items(object, result.data(), result.size()));
  return result;
}

using Nodes = std::vector<const OrtNode*>;
// One that is left out is null.
using Values = std::vector<const OrtValueInfo*>;

inline Nodes nodes_of(const OrtGraph* graph) {
  return list(ort->Graph_GetNumNodes, ort->Graph_GetNodes, graph);
}
inline Values inputs_of(const OrtNode* node) {
  return list(ort->Node_GetNumInputs, ort->Node_GetInputs, node);
}
inline Values outputs_of(const OrtNode* node) {
  return list(ort->Node_GetNumOutputs, ort->Node_GetOutputs, node);
}
inline std::string name_of(const OrtValueInfo* value) {
  return value != nullptr ? get(ort->GetValueInfoName, value) : "";
}

// With what its subgraphs take from outside, and with none that is left out.
inline Values all_inputs_of(const OrtNode* node) {
  Values values = list(ort->Node_GetNumImplicitInputs, ort->Node_GetImplicitInputs, node);
  for (const OrtValueInfo* value : inputs_of(node)) {
    if (value != nullptr) values.push_back(value);
  }
  return values;
}

inline std::vector<int64_t> sizes_of(const OrtTensorTypeAndShapeInfo* type) {
  return list(ort->GetDimensionsCount, ort->GetDimensions, type);
}

inline std::vector<int64_t> sizes_of(const OrtValue* tensor) {
  OrtTensorTypeAndShapeInfo* type = get(ort->GetTensorTypeAndShape, tensor);
  std::vector<int64_t> sizes = sizes_of(type);
  ort->ReleaseTensorTypeAndShapeInfo(type);
  return sizes;
}

}  // namespace tenon::provider
