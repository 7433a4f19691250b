// RNN, GRU and LSTM. The inputs' share of every gate is one product for all the steps.
#include "operators/named_activations.h"
#include "operators/operators.h"
#include "operators/quantization.h"
#include "tenon/sdk/frontend/activations.h"
#include "tenon/sdk/frontend/recurrence.h"

namespace tenon::onnx {
namespace {

// The hidden state, and then an LSTM's cell. Each is [batch, hidden].
using State = std::vector<Value>;

// With quantised weights, ONNX Runtime quantises the other factor too. A target multiplies integers
// only if both factors are dequantised in the scope of their product.
Value project(Value x, Value weights, bool is_quantized) {
  if (!is_quantized) return matmul(x, weights);
  const std::vector<Value> quantized = quantize_dynamically(x);
  return matmul(dequantize(quantized[0], quantized[1], quantized[2]),
                dequantize(weights.operand(0), weights.operand(1), weights.operand(2)));
}

// One direction of a layer. Its tensors have the gates side by side along their last axes.
struct Cell {
  Dim hidden;
  Value recurrent_weights;  // [hidden, gates * hidden]
  Value recurrent_bias;
  std::optional<Value> peepholes;
  std::vector<Activation> activations;
  std::optional<double> clip;
  bool is_quantized = false;

  Value gate(Value gates, int64_t index, int64_t count = 1) const {
    return slice_axis(gates, gates.rank() - 1, hidden * index, hidden * count);
  }

  Value from_state(Value state, int64_t index, int64_t count) const {
    return project(state, gate(recurrent_weights, index, count), is_quantized) +
           gate(recurrent_bias, index, count);
  }

