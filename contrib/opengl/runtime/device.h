// An OpenGL ES context of Tenon's own, with no window.
#pragma once

#include <EGL/egl.h>
#include <GLES3/gl31.h>

#include <memory>
#include <mutex>
#include <string>

#include "tenon/sdk/device_limits.h"

namespace tenon::opengl {

// A slice's `memory` points to one.
struct Buffer {
  GLuint name = 0;
};

// Kernels access whole words, and no binding may be empty.
inline GLsizeiptr whole_words(uint64_t bytes) {
  return static_cast<GLsizeiptr>(bytes == 0 ? 4 : (bytes + 3) / 4 * 4);
}

// Throws if a call since the last check has failed.
void check(const char* action);

class Device {
 public:
  // While it lives, this thread alone has the context. It then gets the application's back.
  class Current {
   public:
    explicit Current(const Device& device);
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();

    // Throws unless the thread did get the context.
    void require() const;

   private:
    std::scoped_lock<std::mutex> lock_;
    EGLDisplay own_display_;
    EGLenum api_ = eglQueryAPI();
    EGLDisplay display_ = eglGetCurrentDisplay();
    EGLContext context_ = eglGetCurrentContext();
    EGLSurface drawn_ = eglGetCurrentSurface(EGL_DRAW);
    EGLSurface read_ = eglGetCurrentSurface(EGL_READ);
    EGLint error_ = EGL_SUCCESS;
  };

  explicit Device(const char* target);

  const std::string& description() const { return description_; }
  uint64_t largest_allocation() const { return largest_allocation_; }
  void require(std::string_view feature) const { sdk::require_limit(feature, limits_); }
  void* allocate(uint64_t bytes) const;
  void deallocate(void* memory) const;

 private:
  mutable std::mutex mutex_;
  // It is never terminated, since the application may have the same.
  EGLDisplay display_;
  std::shared_ptr<void> context_;
  std::string description_;
  uint64_t largest_allocation_ = 0;
  sdk::DeviceLimits limits_;
};

}  // namespace tenon::opengl
