#include "emit/bounds_checks.h"

#include <gmock/gmock.h>

#include <array>

#include "emit/link.h"
#include "emit/object_code.h"
#include "emit/target_machine.h"
#include "payload.h"
#include "tenon/abi/execution.h"
#include "tenon/ir/kernel_builder.h"
#include "tenon/ir/verify.h"
#include "tenon/sdk/memory_library.h"

namespace tenon::cpu {
namespace {

constexpr int64_t kElements = 8;

// Copies `count` elements as one vector, from and to places that may be wrong.
loop::Kernel copying(int64_t from, int64_t to, int64_t count, bool guards_the_load = false) {
  loop::Builder b;
  const loop::BufferId source = b.parameter(loop::Scope::Input, DType::F32, kElements);
  const loop::BufferId result = b.parameter(loop::Scope::Output, DType::F32, kElements);
  b.vector(kElements, count, [&](const Dim& lane) {
    loop::Predicate guard;
    if (guards_the_load) guard = b.within(lane + from, kElements);
    b.store(result, lane + to, b.load(source, lane + from, guard));
  });
  return std::move(b).finish();
}

bool passes_its_checks(const loop::Kernel& kernel) {
  const loop::Kernel checked = with_bounds_checks(kernel);
  verify(checked);
  const Machine machine = describe_machine({.kind = "llvm", .host = HOST_TRIPLE});
  const sdk::MemoryLibrary library(
      link_library(compile_kernels({checked}, machine, {}), machine, {}));
  // Both buffers lie well inside it, so that a stray access harms nothing.
  std::array<float, 6 * kElements> memory{};
  const std::array slices{TenonSlice{.memory = &memory[kElements]},
                          TenonSlice{.memory = &memory[4 * kElements]}};
  return library.function<KernelFunction>(kKernelPrefix + std::string("0"))(slices.data(), nullptr,
                                                                            nullptr, 0, 1);
}

TEST(BoundsChecks, FailALaunchThatPassesEitherEndOfABuffer) {
  EXPECT_FALSE(passes_its_checks(copying(1, 0, kElements)));
  EXPECT_FALSE(passes_its_checks(copying(-1, 0, 3)));
  EXPECT_FALSE(passes_its_checks(copying(0, 6, 3)));
}

TEST(BoundsChecks, IgnoreLanesThatAreOff) {
  EXPECT_TRUE(passes_its_checks(copying(0, 0, kElements)));
  EXPECT_TRUE(passes_its_checks(copying(5, 5, 3)));
  EXPECT_TRUE(passes_its_checks(copying(-2, 0, kElements, true)));
}

}  // namespace
}  // namespace tenon::cpu
