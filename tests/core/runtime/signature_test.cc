// The sizes that a caller is told, and the checks of what it then gives.
#include <random>

#include "tests/core/runtime/sessions.h"

namespace tenon::test {
namespace {

using artifact::DimOp;
using Code = std::vector<artifact::DimInstruction>;

Code random_formula(std::mt19937& engine, int depth) {
  if (depth == 0) {
    if (engine() % 2 == 0) return {{DimOp::Symbol, 0}};
    return {{DimOp::Constant, static_cast<int64_t>(engine() % 41) - 20}};
  }
  Code code = random_formula(engine, depth - 1);
  std::ranges::copy(random_formula(engine, static_cast<int>(engine() % depth)),
                    std::back_inserter(code));
  code.emplace_back(static_cast<DimOp>(static_cast<int>(DimOp::Add) + (engine() % 6)), 0);
  return code;
}

TEST_F(Sessions, APortIsAsLargeAsAnyRunNeedsAndNoLarger) {
  constexpr int kFormulas = 300;
  std::mt19937 engine(1);
  ProgramBuilder builder;
  for (int i = 0; i < kFormulas; ++i) {
    Code code = random_formula(engine, 3);
    code.insert(code.end(), {{DimOp::Constant, 0}, {DimOp::Max, 0}});
    builder.program.outputs.push_back(std::make_unique<artifact::TensorT>(
        artifact::TensorT{{}, std::to_string(i), "f32", {builder.dim(code)}}));
  }
  const abi::Model model = load(builder);
  abi::Session session(model);
  std::vector<int64_t> largest(kFormulas + 1);
  for (int64_t n = 0; n <= ProgramBuilder::kMost; ++n) {
    const abi::Session::Tensors outputs = session.output_shapes(Tensors(n).inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      largest[i] = std::max(largest[i], outputs[i].tensor.shape[0]);
    }
  }
  const TenonSignature* signature = nullptr;
  abi::perform(tenon_model_signature, model.get(), &signature);
  for (size_t i = 0; i < largest.size(); ++i) {
    const TenonPort& port = signature->outputs[i];
    EXPECT_EQ(port.largest.tensor.shape[0], largest[i]) << port.axes[0];
    EXPECT_EQ(port.bytes, largest[i] * sizeof(float));
  }
}

TEST_F(Sessions, TheShapesThatWereGivenForOtherInputsAreRefused) {
  abi::Session session(load(on_host()));
  TenonNamedTensor output = session.output_shapes(Tensors(2).inputs)[0];
  Tensors larger(9);
  output.tensor.data = larger.y.data();
  EXPECT_THAT(refusal([&] { session.run(larger.inputs, {&output, 1}); }),
              testing::HasSubstr("'y' has shape [2], but these inputs give [9]"));
}

// Comparing each with every other would take minutes.
TEST_F(Sessions, ManyOutputsAreMatchedInAnyOrderAndCheckedForOverlaps) {
  constexpr int64_t kOutputs = 100'000;
  ProgramBuilder builder;
  for (int64_t i = 0; i < kOutputs; ++i) {
    builder.program.outputs.push_back(std::make_unique<artifact::TensorT>(
        artifact::TensorT{{}, std::to_string(i), "f32", {ProgramBuilder::Count}}));
  }
  abi::Session session(load(builder));
  Tensors tensors(2);
  const abi::Session::Tensors wanted = session.output_shapes(tensors.inputs);
  std::vector<TenonNamedTensor> outputs(wanted.rbegin(), wanted.rend());
  std::vector<float> memory(2 * outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i].tensor.data = &memory[2 * i];
  const auto outcome = [&] { return refusal([&] { session.run(tensors.inputs, outputs); }); };

  tensors.inputs[0].tensor.data = tensors.a.data();
  EXPECT_EQ(outcome(), "(no error)") << "inputs may overlap";
  outputs[0].tensor.data = &memory[2 * kOutputs - 1];
  EXPECT_THAT(outcome(), testing::HasSubstr("the output '0' overlaps '99999'"));
  outputs[0].tensor.data = memory.data();
  tensors.inputs[0].tensor.data = &memory[2 * kOutputs - 1];
  EXPECT_THAT(outcome(), testing::HasSubstr("the output '0' overlaps 'b'"));
}

}  // namespace
}  // namespace tenon::test
