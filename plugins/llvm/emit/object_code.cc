#include "emit/object_code.h"

#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/Threading.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <atomic>
#include <future>

#include "emit/gathers.h"
#include "emit/kernel_emitter.h"
#include "emit/target_machine.h"
#include "payload.h"
#include "tenon/ir/verify.h"
#include "tenon/sdk/short_floats.h"

namespace tenon::cpu {
namespace {

// The templates have already tiled, unrolled and vectorised. What is left is to put sums in
// registers and to hoist addresses, and LLVM's full pipeline would take several times as long.
constexpr const char* kPipeline =
    "function(sroa,early-cse,simplifycfg,instsimplify,loop-mssa(licm),early-cse<memssa>,"
    "instcombine<no-verify-fixpoint>,loop-mssa(licm),simplifycfg)";

class Compiler {
 public:
  explicit Compiler(const Machine& machine)
      : machine_(machine), target_(create_target_machine(machine)) {}

  ObjectCode compile(const std::string& name, loop::Kernel kernel, bool keep_text) {
    sdk::spell_out_conversions(kernel, machine_.converts_float16);
    verify(kernel);
    const std::unique_ptr<llvm::Module> module = create_module(name);
    emit_kernel(*module, name, kernel, machine_);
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
    module->setTargetTriple(machine_.triple);
    module->setDataLayout(target_->createDataLayout());
    return module;
  }

  std::string generate(llvm::Module& module, llvm::CodeGenFileType type) {
    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream stream(bytes);
    llvm::legacy::PassManager passes;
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
                          reinterpret_cast<LLVMTargetMachineRef>(target_.get()), options.get())) {
      bug("LLVM's passes failed: {}", llvm::toString(llvm::unwrap(error)));
    }
    if (target_->getTargetTriple().isX86()) {
      for (llvm::Function& function : module) define_gathered_addresses(function);
    }
  }

  const Machine& machine_;
  llvm::LLVMContext context_;
  std::unique_ptr<llvm::TargetMachine> target_;
};

}  // namespace

std::vector<ObjectCode> compile_kernels(const std::vector<loop::Kernel>& kernels,
                                        const Machine& machine, bool keep_text) {
  std::vector<ObjectCode> codes(kernels.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < kernels.size(); i = next++) {
      // A fresh context: a shared one's history would show in the order of use lists.
      codes[i] =
          Compiler(machine).compile(kKernelPrefix + std::to_string(i), kernels[i], keep_text);
    }
  };
  std::vector<std::future<void>> workers(
      std::min<size_t>(llvm::hardware_concurrency().compute_thread_count(), kernels.size()));
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) worker.get();
  return codes;
}

std::string empty_object(const Machine& machine) {
  Compiler compiler(machine);
  return compiler.generate(*compiler.create_module("empty"), llvm::CodeGenFileType::ObjectFile);
}

}  // namespace tenon::cpu
