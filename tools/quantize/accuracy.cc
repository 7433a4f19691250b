#include "tenon/quantize/accuracy.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tenon/recipe/rewriter.h"
#include "tenon/sdk/kernel_writer.h"
#include "tenon/sdk/typical_sizes.h"

namespace tenon::quantize {
namespace {

class Distance {
 public:
  void add(const Tensor& actual, const Tensor& exact) {
    is_float_ = is_float(exact.dtype());
    const bool lines_up = actual.shape() == exact.shape();
    is_lost_ |= !lines_up && exact.size() == 0;
    visit_dtype(exact.dtype(), [&]<typename T>(T) {
      const std::span<const T> wanted = exact.elements<T>();
      for (size_t i = 0; i < wanted.size(); ++i) {
        const auto x = static_cast<double>(wanted[i]);
        if (!std::isfinite(x)) continue;
        const double difference = (lines_up ? static_cast<double>(actual.elements<T>()[i]) : 0) - x;
        ++count_;
        sum_ += x;
        squares_ += x * x;
        errors_ += is_float_ ? difference * difference : (!lines_up || difference != 0 ? 1 : 0);
      }
    });
  }

  double relative() const {
    // Outputs that hardly vary, such as a single number, are measured by their size instead.
    constexpr double kLeastShareOfSquares = 1e-3;
    if (errors_ == 0) return is_lost_ ? 1 : 0;
    if (!is_float_) return errors_ / count_;
    const double spread = squares_ - (sum_ * sum_ / count_);
    const double error =
        std::sqrt(errors_ / (spread > kLeastShareOfSquares * squares_ ? spread : squares_));
    return std::isfinite(error) ? error : 1;
  }

