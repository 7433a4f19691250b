#include "tenon/ir/op.h"

#include <algorithm>
#include <array>

#include "tenon/abi/error.h"

namespace tenon {
namespace {

// The kinds of element that an elementwise operation takes.
constexpr int kBool = 1;
constexpr int kInteger = 2;
constexpr int kFloat = 4;
constexpr int kNumber = kInteger | kFloat;
constexpr int kBits = kBool | kInteger;
constexpr int kAny = kBool | kNumber;

struct OpInfo {
  Op op;
  std::string_view name;
  OpClass op_class;
  size_t operands = 0;
  int takes = kAny;
  int since = 1;
};

using enum OpClass;
constexpr std::array kOps = std::to_array<OpInfo>({
    {Op::Input, "input", Source},
    {Op::Constant, "constant", Source},
    {Op::DimValue, "dim_value", Source},
    {Op::Iota, "iota", Source},
    {Op::Neg, "neg", Elementwise, 1, kNumber},
    {Op::Abs, "abs", Elementwise, 1, kNumber},
    {Op::Not, "not", Elementwise, 1, kBits},
    {Op::Sqrt, "sqrt", Elementwise, 1, kFloat},
    {Op::Exp, "exp", Elementwise, 1, kFloat},
    {Op::Log, "log", Elementwise, 1, kFloat},
    {Op::Tanh, "tanh", Elementwise, 1, kFloat},
    {Op::Erf, "erf", Elementwise, 1, kFloat},
    {Op::Sin, "sin", Elementwise, 1, kFloat},
    {Op::Cos, "cos", Elementwise, 1, kFloat},
    {Op::Floor, "floor", Elementwise, 1, kFloat},
    {Op::Ceil, "ceil", Elementwise, 1, kFloat},
    {Op::Round, "round", Elementwise, 1, kFloat},
    {Op::Add, "add", Elementwise, 2, kNumber},
    {Op::Sub, "sub", Elementwise, 2, kNumber},
    {Op::Mul, "mul", Elementwise, 2, kNumber},
    {Op::Div, "div", Elementwise, 2, kNumber},
    {Op::Rem, "rem", Elementwise, 2, kNumber},
    {Op::Pow, "pow", Elementwise, 2, kFloat},
    {Op::Min, "min", Elementwise, 2, kAny},
    {Op::Max, "max", Elementwise, 2, kAny},
    {Op::And, "and", Elementwise, 2, kBits},
    {Op::Or, "or", Elementwise, 2, kBits},
    {Op::Xor, "xor", Elementwise, 2, kBits},
    {Op::ShiftLeft, "shift_left", Elementwise, 2, kInteger},
    {Op::ShiftRight, "shift_right", Elementwise, 2, kInteger},
    {Op::Equal, "equal", Elementwise, 2, kAny},
    {Op::Less, "less", Elementwise, 2, kNumber},
    {Op::LessEqual, "less_equal", Elementwise, 2, kNumber},
    {Op::MulAdd, "mul_add", Elementwise, 3, kNumber},
    {Op::Select, "select", Elementwise, 3, kAny},
    {Op::Cast, "cast", Elementwise, 1, kAny},
    {Op::Bitcast, "bitcast", Elementwise, 1, kNumber},
    {Op::Quantize, "quantize", Elementwise, 3},
    {Op::Dequantize, "dequantize", Elementwise, 3},
    {Op::Broadcast, "broadcast", Movement},
    {.op = Op::Stretch, .name = "stretch", .op_class = Movement, .since = 2},
    {Op::Reshape, "reshape", Movement},
    {Op::Transpose, "transpose", Movement},
    {Op::Slice, "slice", Movement},
    {Op::Pad, "pad", Movement},
    {Op::Concat, "concat", Movement},
    {Op::Window, "window", Movement},
    {Op::Gather, "gather", Movement},
    {Op::GatherElements, "gather_elements", Movement},
    {Op::ReduceSum, "reduce_sum", Reduction},
    {Op::ReduceProduct, "reduce_product", Reduction},
    {Op::ReduceMin, "reduce_min", Reduction},
    {Op::ReduceMax, "reduce_max", Reduction},
    {Op::MatMul, "matmul", Reduction},
    {Op::SearchSorted, "search_sorted", Search},
    {Op::Merge, "merge", Search},
    {Op::Conv, "conv", OpClass::Composite},
    {Op::MaxPool, "max_pool", OpClass::Composite},
    {Op::SumPool, "sum_pool", OpClass::Composite},
    {Op::Softmax, "softmax", OpClass::Composite},
    {Op::LayerNorm, "layer_norm", OpClass::Composite},
    {Op::Gelu, "gelu", OpClass::Composite},
    {Op::Attention, "attention", OpClass::Composite},
    {Op::RunningSum, "running_sum", OpClass::Composite},
    {Op::RunningProduct, "running_product", OpClass::Composite},
    {Op::ArgSort, "arg_sort", OpClass::Composite},
    {Op::Scatter, "scatter", OpClass::Composite},
    {Op::ScatterSum, "scatter_sum", OpClass::Composite},
    {Op::ScatterProduct, "scatter_product", OpClass::Composite},
    {Op::ScatterMin, "scatter_min", OpClass::Composite},
    {Op::ScatterMax, "scatter_max", OpClass::Composite},
    {.op = Op::UpdateSlice, .name = "update_slice", .op_class = OpClass::Composite, .since = 2},
    {.op = Op::Composite, .name = "composite", .op_class = OpClass::Composite, .since = 2},
    {Op::Kernel, "kernel", Custom},
    {Op::SetDim, "set_dim", Control},
    {.op = Op::Require, .name = "require", .op_class = Control, .since = 2},
    {Op::Loop, "loop", Control},
    {Op::Carried, "carried", Control},
    {Op::EndLoop, "end_loop", Control},
    {Op::If, "if", Control},
    {Op::Else, "else", Control},
    {Op::EndIf, "end_if", Control},
    {Op::Result, "result", Control},
});
static_assert(std::ranges::all_of(kOps, [](const OpInfo& entry) {
  return &entry == &kOps[static_cast<size_t>(entry.op)];
}));

const OpInfo& info(Op op) { return kOps[static_cast<size_t>(op)]; }

int kind_of(DType type) {
  if (type == DType::Bool) return kBool;
  return is_float(type) ? kFloat : kInteger;
}

DType quantization_dtype(Op op, DType x, DType scale, DType zero) {
  const bool agree = op == Op::Quantize ? is_float(scale) && x == scale
                                        : (is_float(scale) || scale == DType::I32) && x == zero;
  if (!agree || !is_integer(zero) || (size_of(zero) > 2 && zero != DType::I32)) {
    fail("cannot {} {} with a scale of {} and a zero point of {}", name_of(op), info(x).numpy_name,
         info(scale).numpy_name, info(zero).numpy_name);
  }
  return op == Op::Quantize ? zero : scale;
}

}  // namespace

OpClass class_of(Op op) { return info(op).op_class; }
std::string_view name_of(Op op) { return info(op).name; }
int version_of(Op op) { return info(op).since; }

std::vector<Op> all_ops() {
  std::vector<Op> ops;
  for (const OpInfo& entry : kOps) ops.push_back(entry.op);
  return ops;
}

std::optional<Op> find_op(std::string_view name) {
  const auto* found = std::ranges::find(kOps, name, &OpInfo::name);
  return found == kOps.end() ? std::nullopt : std::optional(found->op);
}

DType elementwise_dtype(Op op, std::span<const DType> operands, DType declared) {
  if (class_of(op) != Elementwise) fail("{} is not elementwise", name_of(op));
  if (operands.size() != info(op).operands) {
    fail("{} takes {} operands, not {}", name_of(op), info(op).operands, operands.size());
  }
  if (op == Op::Quantize || op == Op::Dequantize) {
    return quantization_dtype(op, operands[0], operands[1], operands[2]);
  }
  if (op == Op::Select) {
    if (operands[0] != DType::Bool) fail("the condition of select must be bool");
    operands = operands.subspan(1);
  }
  const DType type = operands[0];
  for (const DType other : operands) {
    if (other != type) {
      fail("{} cannot mix {} and {}", name_of(op), info(type).numpy_name, info(other).numpy_name);
    }
  }
  if ((info(op).takes & kind_of(type)) == 0) {
    fail("{} does not take {}", name_of(op), info(type).numpy_name);
  }
  if (op == Op::Bitcast && (size_of(declared) != size_of(type) || declared == DType::Bool)) {
    fail("cannot bitcast {} to {}", info(type).numpy_name, info(declared).numpy_name);
  }
  if (op == Op::Cast || op == Op::Bitcast) return declared;
  return op == Op::Equal || op == Op::Less || op == Op::LessEqual ? DType::Bool : type;
}

Op combiner_of(Op op) {
  switch (op) {
    case Op::ReduceSum:
    case Op::RunningSum:
    case Op::ScatterSum:
    case Op::SumPool: return Op::Add;
    case Op::RunningProduct:
    case Op::ScatterProduct:
    case Op::ReduceProduct: return Op::Mul;
    case Op::ScatterMin:
    case Op::ReduceMin: return Op::Min;
    case Op::ScatterMax:
    case Op::ReduceMax:
    case Op::MaxPool: return Op::Max;
    default: bug("{} combines nothing", name_of(op));
  }
}

}  // namespace tenon
