// Starts several sessions of a fresh model at once, each with an input of its own, and prints how
// many then give what a session gives alone. The model must take "input0" of f32[1, 16, 12, 12],
// and have one output of float32.
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <future>
#include <numeric>

#include "tenon/abi/dtype.h"
#include "tenon/abi/runtime_api.h"

namespace {

constexpr int kSessions = 4;
constexpr int kRuns = 5;

int64_t size_of(const DLTensor& tensor) {
  return std::accumulate(tensor.shape, tensor.shape + tensor.ndim, int64_t{1}, std::multiplies());
}

// The results of all its runs.
std::vector<float> run_session(const tenon::abi::Model& model, int seed) {
  std::array<int64_t, 4> shape{1, 16, 12, 12};
  const std::string_view name = "input0";
  TenonNamedTensor input{name.data(),
                         name.size(),
                         {nullptr, {kDLCPU, 0}, 4, info(tenon::DType::F32).dlpack, shape.data()}};
  std::vector<float> values(size_of(input.tensor));
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i + seed));
  input.tensor.data = values.data();

  tenon::abi::Session session(model);
  std::vector<float> results;
  for (int run = 0; run < kRuns; ++run) {
    TenonNamedTensor output = session.output_shapes({&input, 1}).front();
    const size_t start = results.size();
    results.resize(start + size_of(output.tensor));
    output.tensor.data = &results[start];
    session.run({&input, 1}, {&output, 1});
  }
  return results;
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const tenon::abi::Context context(R"({"settings": {"runtime": {"threads": 2}}})");
  const tenon::abi::Model shared(context, arguments[1]);
  std::array<std::future<std::vector<float>>, kSessions> together;
  for (int i = 0; i < kSessions; ++i) {
    together[i] = std::async(std::launch::async, run_session, shared, i);
  }
  int agreeing = 0;
  for (int i = 0; i < kSessions; ++i) {
    if (together[i].get() == run_session({context, arguments[1]}, i)) ++agreeing;
  }
  fmt::print("{} of {} agree\n", agreeing, kSessions);
}
