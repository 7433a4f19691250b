#include "tenon/sdk/short_floats.h"

#include <array>
#include <utility>

#include "tenon/sdk/fusion.h"

namespace tenon::sdk {
namespace {

// The steps are those of ShortFloat (abi/short_float.h), without branches.
class Conversions {
 public:
  Conversions(loop::Kernel& kernel, loop::Block& block) : kernel_(kernel), block_(block) {}

  void write(const loop::Compute& cast, const std::string& bfloat16_intrinsic) {
    const loop::Value x = cast.operands[0];
    loop::Value bits;
    if (cast.result.dtype == DType::BF16 && !bfloat16_intrinsic.empty()) {
      bits = {kernel_.value_count++, DType::U32};
      block_.emplace_back(loop::Intrinsic{bfloat16_intrinsic, {bits}, {x, x}});
      bits = to(Op::Cast, bits, DType::U16);
    } else if (x.dtype == DType::F32) {
      bits = to(Op::Bitcast, x, DType::U32);
      bits = cast.result.dtype == DType::F16 ? narrow_float16(bits) : narrow_bfloat16(bits);
      bits = to(Op::Cast, bits, DType::U16);
    } else {
      bits = to(Op::Cast, to(Op::Bitcast, x, DType::U16), DType::U32);
      bits = x.dtype == DType::F16 ? widen_float16(bits) : op(Op::ShiftLeft, bits, 16);
    }
    block_.emplace_back(loop::Compute{cast.result, Op::Bitcast, {bits}});
  }

 private:
  loop::Value widen_float16(loop::Value bits) {
    const loop::Value size = op(Op::And, bits, 0x7fff);
    const loop::Value bias = choose(op(Op::Less, size, 0x7c00), word(0x38000000), word(0x70000000));
    const loop::Value rebiased = op(Op::Add, op(Op::ShiftLeft, size, 13), bias);
    const loop::Value steps = to(Op::Cast, to(Op::Cast, size, DType::I32), DType::F32);
    const loop::Value subnormal = op(Op::Mul, steps, literal(DType::F32, 0x1p-24));
    const loop::Value magnitude =
        choose(op(Op::Less, size, 0x400), to(Op::Bitcast, subnormal, DType::U32), rebiased);
    return op(Op::Or, magnitude, op(Op::ShiftLeft, op(Op::Xor, bits, size), 16));
  }

  loop::Value narrow_float16(loop::Value bits) {
    const loop::Value size = op(Op::And, bits, 0x7fffffff);
    const loop::Value shifted =
        op(Op::Add, to(Op::Bitcast, size, DType::F32), literal(DType::F32, 0.5));
    const loop::Value subnormal = op(Op::Sub, to(Op::Bitcast, shifted, DType::U32), 0x3f000000);
    const loop::Value normal = op(Op::Min, round_off(op(Op::Sub, size, 0x38000000), 13), 0x7c00);
    const loop::Value number = choose(op(Op::Less, size, 0x38800000), subnormal, normal);
    return signed_like(bits, size, number, 0x7e00);
  }

  loop::Value narrow_bfloat16(loop::Value bits) {
    const loop::Value size = op(Op::And, bits, 0x7fffffff);
    return signed_like(bits, size, round_off(size, 16), 0x7fc0);
  }

  // Drops the last `count` bits, rounding to even.
  loop::Value round_off(loop::Value bits, int64_t count) {
    const loop::Value is_odd = op(Op::And, op(Op::ShiftRight, bits, count), 1);
    const loop::Value half = op(Op::Add, is_odd, (int64_t{1} << (count - 1)) - 1);
    return op(Op::ShiftRight, op(Op::Add, bits, half), count);
  }

  loop::Value signed_like(loop::Value bits, loop::Value size, loop::Value number, int64_t nan) {
    const loop::Value is_number = op(Op::LessEqual, size, 0x7f800000);
    const loop::Value magnitude = choose(is_number, number, word(nan));
    return op(Op::Or, magnitude, op(Op::ShiftRight, op(Op::Xor, bits, size), 16));
  }

  loop::Value literal(DType dtype, Scalar value) {
    const loop::Value result{kernel_.value_count++, dtype};
    block_.emplace_back(loop::Literal{result, value});
    return result;
  }

  loop::Value compute(Op kind, std::vector<loop::Value> operands, DType dtype) {
    const loop::Value result{kernel_.value_count++, dtype};
    block_.emplace_back(loop::Compute{result, kind, std::move(operands)});
    return result;
  }

  loop::Value word(int64_t value) { return literal(DType::U32, value); }
  loop::Value to(Op kind, loop::Value x, DType dtype) { return compute(kind, {x}, dtype); }
  loop::Value op(Op kind, loop::Value a, int64_t b) { return op(kind, a, word(b)); }
  loop::Value op(Op kind, loop::Value a, loop::Value b) {
    return compute(kind, {a, b}, elementwise_dtype(kind, std::array{a.dtype, b.dtype}, a.dtype));
  }
  loop::Value choose(loop::Value condition, loop::Value a, loop::Value b) {
    return compute(Op::Select, {condition, a, b}, a.dtype);
  }

  loop::Kernel& kernel_;
  loop::Block& block_;
};

void spell_out_block(loop::Kernel& kernel, loop::Block& block, bool converts_float16,
                     const std::string& bfloat16_intrinsic) {
  const auto needs_help = [&](DType dtype) {
    return dtype == DType::BF16 || (dtype == DType::F16 && !converts_float16);
  };
  for (loop::Statement& statement : std::exchange(block, {})) {
    if (auto* loop = std::get_if<loop::For>(&statement)) {
      spell_out_block(kernel, loop->body, converts_float16, bfloat16_intrinsic);
    } else if (auto* branch = std::get_if<loop::If>(&statement)) {
      spell_out_block(kernel, branch->then, converts_float16, bfloat16_intrinsic);
      spell_out_block(kernel, branch->otherwise, converts_float16, bfloat16_intrinsic);
    } else if (const auto* cast = std::get_if<loop::Compute>(&statement);
               cast != nullptr && cast->op == Op::Cast &&
               (needs_help(cast->result.dtype) || needs_help(cast->operands[0].dtype))) {
      Conversions(kernel, block).write(*cast, bfloat16_intrinsic);
      continue;
    }
    block.push_back(std::move(statement));
  }
}

}  // namespace

DType source_dtype(const Graph& graph, NodeId node) {
  const auto keeps_values = [&](const Node& step) {
    return is_view(step.op) || (step.op == Op::Cast && step.type.dtype == DType::F32 &&
                                is_short_float(graph[step.operands[0]].type.dtype));
  };
  while (keeps_values(graph[node])) node = graph[node].operands[0];
  return graph[node].type.dtype;
}

void spell_out_conversions(loop::Kernel& kernel, bool converts_float16,
                           const std::string& bfloat16_intrinsic) {
  spell_out_block(kernel, kernel.body, converts_float16, bfloat16_intrinsic);
}

}  // namespace tenon::sdk
