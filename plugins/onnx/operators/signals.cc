// Spectra, and the windows and filters that go with them. A signal's last axis holds the real part
// and perhaps the imaginary one.
#include <cmath>
#include <numbers>

#include "operators/operators.h"
#include "tenon/sdk/frontend/fourier.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {
namespace {

Results import_dft(Call& call) {
  const Value x = require_rank(call.float_input(0), 2);
  int64_t axis = call.opset() < 20 ? call.integer("axis", 1) : -2;
  if (call.opset() >= 20 && call.has_input(2)) axis = call.input_int(2);
  axis = resolve_axis(axis, x.rank());
  if (axis == x.rank() - 1) fail("the last axis holds the parts of complex numbers");
  const bool inverse = call.flag("inverse");
  const bool is_one_sided = call.flag("onesided");
  Dim length = inverse && is_one_sided ? x.shape()[axis] * 2 - 2 : x.shape()[axis];
  if (call.has_input(1)) length = call.input_dim(1);

  const int64_t last = x.rank() - 2;
  Ints order = identity_permutation(x.rank());
  std::swap(order[axis], order[last]);
  Complex y = complex_parts(transpose(x, order));
  if (inverse && is_one_sided) {
    y = real_signal_of(y, length);
  } else {
    y = fourier_transform(y.map([&](Value part) { return resized_axis(part, last, length); }),
                          is_one_sided ? one_side_of(length) : length, inverse);
  }
  if (inverse) y = y.map([&](Value part) { return part / dim_like(part, length); });
  return transpose(joined_parts(y), order);
}

Results import_stft(Call& call) {
  Value x = call.float_input(0);
  // PyTorch leaves out the last axis of a real signal.
  if (x.rank() == 2) x = unsqueeze(x, {2});
  require_count("the signal's shape", x.rank(), 3);
  Dim length = call.has_input(2) ? element_count(call.input(2).shape()) : x.shape()[1];
  if (call.has_input(3)) length = call.input_dim(3);
  const int64_t step = checked_count("frame_step", call.input_int(1));
  const Sliding sliding{{checked_count("frame_length", length.constant())}, {step}, {1}, {0}, {0}};
  Value frames = windows(x, sliding, 0.0);
  if (call.has_input(2)) frames = frames * reshape(call.input(2), {length, 1});
  const Dim bins = call.flag("onesided", true) ? one_side_of(length) : length;
  return joined_parts(fourier_transform(complex_parts(frames), bins, false));
}

DType output_dtype(Call& call) { return dtype_from_code(call.integer("output_datatype", 1)); }

Value cosine_window(Call& call, double constant, double first, double second) {
  const Dim size = call.input_dim(0);
  const DType dtype = output_dtype(call);
  const Value n = positions(call.graph(), dtype == DType::F64 ? dtype : DType::F32, size);
  const Value angle =
      n * (2 * std::numbers::pi) / dim_like(n, call.flag("periodic", true) ? size : size - 1);
  return cast(
      operation(Op::Cos, {angle}) * -first + operation(Op::Cos, {angle * 2.0}) * second + constant,
      dtype);
}

Results import_hann_window(Call& call) { return cosine_window(call, 0.5, 0.5, 0); }
Results import_blackman_window(Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }

Results import_hamming_window(Call& call) {
  if (call.opset() < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(call, call.real("alpha", 0.54), call.real("beta", 0.46), 0);
}

// Triangles whose corners are evenly spaced in mels, and then rounded down to whole frequencies.
Results import_mel_weight_matrix(Call& call) {
  const auto number = [&](size_t index) {
    call.scalar_input(index);
    return call.input_reals(index)[0];
  };
  const auto mels = [](double hertz) { return std::log1p(hertz / 700); };
  const int64_t bands = call.input_int(0);
  const int64_t length = call.input_int(1);
  const double step = (mels(number(4)) - mels(number(3))) / (number(0) + 2);
  const Value mel = positions(call.graph(), DType::F64, Dim(bands) + 2) * step + mels(number(3));
  const Value hertz = (exp(mel) + -1.0) * 700.0;
  const Value corners = floor(hertz * (number(1) + 1) / scalar_like(hertz, number(2)));
  const Value left = slice_axis(corners, 0, 0, bands);
  const Value peak = slice_axis(corners, 0, 1, bands);
  const Value right = slice_axis(corners, 0, 2, bands);
  const Value bin = positions(call.graph(), DType::F64, one_side_of(length), 0, 2);
  const Value slope =
      select(less(bin, peak), (bin - left) / (peak - left), (right - bin) / (right - peak));
  const Value weights = select(equal(bin, peak), one_like(bin), maximum(slope, zero_like(bin)));
  // Evaluating it here spares the target float64.
  return call.graph().add_constant(call.known().tensor(cast(weights, output_dtype(call))));
}

constexpr Operator kSignalOperators[] = {
    {"BlackmanWindow", import_blackman_window},    {"DFT", import_dft},
    {"HammingWindow", import_hamming_window},      {"HannWindow", import_hann_window},
    {"MelWeightMatrix", import_mel_weight_matrix}, {"STFT", import_stft},
};

}  // namespace

std::span<const Operator> signal_operators() { return kSignalOperators; }

}  // namespace tenon::onnx
