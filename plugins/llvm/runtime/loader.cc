// The runtime half: loads generated code and spreads its tasks over the thread pool.
#include <sys/auxv.h>
#include <sys/prctl.h>

#include <optional>
#include <vector>

#include "payload.h"
#include "tenon/sdk/host_loader.h"
#include "tenon/sdk/host_tasks.h"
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
  TENON_X86_OPTIONS(TENON_CHECK_FEATURE);
#elif defined(__aarch64__)
#define TENON_CHECK_FEATURE(name, word, bit) \
  if (feature == (name)) return (getauxval(word) & (bit)) != 0
  TENON_AARCH64_FEATURES(TENON_CHECK_FEATURE);
  TENON_AARCH64_OPTIONS(TENON_CHECK_FEATURE);
  const int sve = prctl(PR_SVE_GET_VL);
  if (sve >= 0 && feature == sve_length_feature(sve & PR_SVE_VL_LEN_MASK)) return true;
#elif defined(__riscv)
  if ((getauxval(AT_HWCAP) & (1UL << ('V' - 'A'))) == 0) return false;
  // The register vlenb, by a number that the assembler takes without the extension.
  int64_t bytes = 0;
  asm volatile("csrr %0, 0xc22" : "=r"(bytes));
  for (; bytes >= 16; bytes /= 2) {
    if (feature == "v" || feature == riscv_length_feature(bytes)) return true;
  }
#endif
  return false;
}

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
    sdk::run_tasks(launch, [&](void* scratch, int64_t begin, int64_t end) {
      return kernels_[launch.entry](launch.buffers, launch.scalars, scratch, begin, end);
    });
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
