#include "emit/arithmetic.h"

#include <llvm/IR/IntrinsicsWebAssembly.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "tenon/abi/error.h"

namespace tenon::cpu {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

unsigned lanes_of(const Value* value) {
  return llvm::cast<llvm::FixedVectorType>(value->getType())->getNumElements();
}

Value* integer_like(const Value* value, int64_t number) {
  return llvm::ConstantInt::getSigned(value->getType(), number);
}

// A function of C's math library, a lane at a time.
Value* call_libm(IrBuilder& ir, std::string name, const std::vector<Value*>& operands) {
  llvm::Type* type = operands[0]->getType()->getScalarType();
  if (type->isFloatTy()) name += 'f';
  const llvm::FunctionCallee callee = ir.GetInsertBlock()->getModule()->getOrInsertFunction(
      name, llvm::FunctionType::get(type, std::vector(operands.size(), type), false));
  if (!is_vector(operands[0])) return ir.CreateCall(callee, operands);
  Value* result = llvm::PoisonValue::get(operands[0]->getType());
  for (unsigned lane = 0; lane < lanes_of(result); ++lane) {
    std::vector<Value*> arguments = operands;
    for (Value*& argument : arguments) argument = ir.CreateExtractElement(argument, lane);
    result = ir.CreateInsertElement(result, ir.CreateCall(callee, arguments), lane);
  }
  return result;
}

// Written as selects, which are one instruction on x86 where an operand is a constant.
Value* float_extreme(IrBuilder& ir, Op op, Value* a, Value* b) {
  if (llvm::isa<llvm::Constant>(b)) std::swap(a, b);
  Value* a_wins = op == Op::Min ? ir.CreateFCmpOLT(a, b) : ir.CreateFCmpOGT(a, b);
  return ir.CreateSelect(ir.CreateFCmpUNO(a, a), a, ir.CreateSelect(a_wins, a, b));
}

Value* float_operation(IrBuilder& ir, Op op, const std::vector<Value*>& operands) {
  Value* a = operands.front();
  Value* b = operands.back();
  switch (op) {
    case Op::Neg: return ir.CreateFNeg(a);
    case Op::Abs: return ir.CreateUnaryIntrinsic(intrinsic::fabs, a);
    case Op::Sqrt: return ir.CreateUnaryIntrinsic(intrinsic::sqrt, a);
    case Op::Floor: return ir.CreateUnaryIntrinsic(intrinsic::floor, a);
    case Op::Ceil: return ir.CreateUnaryIntrinsic(intrinsic::ceil, a);
    case Op::Round: return ir.CreateUnaryIntrinsic(intrinsic::nearbyint, a);
    case Op::Add: return ir.CreateFAdd(a, b);
    case Op::Sub: return ir.CreateFSub(a, b);
    case Op::Mul: return ir.CreateFMul(a, b);
    case Op::Div: return ir.CreateFDiv(a, b);
    case Op::Rem: return call_libm(ir, "fmod", operands);
    case Op::Min:
    case Op::Max: return float_extreme(ir, op, a, b);
    case Op::Equal: return ir.CreateFCmpOEQ(a, b);
    case Op::Less: return ir.CreateFCmpOLT(a, b);
    case Op::LessEqual: return ir.CreateFCmpOLE(a, b);
    case Op::MulAdd: return ir.CreateIntrinsic(intrinsic::fmuladd, {a->getType()}, operands);
    default: return call_libm(ir, std::string(name_of(op)), operands);
  }
}

// The instructions trap on a zero divisor, and on the least integer divided by -1.
Value* integer_division(IrBuilder& ir, Op op, Value* a, Value* b, bool is_signed) {
  Value* by_zero = ir.CreateICmpEQ(b, integer_like(b, 0));
  Value* by_minus_one = is_signed ? ir.CreateICmpEQ(b, integer_like(b, -1)) : by_zero;
  Value* divisor = ir.CreateSelect(ir.CreateOr(by_zero, by_minus_one), integer_like(b, 1), b);
  Value* quotient = is_signed ? ir.CreateSDiv(a, divisor) : ir.CreateUDiv(a, divisor);
  quotient = ir.CreateSelect(by_minus_one, ir.CreateNeg(a), quotient);
  quotient = ir.CreateSelect(by_zero, integer_like(a, 0), quotient);
  return op == Op::Div ? quotient : ir.CreateSub(a, ir.CreateMul(quotient, b));
}

Value* shift(IrBuilder& ir, Op op, Value* a, Value* count, bool is_signed) {
  Value* last_bit = integer_like(a, a->getType()->getScalarSizeInBits() - 1);
  Value* in_range = ir.CreateICmpULE(count, last_bit);
  Value* safe_count = ir.CreateSelect(in_range, count, last_bit);
  if (op == Op::ShiftRight && is_signed) return ir.CreateAShr(a, safe_count);
  Value* shifted = op == Op::ShiftLeft ? ir.CreateShl(a, safe_count) : ir.CreateLShr(a, safe_count);
  return ir.CreateSelect(in_range, shifted, integer_like(a, 0));
}

Value* integer_operation(IrBuilder& ir, Op op, const std::vector<Value*>& operands,
                         bool is_signed) {
  Value* a = operands.front();
  Value* b = operands.back();
  switch (op) {
    case Op::Neg: return ir.CreateNeg(a);
    case Op::Abs: return is_signed ? ir.CreateBinaryIntrinsic(intrinsic::abs, a, ir.getFalse()) : a;
    case Op::Not: return ir.CreateNot(a);
    case Op::Add: return ir.CreateAdd(a, b);
    case Op::Sub: return ir.CreateSub(a, b);
    case Op::Mul: return ir.CreateMul(a, b);
    case Op::Div:
    case Op::Rem: return integer_division(ir, op, a, b, is_signed);
    case Op::Min:
      return ir.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, a, b);
    case Op::Max:
      return ir.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, a, b);
    case Op::And: return ir.CreateAnd(a, b);
    case Op::Or: return ir.CreateOr(a, b);
    case Op::Xor: return ir.CreateXor(a, b);
    case Op::ShiftLeft:
    case Op::ShiftRight: return shift(ir, op, a, b, is_signed);
    case Op::Equal: return ir.CreateICmpEQ(a, b);
    case Op::Less: return is_signed ? ir.CreateICmpSLT(a, b) : ir.CreateICmpULT(a, b);
    case Op::LessEqual: return is_signed ? ir.CreateICmpSLE(a, b) : ir.CreateICmpULE(a, b);
    case Op::MulAdd: return ir.CreateAdd(ir.CreateMul(a, operands[1]), b);
    default: bug("{} does not take integers", name_of(op));
  }
}