  Value activate(size_t which, Value x) const {
    return activations[which](clip ? clamp(x, scalar_like(x, -*clip), scalar_like(x, *clip)) : x);
  }
};

struct Layer {
  int64_t gates = 1;
  int64_t states = 1;
  std::vector<std::string> activations;
  std::function<State(const Cell&, Value from_input, const State&)> step;
  // Then the weights are transposed, and inputs 8 to 11 are their scales and zero points.
  bool is_quantized = false;
};

// Past its own length, a row of the batch keeps its state and gives zeros.
RecurrenceOutputs run_direction(const Layer& layer, const Cell& cell, Value from_inputs,
                                const State& state, std::optional<Value> lengths, bool backward) {
  const auto pass = [&](const Dim& time, const State& before) {
    const auto unless_ended = [&](Value value, Value otherwise) {
      return lengths ? select(less(dim_like(*lengths, time), *lengths), value, otherwise) : value;
    };
    State after = layer.step(cell, row_at(from_inputs, 0, time), before);
    for (size_t k = 0; k < after.size(); ++k) after[k] = unless_ended(after[k], before[k]);
    return LoopPass{after, {unless_ended(after[0], zero_like(after[0]))}};
  };
  return run_recurrence(from_inputs.shape()[0], state, backward, pass);
}

std::vector<Activation> read_activations(Call& call, const Layer& layer, int64_t directions) {
  const size_t count = layer.activations.size() * directions;
  std::vector<std::string> names;
  if (call.has("activations")) names = call.texts("activations");
  for (int64_t i = 0; i < directions && !call.has("activations"); ++i) {
    names.insert(names.end(), layer.activations.begin(), layer.activations.end());
  }
  // An RNN's default, which exporters write out, has two for any number of directions.
  if (layer.gates == 1 && names.size() == 2) names.resize(count);
  require_count("'activations'", names.size(), count);
  ActivationReader reader(call.optional_reals("activation_alpha"),
                          call.optional_reals("activation_beta"));
  std::vector<Activation> activations;
  for (const std::string& name : names) activations.push_back(reader.read(name));
  return activations;
}

Results import_layer(Call& call, const Layer& layer) {
  const std::string direction = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const bool is_batch_first = call.flag("layout");
  const auto time_first = [&](Value x) {
    require_count("an input's shape", x.rank(), 3);
    return is_batch_first ? transpose(x, {1, 0, 2}) : x;
  };
  const Value x = time_first(call.float_input(0));
  const Dim batch = x.shape()[1];
  const Dim hidden = call.has("hidden_size") ? call.integer("hidden_size")
                                             : require_rank(call.input(2), 1).shape().back();
  const Dim width = hidden * layer.gates;
  std::optional<Value> lengths;
  if (call.has_input(4)) lengths = reshape(call.input(4), {batch, 1});
  const std::vector<Activation> activations = read_activations(call, layer, directions);

  std::vector<std::vector<Value>> parts(1 + layer.states);
  for (int64_t d = 0; d < directions; ++d) {
    const auto own = [&](Value both, const Shape& shape) {
      require_same_shape(Shape{directions} + shape, both.shape(), "an input");
      return row_at(both, 0, d);
    };
    const auto weights_at = [&](size_t index, const Dim& depth) {
      if (!layer.is_quantized) return transpose_matrix(own(call.input(index), {width, depth}));
      const auto parameter = [&](size_t offset) {
        const Value given = call.input(6 + (2 * index) + offset);
        return given.rank() == 0 ? given : row_at(given, 0, d);
      };
      return dequantize(own(call.input(index), {depth, width}), parameter(0), parameter(1));
    };
    const Value biases =
        call.has_input(3) ? own(call.input(3), {width * 2}) : broadcast(zero_like(x), {width * 2});
    const auto first = activations.begin() + (d * std::ssize(layer.activations));
    Cell cell{.hidden = hidden,
              .recurrent_weights = weights_at(2, hidden),
              .recurrent_bias = slice_axis(biases, 0, width, width),
              .activations = {first, first + std::ssize(layer.activations)},
              .is_quantized = layer.is_quantized};
    if (call.has("clip")) cell.clip = call.real("clip");
    if (layer.states == 2 && call.has_input(7)) cell.peepholes = own(call.input(7), {hidden * 3});
    State state;
    for (int64_t k = 0; k < layer.states; ++k) {
      state.push_back(call.has_input(5 + k) ? own(time_first(call.input(5 + k)), {batch, hidden})
                                            : broadcast(zero_like(x), {batch, hidden}));
    }
    const Value weights = weights_at(1, x.shape()[2]);
    const RecurrenceOutputs outputs = run_direction(
        layer, cell, project(x, weights, layer.is_quantized) + slice_axis(biases, 0, 0, width),
        state, lengths, direction == "reverse" || d == 1);
    parts[0].push_back(unsqueeze(outputs.every, {1}));
    for (int64_t k = 0; k < layer.states; ++k) {
      Value last = outputs.last[k];
      if (lengths) last = select(less(zero_like(*lengths), *lengths), last, zero_like(last));
      parts[1 + k].push_back(unsqueeze(last, {0}));
    }
  }
  const Value y = concat(parts[0], 1);
  std::vector results{is_batch_first ? transpose(y, {2, 0, 1, 3}) : y};
  for (int64_t k = 0; k < layer.states; ++k) results.push_back(time_first(concat(parts[1 + k], 0)));
  return results;
}

Results import_rnn(Call& call) {
  const auto step = [](const Cell& cell, Value from_input, const State& state) {
    return State{cell.activate(0, from_input + cell.from_state(state[0], 0, 1))};
  };
  return import_layer(call, {1, 1, {"Tanh"}, step});
}

// The gates are update, reset and hidden.
Results import_gru(Call& call) {
  const bool resets_product = call.flag("linear_before_reset");
  const auto step = [&](const Cell& cell, Value from_input, const State& state) {
    const Value from_state = cell.from_state(state[0], 0, resets_product ? 3 : 2);
    const Value update = cell.activate(0, cell.gate(from_input, 0) + cell.gate(from_state, 0));
    const Value reset = cell.activate(0, cell.gate(from_input, 1) + cell.gate(from_state, 1));
    const Value remembered =
        resets_product ? reset * cell.gate(from_state, 2) : cell.from_state(reset * state[0], 2, 1);
    const Value proposed = cell.activate(1, cell.gate(from_input, 2) + remembered);
    return State{(-update + 1.0) * proposed + update * state[0]};
  };
  return import_layer(call, {3, 1, {"Sigmoid", "Tanh"}, step});
}

// The gates are input, output, forget and cell.
template <bool kIsQuantized>
Results import_lstm(Call& call) {
  const bool is_coupled = call.flag("input_forget");
  const auto step = [&](const Cell& cell, Value from_input, const State& state) {
    const Value gates = from_input + cell.from_state(state[0], 0, 4);
    const auto gate = [&](int64_t index, Value memory) {
      const Value sum = cell.gate(gates, index);
      return cell.activate(0,
                           cell.peepholes ? sum + cell.gate(*cell.peepholes, index) * memory : sum);
    };
    const Value input = gate(0, state[1]);
    const Value forget = is_coupled ? -input + 1.0 : gate(2, state[1]);
    const Value memory = forget * state[1] + input * cell.activate(1, cell.gate(gates, 3));
    // The clip bounds the gates, and not the memory.
    return State{gate(1, memory) * cell.activations[2](memory), memory};
  };
  return import_layer(call, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, step, kIsQuantized});
}

constexpr Operator kRecurrentOperators[] = {
    {"GRU", import_gru},
    {"LSTM", import_lstm<false>},
    {"RNN", import_rnn},
    {"com.microsoft.DynamicQuantizeLSTM", import_lstm<true>},
};

}  // namespace

std::span<const Operator> recurrent_operators() { return kRecurrentOperators; }

}  // namespace tenon::onnx
