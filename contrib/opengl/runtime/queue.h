// A session's work. Changing contexts is slow, so calls gather until the host needs their results.
#pragma once

#include <functional>
#include <vector>

#include "runtime/device.h"
#include "tenon/abi/execution.h"

namespace tenon::opengl {

struct Kernel {
  GLuint program = 0;
  // The uniforms' locations.
  std::vector<GLint> dims;
  bool has_fault_flag = false;
};

class Queue {
 public:
  explicit Queue(const Device& device);

  void write(TenonSlice to, const std::byte* from);
  void read(std::byte* to, TenonSlice from);
  void copy(TenonSlice to, TenonSlice from);
  // The kernel must outlive the work.
  void launch(const Kernel& kernel, const TenonLaunch& step);
  void synchronize();

 private:
  TenonSlice fault_flag() const { return {fault_flag_.get(), 0, sizeof(uint32_t)}; }
  void clear_fault_flag();
  void flush();

  const Device& device_;
  std::shared_ptr<void> fault_flag_;
  bool may_have_faulted_ = false;
  std::vector<std::function<void()>> calls_;
};

}  // namespace tenon::opengl
