// The loop IR: its builder, text form, verifier and interpreter.
#include "tenon/ir/interpret.h"
#include "tenon/ir/kernel_builder.h"
#include "tenon/ir/text.h"
#include "tenon/ir/verify.h"
#include "tests/core/ir/refusal.h"

namespace tenon::loop {
namespace {

using testing::ElementsAre;

// Has the dim n, the input @0 and the output @1, both of n elements.
Kernel kernel_with(const std::string& rest) {
  return parse_kernel("kernel version 1 dims(n in 0..8)\n@0: input i64[n]\n@1: output i64[n]\n" +
                      rest);
}

// The output starts as all -1.
Ints run(const Kernel& kernel, const Ints& input) {
  Ints output(input.size(), -1);
  interpret(kernel, {std::as_bytes(std::span(input))}, {std::as_writable_bytes(std::span(output))},
            {std::ssize(input)});
  return output;
}

Ints run(const std::string& rest, const Ints& input) { return run(kernel_with(rest), input); }

Kernel squares(const std::string& variable) {
  const Dim n = Symbol::named("n", {0, 8});
  Builder builder;
  const BufferId input = builder.parameter(Scope::Input, DType::I64, n);
  const BufferId output = builder.parameter(Scope::Output, DType::I64, n);
  builder.index_value(Symbol::fresh(variable, {0, std::ssize(variable)}));
  builder.serial(variable, n, [&](const Dim& i) {
    const Value element = builder.load(input, i, builder.within(i, 8));
    builder.store(output, i, builder.compute(Op::Mul, {element, builder.load(input, i)}));
  });
  return std::move(builder).finish();
}

TEST(KernelBuilder, DropsWhatIsUnusedRepeatedOrDecided) {
  EXPECT_EQ(to_text(squares("i")), R"(kernel version 1 dims(n in 0..8)
@0: input i64[n]
@1: output i64[n]
serial $0 in 0..7 until n {
  %0: i64 = load @0[$0]
  %1: i64 = mul(%0, %0)
  store @1[$0] = %1
}
)");
}

TEST(KernelBuilder, VectorisedLoopsCoverEveryElementOnce) {
  const Dim n = Symbol::named("n", {0, 8});
  Builder builder;
  const BufferId input = builder.parameter(Scope::Input, DType::I64, n);
  const BufferId output = builder.parameter(Scope::Output, DType::I64, n);
  builder.vectorized(3, n, [&](const Dim& i, const Dim&) {
    builder.store(output, i,
                  builder.compute(Op::Add, {builder.load(input, i), builder.load(output, i)}));
  });
  const Kernel kernel = std::move(builder).finish();
  for (size_t size = 0; size <= 8; ++size) EXPECT_EQ(run(kernel, Ints(size, 5)), Ints(size, 4));
}

TEST(KernelText, IsTheSameForKernelsThatDoTheSame) {
  EXPECT_EQ(to_text(squares("i")), to_text(squares("row")));
}

TEST(KernelText, EveryStatementParsesBack) {
  const std::string text = R"(kernel version 1 dims("a b" in 1..9, min in 0..4)
@0: input i64["a b"*min]
@1: output f32[64]
@2: scratch f32[16]
@3: register f32[2]
%0: f32 = literal -0
%1: f32 = literal 0.1
%2: f64 = literal nan
%3: u64 = literal 18446744073709551615
%4: bool = literal true
parallel $0 in 0..8 until "a b" {
  allocate @2
  prefetch @0[$0 + 100]
  %5: i64 = load @0[min*$0] when %4
  bind $1 in -2..5 = %5
  unrolled $2 in 0..3 until min(min, 3) {
    vector $3 in 0..3 until 4 {
      allocate @3
      %6: i64 = index -floor_div($1, 2) + 4*$2 - $3 - 1
      %7: f32 = cast(%6)
      %8: bool = less(%7, %1)
      require %8
      store @2[4*$2 + $3] = %7 when %8
    }
  }
  if %4 {
    serial $4 in 0..1 until 2 {
    }
  } else {
    store @1[$0] = %0
    call fill(@1[8*$0] as f32[2, 2] strides [$0 + 2])
  }
}
)";
  const Kernel kernel = parse_kernel(text);
  verify(kernel);
  EXPECT_EQ(to_text(kernel), text);
}

TEST(KernelText, ErrorsSayWhere) {
  EXPECT_REFUSED(kernel_with("store @1[0] = %0"), "line 4, column 15: %0 is not defined");
  EXPECT_REFUSED(kernel_with("%0: i64 = load @2[0]"), "column 16: @2 is not defined");
  EXPECT_REFUSED(kernel_with("%0: i64 = index $0"), "$0 is not defined");
  EXPECT_REFUSED(kernel_with("%1: i64 = index n"), "expected %0 to be defined next");
  EXPECT_REFUSED(kernel_with("%0: i8 = literal 128"), "out of range");
  EXPECT_REFUSED(kernel_with("@2: global f32[1]"), "expected input, output, scratch");
  EXPECT_REFUSED(kernel_with("serial $0 in 0..7 until n {"), "a statement, but the text ends");
  std::string deep = "%0: bool = literal true";
  for (int i = 0; i < 1000; ++i) deep += " if %0 {";
  EXPECT_REFUSED(kernel_with(deep), "nesting");
}

TEST(Interpreter, RunsOnlyTheActiveLanes) {
  EXPECT_THAT(run(R"(vector $0 in 0..7 until n - 1 {
                       %0: i64 = load @0[n - 1 - $0]
                       store @1[$0] = %0
                     })",
                  {1, 2, 3, 4}),
              ElementsAre(4, 3, 2, -1));
}

