#include "tenon/quantize/calibration.h"

#include <algorithm>
#include <cmath>

#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/quantize/smoothing.h"
#include "tenon/sdk/packing.h"

namespace tenon::quantize {
namespace {

using recipe::Choice;
using recipe::Input;
using recipe::Layer;

// A tensor that layers multiply.
struct Watched {
  NodeId node = 0;
  std::vector<size_t> readers;
  ChannelStatistics statistics;
  // What its readers' choices have in common.
  Choice fitted;
  std::optional<Histogram> histogram;
};

// Shorter numbers keep a recipe small, and lose nothing that the samples could tell.
std::vector<float> to_four_digits(std::vector<float> numbers) {
  for (float& x : numbers) x = std::strtof(fmt::format("{:.3e}", x).c_str(), nullptr);
  return numbers;
}

void refuse_infinity(const Inputs& sample, const std::string& name) {
  for (const auto& [input, tensor] : sample) {
    for (int64_t i = 0; is_float(tensor.dtype()) && i < tensor.size(); ++i) {
      if (!std::isinf(std::get<double>(tensor.at(i)))) continue;
      fail(
          "{}: the input '{}' holds infinity, first at element {}; mend the sample, or leave it "
          "out",
          name, input, i);
    }
  }
}

class Calibration {
 public:
  explicit Calibration(const Workbench& bench)
      : bench_(bench), rounds_inputs_(bench.request.weights.empty()) {
    std::map<std::pair<NodeId, Layer::Kind>, size_t> positions;
    for (size_t i = 0; i < bench.layers.size(); ++i) {
      const Layer& layer = bench.layers[i];
      if (layer.kind == Layer::Kind::Table || layer.is_nested) continue;
      const NodeId input = bench.graph[layer.node].operands[0];
      const auto [entry, is_new] = positions.try_emplace({input, layer.kind}, watched_.size());
      const int64_t channels = bench.graph[input].type.shape.back().constant();
      if (is_new) watched_.push_back({input, {}, ChannelStatistics(channels)});
      watched_[entry->second].readers.push_back(i);
    }
  }

  Options run() {
    Options options(bench_.layers.size());
    for (size_t i = 0; i < options.size(); ++i) options[i] = {unwatched_choice(bench_.layers[i])};
    if (watched_.empty()) return options;
    bench_.request.progress("compiling for calibration", 0, 0);
    Trial trial = bench_.build(watching_graph());
    for_each_value(trial, "calibrating", [&](Watched& each, auto rows, size_t sample) {
      const bool was_sound = each.statistics.is_sound() || sample == 0;
      each.statistics.add(rows);
      // A mask may hold infinities, which do no harm unless they reach a layer.
      if (was_sound && !each.statistics.is_sound())
        refuse_infinity(bench_.samples.read(sample), bench_.samples.name(sample));
    });
    for (Watched& each : watched_) {
      bench_.request.progress("smoothing", &each - watched_.data(), std::ssize(watched_));
      if (each.statistics.is_sound()) fit_channels(each);
    }
    if (rounds_inputs_ && bench_.request.ranges != RangeMethod::MinMax) {
      for_each_value(trial, "finding ranges", [](Watched& each, auto rows, size_t) {
        if (each.histogram) each.histogram->add(rows);
      });
    }
    const std::vector<std::vector<NodeId>> users = bench_.graph.users();
    for (const Watched& each : watched_) {
      const std::vector<Choice> choices = choices_for(each, users[each.node].size());
      for (const size_t reader : each.readers) options[reader] = choices;
    }
    return options;
  }

 private:
  Choice unwatched_choice(const Layer& layer) const {
    if (!rounds_inputs_) return {.weights = bench_.request.weights};
    return {.weights = std::string(recipe::kInt8),
            .input = layer.kind == Layer::Kind::Table ? Input::Float : Input::Dynamic};
  }

  Graph watching_graph() const {
    const Graph& model = bench_.graph;
    Graph graph;
    for (NodeId id = 0; id < model.size(); ++id) {
      const auto port = std::ranges::find(model.inputs(), id, &Graph::Port::node);
      port != model.inputs().end() ? graph.add_input(port->name, model[id].type)
                                   : graph.add(model[id]);
    }
    for (const Watched& each : watched_) {
      graph.add_output(fmt::format("tenon.watched.{}", graph.outputs().size()),
                       widen({graph, each.node}).id());
    }
    return without_dead_nodes(graph);
  }

  void for_each_value(Trial& trial, std::string_view activity, const auto& visit) {
    const std::vector<size_t> samples = bench_.samples.for_calibration();
    for (const size_t& sample : samples) {
      bench_.request.progress(activity, &sample - samples.data(), std::ssize(samples));
      const std::vector<Tensor> values = bench_.run(trial, sample);
      for (size_t i = 0; i < watched_.size(); ++i)
        visit(watched_[i], values[i].elements<float>(), sample);
    }
  }

  void fit_channels(Watched& each) const {
    const std::string& format = bench_.request.weights;
    if (format == recipe::kFloat16 || format == recipe::kFloat) return;
    Choice& fitted = each.fitted;
    fitted.mean = to_four_digits(each.statistics.means());
    if (format == recipe::kInt8) return;

    std::vector<recipe::Weights> weights;
    for (const size_t reader : each.readers)
      weights.emplace_back(bench_.graph, bench_.layers[reader]);
    if (!rounds_inputs_) {
      fitted.deviation = to_four_digits(each.statistics.deviations());
      fitted.smoothing = to_four_digits(choose_smoothing(
          each.statistics, weights, {.weight_bits = 4, .block_rows = sdk::kBlockValues}));
      return;
    }
    const std::vector<float> shifts =
        is_conv(each) ? std::vector<float>(fitted.mean.size()) : fitted.mean;
    fitted.smoothing = to_four_digits(choose_smoothing(each.statistics, weights, {shifts}));
    std::vector<float> factors(shifts.size(), 1);
    for (size_t i = 0; i < fitted.smoothing.size(); ++i) factors[i] = 1 / fitted.smoothing[i];
    each.histogram.emplace(each.statistics, shifts, std::move(factors));
  }

  std::vector<Choice> choices_for(const Watched& each, size_t users) const {
    Choice choice = each.fitted;
    choice.weights = rounds_inputs_ ? recipe::kInt8 : bench_.request.weights;
    if (!rounds_inputs_) {
      if (choice.deviation.empty()) return {choice};
      return {choice, {.weights = std::string(recipe::kInt8), .mean = choice.mean}};
    }
    if (!each.histogram) return {};
    choice.input = Input::Int8;
    choice.range = choose_range(*each.histogram, bench_.request.ranges);
    // An image is large enough for its bytes to count. A transformer's residuals stay exact.
    choice.shares_input = is_conv(each) && users > each.readers.size();
    Choice finer = choice;
    finer.shares_input = false;
    if (!is_conv(each)) finer.input = Input::Dynamic;
    if (is_conv(each) && !choice.shares_input) return {choice};
    return {choice, finer};
  }

  bool is_conv(const Watched& each) const {
    return bench_.layers[each.readers[0]].kind == Layer::Kind::Conv;
  }

  const Workbench& bench_;
  bool rounds_inputs_;
  std::vector<Watched> watched_;
};

}  // namespace

Options calibrate(const Workbench& bench) {
  Options options = Calibration(bench).run();
  for (size_t i = 0; i < options.size(); ++i) {
    for (Choice& choice : options[i]) choice.layer = bench.layers[i].name;
  }
  return options;
}

}  // namespace tenon::quantize
