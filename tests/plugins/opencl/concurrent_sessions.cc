// Runs several sessions of one model at once, and prints how many runs were right, refused and
// wrong. The model must be y = squares[at] with one index, where squares[i] = i * i for i < 16.
#include <fmt/format.h>

#include <atomic>
#include <thread>

#include "tenon/abi/dtype.h"
#include "tenon/abi/runtime_api.h"

namespace {

using tenon::DType;

constexpr int kSessions = 4;
constexpr int kRuns = 170;
// The last index is out of range.
constexpr int kIndices = 17;

struct Tally {
  std::atomic<int> right;
  std::atomic<int> refused;
  std::atomic<int> wrong;
};

void run_session(const tenon::abi::Model& model, int first, Tally& tally) {
  int64_t size = 1;
  const auto tensor = [&](std::string_view name, int32_t* data) {
    return TenonNamedTensor{
        name.data(), name.size(), {data, {kDLCPU, 0}, 1, tenon::info(DType::I32).dlpack, &size}};
  };
  int32_t at = 0;
  int32_t square = 0;
  const TenonNamedTensor input = tensor("at", &at);
  const TenonNamedTensor output = tensor("y", &square);

  tenon::abi::Session session(model);
  for (int run = 0; run < kRuns; ++run) {
    at = (first + run) % kIndices;
    try {
      session.run({&input, 1}, {&output, 1});
      ++(square == at * at ? tally.right : tally.wrong);
    } catch (const tenon::Error&) {
      ++(at == kIndices - 1 ? tally.refused : tally.wrong);
    }
  }
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const tenon::abi::Model model(tenon::abi::Context(), arguments[1]);
  Tally tally;
  std::vector<std::jthread> threads;
  for (int i = 0; i < kSessions; ++i) {
    threads.emplace_back([&, i] { run_session(model, 5 * i, tally); });
  }
  threads.clear();
  fmt::print("{} right, {} refused, {} wrong\n", tally.right.load(), tally.refused.load(),
             tally.wrong.load());
}
