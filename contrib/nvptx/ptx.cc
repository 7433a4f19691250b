#include "ptx.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <memory>
#include <mutex>

#include "tenon/abi/error.h"
#include "tenon/support/fork_guard.h"

namespace tenon::nvptx {
namespace {

constexpr const char* kTriple = "nvptx64-nvidia-cuda";

template <typename Object>
auto own(Object* object, void (*dispose)(Object*)) {
  return std::unique_ptr<Object, void (*)(Object*)>(object, dispose);
}

std::string take(char* message) {
  return message == nullptr ? "" : own(message, LLVMDisposeMessage).get();
}

auto create_machine(int capability) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  const std::string cpu = fmt::format("sm_{}", capability);
  // LLVM takes the oldest version of PTX that the GPU allows, which the most drivers read.
  return own(
      LLVMCreateTargetMachine(LLVMGetTargetFromName("nvptx64"), kTriple, cpu.c_str(), "",
                              LLVMCodeGenLevelAggressive, LLVMRelocDefault, LLVMCodeModelDefault),
      LLVMDisposeTargetMachine);
}

auto parse(LLVMContextRef context, const std::string& text) {
  LLVMModuleRef parsed = nullptr;
  char* message = nullptr;
  // The reader takes the buffer over.
  LLVMMemoryBufferRef buffer =
      LLVMCreateMemoryBufferWithMemoryRange(text.c_str(), text.size(), "kernels.ll", 1);
  if (LLVMParseIRInContext(context, buffer, &parsed, &message) != 0)
    bug("LLVM cannot read the kernels: {}", take(message));
  auto module = own(parsed, LLVMDisposeModule);
  const bool is_broken = LLVMVerifyModule(parsed, LLVMReturnStatusAction, &message) != 0;
  if (const std::string problems = take(message); is_broken) bug("invalid LLVM IR: {}", problems);
  return module;
}

void optimize(LLVMModuleRef module, LLVMTargetMachineRef machine) {
  LLVMSetModuleDataLayout(module,
                          own(LLVMCreateTargetDataLayout(machine), LLVMDisposeTargetData).get());
  const auto options = own(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  // A thread is one lane already.
  LLVMPassBuilderOptionsSetLoopVectorization(options.get(), 0);
  if (LLVMErrorRef error = LLVMRunPasses(module, "default<O3>", machine, options.get())) {
    bug("LLVM's passes failed: {}", own(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage).get());
  }
}

}  // namespace

Compiled compile_to_ptx(const std::string& llvm_ir, int capability, bool keeps_ir) {
  // LLVM has locks of its own.
  const ForkGuard no_fork;
  const auto machine = create_machine(capability);
  const auto context = own(LLVMContextCreate(), LLVMContextDispose);
  const auto module = parse(context.get(), llvm_ir);
  optimize(module.get(), machine.get());
  Compiled compiled;
  if (keeps_ir) compiled.llvm_ir = take(LLVMPrintModuleToString(module.get()));

  LLVMMemoryBufferRef written = nullptr;
  char* message = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine.get(), module.get(), LLVMAssemblyFile, &message,
                                          &written) != 0) {
    bug("LLVM cannot write PTX: {}", take(message));
  }
  const auto buffer = own(written, LLVMDisposeMemoryBuffer);
  compiled.ptx.assign(LLVMGetBufferStart(written), LLVMGetBufferSize(written));
  return compiled;
}

}  // namespace tenon::nvptx