// LLVM converts a lane at a time if it is asked to saturate.
Value* saturate_to_small_integer(IrBuilder& ir, Value* x, DType to, llvm::Type* type) {
  const auto bound = [&](Scalar value) {
    return llvm::ConstantFP::get(x->getType(), static_cast<double>(std::get<int64_t>(value)));
  };
  Value* low = bound(lowest(to));
  Value* high = bound(highest(to));
  if (is_signed(to)) x = ir.CreateSelect(ir.CreateFCmpORD(x, x), x, bound(int64_t{0}));
  x = ir.CreateSelect(ir.CreateFCmpOGT(x, low), x, low);
  x = ir.CreateSelect(ir.CreateFCmpOLT(x, high), x, high);
  return ir.CreateTrunc(ir.CreateFPToSI(x, type->getWithNewBitWidth(32)), type);
}

// The plain conversion is poison out of range, where the selects do not take it.
Value* saturate_to_wide_integer(IrBuilder& ir, Value* x, DType to, llvm::Type* type) {
  const int value_bits = static_cast<int>(8 * size_of(to)) - (is_signed(to) ? 1 : 0);
  const auto real = [&](double value) { return llvm::ConstantFP::get(x->getType(), value); };
  const auto whole = [&](Scalar value) {
    return llvm::ConstantInt::get(type, std::get<int64_t>(value), is_signed(to));
  };
  const double end = std::ldexp(1, value_bits);
  Value* y = is_signed(to) ? ir.CreateFPToSI(x, type) : ir.CreateFPToUI(x, type);
  y = ir.CreateSelect(ir.CreateFCmpOGT(x, real(is_signed(to) ? -end : 0)), y, whole(lowest(to)));
  y = ir.CreateSelect(ir.CreateFCmpOGE(x, real(end)), whole(highest(to)), y);
  return ir.CreateSelect(ir.CreateFCmpORD(x, x), y, whole(int64_t{0}));
}

