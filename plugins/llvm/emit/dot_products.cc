#include "emit/dot_products.h"

#include <llvm/IR/IntrinsicsX86.h>

#include <array>
#include <bit>

#include "tenon/abi/error.h"
#include "tenon/sdk/cpu/dot_products.h"

namespace tenon::cpu {
namespace {

// One instruction, on vectors of 16, 32 and 64 bytes.
using ByWidth = std::array<llvm::Intrinsic::ID, 3>;
constexpr ByWidth kPmaddwd{llvm::Intrinsic::x86_sse2_pmadd_wd, llvm::Intrinsic::x86_avx2_pmadd_wd,
                           llvm::Intrinsic::x86_avx512_pmaddw_d_512};
constexpr ByWidth kPmaddubsw{llvm::Intrinsic::x86_ssse3_pmadd_ub_sw_128,
                             llvm::Intrinsic::x86_avx2_pmadd_ub_sw,
                             llvm::Intrinsic::x86_avx512_pmaddubs_w_512};
constexpr ByWidth kVpdpwssd{llvm::Intrinsic::x86_avx512_vpdpwssd_128,
                            llvm::Intrinsic::x86_avx512_vpdpwssd_256,
                            llvm::Intrinsic::x86_avx512_vpdpwssd_512};
constexpr ByWidth kVpdpbusd{llvm::Intrinsic::x86_avx512_vpdpbusd_128,
                            llvm::Intrinsic::x86_avx512_vpdpbusd_256,
                            llvm::Intrinsic::x86_avx512_vpdpbusd_512};

llvm::Value* call_x86(IrBuilder& ir, const ByWidth& instruction, std::vector<llvm::Value*> operands,
                      const Machine& machine) {
  llvm::Function* function = llvm::Intrinsic::getDeclaration(
      ir.GetInsertBlock()->getModule(),
      instruction.at(std::countr_zero<uint64_t>(machine.vector_bytes / 16)));
  for (size_t i = 0; i < operands.size(); ++i) {
    operands[i] = ir.CreateBitCast(operands[i], function->getArg(i)->getType());
  }
  return ir.CreateCall(function, operands);
}

llvm::Value* dot_by_fields(IrBuilder& ir, bool is_bytes, llvm::Value* a, llvm::Value* b,
                           llvm::Value* sum) {
  const uint64_t bits = is_bytes ? 8 : 16;
  for (uint64_t above = 0; above < 32; above += bits) {
    llvm::Value* raised = ir.CreateShl(a, above);
    llvm::Value* left =
        is_bytes ? ir.CreateLShr(raised, 32 - bits) : ir.CreateAShr(raised, 32 - bits);
    sum = ir.CreateAdd(sum, ir.CreateMul(left, ir.CreateAShr(ir.CreateShl(b, above), 32 - bits)));
  }
  return sum;
}

}  // namespace

llvm::Value* emit_dot_product(IrBuilder& ir, std::string_view name, llvm::Value* a, llvm::Value* b,
                              llvm::Value* sum, const Machine& machine) {
  const bool is_bytes = name == kDotBytes;
  if (!is_bytes && name != kDotPairs) bug("llvm has no intrinsic '{}'", name);
  const bool fills_register = sum->getType()->getPrimitiveSizeInBits() == 8 * machine.vector_bytes;
  if (!fills_register || !(is_bytes ? machine.multiplies_bytes() : machine.multiplies_pairs())) {
    return dot_by_fields(ir, is_bytes, a, b, sum);
  }
  if (machine.has_vnni())
    return call_x86(ir, is_bytes ? kVpdpbusd : kVpdpwssd, {sum, a, b}, machine);
  if (is_bytes) {
    a = call_x86(ir, kPmaddubsw, {a, b}, machine);
    b = llvm::ConstantInt::get(a->getType(), 1);
  }
  return ir.CreateAdd(sum, call_x86(ir, kPmaddwd, {a, b}, machine));
}

}  // namespace tenon::cpu
