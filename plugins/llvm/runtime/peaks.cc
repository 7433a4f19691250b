// Measures the most arithmetic that the CPU can do, and the fastest that it can read its memory.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstring>
#include <functional>
#include <thread>
#include <vector>

#include "tenon/abi/call.h"
#include "tenon/support/platform.h"

namespace tenon::cpu {
namespace {

using Clock = std::chrono::steady_clock;

// Many short trials, so that one of them has the cores to itself even on a busy machine.
constexpr int kTrials = 24;
constexpr auto kTrialTime = std::chrono::milliseconds(2);
constexpr auto kTimeToStartAThread = std::chrono::microseconds(200);

constexpr int kChainLength = 2048;
// Each has pages, and so a hardware prefetcher, of its own.
constexpr size_t kStreams = 4;
constexpr size_t kPieceFloats = 4096;
// Several times the last cache that one core can reach.
constexpr size_t kMostStreamedBytes = size_t{256} << 20;

// `Chains` must cover the latency of every pipe, and leave two registers free.
template <size_t Bytes, size_t Chains>
struct Loops {
  using Vector [[gnu::vector_size(Bytes)]] = float;
  static constexpr size_t kLanes = Bytes / sizeof(float);

  // Returns the number of operations. The volatile value keeps the compiler from knowing the sums,
  // and from dropping them.
  [[gnu::always_inline]] static double multiply_add() {
    volatile float opaque = 1e-4F;
    const Vector factor = Vector{} + opaque;
    Vector chains[Chains];  // NOLINT(modernize-avoid-c-arrays): std::array would drop the attribute
    for (Vector& chain : chains) chain = Vector{} + opaque;
    for (int step = 0; step < kChainLength; ++step) {
#pragma GCC unroll 32
      for (Vector& chain : chains) chain += chain * factor;
    }
    Vector total{};
#pragma GCC unroll 32
    for (const Vector& chain : chains) total += chain;
    use(total);
    return 2.0 * kLanes * Chains * kChainLength;
  }

  // Reads a piece from each of the streams, which start `stride` apart. Returns the bytes read.
  [[gnu::always_inline]] static double read(const float* first, size_t stride) {
    Vector totals[kStreams]{};  // NOLINT(modernize-avoid-c-arrays)
    for (size_t at = 0; at < kPieceFloats; at += kLanes) {
#pragma GCC unroll 32
      for (size_t stream = 0; stream < kStreams; ++stream) {
        Vector loaded;
        std::memcpy(&loaded, first + (stream * stride) + at, Bytes);
        totals[stream] += loaded;
      }
    }
#pragma GCC unroll 32
    for (const Vector& total : totals) use(total);
    return kStreams * kPieceFloats * sizeof(float);
  }

  [[gnu::always_inline]] static void use(const Vector& value) {
    [[maybe_unused]] const volatile Vector kept = value;
  }
};

struct PeakLoops {
  double (*multiply_add)();
  double (*read)(const float* first, size_t stride);
};

#define TENON_PEAK_LOOPS(extensions, bytes, chains)                                            \
  PeakLoops {                                                                                  \
    []() __attribute__((target(extensions))) { return Loops<bytes, chains>::multiply_add(); }, \
        [](const float* first, size_t stride) __attribute__((target(extensions))) {            \
          return Loops<bytes, chains>::read(first, stride);                                    \
        }                                                                                      \
  }

PeakLoops widest_loops() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return TENON_PEAK_LOOPS("avx512f", 64, 24);
  if (__builtin_cpu_supports("fma")) return TENON_PEAK_LOOPS("fma", 32, 12);
  if (__builtin_cpu_supports("avx")) return TENON_PEAK_LOOPS("avx", 32, 12);
  return TENON_PEAK_LOOPS("sse2", 16, 12);
#elif defined(__aarch64__)
  return TENON_PEAK_LOOPS("+simd", 16, 24);
#else
  return {Loops<16, 6>::multiply_add, Loops<16, 6>::read};
#endif
}

// Has all the threads repeat `work`, which takes a thread's number and says how much it did, over
// the same span of time. Returns the amount a second, in the best of the trials.
double best_rate(size_t threads, const std::function<double(size_t)>& work) {
  double best = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Clock::time_point start = Clock::now() + (kTimeToStartAThread * threads);
    std::vector<std::pair<double, Clock::time_point>> done(threads);
    const auto take_part = [&](size_t thread) {
      // To yield here would, on a busy machine, lose the core just as each trial begins.
      while (Clock::now() < start) {
      }
      double amount = 0;
      Clock::time_point end = start;
      for (; end < start + kTrialTime; end = Clock::now()) amount += work(thread);
      done[thread] = {amount, end};
    };
    std::vector<std::jthread> others;
    for (size_t thread = 1; thread < threads; ++thread) others.emplace_back(take_part, thread);
    take_part(0);
    others.clear();

    double total = 0;
    Clock::time_point last = start;
    for (const auto& [amount, end] : done) {
      total += amount;
      last = std::max(last, end);
    }
    best = std::max(best, total / std::chrono::duration<double>(last - start).count());
  }
  return best;
}

// Each thread goes round its own part of a buffer, from trial to trial, so that it never meets
// what it has cached.
double read_rate(size_t threads, const PeakLoops& loops) {
  const size_t memory = platform::physical_memory();
  const size_t floats = std::min(kMostStreamedBytes, memory / 8) / sizeof(float);
  const size_t pieces = std::max<size_t>(floats / (threads * kStreams * kPieceFloats), 1);
  const size_t stride = pieces * kPieceFloats;
  const std::vector<float> buffer(threads * kStreams * stride, 1);
  std::vector<size_t> pieces_read(threads);
  return best_rate(threads, [&](size_t thread) {
    const size_t piece = pieces_read[thread]++ % pieces;
    return loops.read(&buffer[(thread * kStreams * stride) + (piece * kPieceFloats)], stride);
  });
}

}  // namespace
}  // namespace tenon::cpu

TENON_HOOK(llvm_peaks) {
  using tenon::abi::Value;
  const auto threads = static_cast<size_t>(std::max<int64_t>(arguments[1].as_integer(), 1));
  const auto loops = tenon::cpu::widest_loops();
  const double operations =
      tenon::cpu::best_rate(threads, [&](size_t) { return loops.multiply_add(); });
  const double bytes = tenon::cpu::read_rate(threads, loops);
  return Value::list(
      {Value::integer(std::llround(operations)), Value::integer(std::llround(bytes))});
}