Value* cast(IrBuilder& ir, Value* x, DType from, DType to, llvm::Type* type) {
  llvm::Type* half = type->getWithNewType(ir.getHalfTy());
  if (from == DType::F16) return ir.CreateFPExt(ir.CreateBitCast(x, half), type);
  if (to == DType::F16) return ir.CreateBitCast(ir.CreateFPTrunc(x, half), type);
  if (to == DType::Bool) {
    Value* zero = llvm::Constant::getNullValue(x->getType());
    return is_float(from) ? ir.CreateFCmpUNE(x, zero) : ir.CreateICmpNE(x, zero);
  }
  if (is_float(from) && is_float(to)) return ir.CreateFPCast(x, type);
  if (is_float(from) && size_of(to) <= 2) return saturate_to_small_integer(ir, x, to, type);
  if (is_float(from)) return saturate_to_wide_integer(ir, x, to, type);
  if (is_float(to)) return is_signed(from) ? ir.CreateSIToFP(x, type) : ir.CreateUIToFP(x, type);
  return ir.CreateIntCast(x, type, is_signed(from));
}

struct DimEmitter {
  IrBuilder& ir;
  const SymbolValues& symbols;

  Value* constant(int64_t value) const { return ir.getInt64(value); }
  Value* symbol(const Symbol& symbol) const { return symbols.at(symbol); }
  Value* add(Value* a, Value* b) const { return integer(Op::Add, {a, b}); }
  Value* multiply(Value* a, Value* b) const { return integer(Op::Mul, {a, b}); }

  Value* apply(const Dim::Factor& factor, Value* a, Value* b) const {
    if (factor.kind == Dim::Kind::Min) return integer(Op::Min, {a, b});
    if (factor.kind == Dim::Kind::Max) return integer(Op::Max, {a, b});
    std::vector<Value*> operands{a, b};
    unify(ir, operands);
    Value* quotient =
        floor_divide(operands[0], operands[1], factor.left.bounds(), factor.right.bounds());
    return factor.kind == Dim::Kind::FloorDiv ? quotient
                                              : integer(Op::Sub, {a, multiply(quotient, b)});
  }

  Value* floor_divide(Value* a, Value* b, Interval dividend, Interval divisor) const {
    if (divisor.min < 1) {
      Value* quotient =
          floor_divide(a, integer(Op::Max, {b, constant(1)}), dividend, {1, divisor.max});
      return ir.CreateSelect(ir.CreateICmpEQ(b, integer_like(b, 0)), integer_like(b, 0), quotient);
    }
    if (dividend.min < 0) {
      // floor(a / b) = ~(~a / b) for a negative a.
      Value* sign = ir.CreateAShr(a, 63);
      return ir.CreateXor(ir.CreateUDiv(ir.CreateXor(a, sign), b), sign);
    }
    if (std::max(dividend.max, divisor.max) > std::numeric_limits<int32_t>::max())
      return ir.CreateUDiv(a, b);
    llvm::Type* narrow = a->getType()->getWithNewBitWidth(32);
    return ir.CreateZExt(ir.CreateUDiv(ir.CreateTrunc(a, narrow), ir.CreateTrunc(b, narrow)),
                         a->getType());
  }

  Value* integer(Op op, std::vector<Value*> operands) const {
    return emit_operation(ir, op, std::move(operands), DType::I64, DType::I64);
  }
};

}  // namespace

llvm::Type* register_type(IrBuilder& ir, DType dtype) {
  return dtype == DType::Bool ? ir.getInt1Ty() : memory_type(ir, dtype);
}

llvm::Type* memory_type(IrBuilder& ir, DType dtype) {
  if (dtype == DType::F32) return ir.getFloatTy();
  if (dtype == DType::F64) return ir.getDoubleTy();
  return ir.getIntNTy(8 * size_of(dtype));
}

Value* splat(IrBuilder& ir, Value* value, unsigned lanes) {
  return is_vector(value) ? value : ir.CreateVectorSplat(lanes, value);
}

