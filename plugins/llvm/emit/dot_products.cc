#include "emit/dot_products.h"

#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsWebAssembly.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <array>
#include <bit>
#include <span>

#include "tenon/abi/error.h"
#include "tenon/sdk/cpu/dot_products.h"
#include "tenon/sdk/packing.h"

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
constexpr ByWidth kVdpbf16ps{llvm::Intrinsic::x86_avx512bf16_dpbf16ps_128,
                             llvm::Intrinsic::x86_avx512bf16_dpbf16ps_256,
                             llvm::Intrinsic::x86_avx512bf16_dpbf16ps_512};

constexpr ByWidth kPshufb{llvm::Intrinsic::x86_ssse3_pshuf_b_128, llvm::Intrinsic::x86_avx2_pshuf_b,
                          llvm::Intrinsic::x86_avx512_pshuf_b_512};
// AVX-512 has none.
constexpr ByWidth kPsignb{llvm::Intrinsic::x86_ssse3_psign_b_128,
                          llvm::Intrinsic::x86_avx2_psign_b};

using Values = std::vector<llvm::Value*>;

llvm::Value* call(IrBuilder& ir, llvm::Intrinsic::ID instruction,
                  const std::vector<llvm::Type*>& overloads, Values operands) {
  const llvm::FunctionType* type =
      llvm::Intrinsic::getType(ir.getContext(), instruction, overloads);
  for (size_t i = 0; i < operands.size(); ++i) {
    operands[i] = ir.CreateBitCast(operands[i], type->getParamType(i));
  }
  return ir.CreateIntrinsic(instruction, overloads, operands);
}

llvm::Value* call_x86(IrBuilder& ir, const ByWidth& instruction, Values operands,
                      const Machine& machine) {
  return call(ir, instruction.at(std::countr_zero<uint64_t>(machine.vector_bytes / 16)), {},
              std::move(operands));
}

// One instruction, in NEON and in SVE.
struct ArmInstruction {
  llvm::Intrinsic::ID neon;
  llvm::Intrinsic::ID sve;
};
constexpr ArmInstruction kSdot{llvm::Intrinsic::aarch64_neon_sdot,
                               llvm::Intrinsic::aarch64_sve_sdot};
constexpr ArmInstruction kBfdot{llvm::Intrinsic::aarch64_neon_bfdot,
                                llvm::Intrinsic::aarch64_sve_bfdot};
constexpr ArmInstruction kTbl{llvm::Intrinsic::aarch64_neon_tbl1, llvm::Intrinsic::aarch64_sve_tbl};

// The result has the first operand's type. The last two are taken as vectors of `element`.
llvm::Value* call_arm(IrBuilder& ir, const ArmInstruction& instruction, llvm::Type* element,
                      Values operands, const Machine& machine) {
  const auto lanes = 8 * machine.vector_bytes / element->getScalarSizeInBits();
  llvm::Type* factors = llvm::FixedVectorType::get(element, lanes);
  for (llvm::Value*& operand : std::span(operands).last(2))
    operand = ir.CreateBitCast(operand, factors);
  llvm::Type* result = operands[0]->getType();
  if (!machine.has("sve")) return ir.CreateIntrinsic(result, instruction.neon, operands);
  // SVE's intrinsics take types whose length is that of 16 bytes, times the machine's scale.
  for (llvm::Value*& operand : operands) {
    llvm::Type* scalar = operand->getType()->getScalarType();
    llvm::Type* type = llvm::ScalableVectorType::get(scalar, 128 / scalar->getScalarSizeInBits());
    operand = ir.CreateInsertVector(type, llvm::PoisonValue::get(type), operand, ir.getInt64(0));
  }
  return ir.CreateExtractVector(
      result, ir.CreateIntrinsic(operands[0]->getType(), instruction.sve, operands),
      ir.getInt64(0));
}

llvm::Type* vector_of_bytes(IrBuilder& ir, const Machine& machine) {
  return llvm::FixedVectorType::get(ir.getInt8Ty(), machine.vector_bytes);
}

