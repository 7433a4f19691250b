// Memory on a model's device, which a caller gives to runs as a tensor.
#pragma once

#include "tenon/runtime/model.h"

namespace tenon::runtime {

class Buffer {
 public:
  // As tenon_buffer_create.
  Buffer(std::shared_ptr<const Model> model, const char* target, DLTensor& tensor);

  void write(const void* from, uint64_t bytes);
  void read(void* to, uint64_t bytes) const;

 private:
  TenonSlice first(uint64_t bytes) const;

  std::shared_ptr<const Model> model_;
  const Device* device_;
  uint64_t bytes_;
  Handle memory_;
};

}  // namespace tenon::runtime
