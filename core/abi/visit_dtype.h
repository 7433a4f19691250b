// The C++ type of each element type.
#pragma once

#include "tenon/abi/dtype.h"
#include "tenon/abi/short_float.h"

namespace tenon {

// Calls `function(T{})` with the C++ type of an element. That of Bool is bool.
template <typename Function>
decltype(auto) visit_dtype(DType type, const Function& function) {
  switch (type) {
    case DType::Bool: return function(bool{});
    case DType::I8: return function(int8_t{});
    case DType::I16: return function(int16_t{});
    case DType::I32: return function(int32_t{});
    case DType::I64: return function(int64_t{});
    case DType::U8: return function(uint8_t{});
    case DType::U16: return function(uint16_t{});
    case DType::U32: return function(uint32_t{});
    case DType::U64: return function(uint64_t{});
    case DType::F16: return function(Float16{});
    case DType::BF16: return function(BFloat16{});
    case DType::F32: return function(float{});
    default: return function(double{});
  }
}

}  // namespace tenon