llvm::Value* dot_by_fields(IrBuilder& ir, std::string_view name, llvm::Value* a, llvm::Value* b,
                           llvm::Value* sum) {
  const uint64_t bits = name == sdk::kDotPairs ? 16 : 8;
  for (uint64_t above = 0; above < 32; above += bits) {
    llvm::Value* raised = ir.CreateShl(a, above);
    llvm::Value* left = name == sdk::kDotBytes ? ir.CreateLShr(raised, 32 - bits)
                                               : ir.CreateAShr(raised, 32 - bits);
    sum = ir.CreateAdd(sum, ir.CreateMul(left, ir.CreateAShr(ir.CreateShl(b, above), 32 - bits)));
  }
  return sum;
}

bool fills_register(llvm::Value* x, const Machine& machine) {
  return x->getType()->getPrimitiveSizeInBits() == 8 * machine.vector_bytes;
}

llvm::Value* dot_product(IrBuilder& ir, std::string_view name, llvm::Value* a, llvm::Value* b,
                         llvm::Value* sum, const Machine& machine);

// Without an instruction for words, the counts of their bytes are added by a dot product.
llvm::Value* dot_bits(IrBuilder& ir, llvm::Value* a, llvm::Value* b, llvm::Value* sum,
                      const Machine& machine) {
  llvm::Value* common = ir.CreateAnd(a, b);
  const bool adds_bytes = machine.multiplies_bytes() || machine.multiplies_signed_bytes;
  if (machine.has("avx512vpopcntdq") || !adds_bytes || !fills_register(sum, machine))
    return ir.CreateAdd(sum, ir.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, common));
  llvm::Value* counts = ir.CreateUnaryIntrinsic(
      llvm::Intrinsic::ctpop, ir.CreateBitCast(common, vector_of_bytes(ir, machine)));
  return dot_product(ir, machine.multiplies_signed_bytes ? sdk::kDotSignedBytes : sdk::kDotBytes,
                     counts, llvm::ConstantInt::get(counts->getType(), 1), sum, machine);
}

llvm::Value* dot_product(IrBuilder& ir, std::string_view name, llvm::Value* a, llvm::Value* b,
                         llvm::Value* sum, const Machine& machine) {
  if (name == sdk::kDotBits) return dot_bits(ir, a, b, sum, machine);
  const bool is_bytes = name == sdk::kDotBytes;
  const bool is_signed = name == sdk::kDotSignedBytes;
  if (!is_bytes && !is_signed && name != sdk::kDotPairs) bug("llvm has no intrinsic '{}'", name);
  const bool has_instruction =
      is_signed || (is_bytes ? machine.multiplies_bytes() : machine.multiplies_pairs());
  if (!has_instruction || !fills_register(sum, machine)) return dot_by_fields(ir, name, a, b, sum);
  if (is_signed) return call_arm(ir, kSdot, ir.getInt8Ty(), {sum, a, b}, machine);
  if (machine.has("simd128")) {
    llvm::Type* halves = llvm::FixedVectorType::get(ir.getInt16Ty(), 8);
    return ir.CreateAdd(
        sum, ir.CreateIntrinsic(sum->getType(), llvm::Intrinsic::wasm_dot,
                                {ir.CreateBitCast(a, halves), ir.CreateBitCast(b, halves)}));
  }
  if (machine.has_vnni())
    return call_x86(ir, is_bytes ? kVpdpbusd : kVpdpwssd, {sum, a, b}, machine);
  if (is_bytes) {
    a = call_x86(ir, kPmaddubsw, {a, b}, machine);
    b = llvm::ConstantInt::get(a->getType(), 1);
  }
  return ir.CreateAdd(sum, call_x86(ir, kPmaddwd, {a, b}, machine));
}

