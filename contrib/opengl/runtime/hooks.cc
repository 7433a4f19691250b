// The runtime half's hooks. codegen.cc describes the payload.
#include <array>

#include "runtime/queue.h"
#include "tenon/sdk/device_tables.h"
#include "tenon/sdk/kernel_images.h"

namespace tenon::opengl {
namespace {

// It lasts as long as the context, which is the model's own.
GLuint build_program(const std::string& source) {
  const char* text = source.c_str();
  const GLuint program = glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &text);
  GLint is_linked = GL_FALSE;
  glGetProgramiv(program, GL_LINK_STATUS, &is_linked);
  check("compile a kernel");
  if (is_linked == GL_TRUE) return program;
  std::array<char, 4096> log{};
  glGetProgramInfoLog(program, log.size(), nullptr, log.data());
  fail("the driver cannot compile a kernel:\n{}", log.data());
}

class Module {
 public:
  Module(const Device& device, std::string_view payload)
      : payload_(sdk::KernelImages::decode(payload)) {
    const Device::Current current(device);
    current.require();
    for (const auto& image : std::exchange(payload_.images, {})) {
      const sdk::KernelSignature& signature = payload_.kernels.at(kernels_.size());
      Kernel kernel{build_program(image.code), {}, signature.has_fault_flag};
      for (uint32_t i = 0; i < signature.dims; ++i)
        kernel.dims.push_back(
            glGetUniformLocation(kernel.program, fmt::format("dim{}", i).c_str()));
      kernels_.push_back(std::move(kernel));
    }
  }

  void launch(Queue& queue, const TenonLaunch& step) const {
    payload_.signature_for(step);
    queue.launch(kernels_.at(step.entry), step);
  }

 private:
  sdk::KernelImages payload_;
  std::vector<Kernel> kernels_;
};

using Tables = sdk::DeviceTables<Device, Queue, Module>;

}  // namespace
}  // namespace tenon::opengl

TENON_HOOK(opengl_device) { return tenon::abi::Value::pointer(&tenon::opengl::Tables::kDevice); }
TENON_HOOK(opengl_load) { return tenon::abi::Value::pointer(&tenon::opengl::Tables::kLoader); }