TEST(Interpreter, LanesRunInLockstep) {
  EXPECT_THAT(run(R"(vector $0 in 0..7 until n {
                       %0: i64 = load @0[$0]
                       store @1[$0] = %0
                       %1: i64 = load @1[mod($0 + 1, n)]
                       store @1[$0] = %1
                     })",
                  {1, 2, 3}),
              ElementsAre(2, 3, 1));
}

TEST(Interpreter, EachLaneHasItsOwnRegisters) {
  EXPECT_THAT(run(R"(@2: register i64[2]
                     vector $0 in 0..7 until n {
                       allocate @2
                       %0: i64 = load @0[$0]
                       %1: i64 = literal 10
                       store @2[0] = %0
                       store @2[1] = %1
                       serial $1 in 0..2 until 3 {
                         %2: i64 = load @2[mod($1, 2)]
                         %3: i64 = add(%2, %0)
                         store @2[mod($1, 2)] = %3
                         store @1[$0] = %3
                       }
                     })",
                  {1, 2, 3}),
              ElementsAre(3, 6, 9));
}

TEST(Interpreter, PredicatesGuardAccesses) {
  EXPECT_THAT(run(R"(vector $0 in 0..7 until n {
                       %0: i64 = index $0
                       %1: i64 = literal 2
                       %2: bool = less(%0, %1)
                       %3: bool = less_equal(%0, %1)
                       %4: i64 = load @0[$0 + 2] when %2
                       store @1[$0 + 1] = %4 when %3
                       prefetch @0[$0 + 1000]
                     })",
                  {1, 2, 3, 4}),
              ElementsAre(-1, 3, 4, 0));
}

TEST(Interpreter, BranchesInsideAParallelLoop) {
  EXPECT_THAT(run(R"(%0: i64 = literal 0
                     parallel $0 in 0..7 until n {
                       %1: i64 = load @0[$0]
                       %2: bool = less(%1, %0)
                       if %2 { store @1[$0] = %0 } else { store @1[$0] = %1 }
                     })",
                  {5, -6, 7}),
              ElementsAre(5, 0, 7));
}

TEST(Interpreter, ChecksBoundValuesAndAccesses) {
  const Kernel kernel = kernel_with(R"(vector $0 in 0..7 until n {
                                         %0: i64 = load @0[$0]
                                         %1: bool = cast(%0)
                                         require %1
                                         bind $1 in 1..7 = %0
                                         store @1[$1 - 1] = %0
                                       })");
  EXPECT_THAT(run(kernel, {3, 1, 2}), ElementsAre(1, 2, 3));
  EXPECT_REFUSED(run(kernel, {3, 1, 0}), "index out of range");
  EXPECT_REFUSED(run(kernel, {3, 1, 9}), "is 9, outside its range 1..7");
  EXPECT_REFUSED(run(kernel, {3, 1, 4}), "element 3 of buffer @1, which has 3");
  EXPECT_REFUSED(run("%0: i64 = load @0[-1]", {1}), "element -1 of buffer @0");
  EXPECT_REFUSED(run("vector $0 in 0..7 until n { %0: i64 = load @0[$0 + 1] }", {1, 2}),
                 "element 2 of buffer @0");
}

TEST(Interpreter, ChecksItsArguments) {
  const Kernel kernel = kernel_with("");
  EXPECT_REFUSED(run(kernel, Ints(9)), "'n' is 9, outside its range 0..8");
  EXPECT_REFUSED(interpret(kernel, {{}}, {{}}), "takes 1 dims, not 0");
  EXPECT_REFUSED(interpret(kernel, {{}}, {}, {0}), "takes 1 outputs, not 0");
  EXPECT_REFUSED(interpret(kernel, {{}}, {{}}, {2}), "@0 has 2 elements, but 0 bytes are given");
}

