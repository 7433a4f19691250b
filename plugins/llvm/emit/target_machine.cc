#include "emit/target_machine.h"

#include <llvm-c/Target.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <mutex>

#include "emit/llvm_releases.h"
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
    LLVMInitializeRISCVTargetInfo();
    LLVMInitializeRISCVTarget();
    LLVMInitializeRISCVTargetMC();
    LLVMInitializeRISCVAsmPrinter();
    LLVMInitializeWebAssemblyTargetInfo();
    LLVMInitializeWebAssemblyTarget();
    LLVMInitializeWebAssemblyTargetMC();
    LLVMInitializeWebAssemblyAsmPrinter();
  });
  const llvm::Triple parsed(triple);
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(MachineTriple(triple), error);
  const bool is_known = parsed.getArch() == llvm::Triple::x86_64 ||
                        parsed.getArch() == llvm::Triple::aarch64 || parsed.isRISCV64();
  const bool has_port = parsed.isOSLinux() || (parsed.isOSWindows() && parsed.isX86());
  if (parsed.isNVPTX())
    unavailable("-mtriple={} needs the plugin nvptx; install tenon-plugin-nvptx", triple);
  const bool is_web = parsed.getArch() == llvm::Triple::wasm32;
  if (backend == nullptr || (!is_web && (!has_port || !is_known))) {
    fail(
        "llvm cannot compile for '{}'; use x86_64-linux-gnu, aarch64-linux-gnu, "
        "riscv64-linux-gnu, x86_64-windows-gnu or wasm32",
        triple);
  }
  return *backend;
}

std::string baseline_cpu(const std::string& triple) {
  const llvm::Triple parsed(triple);
  if (parsed.isRISCV()) return "generic-rv64";
  if (parsed.isWasm()) return "mvp";
  return parsed.isX86() ? "x86-64" : "generic";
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

void describe_aarch64(const llvm::MCSubtargetInfo& cpu, int64_t sve_bits, Machine& machine) {
  if (!cpu.checkFeatures("+neon")) fail("AArch64 code needs neon; change -mcpu or -mattr");
#define TENON_ADD_EXTENSION(name, word, bit) \
  if (cpu.checkFeatures("+" name)) machine.features.emplace_back(name)
  TENON_AARCH64_FEATURES(TENON_ADD_EXTENSION);
  machine.vector_registers = 32;
  machine.has_fma = true;
  machine.l2_bytes = int64_t{512} << 10;
  machine.multiplies_signed_bytes = machine.has("dotprod") || sve_bits != 0;
  machine.multiplies_matrices = machine.has("dotprod") && machine.has("i8mm") && sve_bits == 0;
  if (sve_bits == 0) return;
  if (!cpu.checkFeatures("+sve"))
    fail("-sve-bits needs a CPU with SVE; name one with -mcpu, or add -mattr=+sve");
  machine.features.emplace_back("sve");
  machine.vector_bytes = sve_bits / 8;
}

void describe_riscv(const llvm::MCSubtargetInfo& cpu, Machine& machine) {
  if (!cpu.checkFeatures("+64bit")) fail("riscv64 code needs a 64-bit CPU; change -mcpu");
  machine.has_fma = true;
  machine.converts_float16 = false;
  if (!cpu.checkFeatures("+v")) {
    // Four of the 32 scalar registers stand for a vector.
    machine.vector_registers = 8;
    return;
  }
  machine.vector_registers = 32;
  while (machine.vector_bytes < kWidestVectorBytes &&
         cpu.checkFeatures("+" + riscv_length_feature(2 * machine.vector_bytes))) {
    machine.vector_bytes *= 2;
  }
  machine.features = {"v", riscv_length_feature(machine.vector_bytes)};
}

// Every engine that has SIMD has the other four.
void describe_webassembly(const llvm::MCSubtargetInfo& cpu, Machine& machine) {
  machine.features = {"simd128", "bulk-memory", "mutable-globals", "nontrapping-fptoint",
                      "sign-ext"};
  // Measured in V8 on x86, which keeps some of the 16 and loads all operands first.
  machine.vector_registers = 12;
  machine.product_unroll = 1;
  machine.converts_float16 = false;
  machine.has_fma = cpu.checkFeatures("+relaxed-simd");
  if (machine.has_fma) machine.features.emplace_back("relaxed-simd");
}

// A CPU without the type keeps float32, so that one setting serves all of an artifact's variants.
void choose_products(const llvm::MCSubtargetInfo& cpu, std::string_view type, Machine& machine) {
  const llvm::Triple& triple = cpu.getTargetTriple();
  const bool is_bfloat16 = type == "bfloat16";
  if ((!is_bfloat16 && type != "float16") || triple.isRISCV() || triple.isWasm()) return;
  std::string feature = is_bfloat16 ? "bf16" : "fullfp16";
  if (triple.isX86()) feature = is_bfloat16 ? "avx512bf16" : "avx512fp16";
  if (!cpu.checkFeatures("+" + feature)) return;
  if (!machine.has(feature)) machine.features.push_back(feature);
  machine.short_products = is_bfloat16 ? sdk::Words::BFloats : sdk::Words::Halves;
}

}  // namespace

