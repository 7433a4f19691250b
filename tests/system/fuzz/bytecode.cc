// Loads an artifact with native code refused, and runs it: the executor and the vm's interpreter.
#include <algorithm>
#include <deque>
#include <nlohmann/json.hpp>

#include "tenon/abi/runtime_api.h"
#include "tests/system/fuzz/checksums.h"
#include "tests/system/fuzz/harness.h"

namespace {

// The option promises no limit on memory, and a sanitizer cannot work under the system's.
constexpr uint64_t kMostBytes = uint64_t{16} << 20;

// Each in a block of its own, so that a stray access is seen.
class Tensors {
 public:
  void* allocate(const DLTensor& tensor) {
    uint64_t bytes = tensor.dtype.bits / 8;
    for (const int64_t size : std::span(tensor.shape, tensor.ndim)) {
      if (size < 0) return nullptr;
      if (__builtin_mul_overflow(bytes, size, &bytes) || bytes > kMostBytes)
        tenon::fail("too large");
    }
    return blocks_.emplace_back(bytes, 1).data();
  }

  TenonNamedTensor add(TenonNamedTensor named) {
    named.tensor.data = allocate(named.tensor);
    return named;
  }

  bool are_unchanged() const {
    return std::ranges::all_of(blocks_, [](const auto& block) {
      return std::ranges::count(block, 1) == std::ssize(block);
    });
  }

 private:
  std::deque<std::vector<char>> blocks_;
};

void run(const tenon::abi::Model& model) {
  const auto description = nlohmann::json::parse(model.describe());
  for (const auto& allocation : description.at("allocations")) {
    if (allocation.at("bytes").get<uint64_t>() > kMostBytes) return;
  }
  const TenonSignature* signature = nullptr;
  tenon::abi::perform(tenon_model_signature, model.get(), &signature);
  auto shapes = description.at("input_shapes").get<std::vector<std::vector<int64_t>>>();
  Tensors given;
  std::vector<TenonNamedTensor> inputs;
  for (size_t i = 0; i < signature->input_count; ++i) {
    TenonNamedTensor input = signature->inputs[i].largest;
    input.tensor.shape = shapes.at(i).data();
    inputs.push_back(given.add(input));
  }

  tenon::abi::Session session(model);
  Tensors results;
  std::vector<TenonNamedTensor> outputs;
  for (const TenonNamedTensor& output : session.output_shapes(inputs))
    outputs.push_back(results.add(output));
  int patience = 200;
  const TenonCancellation cancellation{sizeof cancellation, &patience, [](void* left) {
                                         return --*static_cast<int*>(left) < 0 ? 1 : 0;
                                       }};
  tenon::fuzz::accepts([&] {
    session.run(inputs, outputs, &cancellation,
                [&](size_t, const DLTensor& result) { return results.allocate(result); });
  });
  if (!given.are_unchanged()) tenon::bug("the run wrote to an input");
}

}  // namespace

TENON_FUZZ() {
  using namespace tenon;
  static const abi::Context kContext(R"({"settings": {"runtime": {"threads": 1}}})");
  const std::string path =
      fuzz::as_file("input.tenon", fuzz::with_true_checksums(std::string(input)));
  fuzz::accepts([&] { run(abi::Model(kContext, path, R"({"native_code": false})")); });
}
