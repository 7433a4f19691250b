// Sessions of the sample artifacts, and tensors to run them on.
#pragma once

#include <numeric>

#include "tests/core/runtime/sample_artifact.h"
#include "tests/core/runtime/sandbox.h"

namespace tenon::test {

// a = first, first + 1...; b = 10, 11...; y = -1.
struct Tensors {
  explicit Tensors(int64_t n, float first = 0) : a(n), b(n), y(n, -1), shapes{{{n}, {n}, {n}}} {
    std::iota(a.begin(), a.end(), first);
    std::iota(b.begin(), b.end(), 10.0F);
    inputs = {view("b", b, shapes[ProgramBuilder::B]), view("a", a, shapes[ProgramBuilder::A])};
    outputs = {view("y", y, shapes[ProgramBuilder::Y])};
  }

  static TenonNamedTensor view(std::string_view name, std::vector<float>& data,
                               std::array<int64_t, 2>& shape) {
    return {
        name.data(), name.size(), {data.data(), {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape.data()}};
  }

  std::vector<float> a, b, y;
  std::array<std::array<int64_t, 2>, 3> shapes;
  std::vector<TenonNamedTensor> inputs, outputs;
};

inline std::vector<float> run(abi::Session& session, int64_t n, float first = 0) {
  Tensors tensors(n, first);
  session.run(tensors.inputs, tensors.outputs);
  return tensors.y;
}

inline int64_t count(const char* counter) {
  return abi::Context().call("fake.count", {abi::Value::text(counter)}).as_integer();
}

inline int64_t increase(const char* counter, const std::function<void()>& body) {
  const int64_t before = count(counter);
  body();
  return count(counter) - before;
}

class Sessions : public Sandbox {
 protected:
  Sessions() { set("TENON_PLUGIN_PATH", TEST_PLUGINS); }

  abi::Model load(const ProgramBuilder& builder, int threads = 3) const {
    return {
        abi::Context(fmt::format(R"({{"settings": {{"runtime": {{"threads": {}}}}}}})", threads)),
        write("m.tenon", serialize({builder}))};
  }
};

}  // namespace tenon::test