// The instruction needs one unsigned factor, so the weights' signs move to the other.
llvm::Value* multiply_signed_bytes(IrBuilder& ir, llvm::Value* weights, llvm::Value* x,
                                   const Machine& machine) {
  weights = ir.CreateBitCast(weights, vector_of_bytes(ir, machine));
  x = ir.CreateBitCast(x, weights->getType());
  x = machine.vector_bytes == 64 ? ir.CreateSelect(ir.CreateIsNeg(weights), ir.CreateNeg(x), x)
                                 : call_x86(ir, kPsignb, {x, weights}, machine);
  llvm::Value* sizes = ir.CreateBinaryIntrinsic(llvm::Intrinsic::abs, weights, ir.getFalse());
  return call_x86(ir, kPmaddubsw, {sizes, x}, machine);
}

// The dot products of some rows of bytes with some vectors of weights, a word at a time.
struct Tile {
  int64_t greatest = 0;
  int words = 0;
  int rows = 1;
  int vectors = 1;
  std::function<llvm::Value*(int word, int vector)> weights;
  llvm::Value* bytes = nullptr;

  llvm::Value* load_bytes(IrBuilder& ir, llvm::Type* type, int row, int word) const {
    llvm::Value* at =
        ir.CreateConstGEP1_64(ir.getInt32Ty(), bytes, (row * sdk::kBlockQuads) + word);
    return ir.CreateAlignedLoad(type, at, llvm::Align(4));
  }
};

// Without VNNI, as many products as cannot overflow are added in 16 bits before they are widened.
void multiply_on_x86(IrBuilder& ir, const Tile& tile, Values& sums, const Machine& machine) {
  const int64_t run = tile.greatest < 0 ? 1 : INT16_MAX / (tile.greatest * 2 * INT8_MAX);
  Values pairs(sums.size());
  for (int word = 0; word < tile.words; ++word) {
    for (size_t i = 0; i < sums.size(); ++i) {
      const int row = static_cast<int>(i) / tile.vectors;
      llvm::Value* x =
          splat(ir, tile.load_bytes(ir, ir.getInt32Ty(), row, word), machine.lanes(DType::I32));
      llvm::Value* weights = tile.weights(word, static_cast<int>(i) % tile.vectors);
      if (machine.has_vnni()) {
        sums[i] = call_x86(ir, kVpdpbusd, {sums[i], weights, x}, machine);
        continue;
      }
      llvm::Value* own = tile.greatest < 0 ? multiply_signed_bytes(ir, weights, x, machine)
                                           : call_x86(ir, kPmaddubsw, {weights, x}, machine);
      pairs[i] = word % run == 0 ? own : ir.CreateAdd(pairs[i], own);
      if ((word + 1) % run != 0 && word + 1 < tile.words) continue;
      llvm::Value* ones = llvm::ConstantInt::get(own->getType(), 1);
      sums[i] = ir.CreateAdd(sums[i], call_x86(ir, kPmaddwd, {pairs[i], ones}, machine));
    }
  }
}

void multiply_with_sdot(IrBuilder& ir, const Tile& tile, Values& sums, const Machine& machine) {
  llvm::Type* type = sums[0]->getType();
  for (int word = 0; word < tile.words; ++word) {
    for (int i = 0; i < std::ssize(sums); ++i) {
      const int row = i / tile.vectors;
      // NEON's instruction picks one of four words itself.
      llvm::Value* x = machine.has("sve")
                           ? splat(ir, tile.load_bytes(ir, ir.getInt32Ty(), row, word),
                                   machine.lanes(DType::I32))
                           : ir.CreateShuffleVector(tile.load_bytes(ir, type, row, word / 4 * 4),
                                                    std::vector(4, word % 4));
      sums[i] = call_arm(ir, kSdot, ir.getInt8Ty(),
                         {sums[i], tile.weights(word, i % tile.vectors), x}, machine);
    }
  }
}

