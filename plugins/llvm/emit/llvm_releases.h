// What differs among the releases of LLVM that the plugin builds with.
#pragma once

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/TargetParser/Triple.h>

#include <string>
#include <type_traits>
#include <utility>

namespace tenon::cpu {

/// A triple, as a module and a target machine take it, and as a subtarget does.
using MachineTriple = std::conditional_t<LLVM_VERSION_MAJOR >= 21, llvm::Triple, std::string>;
using SubtargetTriple = std::conditional_t<LLVM_VERSION_MAJOR >= 22, llvm::Triple, std::string>;

#if LLVM_VERSION_MAJOR >= 22

inline llvm::Align alignment_of(const llvm::IntrinsicInst& gather) {
  return gather.getParamAlign(0).valueOrOne();
}

template <typename Action>
auto at_scope_exit(Action action) {
  return llvm::scope_exit(std::move(action));
}

#else

inline llvm::Align alignment_of(const llvm::IntrinsicInst& gather) {
  return llvm::cast<llvm::ConstantInt>(gather.getArgOperand(1))->getAlignValue();
}

template <typename Action>
auto at_scope_exit(Action action) {
  return llvm::make_scope_exit(std::move(action));
}

#endif

/// Whether 512-bit registers need a feature of their own, beside AVX-512's.
constexpr bool kNeedsEvex512 = LLVM_VERSION_MAJOR < 22;

}  // namespace tenon::cpu
