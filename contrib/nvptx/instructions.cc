#include "instructions.h"

#include <fmt/format.h>

#include <bit>

#include "tenon/abi/error.h"

namespace tenon::nvptx {
namespace {

// Patterns are over the operands {0} to {2}, their type {t} and its name in intrinsics {n}.
std::string_view on_floats(Op op) {
  switch (op) {
    case Op::Neg: return "fneg {t} {0}";
    case Op::Abs: return "call {t} @llvm.fabs.{n}({t} {0})";
    case Op::Sqrt: return "call {t} @llvm.sqrt.{n}({t} {0})";
    case Op::Floor: return "call {t} @llvm.floor.{n}({t} {0})";
    case Op::Ceil: return "call {t} @llvm.ceil.{n}({t} {0})";
    case Op::Round: return "call {t} @llvm.rint.{n}({t} {0})";
    case Op::Add: return "fadd contract {t} {0}, {1}";
    case Op::Sub: return "fsub contract {t} {0}, {1}";
    case Op::Mul: return "fmul contract {t} {0}, {1}";
    case Op::Div: return "fdiv {t} {0}, {1}";
    case Op::MulAdd: return "call {t} @llvm.fma.{n}({t} {0}, {t} {1}, {t} {2})";
    case Op::Equal: return "fcmp oeq {t} {0}, {1}";
    case Op::Less: return "fcmp olt {t} {0}, {1}";
    case Op::LessEqual: return "fcmp ole {t} {0}, {1}";
    default: bug("a legal kernel has no {} on floats", name_of(op));
  }
}

// Also over {s}, which is "s" or "u". A legal kernel's signed arithmetic never overflows, which
// lets LLVM move constants into addresses.
std::string_view on_integers(Op op, bool is_signed) {
  switch (op) {
    case Op::Not: return "xor {t} {0}, -1";
    case Op::Add: return is_signed ? "add nsw {t} {0}, {1}" : "add {t} {0}, {1}";
    case Op::Sub: return "sub {t} {0}, {1}";
    case Op::Mul: return is_signed ? "mul nsw {t} {0}, {1}" : "mul {t} {0}, {1}";
    case Op::Div: return "udiv {t} {0}, {1}";
    case Op::Rem: return "urem {t} {0}, {1}";
    case Op::Min: return "call {t} @llvm.{s}min.{t}({t} {0}, {t} {1})";
    case Op::Max: return "call {t} @llvm.{s}max.{t}({t} {0}, {t} {1})";
    case Op::And: return "and {t} {0}, {1}";
    case Op::Or: return "or {t} {0}, {1}";
    case Op::Xor: return "xor {t} {0}, {1}";
    case Op::ShiftLeft: return "shl {t} {0}, {1}";
    case Op::ShiftRight: return is_signed ? "ashr {t} {0}, {1}" : "lshr {t} {0}, {1}";
    case Op::Equal: return "icmp eq {t} {0}, {1}";
    case Op::Less: return "icmp {s}lt {t} {0}, {1}";
    case Op::LessEqual: return "icmp {s}le {t} {0}, {1}";
    default: bug("a legal kernel has no {} on integers", name_of(op));
  }
}

std::string_view conversion(DType from, DType to) {
  const bool widens = size_of(to) > size_of(from);
  if (is_float(from) && is_float(to)) return widens ? "fpext" : "fptrunc";
  if (is_float(from)) return is_signed(to) ? "fptosi" : "fptoui";
  if (is_float(to)) return is_signed(from) ? "sitofp" : "uitofp";
  if (widens) return is_signed(from) ? "sext" : "zext";
  return size_of(to) == size_of(from) ? "bitcast" : "trunc";
}

}  // namespace

std::string type_of(DType dtype) {
  switch (dtype) {
    case DType::Bool: return "i1";
    case DType::F16: return "half";
    case DType::F32: return "float";
    case DType::F64: return "double";
    default: return fmt::format("i{}", 8 * size_of(dtype));
  }
}

// A float is written as the bits of the same double.
std::string spell_literal(DType dtype, Scalar value) {
  if (!is_float(dtype)) return std::to_string(std::get<int64_t>(value));
  return fmt::format("0x{:016X}", std::bit_cast<uint64_t>(std::get<double>(value)));
}

std::string spell_operation(Op op, const std::vector<std::string>& operands, DType from, DType to) {
  const std::string type = type_of(from);
  if (op == Op::Cast || op == Op::Bitcast) {
    return fmt::format("{} {} {} to {}", op == Op::Cast ? conversion(from, to) : "bitcast", type,
                       operands[0], type_of(to));
  }
  std::string_view pattern = "select i1 {0}, {t} {1}, {t} {2}";
  if (op != Op::Select) pattern = is_float(from) ? on_floats(op) : on_integers(op, is_signed(from));
  return fmt::format(fmt::runtime(pattern), operands[0], operands[operands.size() > 1 ? 1 : 0],
                     operands.back(), fmt::arg("t", type), fmt::arg("n", info(from).name),
                     fmt::arg("s", is_signed(from) ? "s" : "u"));
}

}  // namespace tenon::nvptx
