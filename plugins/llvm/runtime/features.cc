#include "runtime/features.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "payload.h"

namespace tenon::cpu {
namespace {

struct Processor {
  // For LLVM's timings alone.
  const char* like = "generic";
  std::vector<std::string> present;
  // Those that the CPU of that name may have, and this one lacks.
  std::vector<std::string> absent;

  void note(const char* feature, bool has) { (has ? present : absent).emplace_back(feature); }
};

// Asks the processor or the kernel directly. The cpuinfo library reports no feature at all on
// AArch64 where /sys is not mounted, and Debian 12's has no test for avxvnni.
Processor this_processor() {
  Processor cpu;
#ifdef __x86_64__
#define TENON_NOTE_FEATURE(name) cpu.note(name, __builtin_cpu_supports(name))
  TENON_X86_FEATURES(TENON_NOTE_FEATURE);
  TENON_X86_OPTIONS(TENON_NOTE_FEATURE);
  const bool is_amd = __builtin_cpu_is("amd");
  cpu.like = "x86-64";
  if (__builtin_cpu_supports("avx2")) cpu.like = is_amd ? "znver3" : "skylake";
  if (__builtin_cpu_supports("avx512f")) cpu.like = is_amd ? "znver4" : "icelake-server";
#elif defined(__aarch64__)
#define TENON_NOTE_FEATURE(name, word, bit) \
  if (platform::processor_has(word, bit)) cpu.note(name, true)
  TENON_AARCH64_FEATURES(TENON_NOTE_FEATURE);
  TENON_AARCH64_OPTIONS(TENON_NOTE_FEATURE);
#elif defined(__riscv)
  cpu.like = "generic-rv64";
  if (!platform::processor_has(0, 'V' - 'A')) return cpu;
  cpu.present.emplace_back("v");
  // The register vlenb, by a number that the assembler takes without the extension.
  int64_t bytes = 0;
  asm volatile("csrr %0, 0xc22" : "=r"(bytes));
  for (; bytes >= 16; bytes /= 2) cpu.present.push_back(riscv_length_feature(bytes));
#endif
  return cpu;
}

}  // namespace

bool cpu_has(std::string_view feature) {
#ifdef __aarch64__
  if (feature == sve_length_feature(platform::sve_bytes())) return true;
#endif
  const std::vector<std::string> present = this_processor().present;
  return std::ranges::find(present, feature) != present.end();
}

std::string native_attributes() {
  const Processor cpu = this_processor();
  // Removals go last, since adding a feature adds those that it implies.
  std::vector<std::string> items;
  for (const std::string& feature : cpu.present) items.push_back(fmt::format(R"("+{}")", feature));
  for (const std::string& feature : cpu.absent) items.push_back(fmt::format(R"("-{}")", feature));
  return fmt::format(R"({{"mcpu": "{}", "mattr": [{}]}})", cpu.like, fmt::join(items, ", "));
}

}  // namespace tenon::cpu