// It multiplies two rows by two lanes, over two words. `rows` has those of one row and then of the
// other. The sums of `half` 0 hold both rows for the first two lanes, and those of 1 for the
// others.
llvm::Value* smmla(IrBuilder& ir, llvm::Value* sums, llvm::Value* rows, llvm::Value* first,
                   llvm::Value* second, int half, const Machine& machine) {
  const int lane = 2 * half;
  llvm::Value* lanes = ir.CreateShuffleVector(first, second, {lane, lane + 4, lane + 1, lane + 5});
  return call(ir, llvm::Intrinsic::aarch64_neon_smmla,
              {sums->getType(), vector_of_bytes(ir, machine)}, {sums, rows, lanes});
}

llvm::Value* row_of_halves(IrBuilder& ir, llvm::Value* first, llvm::Value* second, int row) {
  const int at = 2 * row;
  return ir.CreateShuffleVector(first, second, {at, at + 1, at + 4, at + 5});
}

Values dot_matrices(IrBuilder& ir, Values operands, const Machine& machine) {
  llvm::Value* rows = llvm::PoisonValue::get(llvm::FixedVectorType::get(ir.getInt32Ty(), 4));
  for (uint64_t i = 0; i < 4; ++i) {
    llvm::Value* word = operands[i];
    if (word->getType()->isVectorTy()) word = ir.CreateExtractElement(word, uint64_t{0});
    rows = ir.CreateInsertElement(rows, word, i);
  }
  operands.push_back(rows);
  unify(ir, operands);
  return {smmla(ir, operands[6], rows, operands[4], operands[5], 0, machine),
          smmla(ir, operands[7], rows, operands[4], operands[5], 1, machine)};
}

void multiply_with_smmla(IrBuilder& ir, const Tile& tile, Values& sums, const Machine& machine) {
  llvm::Type* type = sums[0]->getType();
  for (int word = 0; word < tile.words; word += 2) {
    for (int i = 0; i < std::ssize(sums); ++i) {
      const int row = i / tile.vectors;
      const int at = word % 4;
      llvm::Value* upper = tile.load_bytes(ir, type, row & ~1, word - at);
      llvm::Value* rows = ir.CreateShuffleVector(
          upper, tile.load_bytes(ir, type, row | 1, word - at), {at, at + 1, at + 4, at + 5});
      sums[i] = smmla(ir, sums[i], rows, tile.weights(word, i % tile.vectors),
                      tile.weights(word + 1, i % tile.vectors), row % 2, machine);
    }
  }
  const Values paired = sums;
  for (int i = 0; i < std::ssize(sums); ++i) {
    const int lower = i / tile.vectors % 2;
    const int first = i - (lower * tile.vectors);
    sums[i] = row_of_halves(ir, paired[first], paired[first + tile.vectors], lower);
  }
}

llvm::Type* vector_of_words(IrBuilder& ir, const Machine& machine) {
  return llvm::FixedVectorType::get(ir.getInt32Ty(), machine.lanes(DType::I32));
}

Values multiply(IrBuilder& ir, const Tile& tile, const Machine& machine) {
  Values sums(static_cast<size_t>(tile.rows) * tile.vectors,
              llvm::Constant::getNullValue(vector_of_words(ir, machine)));
  if (!machine.multiplies_signed_bytes) {
    multiply_on_x86(ir, tile, sums, machine);
  } else if (machine.multiplies_matrices && tile.rows % 2 == 0) {
    multiply_with_smmla(ir, tile, sums, machine);
  } else {
    multiply_with_sdot(ir, tile, sums, machine);
  }
  return sums;
}

int number_in(llvm::Value* literal) {
  return static_cast<int>(llvm::cast<llvm::ConstantInt>(literal)->getSExtValue());
}

Values dot_quads(IrBuilder& ir, const Values& operands, llvm::Value* bytes,
                 const Machine& machine) {
  const auto weights = [&](int word, int) { return operands[1 + word]; };
  return multiply(
      ir, {number_in(operands[0]), static_cast<int>(operands.size()) - 1, 1, 1, weights, bytes},
      machine);
}