TEST(KernelVerifier, RefusesEachBrokenPromise) {
  const std::string yes = "%0: bool = literal true ";
  const std::string lanes = "vector $0 in 0..3 until 4 { ";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"@2: scratch f32[n]", "buffer @2 of the kernel: its size must be constant"},
      {"@2: input f32[-1]", "its size is negative"},
      {"%0: i64 = index n store @0[0] = %0", "statement 2 of the kernel: it stores to the input"},
      {"%0: f32 = index n", "%0 must be i64, not f32"},
      {"%0: f32 = load @0[0]", "%0 must be i64, not f32"},
      {yes + "store @1[0] = %0", "%0 must be i64, not bool"},
      {yes + "bind $0 in 0..1 = %0", "%0 must be i64, not bool"},
      {yes + "%1: bool = add(%0, %0)", "add does not take bool"},
      {yes + "%1: i64 = not(%0)", "%1 must be bool, not i64"},
      {yes + "%1: bool = reshape(%0)", "reshape is not elementwise"},
      {"%0: i64 = index n require %0", "%0 must be bool"},
      {"%0: i64 = index n if %0 {}", "%0 must be bool"},
      {"%0: i64 = index n store @1[0] = %0 when %0", "%0 must be bool"},
      {yes + "if %0 { %1: bool = not(%0) } else { require %1 }", "%1 is not in scope"},
      {"serial $0 in 0..1 until 2 {} prefetch @0[$0]", "'$0' is not in scope"},
      {"serial $0 in 0..1 until 2 { serial $0 in 0..1 until 2 {} }", "'$0' is defined twice"},
      {"@2: scratch f32[1] " + yes + "if %0 { allocate @2 } prefetch @2[0]", "@2 is not in scope"},
      {"@2: scratch f32[1] allocate @2 allocate @2", "@2 is already allocated"},
      {"allocate @1", "allocates the parameter @1"},
      {"serial $0 in 0..6 until n {}", "does not fit its variable's range 0..6"},
      {"serial $0 in 1..7 until n {}", "does not fit"},
      {"parallel $0 in 0..7 until n {} " + yes, "must end the kernel"},
      {yes + "if %0 { parallel $0 in 0..7 until n {} }", "must end the kernel"},
      {yes + "require %0 parallel $0 in 0..7 until n {}", "may only define values"},
      {lanes + "vector $1 in 0..3 until 4 {} }", "inside another"},
      {lanes + "serial $1 in 0..3 until $0 {} }", "extent of a loop must be the same"},
      {lanes + "%0: i64 = load @0[$0] bind $1 in 0..2 = %0 serial $2 in 0..3 until $1 {} }",
       "extent of a loop must be the same"},
      {lanes + "%0: i64 = index $0 %1: bool = cast(%0) if %1 {} }", "condition of an if"},
      {"@2: register bool[1] " + lanes + "allocate @2 %0: bool = load @2[0] if %0 {} }",
       "condition of an if"},
      {"@2: register f32[4] " + lanes + "allocate @2 %0: f32 = load @2[$0] }", "its own @2"},
  };
  for (const auto& broken : cases) {
    EXPECT_REFUSED(verify(kernel_with(broken.first)), broken.second) << broken.first;
  }
}

TEST(KernelVerifier, RefusesWhatTextCannotSay) {
  const auto verify_body = [](const Block& body) { verify(Kernel{{}, {}, body, 1}); };
  const Value byte{0, DType::I8};
  const Value integer{0, DType::I64};
  const Symbol n = Symbol::named("n", {0, 8});
  EXPECT_REFUSED(verify_body({Literal{byte, 1}, Literal{byte, 2}}), "%0 is defined twice");
  EXPECT_REFUSED(verify_body({Literal{{1, DType::I8}, 1}}), "beyond the kernel's count");
  EXPECT_REFUSED(verify_body({Literal{byte, 200}}), "not a value of type i8");
  EXPECT_REFUSED(verify_body({Literal{byte, 1.0}}), "not a value of type i8");
  EXPECT_REFUSED(verify_body({Literal{byte, 1}, Require{{0, DType::Bool}}}), "%0 must be i8");
  EXPECT_REFUSED(verify_body({IndexValue{integer, n}}), "'n' is not in scope");
  EXPECT_REFUSED(verify_body({For{LoopKind::Serial, n, 2}}), "'n' is not fresh");
  EXPECT_REFUSED(verify_body({Allocate{0}}), "there is no buffer @0");
  EXPECT_REFUSED(verify(Kernel{.threads = -1}), "has -1 threads");
  EXPECT_REFUSED(verify(Kernel{.dims = {n, n}}), "two dims named 'n'");
}

}  // namespace
}  // namespace tenon::loop
