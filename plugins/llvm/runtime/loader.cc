// The runtime half: loads generated code and spreads its tasks over the thread pool.
#include <sys/auxv.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <vector>

#include "payload.h"
#include "tenon/abi/cancellation.h"
#include "tenon/sdk/host_loader.h"
#include "tenon/sdk/memory_library.h"
#include "tenon/sdk/payload_bytes.h"

namespace tenon::cpu {
namespace {

// Asks the processor or the kernel directly. The cpuinfo library reports no feature at all on
// AArch64 where /sys is not mounted, and Debian 12's has no test for avxvnni.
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

// One launch, as its workers share it.
struct Work {
  KernelFunction kernel;
  const TenonLaunch& launch;
  // Null where the runtime's TenonLaunch has no such member.
  const TenonCancellation* cancellation = launch.size > offsetof(TenonLaunch, cancellation)
                                              ? launch.cancellation
                                              : nullptr;
  std::atomic<bool> in_range = true;
  std::atomic<bool> is_cancelled = false;

  void run(int64_t begin, int64_t end, int32_t worker) {
    constexpr int64_t kChecksInALaunch = 1024;
    void* scratch = launch.scratch == nullptr ? nullptr : launch.scratch[worker];
    const int64_t run =
        cancellation == nullptr ? end - begin : (launch.grid[0] / kChecksInALaunch) + 1;
    for (; begin < end && !is_cancelled; begin += run) {
      if (!kernel(launch.buffers, launch.scalars, scratch, begin, std::min(begin + run, end)))
        in_range = false;
      if (is_requested(cancellation)) is_cancelled = true;
    }
  }
};

class Module {
 public:
  explicit Module(std::string_view payload) {
    sdk::PayloadReader reader(payload, kPayloadFormat);
    const uint64_t count = reader.number();
    library_.emplace(reader.text());
    for (uint64_t entry = 0; entry < count; ++entry) {
      kernels_.push_back(library_->function<KernelFunction>(kKernelPrefix + std::to_string(entry)));
    }
  }

  static void require(const char* feature) {
    if (cpu_has(feature)) return;
    unavailable("this CPU lacks {}; compile on this machine, or with an -mcpu that it supports",
                feature);
  }

  void launch(const TenonLaunch& launch) const {
    if (launch.entry >= kernels_.size()) fail("there is no kernel {}", launch.entry);
    Work work{kernels_[launch.entry], launch};
    const TenonTasks tasks = [](void* opaque, int64_t begin, int64_t end, int32_t worker) {
      static_cast<Work*>(opaque)->run(begin, end, worker);
    };
    launch.pool->parallel_for(launch.pool->self, launch.grid[0], tasks, &work);
    if (work.is_cancelled) throw_cancelled();
    if (!work.in_range) fail("an index is out of range; check the values of the inputs");
  }

 private:
  std::optional<sdk::MemoryLibrary> library_;
  std::vector<KernelFunction> kernels_;
};

}  // namespace
}  // namespace tenon::cpu

TENON_HOOK(llvm_load) {
  return tenon::abi::Value::pointer(&tenon::sdk::kHostLoader<tenon::cpu::Module>);
}
