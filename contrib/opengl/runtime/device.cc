#include "runtime/device.h"

#include <EGL/eglext.h>

#include <algorithm>
#include <array>

namespace tenon::opengl {
namespace {

constexpr const char* kFix = "install the GPU's driver for EGL and OpenGL ES 3.1";

bool starts(EGLDisplay display) {
  return display != EGL_NO_DISPLAY && eglInitialize(display, nullptr, nullptr) == EGL_TRUE;
}

// Mesa needs no display server on its own platform. Other drivers need none by default.
EGLDisplay open_display() {
  const auto get_platform_display = reinterpret_cast<PFNEGLGETPLATFORMDISPLAYEXTPROC>(
      eglGetProcAddress("eglGetPlatformDisplayEXT"));
  if (get_platform_display != nullptr) {
    EGLDisplay display = get_platform_display(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr);
    if (starts(display)) return display;
  }
  EGLDisplay display = eglGetDisplay(EGL_DEFAULT_DISPLAY);
  if (!starts(display)) unavailable("EGL has no display (error {:#x}); {}", eglGetError(), kFix);
  return display;
}

std::shared_ptr<void> create_context(EGLDisplay display) {
  constexpr std::array<EGLint, 5> kConfig{EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT, EGL_SURFACE_TYPE,
                                          EGL_DONT_CARE, EGL_NONE};
  constexpr std::array<EGLint, 5> kVersion{EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION,
                                           1, EGL_NONE};
  EGLConfig config = nullptr;
  EGLint count = 0;
  eglChooseConfig(display, kConfig.data(), &config, 1, &count);
  const EGLenum api = eglQueryAPI();
  eglBindAPI(EGL_OPENGL_ES_API);
  EGLContext context = eglCreateContext(display, config, EGL_NO_CONTEXT, kVersion.data());
  const EGLint error = eglGetError();
  eglBindAPI(api);
  if (context == EGL_NO_CONTEXT) unavailable("EGL makes no context (error {:#x}); {}", error, kFix);
  return {context, [display](EGLContext held) { eglDestroyContext(display, held); }};
}

int64_t limit(GLenum name) {
  GLint64 value = 0;
  glGetInteger64v(name, &value);
  return value;
}

}  // namespace

void check(const char* action) {
  const GLenum error = glGetError();
  if (error == GL_OUT_OF_MEMORY) fail("the GPU has too little memory to {}", action);
  if (error != GL_NO_ERROR) fail("OpenGL cannot {} (error {:#x})", action, error);
}

Device::Current::Current(const Device& device)
    : lock_(device.mutex_), own_display_(device.display_) {
  eglBindAPI(EGL_OPENGL_ES_API);
  eglMakeCurrent(own_display_, EGL_NO_SURFACE, EGL_NO_SURFACE, device.context_.get());
  error_ = eglGetError();
}

Device::Current::~Current() {
  eglMakeCurrent(own_display_, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
  eglBindAPI(api_);
  if (context_ != EGL_NO_CONTEXT) eglMakeCurrent(display_, drawn_, read_, context_);
}

void Device::Current::require() const {
  if (error_ == EGL_SUCCESS) return;
  fail("EGL cannot make its context current (error {:#x}); if this thread uses GLX, use another",
       error_);
}

Device::Device(const char* /*target*/)
    : display_(open_display()), context_(create_context(display_)) {
  const Current current(*this);
  current.require();
  description_ = reinterpret_cast<const char*>(glGetString(GL_RENDERER));
  // Kernels count bytes in 32 bits.
  largest_allocation_ = std::min<int64_t>(limit(GL_MAX_SHADER_STORAGE_BLOCK_SIZE), INT32_MAX);
  GLint width = 0;
  glGetIntegeri_v(GL_MAX_COMPUTE_WORK_GROUP_SIZE, 0, &width);
  limits_ = {.threads = std::min<int64_t>(limit(GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS), width),
             .shared_bytes = limit(GL_MAX_COMPUTE_SHARED_MEMORY_SIZE),
             .buffers = std::min(limit(GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS),
                                 limit(GL_MAX_SHADER_STORAGE_BUFFER_BINDINGS))};
  check("read its limits");
}

void* Device::allocate(uint64_t bytes) const {
  const Current current(*this);
  current.require();
  auto buffer = std::make_unique<Buffer>();
  glGenBuffers(1, &buffer->name);
  glBindBuffer(GL_COPY_WRITE_BUFFER, buffer->name);
  glBufferData(GL_COPY_WRITE_BUFFER, whole_words(bytes), nullptr, GL_DYNAMIC_COPY);
  check("allocate a buffer");
  return buffer.release();
}

void Device::deallocate(void* memory) const {
  const std::unique_ptr<Buffer> buffer(static_cast<Buffer*>(memory));
  const Current current(*this);
  // Else the name might be one of the application's buffers.
  if (eglGetCurrentContext() == context_.get()) glDeleteBuffers(1, &buffer->name);
}

}  // namespace tenon::opengl
