// The runtime half: makes each call that the codegen half asked for. The two functions at the top
// stand for your library.
#include <tenon/sdk/library/loader.h>
#include <tenon/sdk/library/non_finite.h>

#include <cmath>
#include <numeric>

namespace {

using namespace tenon;

void run_dense(const sdk::LibraryCall& call, const TenonLaunch& step) {
  const auto data = [&](const char* name) {
    return call.has(name) ? sdk::address_of<float>(step, call.position(name)) : nullptr;
  };
  const float* x = data("x");
  const float* weights = data("weights");
  const float* bias = data("bias");
  float* result = data("result");
  const int64_t rows = call.operand("x").shape[0];
  const int64_t depth = call.operand("x").shape[1];
  const int64_t columns = call.operand("result").shape[1];
  const sdk::Clamp clamp(call);
  for (int64_t row = 0; row < rows; ++row, x += depth) {
    for (int64_t column = 0; column < columns; ++column) {
      const float start = bias != nullptr ? bias[column] : 0;
      *result++ = clamp(std::inner_product(x, x + depth, weights + (column * depth), start));
    }
  }
}

void run_tanh(const sdk::LibraryCall& call, const TenonLaunch& step) {
  const float* x = sdk::address_of<float>(step, call.position("x"));
  float* result = sdk::address_of<float>(step, call.position("result"));
  for (int64_t i = 0; i < call.operand("x").size(); ++i) result[i] = std::tanh(x[i]);
}

// The place to prepare the library's objects. The calls have concrete sizes: with fixed dims one
// Model serves every session, and with open dims a run at new sizes gets a new Model and Session.
struct Model {
  explicit Model(const std::vector<sdk::LibraryCall>& all) : calls(all) {
    for (const sdk::LibraryCall& call : calls) {
      if (call.function != "dense" && call.function != "tanh") {
        unavailable("this my-plugin plugin lacks the function {}; upgrade it", call.function);
      }
      functions.push_back(call.function == "dense" ? run_dense : run_tanh);
    }
  }

  const std::vector<sdk::LibraryCall>& calls;
  std::vector<void (*)(const sdk::LibraryCall&, const TenonLaunch&)> functions;
};

// Sessions run at the same time, so whatever a call changes belongs here.
class Session {
 public:
  Session(const Model& model, const TenonThreadPool& /*pool*/) : model_(model) {}

  void launch(const TenonLaunch& step) {
    model_.functions[step.entry](model_.calls[step.entry], step);
  }

 private:
  const Model& model_;
};

}  // namespace

TENON_HOOK(my_plugin_load) {
  return tenon::abi::Value::pointer(&sdk::LibraryLoader<Model, Session>::kLoader);
}