Values dot_tile(IrBuilder& ir, const Values& sizes, const Values& places, const Machine& machine) {
  const auto weights = [&](int word, int vector) {
    llvm::Value* at =
        ir.CreateConstGEP1_64(ir.getInt32Ty(), places[0],
                              (word * sdk::kPanelRows) + (vector * machine.lanes(DType::I32)));
    return ir.CreateAlignedLoad(vector_of_words(ir, machine), at, llvm::Align(4));
  };
  return multiply(ir,
                  {number_in(sizes[0]), number_in(sizes[1]), number_in(sizes[2]),
                   number_in(sizes[3]), weights, places[1]},
                  machine);
}

// x86 looks up within each 16 bytes of a vector.
llvm::Value* look_up_bytes(IrBuilder& ir, const Values& operands, const Machine& machine) {
  std::vector<llvm::Constant*> words(machine.lanes(DType::I32));
  for (size_t i = 0; i < words.size(); ++i) words[i] = llvm::cast<llvm::Constant>(operands[i % 4]);
  const Values both{llvm::ConstantVector::get(words), operands.back()};
  llvm::Value* bytes = machine.multiplies_signed_bytes
                           ? call_arm(ir, kTbl, ir.getInt8Ty(), both, machine)
                           : call_x86(ir, kPshufb, both, machine);
  return ir.CreateBitCast(bytes, operands.back()->getType());
}

llvm::Value* dot_bfloats(IrBuilder& ir, llvm::Value* a, llvm::Value* b, llvm::Value* sum,
                         const Machine& machine) {
  return machine.has("bf16") ? call_arm(ir, kBfdot, ir.getBFloatTy(), {sum, a, b}, machine)
                             : call_x86(ir, kVdpbf16ps, {sum, a, b}, machine);
}

llvm::Value* multiply_halves(IrBuilder& ir, Values operands, const Machine& machine) {
  llvm::Type* words = operands[0]->getType();
  llvm::Type* halves = llvm::FixedVectorType::get(ir.getHalfTy(), machine.vector_bytes / 2);
  for (llvm::Value*& operand : operands) operand = ir.CreateBitCast(operand, halves);
  return ir.CreateBitCast(ir.CreateIntrinsic(llvm::Intrinsic::fma, {halves}, operands), words);
}

llvm::Value* add_halves(IrBuilder& ir, llvm::Value* sums, const Machine& machine) {
  llvm::Value* words = ir.CreateBitCast(sums, vector_of_words(ir, machine));
  const auto low_half = [&](llvm::Value* x) {
    return emit_operation(ir, Op::Cast, {ir.CreateTrunc(x, x->getType()->getWithNewBitWidth(16))},
                          DType::F16, DType::F32);
  };
  llvm::Value* first = low_half(words);
  return ir.CreateFAdd(first, low_half(ir.CreateLShr(words, 16)));
}

}  // namespace

Values emit_intrinsic(IrBuilder& ir, std::string_view name, Values operands, const Values& places,
                      const Machine& machine) {
  if (name == kDotQuads) return dot_quads(ir, operands, places.at(0), machine);
  if (name == kDotTile) return dot_tile(ir, operands, places, machine);
  if (name == kLookUpBytes) return {look_up_bytes(ir, operands, machine)};
  if (name == kDotMatrices) return dot_matrices(ir, operands, machine);
  unify(ir, operands);
  if (name == sdk::kDotBFloats)
    return {dot_bfloats(ir, operands[0], operands[1], operands[2], machine)};
  if (name == sdk::kMultiplyHalves) return {multiply_halves(ir, operands, machine)};
  if (name == sdk::kAddHalves) return {add_halves(ir, operands[0], machine)};
  if (name == kSeparateRows) {
    return {row_of_halves(ir, operands[0], operands[1], 0),
            row_of_halves(ir, operands[0], operands[1], 1)};
  }
  return {dot_product(ir, name, operands.at(0), operands.at(1), operands.at(2), machine)};
}

}  // namespace tenon::cpu
