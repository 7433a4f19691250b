// Compiles one step of training a small network: its loss, the gradients, and descent with
// momentum. The weights and their velocities are state, so train.c only feeds it samples.
#include <tenon/api/compile.h>
#include <tenon/sdk/frontend/gradient.h>
#include <tenon/sdk/frontend/tensor_ops.h>

#include <cstdio>
#include <random>

namespace {

using tenon::DType;
using tenon::Value;

constexpr int64_t kBatch = 64;
constexpr int64_t kHidden = 32;
constexpr double kLearningRate = 0.05;
constexpr double kMomentum = 0.9;

// State starts as zeros, so it holds how far each weight has moved from where it started.
Value add_weight(tenon::Graph& graph, const std::string& name, int64_t rows, int64_t columns) {
  std::mt19937 generator(graph.size());
  std::normal_distribution<double> normal(0, 1 / std::sqrt(rows));
  std::vector<tenon::Scalar> start(rows * columns);
  for (tenon::Scalar& number : start) number = normal(generator);
  return graph.add_input("weight." + name, {DType::F32, {rows, columns}}) +
         graph.add_constant(tenon::Tensor::of(DType::F32, {rows, columns}, start));
}

tenon::Graph network_with_loss() {
  tenon::Graph graph;
  const Value points = graph.add_input("points", {DType::F32, {kBatch, 2}});
  const Value heights = graph.add_input("heights", {DType::F32, {kBatch, 1}});
  const Value bias = add_weight(graph, "bias", 1, kHidden);
  const Value hidden =
      tenon::frontend::tanh(matmul(points, add_weight(graph, "hidden", 2, kHidden)) + bias);
  const Value error = matmul(hidden, add_weight(graph, "output", kHidden, 1)) - heights;
  graph.add_output("loss", mean(error * error, {0, 1}).id());
  return graph;
}

// `descend` gets each weight and its gradient, and adds outputs in place of that gradient.
tenon::Graph training_step() {
  const auto descend = [](const std::string& name, Value weight, Value gradient) {
    tenon::Graph& graph = weight.graph();
    const Value velocity =
        graph.add_input(name + ".velocity", weight.type()) * kMomentum + gradient;
    graph.add_output("next." + name + ".velocity", velocity.id());
    graph.add_output("next." + name, (weight - velocity * kLearningRate).id());
  };
  return tenon::frontend::gradient(network_with_loss(), "loss",
                                   {"weight.hidden", "weight.bias", "weight.output"}, {}, descend);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s step.tenon\n", argv[0]);
    return 2;
  }
  const auto context = tenon::Context::create();
  tenon::Status status = context;
  if (status.ok())
    status = compile_graph(*context, training_step(), argv[1],
                           {.state = {{"weight.*", "next.weight.*"}}});
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.message().c_str());
  return status.ok() ? 0 : 1;
}
