#include "emit/object_code.h"

#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Pass.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <atomic>
#include <future>

#include "emit/address_space.h"
#include "emit/gathers.h"
#include "emit/kernel_emitter.h"
#include "emit/llvm_releases.h"
#include "emit/target_machine.h"
#include "payload.h"
#include "tenon/abi/cancellation.h"
#include "tenon/ir/verify.h"
#include "tenon/sdk/short_floats.h"
#include "tenon/support/fork_guard.h"

namespace tenon::cpu {
namespace {

// The templates have already tiled, unrolled and vectorised. What is left is to put sums in
// registers and to hoist addresses, and LLVM's full pipeline would take several times as long.
constexpr const char* kPipeline =
    "function(sroa,early-cse,simplifycfg,instsimplify,loop-mssa(licm),early-cse<memssa>,"
    "instcombine<no-verify-fixpoint>,loop-mssa(licm),simplifycfg)";

// Generous bounds on the memory that LLVM takes for a kernel.
constexpr size_t kBytesForAKernel = size_t{8} << 20;
constexpr size_t kBytesForAnInstruction = 4096;

// x86 takes the templates' addresses as they are. Strength reduction would double the time that it
// takes to generate code, and make that no faster. In WebAssembly it would keep constants out of
// the loads' offsets.
class CodePasses : public llvm::legacy::PassManager {
 public:
  explicit CodePasses(const llvm::Triple& triple)
      : reduces_strength_(!triple.isX86() && !triple.isWasm()) {}

  void add(llvm::Pass* pass) override {
    std::unique_ptr<llvm::Pass> owned(pass);
    if (reduces_strength_ || pass->getPassName() != "Loop Strength Reduction")
      PassManager::add(owned.release());
  }

 private:
  bool reduces_strength_;
};

class Compiler {
 public:
  Compiler(const Machine& machine, llvm::TargetMachine& target)
      : machine_(machine), target_(&target) {}

  ObjectCode compile(const std::string& name, loop::Kernel kernel, bool keep_text) {
    sdk::spell_out_conversions(kernel, machine_.converts_float16);
    verify(kernel);
    const std::unique_ptr<llvm::Module> module = create_module(name);
    emit_kernel(*module, name, kernel, machine_);
    require_room_for(kBytesForAKernel + (module->getInstructionCount() * kBytesForAnInstruction));
    optimize(*module);
    ObjectCode code;
    if (keep_text) {
      llvm::raw_string_ostream(code.llvm_ir) << *module;
      code.assembly = generate(*llvm::CloneModule(*module), llvm::CodeGenFileType::AssemblyFile);
    }
    code.object = generate(*module, llvm::CodeGenFileType::ObjectFile);
    return code;
  }

  std::unique_ptr<llvm::Module> create_module(const std::string& name) {
    auto module = std::make_unique<llvm::Module>(name, context_);
    module->setTargetTriple(MachineTriple(target_->getTargetTriple().str()));
    module->setDataLayout(target_->createDataLayout());
    return module;
  }

  std::string generate(llvm::Module& module, llvm::CodeGenFileType type) {
    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    CodePasses passes(target_->getTargetTriple());
    if (target_->addPassesToEmitFile(passes, stream, nullptr, type))
      bug("LLVM cannot write code for {}", machine_.triple);
    passes.run(module);
    return bytes.str().str();
  }

 private:
  void optimize(llvm::Module& module) {
    std::string problems;
    llvm::raw_string_ostream stream(problems);
    if (llvm::verifyModule(module, &stream)) bug("invalid LLVM IR: {}", problems);
    // The C interface spares the build LLVM's slowest header.
    const std::unique_ptr<LLVMOpaquePassBuilderOptions, decltype(&LLVMDisposePassBuilderOptions)>
        options(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
    if (LLVMErrorRef error =
            LLVMRunPasses(llvm::wrap(&module), kPipeline,
                          reinterpret_cast<LLVMTargetMachineRef>(target_), options.get())) {
      bug("LLVM's passes failed: {}", llvm::toString(llvm::unwrap(error)));
    }
    if (target_->getTargetTriple().isX86()) {
      for (llvm::Function& function : module) define_gathered_addresses(function);
    }
  }

  const Machine& machine_;
  llvm::LLVMContext context_;
  llvm::TargetMachine* target_;
};

// The threads beside the caller's that there is work and room for.
size_t count_helpers(int threads, size_t kernels) {
  // A stack, and a heap for which glibc reserves 128 MiB. Without that heap, each of the thread's
  // allocations takes several system calls.
  constexpr size_t kBytesForAThread = size_t{192} << 20;
  size_t helpers = std::max<size_t>(std::min<size_t>(threads, kernels), 1) - 1;
  while (helpers > 0 && !has_room_for((helpers + 1) * kBytesForAThread)) helpers /= 2;
  return helpers;
}

}  // namespace

std::vector<ObjectCode> compile_kernels(const std::vector<loop::Kernel>& kernels,
                                        const Machine& machine, const wire::BuildOptions& options) {
  std::vector<ObjectCode> codes(kernels.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    // A failure stops the other threads too.
    const auto leave_no_work = at_scope_exit([&] { next = kernels.size(); });
    std::unique_ptr<llvm::TargetMachine> target;
    for (size_t i = next++; i < kernels.size(); i = next++) {
      if (is_requested(options.cancellation)) throw_cancelled();
      require_room_for(kBytesForAKernel);
      // LLVM has locks of its own.
      const ForkGuard no_fork;
      if (!target) target = create_target_machine(machine);
      // A fresh context: a shared one's history would show in the order of use lists.
      codes[i] = Compiler(machine, *target)
                     .compile(kKernelPrefix + std::to_string(i), kernels[i], options.dump_code);
    }
  };
  // If no thread can be started, the default policy defers the call.
  std::vector<std::future<void>> helpers(count_helpers(options.threads, kernels.size()));
  for (std::future<void>& helper : helpers) helper = std::async(work);
  work();
  for (std::future<void>& helper : helpers) helper.get();
  return codes;
}

std::string empty_object(const Machine& machine) {
  require_room_for(kBytesForAKernel);
  const ForkGuard no_fork;
  const std::unique_ptr<llvm::TargetMachine> target = create_target_machine(machine);
  Compiler compiler(machine, *target);
  return compiler.generate(*compiler.create_module("empty"), llvm::CodeGenFileType::ObjectFile);
}

}  // namespace tenon::cpu