Machine describe_machine(const wire::Target& target) {
  const ForkGuard no_fork;
  Machine machine{.triple =
                      llvm::Triple::normalize(target.get<std::string>("mtriple", target.host))};
  if (is_for_the_web(machine)) machine.triple = "wasm32-unknown-unknown";
  const llvm::Target& backend = find_backend(machine.triple);
  const llvm::Triple triple(machine.triple);
  const bool is_this_machine =
      triple.getArch() == llvm::Triple(llvm::sys::getProcessTriple()).getArch();

  machine.tune_cpu = target.get<std::string>(
      "mcpu", is_this_machine && triple.isOSLinux() ? "native" : baseline_cpu(machine.triple));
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
        backend.createMCSubtargetInfo(SubtargetTriple(machine.triple), cpu, with));
  };
  check_names(*subtarget("", ""), machine.tune_cpu, attributes);
  for (const std::string& attribute : attributes) features += ',' + attribute;

  machine.has_common_layout = target.get<std::string>("weight-layout") == "common";
  const std::unique_ptr<llvm::MCSubtargetInfo> cpu = subtarget(machine.tune_cpu, features);
  const auto sve_bits = target.get<int64_t>("sve-bits");
  if (sve_bits != 0 && !triple.isAArch64())
    fail("-sve-bits is for AArch64; add -mtriple=aarch64-linux-gnu");
  if (triple.isX86()) {
    describe_x86(*cpu, machine);
  } else if (triple.isWasm()) {
    describe_webassembly(*cpu, machine);
  } else if (triple.isRISCV()) {
    describe_riscv(*cpu, machine);
  } else {
    describe_aarch64(*cpu, sve_bits, machine);
  }
  choose_products(*cpu, target.get<std::string>("products"), machine);
  machine.counts_bits = machine.has_rare_calls = true;
  machine.rounds_activations = target.get<std::string>("activations") != "float" &&
                               (machine.multiplies_bytes() || machine.multiplies_signed_bytes);
  return machine;
}

bool is_for_windows(const Machine& machine) { return llvm::Triple(machine.triple).isOSWindows(); }

bool is_for_the_web(const Machine& machine) { return machine.triple.starts_with("wasm32"); }

std::unique_ptr<llvm::TargetMachine> create_target_machine(const Machine& machine) {
  const std::string triple = is_for_windows(machine) ? "x86_64-unknown-linux-gnu" : machine.triple;
  std::string features;
  for (const std::string& feature : machine.features) features += ",+" + feature;
  if (kNeedsEvex512 && machine.has("avx512f")) features += ",+evex512";
  // Tuned for some CPUs, LLVM broadcasts through a second register, and a tile then spills.
  if (machine.has("sve")) features += ",-no-sve-fp-ld1r";
  llvm::TargetOptions options;
  if (llvm::Triple(machine.triple).isRISCV()) {
    features += ",+m,+a,+f,+d,+c";
    options.MCOptions.ABIName = "lp64d";
  }
  return std::unique_ptr<llvm::TargetMachine>(find_backend(triple).createTargetMachine(
      MachineTriple(triple), baseline_cpu(triple), features, options, llvm::Reloc::PIC_,
      std::nullopt, llvm::CodeGenOptLevel::Default));
}

}  // namespace tenon::cpu