void unify(IrBuilder& ir, std::vector<Value*>& values) {
  const auto found = std::ranges::find_if(values, is_vector);
  if (found == values.end()) return;
  const unsigned lanes = lanes_of(*found);
  for (Value*& value : values) value = splat(ir, value, lanes);
}

Value* emit_literal(IrBuilder& ir, DType dtype, Scalar value) {
  llvm::Type* type = register_type(ir, dtype);
  if (is_short_float(dtype)) return ir.getInt16(bits_of_short_float(dtype, value));
  if (is_float(dtype)) return llvm::ConstantFP::get(type, std::get<double>(value));
  return llvm::ConstantInt::get(type, std::get<int64_t>(value), is_signed(dtype));
}

Value* emit_operation(IrBuilder& ir, Op op, std::vector<Value*> operands, DType from, DType to) {
  unify(ir, operands);
  llvm::Type* type = register_type(ir, to);
  if (is_vector(operands[0])) type = llvm::FixedVectorType::get(type, lanes_of(operands[0]));
  switch (op) {
    case Op::Select: return ir.CreateSelect(operands[0], operands[1], operands[2]);
    case Op::Cast: return cast(ir, operands[0], from, to, type);
    case Op::Bitcast: return ir.CreateBitCast(operands[0], type);
    default:
      return is_float(from) ? float_operation(ir, op, operands)
                            : integer_operation(ir, op, operands, is_signed(from));
  }
}

Value* emit_relaxed_multiply_add(IrBuilder& ir, std::vector<Value*> operands) {
  unify(ir, operands);
  llvm::Type* type = operands[0]->getType();
  if (!type->isFPOrFPVectorTy() || type->getPrimitiveSizeInBits() != 128) return nullptr;
  return ir.CreateIntrinsic(intrinsic::wasm_relaxed_madd, {type}, operands);
}

Value* emit_rare_operation(IrBuilder& ir, Op op, std::vector<Value*> operands) {
  const bool has_lanes = std::ranges::any_of(operands, is_vector);
  if (!has_lanes) operands[0] = ir.CreateVectorSplat(1, operands[0]);
  unify(ir, operands);
  llvm::BasicBlock* before = ir.GetInsertBlock();
  auto* rare = llvm::BasicBlock::Create(ir.getContext(), "rare", before->getParent());
  auto* after = llvm::BasicBlock::Create(ir.getContext(), "usual", before->getParent());
  ir.CreateCondBr(ir.CreateOrReduce(operands[0]), rare, after,
                  llvm::MDBuilder(ir.getContext()).createUnlikelyBranchWeights());

  ir.SetInsertPoint(rare);
  llvm::PHINode* lane = ir.CreatePHI(ir.getInt32Ty(), 2);
  llvm::PHINode* so_far = ir.CreatePHI(operands[1]->getType(), 2);
  std::vector<Value*> arguments(operands.begin() + 2, operands.end());
  for (Value*& argument : arguments) argument = ir.CreateExtractElement(argument, lane);
  Value* called = ir.CreateInsertElement(so_far, float_operation(ir, op, arguments), lane);
  // No lane's result may depend on its neighbours.
  Value* mended = ir.CreateSelect(operands[0], called, so_far);
  Value* next = ir.CreateAdd(lane, ir.getInt32(1));
  ir.CreateCondBr(ir.CreateICmpULT(next, ir.getInt32(lanes_of(so_far))), rare, after);
  lane->addIncoming(ir.getInt32(0), before);
  lane->addIncoming(next, rare);
  so_far->addIncoming(operands[1], before);
  so_far->addIncoming(mended, rare);

  ir.SetInsertPoint(after);
  llvm::PHINode* result = ir.CreatePHI(so_far->getType(), 2);
  result->addIncoming(operands[1], before);
  result->addIncoming(mended, rare);
  return has_lanes ? result : ir.CreateExtractElement(result, uint64_t{0});
}

Value* emit_dim(IrBuilder& ir, const Dim& dim, const SymbolValues& symbols) {
  DimEmitter emitter{ir, symbols};
  return dim.fold(emitter);
}

}  // namespace tenon::cpu
