// Range, whose length is a formula of sizes where it can be, and is otherwise computed by the run.
#include <algorithm>
#include <cmath>
#include <limits>

#include "operators/operators.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {
namespace {

constexpr size_t kStart = 0;
constexpr size_t kLimit = 1;
constexpr size_t kStep = 2;

// Whether the operands can be taken as dims. One that the run reads has a bounded value, so it is
// read only if the user bounds it, or if it is a limit that is about as large as the length.
bool has_formula(Call& call) {
  KnownValues& known = call.known();
  const std::vector<Value> inputs = call.inputs();
  const auto is_cheap = [&](Value x) { return known.is_cheap_to_demand(x); };
  const auto is_whole = [&](Value x) { return !is_float(x.dtype()) || known.find_elements(x); };
  if (!std::ranges::all_of(inputs, is_whole) || !is_cheap(inputs[kStep])) return false;
  if (std::ranges::all_of(inputs, is_cheap) || call.has_range(kStart) || call.has_range(kLimit))
    return true;
  return known.find_elements(inputs[kStart]) == Elements{0} &&
         known.find_elements(inputs[kStep]) == Elements{1};
}

// The distance and the stride are unsigned, so that neither overflows.
Value count_integers(Value start, Value limit, Value step) {
  const Value descends = is_negative(step);
  const Value low = select(descends, limit, start);
  const Value high = select(descends, start, limit);
  const auto wide = [](Value x) { return cast(cast(x, DType::I64), DType::U64); };
  const Value distance = wide(high) - wide(low);
  const Value stride = select(descends, zero_like(distance) - wide(step), wide(step));
  const Value one = one_like(distance);
  const Value count = minimum((distance - one) / stride + one,
                              scalar_like(one, std::numeric_limits<int64_t>::max()));
  return cast(select(less(low, high), count, zero_like(count)), DType::I64);
}

Dim length_by_formula(Call& call) {
  const auto number = [&](size_t index) {
    const Dim dim = call.input_dims(index, -kMaxOpenSize)[0];
    return call.is_read_by_the_run(index, 0) ? keep_checked(call.graph(), dim) : dim;
  };
  const Dim limit = number(kLimit);
  const Dim start = number(kStart);
  const Dim step = number(kStep);
  if (step == 0) fail("the step must not be 0");
  // Formulas refuse a distance that overflows.
  if (start.is_constant() && limit.is_constant() && step.is_constant()) {
    const auto value = [&](const Dim& dim) { return dim_value(call.graph(), dim); };
    return call.known().elements(count_integers(value(start), value(limit), value(step)))[0];
  }
  const Dim distance = limit - start;
  call.sizes().require(max(step, -step), "the step must not be 0");
  const Dim length =
      max(max(ceil_div(distance, max(step, 0)), ceil_div(-distance, max(-step, 0))), 0);
  const auto is_cheap = [&](Value x) { return call.known().is_cheap_to_demand(x); };
  return std::ranges::all_of(call.inputs(), is_cheap) ? length : call.sizes().define(length);
}

// ceil(limit - start) for targets without float64. A difference that was rounded down to a whole
// number shows in its rounding error, which Knuth's two-sum gives exactly.
Value count_unit_steps(Value start, Value limit) {
  const Value distance = limit - start;
  const Value start_part = limit - distance;
  const Value error = (limit - (distance + start_part)) + (start_part - start);
  const Value count = ceil(distance);
  return count + cast(equal(count, distance) & less(zero_like(error), error), count.dtype());
}

// In double precision, as ONNX Runtime counts.
Value count_floats(Call& call) {
  const auto as = [&](DType dtype, size_t index) { return cast(call.scalar_input(index), dtype); };
  if (call.input(kStep).dtype() != DType::F64 &&
      call.known().find_elements(call.input(kStep)) == Elements{1}) {
    return count_unit_steps(as(DType::F32, kStart), as(DType::F32, kLimit));
  }
  return ceil((as(DType::F64, kLimit) - as(DType::F64, kStart)) / as(DType::F64, kStep));
}

Dim length_by_run(Call& call) {
  const auto require_that = [&](Value holds, std::string rule) {
    require(call.graph(), as_condition(holds), "(Range) " + std::move(rule));
  };
  const Value step = call.scalar_input(kStep);
  const std::optional<Elements> known_step = call.known().find_elements(step);
  if (known_step == Elements{0}) fail("the step must not be 0");
  const Value count = is_float(step.dtype()) ? count_floats(call)
                                             : count_integers(call.scalar_input(kStart),
                                                              call.scalar_input(kLimit), step);
  if (is_float(step.dtype())) {
    require_that(less(abs(count), scalar_like(count, std::numeric_limits<double>::infinity())),
                 "has no end: its operands must be finite, and its step must not be 0");
  } else if (!known_step || !known_step->front().is_constant()) {
    require_that(!equal(step, zero_like(step)), "has a step of 0");
  }
  return call.known().run_time_dims().read(call.name(), maximum(count, zero_like(count)),
                                           {0, kMaxOpenSize}, kTypicalSize);
}

Dim range_length(Call& call) {
  if (has_formula(call)) return length_by_formula(call);
  KnownValues& known = call.known();
  const auto is_fixed = [&](Value x) {
    return known.find_tensor(x) || (known.is_cheap_to_demand(x) && !known.find_elements(x));
  };
  if (!std::ranges::all_of(call.inputs(), is_fixed)) return length_by_run(call);
  const auto real = [&](size_t index) { return call.input_reals(index)[0]; };
  const double length = std::ceil((real(kLimit) - real(kStart)) / real(kStep));
  if (!std::isfinite(length)) fail("the range has no end");
  return max(std::get<int64_t>(convert(length, DType::I64)), 0);
}

Results import_range(Call& call) {
  const Value start = call.scalar_input(kStart);
  call.scalar_input(kLimit);
  const Value step = call.scalar_input(kStep);
  // It concerns only 16-bit floats, which are computed on in float32.
  if (call.opset() >= 27) call.ignore("stash_type");
  return positions(call.graph(), start.dtype(), range_length(call)) * step + start;
}

constexpr Operator kRangeOperators[] = {{"Range", import_range}};

}  // namespace

std::span<const Operator> range_operators() { return kRangeOperators; }

}  // namespace tenon::onnx
