#include "runtime/queue.h"

#include <array>
#include <cstring>
#include <utility>

namespace tenon::opengl {
namespace {

GLuint name_of(TenonSlice slice) { return static_cast<const Buffer*>(slice.memory)->name; }
GLintptr start_of(TenonSlice slice) { return static_cast<GLintptr>(slice.offset); }
GLsizeiptr length_of(TenonSlice slice) { return static_cast<GLsizeiptr>(slice.bytes); }

}  // namespace

Queue::Queue(const Device& device)
    : device_(device), fault_flag_(device.allocate(sizeof(uint32_t)), [&device](void* memory) {
        device.deallocate(memory);
      }) {
  clear_fault_flag();
}

void Queue::write(TenonSlice to, const std::byte* from) {
  calls_.emplace_back([=] {
    glBindBuffer(GL_COPY_WRITE_BUFFER, name_of(to));
    glBufferSubData(GL_COPY_WRITE_BUFFER, start_of(to), length_of(to), from);
  });
  flush();
}

void Queue::read(std::byte* to, TenonSlice from) {
  if (from.bytes == 0) return;
  calls_.emplace_back([=] {
    glBindBuffer(GL_COPY_READ_BUFFER, name_of(from));
    const void* data =
        glMapBufferRange(GL_COPY_READ_BUFFER, start_of(from), length_of(from), GL_MAP_READ_BIT);
    if (data != nullptr) std::memcpy(to, data, from.bytes);
    check("read a buffer");
    if (glUnmapBuffer(GL_COPY_READ_BUFFER) == GL_FALSE) fail("the GPU lost a buffer's contents");
  });
}

void Queue::copy(TenonSlice to, TenonSlice from) {
  calls_.emplace_back([=] {
    glBindBuffer(GL_COPY_READ_BUFFER, name_of(from));
    glBindBuffer(GL_COPY_WRITE_BUFFER, name_of(to));
    glCopyBufferSubData(GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, start_of(from), start_of(to),
                        length_of(from));
  });
}

void Queue::launch(const Kernel& kernel, const TenonLaunch& step) {
  constexpr size_t kMostCalls = 1024;
  std::vector<TenonSlice> buffers(step.buffers, step.buffers + step.buffer_count);
  if (kernel.has_fault_flag) buffers.push_back(fault_flag());
  may_have_faulted_ |= kernel.has_fault_flag;
  calls_.emplace_back([&kernel, buffers = std::move(buffers), grid = std::to_array(step.grid),
                       dims = std::vector<GLint>(step.scalars, step.scalars + step.scalar_count)] {
    glUseProgram(kernel.program);
    for (size_t i = 0; i < dims.size(); ++i) glUniform1i(kernel.dims[i], dims[i]);
    for (size_t i = 0; i < buffers.size(); ++i) {
      glBindBufferRange(GL_SHADER_STORAGE_BUFFER, i, name_of(buffers[i]), start_of(buffers[i]),
                        whole_words(buffers[i].bytes));
    }
    glDispatchCompute(grid[0], grid[1], grid[2]);
    glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT | GL_BUFFER_UPDATE_BARRIER_BIT);
  });
  if (calls_.size() >= kMostCalls) flush();
}

void Queue::synchronize() {
  std::array<std::byte, sizeof(uint32_t)> flag{};
  if (std::exchange(may_have_faulted_, false)) read(flag.data(), fault_flag());
  calls_.emplace_back([] { glFinish(); });
  flush();
  if (flag == decltype(flag){}) return;
  clear_fault_flag();
  fail("an index is out of range; check the values of the inputs");
}

void Queue::clear_fault_flag() {
  constexpr std::array<std::byte, sizeof(uint32_t)> kZero{};
  write(fault_flag(), kZero.data());
}

void Queue::flush() {
  const auto calls = std::exchange(calls_, {});
  const Device::Current current(device_);
  current.require();
  for (const std::function<void()>& call : calls) call();
  check("run the queued work");
}

}  // namespace tenon::opengl
