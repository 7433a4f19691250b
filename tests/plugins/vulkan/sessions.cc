// Usage: vulkan_sessions ARTIFACT SESSIONS SIZE...
//
// Runs a model that computes y = 2 * (x + sum(x)) for a float vector x, at each size in turn, in so
// many sessions at once. It fails on a wrong result. For each run of the first session, it prints
// how often C++ allocated on that thread; the driver, being in C, is not counted.
#include <cstdio>
#include <cstdlib>
#include <future>
#include <new>
#include <numeric>
#include <string>
#include <vector>

#include "tenon/abi/dtype.h"
#include "tenon/abi/runtime_api.h"

namespace {

using namespace tenon;

thread_local int64_t allocations = 0;

TenonNamedTensor view(const char* letter, std::vector<float>& values, int64_t& size) {
  return {letter,
          1,
          {.data = values.data(),
           .device = {kDLCPU, 0},
           .ndim = 1,
           .dtype = info(DType::F32).dlpack,
           .shape = &size}};
}

void run_session(const abi::Model& model, int number, const std::vector<int64_t>& sizes) {
  abi::Session session(model);
  int64_t run = 0;
  for (int64_t size : sizes) {
    std::vector<float> x(size);
    std::vector<float> y(size);
    for (int64_t i = 0; i < size; ++i) x[i] = static_cast<float>((i + run + number) % 7);
    const TenonNamedTensor input = view("x", x, size);
    const TenonNamedTensor output = view("y", y, size);

    const int64_t before = allocations;
    session.run({&input, 1}, {&output, 1});
    if (number == 0) std::printf("%s\n", std::to_string(allocations - before).c_str());

    const float sum = std::accumulate(x.begin(), x.end(), 0.0F);
    for (int64_t i = 0; i < size; ++i) {
      if (y[i] != 2 * (x[i] + sum))
        fail("run {} of session {} has y[{}] = {}", run, number, i, y[i]);
    }
    ++run;
  }
}

}  // namespace

// If GCC saw inside these, it would warn that they do not match.
[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(bytes);
}
[[gnu::noinline]] void* operator new(size_t bytes) {
  void* memory = operator new(bytes, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}

int main(int count, char** arguments) try {
  const abi::Model model(abi::Context(), arguments[1]);
  std::vector<int64_t> sizes;
  for (int i = 3; i < count; ++i) sizes.push_back(std::stoll(arguments[i]));
  std::vector<std::future<void>> sessions(std::stoi(arguments[2]));
  for (int number = 0; number < std::ssize(sessions); ++number) {
    sessions[number] = std::async(std::launch::async, run_session, model, number, sizes);
  }
  for (std::future<void>& session : sessions) session.get();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