 private:
  bool is_float_ = true;
  bool is_lost_ = false;
  double count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
  double errors_ = 0;
};

// Each float layer's share of the model's size, and of its time unless only size is wanted.
std::vector<double> shares_of_cost(const Workbench& bench) {
  constexpr double kWorthOfTime = 4;
  std::vector<double> bytes;
  std::vector<double> flops;
  for (const recipe::Layer& layer : bench.layers) {
    const Node& weights = bench.graph[recipe::constant_of(bench.graph, layer)];
    bytes.push_back(static_cast<double>(weights.tensor.bytes().size()));
    flops.push_back(static_cast<double>(
        sdk::typical_count(sdk::count_flops(bench.graph, bench.graph[layer.node]))));
  }
  const bool wants_speed = bench.request.weights.empty() && !bench.request.prefers_size;
  const double all_bytes = std::reduce(bytes.begin(), bytes.end());
  const double all_flops = std::reduce(flops.begin(), flops.end());
  std::vector<double> shares;
  for (size_t i = 0; i < bytes.size(); ++i)
    shares.push_back((bytes[i] / all_bytes) +
                     (wants_speed ? kWorthOfTime * flops[i] / all_flops : 0));
  return shares;
}

// As a share of the float layer's.
double relative_cost(const recipe::Choice& choice) {
  if (!choice.rounds_input()) return choice.weights == recipe::kInt8 ? 0.27 : 0.14;
  if (choice.input == recipe::Input::Dynamic) return 0.4;
  return choice.shares_input ? 0.25 : 0.33;
}

}  // namespace

Judge::Judge(const Workbench& bench, Trial& exact)
    : bench_(bench), samples_(bench.samples.held_out()) {
  for (const size_t sample : samples_) exact_.push_back(bench.run(exact, sample));
}

std::vector<double> Judge::errors(Trial& trial, size_t samples, const Inputs& extra) const {
  std::vector<Distance> distances(exact_[0].size());
  for (size_t i = 0; i < samples; ++i) {
    const size_t position = i * samples_.size() / samples;
    const std::vector<Tensor> outputs = bench_.run(trial, samples_[position], extra);
    for (size_t j = 0; j < outputs.size(); ++j) distances[j].add(outputs[j], exact_[position][j]);
  }
  std::vector<double> all;
  for (const Distance& distance : distances) all.push_back(distance.relative());
  return all;
}

double Judge::worst(const std::vector<double>& errors) const {
  std::optional<double> of_floats;
  for (size_t i = 0; i < errors.size(); ++i) {
    if (is_float(exact_[0][i].dtype())) of_floats = std::max(of_floats.value_or(0), errors[i]);
  }
  return of_floats.value_or(std::ranges::max(errors));
}

Retreat::Retreat(const Workbench& bench, const Judge& judge, Options& options,
                 const std::vector<bool>& is_pinned)
    : bench_(bench),
      judge_(judge),
      options_(options),
      switched_(bench.build(
          recipe::with_switches(bench.graph, bench.layers, options, bench.environment))) {
  constexpr size_t kWantedRuns = 500;
  size_t count = 1;
  std::vector<size_t> all_float;
  for (const std::vector<recipe::Choice>& own : options)
    count += all_float.emplace_back(own.size());
  const size_t samples = std::min(std::max<size_t>(kWantedRuns / count, 2), judge.samples());
  for (size_t layer = 0; layer < options.size(); ++layer) {
    bench.request.progress("measuring each layer's error", static_cast<int64_t>(layer),
                           std::ssize(options));
    std::vector<size_t> positions = all_float;
    for (size_t& option = positions[layer] = 0; option < options[layer].size(); ++option)
      options[layer][option].error = error_at(positions, samples);
  }
  rank_steps(is_pinned);
}

// The errors of different layers are nearly independent, so their squares add up.
void Retreat::rank_steps(const std::vector<bool>& is_pinned) {
  const std::vector<double> shares = shares_of_cost(bench_);
  std::vector<std::pair<double, size_t>> gains;
  for (size_t layer = 0; layer < options_.size(); ++layer) {
    if (is_pinned[layer]) continue;
    const std::vector<recipe::Choice>& own = options_[layer];
    const auto square = [&](size_t i) {
      return i < own.size() ? std::pow(own[i].error.value_or(0), 2) : 0;
    };
    const auto cost = [&](size_t i) {
      return shares[layer] * (i < own.size() ? relative_cost(own[i]) : 1);
    };
    // A step is worth what the best jump that starts with it is, and follows those before it.
    double gain = INFINITY;
    for (size_t from = 0; from < own.size(); ++from) {
      double best = 0;
      for (size_t to = from + 1; to <= own.size(); ++to)
        best = std::max(best, (square(from) - square(to)) / (cost(to) - cost(from)));
      gains.emplace_back(gain = std::min(gain, best), layer);
    }
  }
  std::ranges::sort(gains, std::greater());
  for (const auto& [gain, layer] : gains) order_.push_back(layer);
}

size_t Retreat::steps_for(double max_error) {
  const auto is_enough = [&](size_t steps) {
    return error_at(positions_after(steps), judge_.samples()) <= max_error;
  };
  if (std::isinf(max_error) || is_enough(0)) return 0;
  size_t too_few = 0;
  size_t enough = steps();
  while (too_few + 1 < enough) {
    const size_t middle = (too_few + enough) / 2;
    (is_enough(middle) ? enough : too_few) = middle;
  }
  return enough;
}

std::vector<size_t> Retreat::positions_after(size_t steps) const {
  std::vector<size_t> positions(options_.size());
  for (const size_t layer : std::span(order_).first(steps)) ++positions[layer];
  return positions;
}

double Retreat::error_at(const std::vector<size_t>& positions, size_t samples) {
  std::vector<Scalar> switches;
  for (size_t layer = 0; layer < positions.size(); ++layer)
    switches.emplace_back(
        static_cast<int64_t>((positions[layer] + 1) % (options_[layer].size() + 1)));
  const Inputs extra{
      {std::string(recipe::kSwitches), Tensor::of(DType::I32, {std::ssize(switches)}, switches)}};
  return judge_.worst(judge_.errors(switched_, samples, extra));
}

}  // namespace tenon::quantize
