#include "emit/target_machine.h"

#include <llvm-c/Target.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <mutex>

#include "payload.h"
#include "tenon/support/fork_guard.h"

namespace tenon::cpu {
namespace {

const llvm::Target& find_backend(const std::string& triple) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  });
  const llvm::Triple parsed(triple);
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr || !parsed.isOSLinux() ||
      (parsed.getArch() != llvm::Triple::x86_64 && parsed.getArch() != llvm::Triple::aarch64)) {
    fail("llvm cannot compile for '{}'; use x86_64-linux-gnu or aarch64-linux-gnu", triple);
  }
  return *backend;
}

std::string baseline_cpu(const std::string& triple) {
  return llvm::Triple(triple).isX86() ? "x86-64" : "generic";
}

// LLVM would only warn of a name that it does not know, and go on.
void check_names(const llvm::MCSubtargetInfo& known, const std::string& cpu,
                 const std::vector<std::string>& attributes) {
  const std::string architecture = known.getTargetTriple().getArchName().str();
  if (!known.isCPUStringValid(cpu)) {
    fail("-mcpu={} is not a CPU that LLVM knows for {}; `llc -mtriple={} -mcpu=help` lists them",
         cpu, architecture, architecture);
  }
  for (const std::string& attribute : attributes) {
    const auto matches = [&](const llvm::SubtargetFeatureKV& feature) {
      return attribute == std::string("+") + feature.Key ||
             attribute == std::string("-") + feature.Key;
    };
    if (std::ranges::none_of(known.getAllProcessorFeatures(), matches)) {
      fail("'{}' in -mattr is not + or - and a feature that LLVM knows for {}", attribute,
           architecture);
    }
  }
}

void describe_x86(const llvm::MCSubtargetInfo& cpu, Machine& machine) {
  if (!cpu.checkFeatures("+64bit,+sse2"))
    fail("x86-64 code needs a 64-bit CPU with sse2; change -mcpu or -mattr");
#define TENON_ADD_FEATURE(name) \
  if (cpu.checkFeatures("+" name)) machine.features.emplace_back(name)
  TENON_X86_FEATURES(TENON_ADD_FEATURE);
  machine.has_fma = cpu.checkFeatures("+fma");
  machine.converts_float16 = machine.has("f16c");
  if (cpu.checkFeatures("+avx")) machine.vector_bytes = 32;
  // What the first CPUs with each of these had: the Zen family, and Skylake's server parts.
  if (cpu.checkFeatures("+clzero")) machine.l2_bytes = int64_t{512} << 10;
  if (cpu.checkFeatures("+avx512f")) {
    machine.vector_bytes = 64;
    machine.vector_registers = 32;
    machine.l2_bytes = int64_t{1} << 20;
  }
}

void describe_aarch64(const llvm::MCSubtargetInfo& cpu, Machine& machine) {
  if (!cpu.checkFeatures("+neon")) fail("AArch64 code needs neon; change -mcpu or -mattr");
#define TENON_ADD_EXTENSION(name, word, bit) \
  if (cpu.checkFeatures("+" name)) machine.features.emplace_back(name)
  TENON_AARCH64_FEATURES(TENON_ADD_EXTENSION);
  machine.vector_registers = 32;
  machine.has_fma = true;
  machine.l2_bytes = int64_t{512} << 10;
}

}  // namespace

Machine describe_machine(const wire::Target& target) {
  const ForkGuard no_fork;
  Machine machine{.triple =
                      llvm::Triple::normalize(target.get<std::string>("mtriple", target.host))};
  const llvm::Target& backend = find_backend(machine.triple);
  const llvm::Triple triple(machine.triple);
  const bool is_this_machine =
      triple.getArch() == llvm::Triple(llvm::sys::getProcessTriple()).getArch();

  machine.tune_cpu =
      target.get<std::string>("mcpu", is_this_machine ? "native" : baseline_cpu(machine.triple));
  std::string features;
  if (machine.tune_cpu == "native") {
    if (!is_this_machine)
      fail("-mcpu=native cannot be used to compile for {}; name a CPU", machine.triple);
    machine.tune_cpu = llvm::sys::getHostCPUName();
    // A hypervisor may hide features that the CPU's name implies. Removals go last, since adding a
    // feature adds those that it implies.
    const llvm::StringMap<bool> present = llvm::sys::getHostCPUFeatures();
    for (const bool wanted : {true, false}) {
      for (const auto& feature : present) {
        if (feature.second == wanted) features += (wanted ? ",+" : ",-") + feature.first().str();
      }
    }
  }
  const auto attributes = target.get<std::vector<std::string>>("mattr");
  const auto subtarget = [&](const std::string& cpu, const std::string& with) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        backend.createMCSubtargetInfo(machine.triple, cpu, with));
  };
  check_names(*subtarget("", ""), machine.tune_cpu, attributes);
  for (const std::string& attribute : attributes) features += ',' + attribute;

  machine.has_common_layout = target.get<std::string>("weight-layout") == "common";
  if (triple.isX86()) {
    describe_x86(*subtarget(machine.tune_cpu, features), machine);
  } else {
    describe_aarch64(*subtarget(machine.tune_cpu, features), machine);
  }
  machine.multiplies_signed_bytes = machine.has("dotprod");
  machine.multiplies_matrices = machine.has("dotprod") && machine.has("i8mm");
  machine.counts_bits = machine.has_rare_calls = true;
  machine.rounds_activations = target.get<std::string>("activations") != "float" &&
                               (machine.multiplies_bytes() || machine.has("dotprod"));
  return machine;
}

std::unique_ptr<llvm::TargetMachine> create_target_machine(const Machine& machine) {
  std::string features;
  for (const std::string& feature : machine.features) features += ",+" + feature;
  if (machine.vector_bytes == 64) features += ",+evex512";
  return std::unique_ptr<llvm::TargetMachine>(
      find_backend(machine.triple)
          .createTargetMachine(machine.triple, baseline_cpu(machine.triple), features, {},
                               llvm::Reloc::PIC_, std::nullopt, llvm::CodeGenOptLevel::Default));
}

}  // namespace tenon::cpu
