#include "emit/gathers.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include <bit>

#include "emit/llvm_releases.h"

namespace tenon::cpu {

void define_gathered_addresses(llvm::Function& function) {
  for (llvm::Instruction& each : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* gather = llvm::dyn_cast<llvm::IntrinsicInst>(&each);
    if (gather == nullptr || gather->getIntrinsicID() != llvm::Intrinsic::masked_gather) continue;
    const unsigned lanes = llvm::cast<llvm::FixedVectorType>(gather->getType())->getNumElements();
    // The last two operands are the mask, and the values of the lanes that it leaves out.
    const unsigned mask_place = gather->arg_size() - 2;
    const auto* known = llvm::dyn_cast<llvm::Constant>(gather->getArgOperand(mask_place));
    if (std::has_single_bit(lanes) && (known == nullptr || known->isAllOnesValue())) continue;

    // A pick past the operand's lanes takes a zero.
    std::vector<int> all(std::bit_ceil(lanes), static_cast<int>(lanes));
    std::vector<int> live = all;
    for (int lane = 0; std::cmp_less(lane, lanes); ++lane) {
      all[lane] = lane;
      if (known == nullptr || known->getAggregateElement(lane)->isOneValue()) live[lane] = lane;
    }
    llvm::IRBuilder<> ir(gather);
    const auto widened = [&](unsigned operand, const std::vector<int>& picks) {
      llvm::Value* value = gather->getArgOperand(operand);
      return ir.CreateShuffleVector(value, llvm::Constant::getNullValue(value->getType()), picks);
    };
    llvm::Value* addresses = widened(0, live);
    llvm::Value* mask = widened(mask_place, live);
    llvm::Value* otherwise = widened(mask_place + 1, all);
    llvm::Value* wide = ir.CreateMaskedGather(otherwise->getType(), addresses,
                                              alignment_of(*gather), mask, otherwise);
    gather->replaceAllUsesWith(
        ir.CreateShuffleVector(wide, llvm::createSequentialMask(0, lanes, 0)));
    gather->eraseFromParent();
  }
}

}  // namespace tenon::cpu
