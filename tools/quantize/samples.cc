#include "tenon/quantize/samples.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "tenon/abi/cancellation.h"
#include "tenon/sdk/frontend/messages.h"

namespace tenon::quantize {
namespace {

// A quarter are held out, up to this many.
constexpr size_t kMostHeldOut = 24;

bool fits(std::span<const int64_t> sizes, const Shape& declared) {
  return std::ranges::equal(sizes, declared, [](int64_t size, const Dim& dim) {
    return dim.bounds().min <= size && size <= dim.bounds().max;
  });
}

void refuse_nan(const std::string& name, const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return;
  visit_dtype(tensor.dtype(), [&]<typename T>(T) {
    const std::span<const T> all = tensor.elements<T>();
    const auto found =
        std::ranges::find_if(all, [](T x) { return std::isnan(static_cast<double>(x)); });
    if (found == all.end()) return;
    fail("the input '{}' holds NaN, first at element {}; mend the sample, or leave it out", name,
         found - all.begin());
  });
}

// How many samples an array stacks. It is 0 if the array can only be one sample.
int64_t stacked_in(const std::string& name, const Tensor& tensor, const TensorType& port) {
  if (tensor.dtype() != port.dtype) {
    fail("the input '{0}' must be {1}, but is {2}; convert it with array.astype(\"{1}\")", name,
         info(port.dtype).numpy_name, info(tensor.dtype()).numpy_name);
  }
  if (Ints row = tensor.shape(); !row.empty() && row[0] > 0) {
    row[0] = 1;
    if (fits(row, port.shape) || fits(std::span(row).subspan(1), port.shape))
      return tensor.shape()[0];
  }
  if (fits(tensor.shape(), port.shape)) return 0;
  fail("the input '{}' has the shape {}, but the model takes {}", name,
       to_string(to_dims(tensor.shape())), to_string(port.shape));
}

Tensor row_of(const Tensor& tensor, int64_t row, size_t rank) {
  Ints shape = tensor.shape();
  const size_t bytes = tensor.bytes().size() / shape[0];
  shape[0] = 1;
  if (shape.size() > rank) shape.erase(shape.begin());
  return {tensor.dtype(), shape, tensor.bytes().subspan(row * bytes).data(), tensor.owner()};
}

}  // namespace

Samples::Samples(std::vector<SampleFile> files, const Graph& graph, const wire::State& state,
                 const std::function<void(size_t)>& progress)
    : files_(std::move(files)) {
  for (const auto& [name, node] : graph.inputs()) ports_[name] = graph[node].type;
  for (const wire::State::Tensor& kept : state.tensors) {
    const TensorType type = ports_.extract(kept.input).mapped();
    if (kept.grows || !is_constant(type.shape))
      fail("a model with a cache cannot be calibrated; give --weights and no samples");
    zeros_[kept.input] = Tensor::make(type.dtype, to_ints(type.shape), [&](void* memory) {
      std::fill_n(static_cast<std::byte*>(memory), type.bytes().constant(), std::byte{0});
    });
  }
  for (size_t file = 0; file < files_.size(); ++file) {
    check_cancellation();
    progress(file);
    const Inputs& inputs = contents(file);
    const std::optional<int64_t> rows = frontend::within(
        files_[file].name, [&] { return check(inputs, files_.size() < kFewestAdvised); });
    if (!rows) places_.push_back({file, std::nullopt});
    for (int64_t row = 0; row < rows.value_or(0); ++row) places_.push_back({file, row});
  }
  if (size() < 2) {
    fail(
        "{} too few samples: one must calibrate, and another judge the result. Give {} or more, or "
        "quantise only the weights, which needs none",
        size() == 1 ? "1 is" : "0 are", kFewestAdvised);
  }
}

std::optional<int64_t> Samples::check(const Inputs& inputs, bool splits_batches) const {
  std::set<int64_t> counts;
  bool has_batch_axes = true;
  bool is_one_sample = true;
  for (const auto& [name, port] : ports_) {
    const auto given = inputs.find(name);
    if (given == inputs.end()) {
      fail("the input '{}' is missing; a sample has an array of each of the names '{}'", name,
           fmt::join(std::views::keys(ports_), "', '"));
    }
    counts.insert(stacked_in(name, given->second, port));
    refuse_nan(name, given->second);
    is_one_sample &= fits(given->second.shape(), port.shape);
    has_batch_axes &= port.shape.size() >= 2;
  }
  const bool stacks = counts.size() == 1 && *counts.begin() > 0;
  if (!is_one_sample && !stacks) {
    fail("its arrays must each be one sample, or each stack the same number along the first axis");
  }
  const bool is_batch = stacks && *counts.begin() > 1 && has_batch_axes;
  if (is_one_sample && !(splits_batches && is_batch)) return std::nullopt;
  return *counts.begin();
}

const Inputs& Samples::contents(size_t file) const {
  if (last_read_.first != file) {
    last_read_ = {};
    Inputs inputs = files_[file].read();
    if (inputs.size() == 1 && inputs.contains("") && ports_.size() == 1)
      inputs = {{ports_.begin()->first, inputs.at("")}};
    last_read_ = {file, std::move(inputs)};
  }
  return last_read_.second;
}

Inputs Samples::read(size_t sample) const {
  const auto [file, row] = places_[sample];
  Inputs inputs = zeros_;
  for (const auto& [name, port] : ports_) {
    const Tensor& whole = contents(file).at(name);
    inputs[name] = row ? row_of(whole, *row, port.shape.size()) : whole;
  }
  return inputs;
}

std::string Samples::name(size_t sample) const {
  const auto [file, row] = places_[sample];
  return row ? fmt::format("row {} of {}", *row, files_[file].name) : files_[file].name;
}

// They are spread evenly, since samples often come sorted by their kind.
std::vector<size_t> Samples::held_out() const {
  const size_t count = std::clamp<size_t>(size() / 4, 1, kMostHeldOut);
  std::vector<size_t> chosen(count);
  for (size_t i = 0; i < count; ++i) chosen[i] = ((2 * i) + 1) * size() / (2 * count);
  return chosen;
}

std::vector<size_t> Samples::for_calibration() const {
  const std::vector<size_t> others = held_out();
  std::vector<size_t> chosen;
  for (size_t sample = 0; sample < size(); ++sample) {
    if (!std::ranges::binary_search(others, sample)) chosen.push_back(sample);
  }
  return chosen;
}

}  // namespace tenon::quantize
