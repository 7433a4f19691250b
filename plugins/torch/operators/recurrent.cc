// RNNs, GRUs and LSTMs. The inputs' share of every gate is one product for all the steps.
#include "operators/operators.h"
#include "tenon/sdk/frontend/activations.h"
#include "tenon/sdk/frontend/indexing.h"
#include "tenon/sdk/frontend/recurrence.h"

namespace tenon::torch {
namespace {

struct CellWeights {
  Value of_input;
  Value of_state;
  std::optional<Value> input_bias;
  std::optional<Value> state_bias;
  std::optional<Value> projection;
};

// The next state, whose first tensor is the output. `inputs` are the input's share of the gates.
std::vector<Value> step_cell(const Call& call, const CellWeights& weights, Value inputs,
                             const std::vector<Value>& state) {
  const Value recurrent = linear(state[0], weights.of_state, weights.state_bias);
  const int64_t last = recurrent.rank() - 1;
  const auto gates = [&](Value all, int64_t count) {
    return split(all, last, Shape(count, floor_div(all.shape().at(last), count)));
  };
  if (call.mentions("lstm")) {
    require_count("the state", state.size(), 2);
    const std::vector<Value> gate = gates(inputs + recurrent, 4);
    const Value cell = sigmoid(gate[1]) * state[1] + sigmoid(gate[0]) * tanh(gate[2]);
    const Value hidden = sigmoid(gate[3]) * tanh(cell);
    return {weights.projection ? linear(hidden, *weights.projection, {}) : hidden, cell};
  }
  if (!call.mentions("gru"))
    return {call.mentions("relu") ? relu(inputs + recurrent) : tanh(inputs + recurrent)};
  const std::vector<Value> own = gates(inputs, 3);
  const std::vector<Value> earlier = gates(recurrent, 3);
  const Value candidate = tanh(own[2] + sigmoid(own[0] + earlier[0]) * earlier[2]);
  return {candidate + sigmoid(own[1] + earlier[1]) * (state[0] - candidate)};
}

std::vector<Value> widened(Call& call, Key key) {
  std::vector<Value> values = call.tensors(key);
  for (Value& value : values) value = cast(value, call.math_dtype());
  return values;
}

Results one_step(Call& call) {
  const auto optional = [&](Key key) {
    return call.has(key) ? std::optional(widened(call, key)[0]) : std::nullopt;
  };
  const CellWeights weights{widened(call, 2)[0], widened(call, 3)[0], optional("b_ih"),
                            optional("b_hh")};
  return step_cell(call, weights, linear(call.self(), weights.of_input, weights.input_bias),
                   widened(call, 1));
}

// For each direction of each layer.
std::vector<CellWeights> read_weights(Call& call, int64_t cells) {
  const std::vector<Value> all = widened(call, "params");
  const bool has_biases = call.flag("has_biases");
  const int64_t plain = has_biases ? 4 : 2;
  const bool projects = cells > 0 && std::ssize(all) / cells > plain;
  require_count("params", all.size(), (Dim(cells) * (plain + (projects ? 1 : 0))).constant());
  std::vector<CellWeights> weights;
  for (auto next = all.begin(); next != all.end();) {
    CellWeights& own = weights.emplace_back(CellWeights{*next++, *next++});
    if (has_biases) own.input_bias = *next++;
    if (has_biases) own.state_bias = *next++;
    if (projects) own.projection = *next++;
  }
  return weights;
}

Results all_steps(Call& call) {
  if (call.has("batch_sizes")) fail("packed sequences are not supported; give a padded tensor");
  const bool is_batch_first = call.flag("batch_first");
  const auto swapped = [&](Value x) { return is_batch_first ? transpose(x, {1, 0, 2}) : x; };
  const int64_t directions = call.flag("bidirectional") ? 2 : 1;
  const std::vector<CellWeights> weights =
      read_weights(call, (call.size("num_layers") * directions).constant());
  const std::vector<Value> initial = widened(call, "hx");
  const double rate = call.real("dropout", 0) * static_cast<double>(call.flag("train"));
  Value x = swapped(require_rank(call.self(), 3));
  std::vector<std::vector<Value>> last(initial.size());
  std::vector<Value> outputs;
  for (int64_t cell = 0; cell < std::ssize(weights); ++cell) {
    const CellWeights& own = weights[cell];
    const Value inputs = linear(x, own.of_input, own.input_bias);
    std::vector<Value> state;
    for (const Value all : initial) state.push_back(row_at(all, 0, cell));
    const RecurrenceOutputs run = run_recurrence(
        x.shape().at(0), state, cell % directions == 1,
        [&](const Dim& time, const std::vector<Value>& before) {
          const std::vector<Value> next = step_cell(call, own, row_at(inputs, 0, time), before);
          return LoopPass{next, {next[0]}};
        });
    for (size_t i = 0; i < last.size(); ++i) last[i].push_back(run.last[i]);
    outputs.push_back(run.every);
    if (std::ssize(outputs) < directions) continue;
    x = concat(std::exchange(outputs, {}), 2);
    if (rate > 0 && cell + 1 < std::ssize(weights)) x = dropped_out(call, x, rate, x.shape())[0];
  }
  Results results{swapped(x)};
  for (const std::vector<Value>& rows : last) results.push_back(stack(rows, 0));
  return results;
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"lstm gru rnn_tanh rnn_relu", all_steps},
      {"lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell", one_step},
  };
}

}  // namespace tenon::torch
