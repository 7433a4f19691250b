// A claimed part, as the node that replaces it in ONNX Runtime's graph.
#pragma once

#include <memory>
#include <mutex>

#include "ort.h"
#include "tenon/abi/runtime_api.h"

namespace tenon::provider {

// Runs take ONNX Runtime's threads, and may be concurrent.
class FusedNode : public OrtNodeComputeInfo {
 public:
  FusedNode(abi::Model model, const OrtNode* node);
  FusedNode(const FusedNode&) = delete;
  FusedNode& operator=(const FusedNode&) = delete;
  ~FusedNode();

 private:
  class Lane;

  void compute(OrtKernelContext* context);

  abi::Model model_;
  const TenonSignature* signature_ = nullptr;
  int32_t threads_ = 1;
  // For each of the model's ports, its position among the node's.
  std::vector<size_t> inputs_;
  std::vector<size_t> outputs_;
  // Whether a run may fill only a part of the output's room. ONNX Runtime then gets a copy.
  std::vector<bool> is_bounded_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Lane>> idle_;
};

}  // namespace tenon::provider
