// The runtime half: loads generated code and spreads its tasks over the thread pool.
#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <system_error>
#include <vector>

#include "payload.h"
#include "tenon/abi/call.h"
#include "tenon/abi/execution.h"

namespace tenon::cpu {
namespace {

class Module {
 public:
  explicit Module(std::string_view payload) {
    PayloadHeader header;
    if (payload.size() < sizeof header) fail("the llvm target's code is truncated");
    std::memcpy(&header, payload.data(), sizeof header);
    if (header.version != PayloadHeader().version) {
      unavailable(
          "the llvm target's code has format {}, and this plugin reads format {}; upgrade it",
          header.version, PayloadHeader().version);
    }
    open_library(payload.substr(sizeof header));
    for (uint32_t entry = 0; entry < header.kernel_count; ++entry) {
      void* kernel = dlsym(library_.get(), fmt::format("{}{}", kKernelPrefix, entry).c_str());
      if (kernel == nullptr) fail("the llvm target's code lacks kernel {}", entry);
      kernels_.push_back(reinterpret_cast<KernelFunction>(kernel));
    }
  }

  void launch(const TenonLaunch& launch) const {
    if (launch.entry >= kernels_.size()) fail("there is no kernel {}", launch.entry);
    struct Closure {
      KernelFunction kernel;
      const TenonLaunch& launch;
      std::atomic<bool> in_range;
    } closure{kernels_[launch.entry], launch, true};
    const TenonTasks tasks = [](void* opaque, int64_t begin, int64_t end, int32_t worker) {
      auto& [kernel, step, in_range] = *static_cast<Closure*>(opaque);
      void* scratch = step.scratch == nullptr ? nullptr : step.scratch[worker];
      if (!kernel(step.buffers, step.scalars, scratch, begin, end)) in_range = false;
    };
    launch.pool->parallel_for(launch.pool->self, launch.grid[0], tasks, &closure);
    if (!closure.in_range) fail("an index is out of range; check the values of the inputs");
  }

 private:
  void open_library(std::string_view image) {
    file_.reset(fdopen(memfd_create("tenon-kernels", MFD_CLOEXEC), "w"));
    if (!file_ || std::fwrite(image.data(), image.size(), 1, file_.get()) != 1 ||
        std::fflush(file_.get()) != 0) {
      fail("cannot hold the generated code in memory: {}", std::generic_category().message(errno));
    }
    const std::string path = fmt::format("/proc/self/fd/{}", fileno(file_.get()));
    library_.reset(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL));
    if (!library_) unavailable("cannot load the generated code: {}", dlerror());
  }

  // It stays open, because dlopen knows libraries by their paths and this one's holds its number.
  std::unique_ptr<FILE, int (*)(FILE*)> file_{nullptr, std::fclose};
  std::unique_ptr<void, int (*)(void*)> library_{nullptr, dlclose};
  std::vector<KernelFunction> kernels_;
};

bool cpu_has([[maybe_unused]] std::string_view feature) {
#ifdef __x86_64__
#define TENON_CHECK_FEATURE(name) \
  if (feature == (name)) return __builtin_cpu_supports(name)
  TENON_X86_FEATURES(TENON_CHECK_FEATURE);
#elif defined(__aarch64__)
#define TENON_CHECK_FEATURE(name, bit) \
  if (feature == (name)) return (getauxval(AT_HWCAP) & (bit)) != 0
  TENON_AARCH64_FEATURES(TENON_CHECK_FEATURE);
#endif
  return false;
}

constexpr TenonLoaderApi kLoader{
    .size = sizeof(TenonLoaderApi),
    .require =
        [](void*, const char* feature, TenonResult* error) {
          return abi::guard(error, [&] {
            if (cpu_has(feature)) return;
            unavailable(
                "this CPU lacks {}; compile on this machine, or with an -mcpu that it supports",
                feature);
          });
        },
    .load =
        [](void*, const void* payload, size_t bytes, void** module, TenonResult* error) {
          return abi::guard(
              error, [&] { *module = new Module({static_cast<const char*>(payload), bytes}); });
        },
    .unload = [](void* module) { delete static_cast<Module*>(module); },
    .launch =
        [](void* module, const TenonLaunch* launch, TenonResult* error) {
          return abi::guard(error, [&] { static_cast<const Module*>(module)->launch(*launch); });
        },
};

}  // namespace
}  // namespace tenon::cpu

TENON_HOOK(llvm_load) { return tenon::abi::Value::pointer(&tenon::cpu::kLoader); }
