#include "codegen/cooperative_matrices.h"

#include <array>
#include <set>
#include <utility>

#include "tenon/abi/error.h"

namespace tenon::vulkan {
namespace {

// NVIDIA's types do not say which operand of a product they are. These sizes stand in for the real
// ones, and tell the three apart.
constexpr std::string_view kPrelude = R"(#extension GL_KHR_memory_scope_semantics : require
#extension GL_NV_cooperative_matrix : require
#pragma use_vulkan_memory_model
#define Left fcoopmatNV<16, gl_ScopeSubgroup, 1, 2>
#define Right fcoopmatNV<16, gl_ScopeSubgroup, 2, 3>
#define Sums fcoopmatNV<32, gl_ScopeSubgroup, 1, 3>
)";

// SPIR-V's Cooperative Matrix Use and Cooperative Matrix Layout.
enum Use : uint8_t { MatrixA, MatrixB, Accumulator };
enum Layout : uint8_t { RowMajor, ColumnMajor };

class Translation {
 public:
  Translation(Spirv& code, const sdk::gpu::OpaqueFragments& shape) : shape_(shape) {
    for (const size_t at : find(code, spirv::OpConstant)) constants_[code[at + 2]] = code[at + 3];
    for (const size_t at : find(code, spirv::OpConstantTrue)) truths_.insert(code[at + 2]);
    for (const int64_t number :
         std::set<int64_t>{0, 1, 2, shape.rows, shape.columns, shape.depth}) {
      ids_[number] = spirv::new_id(code);
    }
    const uint32_t scope = code[find(code, spirv::OpTypeCooperativeMatrixNV).at(0) + 3];
    for (const size_t at : find(code, spirv::OpConstant)) {
      if (code[at + 2] == scope) integer_type_ = code[at + 1];
    }
  }

  void translate(spirv::Op op, Spirv operands, Spirv& to) {
    using namespace spirv;
    if (op == OpCapability && operands[0] == CapabilityCooperativeMatrixNV) {
      operands[0] = CapabilityCooperativeMatrixKHR;
    } else if (op == OpExtension && operands == words_of("SPV_NV_cooperative_matrix")) {
      operands = words_of("SPV_KHR_cooperative_matrix");
    } else if (op == OpTypeCooperativeMatrixNV) {
      define_numbers(to);
      op = OpTypeCooperativeMatrixKHR;
      operands = type_of(operands);
    } else if (op == OpCooperativeMatrixLoadNV) {
      op = OpCooperativeMatrixLoadKHR;
      put_layout_before_stride(operands, 3);
    } else if (op == OpCooperativeMatrixStoreNV) {
      op = OpCooperativeMatrixStoreKHR;
      put_layout_before_stride(operands, 2);
    } else if (op == OpCooperativeMatrixMulAddNV) {
      op = OpCooperativeMatrixMulAddKHR;
    }
    append(to, op, operands);
  }

 private:
  void define_numbers(Spirv& to) {
    if (std::exchange(has_numbers_, true)) return;
    for (const auto& [number, id] : ids_) {
      append(to, spirv::OpConstant, {integer_type_, id, static_cast<uint32_t>(number)});
    }
  }

  // From the result, the type of the elements, the scope, the rows and the columns.
  Spirv type_of(const Spirv& operands) const {
    const uint32_t rows = constants_.at(operands[3]);
    const uint32_t columns = constants_.at(operands[4]);
    const std::array sizes{shape_.rows, shape_.depth, shape_.columns};
    const Use use = rows == 2 ? MatrixB : columns == 2 ? MatrixA : Accumulator;
    return {operands[0],
            operands[1],
            operands[2],
            ids_.at(sizes.at(rows - 1)),
            ids_.at(sizes.at(columns - 1)),
            ids_.at(use)};
  }

  // NVIDIA's stride is followed by whether the matrix lies column by column.
  void put_layout_before_stride(Spirv& operands, size_t stride) const {
    const Layout layout = truths_.contains(operands[stride + 1]) ? ColumnMajor : RowMajor;
    operands[stride + 1] = std::exchange(operands[stride], ids_.at(layout));
  }

  sdk::gpu::OpaqueFragments shape_;
  // Their first words, by id.
  std::map<uint32_t, uint32_t> constants_;
  std::set<uint32_t> truths_;
  // Of the new constants, by number.
  std::map<int64_t, uint32_t> ids_;
  uint32_t integer_type_ = 0;
  bool has_numbers_ = false;
};

}  // namespace

sdk::gpu::MatrixUnit matrix_unit_of(const std::string& shape, const sdk::gpu::Limits& limits) {
  if (shape.empty()) return {};
  if (limits.subgroup_size == 0) {
    fail(
        "the attribute 'matrix-shape' of target vulkan needs the device's -subgroup-size, as in "
        "'vulkan -matrix-shape=16x16x16 -subgroup-size=32'");
  }
  for (const int rows : {8, 16}) {
    for (const int columns : {8, 16}) {
      for (const int depth : {8, 16}) {
        if (shape != fmt::format("{}x{}x{}", rows, columns, depth)) continue;
        return {.factors = {DType::F16}, .opaque = {limits.subgroup_size, rows, columns, depth}};
      }
    }
  }
  fail(
      "the attribute 'matrix-shape' of target vulkan takes three sizes of 8 or 16, such as "
      "16x8x16, not '{}'",
      shape);
}

std::string_view add_matrix_intrinsics(sdk::Dialect& dialect) {
  using namespace sdk::gpu;
  dialect.intrinsic_place = "{name}, {index}";
  dialect.intrinsics.insert({
      {kHoldFragments, "Left left[{0}]; Right right[{1}]; Sums sums[{2}]"},
      {kClearSums, "sums[{0}] = Sums(0.0)"},
      {kLoadLeft, "coopMatLoadNV(left[{1}], {0}, {2}, {3})"},
      {kLoadRight, "coopMatLoadNV(right[{1}], {0}, {2}, {3})"},
      {kAddProduct, "sums[{2}] = coopMatMulAddNV(left[{0}], right[{1}], sums[{2}])"},
      {kStoreSums, "coopMatStoreNV(sums[{1}], {0}, {2}, false)"},
  });
  return kPrelude;
}

Spirv with_standard_matrices(Spirv code, const sdk::gpu::OpaqueFragments& shape) {
  if (find(code, spirv::OpTypeCooperativeMatrixNV).empty()) return code;
  Translation translation(code, shape);
  return spirv::edited(code, std::bind_front(&Translation::translate, &translation));
}

}  // namespace tenon::vulkan
