// Element types, as the compiler and the runtime both name them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "tenon/abi/function.h"

namespace tenon {

// A Bool is one byte that holds 0 or 1. F16 is IEEE 754's binary16, and BF16 the upper half of an
// F32.
enum class DType : uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, F16, BF16 };

struct DTypeInfo {
  std::string_view name;        // In the IR.
  std::string_view numpy_name;  // In messages and reports.
  DLDataType dlpack;
};

inline constexpr std::array<DTypeInfo, 13> kDTypes{{
    {"bool", "bool", {TENON_DLPACK_BOOL, 8, 1}},
    {"i8", "int8", {kDLInt, 8, 1}},
    {"i16", "int16", {kDLInt, 16, 1}},
    {"i32", "int32", {kDLInt, 32, 1}},
    {"i64", "int64", {kDLInt, 64, 1}},
    {"u8", "uint8", {kDLUInt, 8, 1}},
    {"u16", "uint16", {kDLUInt, 16, 1}},
    {"u32", "uint32", {kDLUInt, 32, 1}},
    {"u64", "uint64", {kDLUInt, 64, 1}},
    {"f32", "float32", {kDLFloat, 32, 1}},
    {"f64", "float64", {kDLFloat, 64, 1}},
    {"f16", "float16", {kDLFloat, 16, 1}},
    {"bf16", "bfloat16", {kDLBfloat, 16, 1}},
}};

constexpr const DTypeInfo& info(DType type) { return kDTypes[static_cast<size_t>(type)]; }
constexpr int64_t size_of(DType type) { return info(type).dlpack.bits / 8; }
constexpr bool is_short_float(DType type) { return type == DType::F16 || type == DType::BF16; }
constexpr bool is_float(DType type) {
  return info(type).dlpack.code == kDLFloat || type == DType::BF16;
}
constexpr bool is_signed(DType type) { return info(type).dlpack.code == kDLInt; }
constexpr bool is_unsigned(DType type) { return info(type).dlpack.code == kDLUInt; }
constexpr bool is_integer(DType type) { return is_signed(type) || is_unsigned(type); }

// The type in which arithmetic on `type` is done.
constexpr DType arithmetic_dtype(DType type) { return is_short_float(type) ? DType::F32 : type; }

// Takes either name.
constexpr std::optional<DType> find_dtype(std::string_view name) {
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    if (kDTypes[i].name == name || kDTypes[i].numpy_name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

constexpr std::optional<DType> find_dtype(DLDataType type) {
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    const DLDataType known = kDTypes[i].dlpack;
    if (known.code == type.code && known.bits == type.bits && known.lanes == type.lanes) {
      return static_cast<DType>(i);
    }
  }
  return std::nullopt;
}

}  // namespace tenon
