#include "tensor_reader.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "model.h"
#include "onnx.pb.h"
#include "tenon/abi/error.h"
#include "tenon/sdk/frontend/number_formats.h"

namespace tenon::onnx {
namespace {

using ::onnx::TensorProto;

static_assert(std::endian::native == std::endian::little, "ONNX stores little-endian bytes");

// By TensorProto.DataType. The later ones are newer than the system's onnx.proto may be.
constexpr auto kDTypeNames = std::to_array<std::string_view>({"undefined",
                                                              "float32",
                                                              "uint8",
                                                              "int8",
                                                              "uint16",
                                                              "int16",
                                                              "int32",
                                                              "int64",
                                                              "string",
                                                              "bool",
                                                              "float16",
                                                              "float64",
                                                              "uint32",
                                                              "uint64",
                                                              "complex64",
                                                              "complex128",
                                                              "bfloat16",
                                                              "float8_e4m3fn",
                                                              "float8_e4m3fnuz",
                                                              "float8_e5m2",
                                                              "float8_e5m2fnuz",
                                                              "uint4",
                                                              "int4",
                                                              "float4_e2m1fn",
                                                              "float8_e8m0fnu",
                                                              "uint2",
                                                              "int2",
                                                              "float6_e2m3fn",
                                                              "float6_e3m2fn"});

uint64_t parse_count(const ::onnx::StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail("the {} of its external data is '{}', which is no number of bytes", entry.key(), text);
  }
  return count;
}

SharedBytes external_bytes(const TensorProto& proto, uint64_t length, ExternalData& external) {
  std::string location;
  uint64_t offset = 0;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = parse_count(entry);
    // As in ONNX Runtime, a length of 0 stands for none.
    if (entry.key() == "length" && parse_count(entry) != 0) length = parse_count(entry);
  }
  return external.read(location, offset, length);
}

template <typename Elements>
Tensor from_elements(const TensorType& type, const Elements& elements) {
  if (element_count(type.shape) != std::ssize(elements)) {
    fail("it holds {} values, which do not make a {}", elements.size(), to_string(type));
  }
  return Tensor::make(type.dtype, to_ints(type.shape), [&](void* memory) {
    visit_dtype(type.dtype, [&]<typename T>(T) {
      std::ranges::transform(elements, static_cast<T*>(memory),
                             [](auto element) { return static_cast<T>(element); });
    });
  });
}

Tensor from_bytes(const TensorType& type, const SharedBytes& bytes) {
  const std::string_view view = bytes.view;
  if (type.bytes() != std::ssize(view)) {
    fail("it holds {} bytes, but a {} takes {}", view.size(), to_string(type),
         to_string(type.bytes()));
  }
  // A bool must be 0 or 1, whatever the file holds.
  if (type.dtype == DType::Bool || view.empty()) return from_elements(type, view);
  if (reinterpret_cast<uintptr_t>(view.data()) % size_of(type.dtype) == 0) {
    return {type.dtype, to_ints(type.shape), view.data(), bytes.owner};
  }
  return Tensor::make(type.dtype, to_ints(type.shape),
                      [&](void* memory) { std::memcpy(memory, view.data(), view.size()); });
}

}  // namespace

std::string dtype_name(int64_t code) {
  if (code < 0 || code >= std::ssize(kDTypeNames)) return fmt::format("type {}", code);
  return std::string(kDTypeNames[code]);
}

DType dtype_from_code(int64_t code) {
  if (const auto dtype = find_dtype(dtype_name(code))) return *dtype;
  fail("the element type {} is not supported; export the model in float32", dtype_name(code));
}

Tensor read_tensor(const TensorProto& proto, const std::shared_ptr<const void>& owner,
                   ExternalData& external) {
  const NumberFormat* format = find_number_format(dtype_name(proto.data_type()));
  TensorType type{format != nullptr ? DType::U8 : dtype_from_code(proto.data_type()),
                  {proto.dims().begin(), proto.dims().end()}};
  if (std::ranges::any_of(proto.dims(), [](int64_t size) { return size < 0; })) {
    fail("its shape {} has a negative size", to_string(type.shape));
  }
  if (format != nullptr) type.shape = {ceil_div(element_count(type.shape) * format->bits, 8)};
  if (proto.data_location() == TensorProto::EXTERNAL) {
    return from_bytes(type, external_bytes(proto, type.bytes().constant(), external));
  }
  if (proto.has_raw_data()) return from_bytes(type, {proto.raw_data(), owner});
  switch (type.dtype) {
    case DType::F32: return from_elements(type, proto.float_data());
    case DType::F64: return from_elements(type, proto.double_data());
    case DType::I64: return from_elements(type, proto.int64_data());
    case DType::U32:
    case DType::U64: return from_elements(type, proto.uint64_data());
    case DType::F16:
    case DType::BF16: {
      const Tensor bits = from_elements({DType::U16, type.shape}, proto.int32_data());
      return {type.dtype, bits.shape(), bits.bytes().data(), bits.owner()};
    }
    default: return from_elements(type, proto.int32_data());
  }
}

}  // namespace tenon::onnx
