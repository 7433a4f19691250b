#include "tenon/conformance/operator_samples.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "tenon/driver/environment.h"
#include "tenon/ir/rewrite.h"
#include "tenon/ir/text.h"
#include "tenon/sdk/frontend/operator_hooks.h"

namespace tenon::conformance {
namespace {

constexpr size_t kMostOperands = 5;
constexpr size_t kCallsOfAType = 4;
// The values of an `op.` hook's third argument, which sdk/operator_call.h explains. 0 is none.
constexpr int64_t kMostMadeUp = 2;

// The shapes of the first three operands. Any further one has the third's.
std::vector<std::vector<Ints>> operand_shapes() {
  return {{{5, 16}, {5, 16}, {5, 16}},
          {{5, 16}, {16}, {16}},
          {{5, 16}, {16, 16}, {16}},
          {{1, 4, 8, 8}, {1, 4, 8, 8}, {1, 4, 8, 8}},
          {{1, 4, 8, 8}, {4, 4, 3, 3}, {4}},
          {{1, 4, 8, 8}, {4}, {4}},
          {{2, 5, 16}, {2, 5, 16}, {2, 5, 16}},
          {{2, 5, 16}, {16, 16}, {16}},
          {{2, 5, 16}, {16}, {16}},
          {{16}, {16}, {16}},
          {{5, 16}, {}, {}}};
}

// A graph with an output for each operand, as the hook takes it.
Sample operands_for(const std::string& hook, DType dtype, const std::vector<Ints>& shapes,
                    size_t count, bool has_weights) {
  std::vector<std::string> types;
  for (size_t i = 0; i < count; ++i) {
    types.push_back(fmt::format("{}[{}]", has_weights && i > 0 ? "constant " : "",
                                fmt::join(shapes[std::min(i, shapes.size() - 1)], ", ")));
  }
  Sample call{fmt::format("{} on {} {}", hook, info(dtype).numpy_name, fmt::join(types, ", "))};
  Sampler sampler(call, dtype, false, 0);
  for (size_t i = 0; i < count; ++i) {
    const Ints& shape = shapes[std::min(i, shapes.size() - 1)];
    const Value operand =
        has_weights && i > 0 ? sampler.constant(shape) : sampler.input(to_dims(shape));
    call.graph.add_output(std::to_string(i), operand.id());
  }
  return call;
}

// The operator as an importer adds it, with the names and origins that a sample has.
Sample to_sample(std::string label, const std::string& hook, const abi::Value& reply,
                 const Sample& call) {
  Sample sample{std::move(label), Op::Composite};
  sample.graph.set_origin(sample.label);
  frontend::OperatorUse use{hook.substr(driver::kOperatorPrefix.size())};
  for (const Graph::Port& operand : call.graph.outputs()) {
    const Node& node = call.graph[operand.node];
    Value& value = use.operands[use.operands.size()];
    if (node.op == Op::Constant) {
      value = sample.graph.add_constant(node.tensor);
      continue;
    }
    const std::string name = fmt::format("{}, input {}", sample.label, operand.name);
    sample.inputs[name] = call.inputs.at(node.origin);
    value = sample.graph.add_input(name, node.type);
  }
  const std::vector<Value> results = frontend::add_operator(sample.graph, use, reply);
  if (results.empty()) bug("{}: the answer must have an output", sample.label);
  for (size_t i = 0; i < results.size(); ++i) {
    sample.graph.add_output(i == 0 ? sample.label : fmt::format("{}, output {}", sample.label, i),
                            results[i].id());
  }
  sample.graph = without_dead_nodes(sample.graph);
  return sample;
}

class Prober {
 public:
  Prober(const abi::Context& context, const std::string& hook) : context_(context), hook_(hook) {}

  OperatorSamples run() && {
    for (const DType dtype : {DType::F32, DType::F16, DType::I32, DType::I8, DType::U8}) {
      for (size_t count = 1; count <= kMostOperands; ++count) {
        try_shapes(dtype, count, false);
        if (count > 1) try_shapes(dtype, count, true);
      }
    }
    return std::move(found_);
  }

 private:
  void try_shapes(DType dtype, size_t count, bool has_weights) {
    size_t taken = 0;
    for (const std::vector<Ints>& shapes : operand_shapes()) {
      const Sample call = operands_for(hook_, dtype, shapes, count, has_weights);
      if (taken < kCallsOfAType && tried_.insert(call.label).second && try_attributes(call))
        ++taken;
    }
  }

  // Whether the hook took the operands.
  bool try_attributes(const Sample& call) {
    std::set<std::string> answers;
    for (int64_t made_up = 0; made_up <= kMostMadeUp; ++made_up) {
      std::vector<abi::Value> arguments{wire::encode(call.graph), abi::Value::list({})};
      if (made_up > 0) arguments.push_back(abi::Value::integer(made_up));
      try {
        const abi::Value reply = context_.call(hook_, std::move(arguments));
        const Graph answer = wire::decode_graph(reply);
        if (answers.contains(to_text(answer))) continue;
        const std::string suffix = fmt::format(" with made-up attributes {}", made_up);
        Sample sample = to_sample(call.label + (made_up > 0 ? suffix : ""), hook_, reply, call);
        // Made-up values may be no valid indices.
        evaluate(sample.graph, ordered_inputs(sample));
        answers.insert(to_text(answer));
        found_.samples.push_back(std::move(sample));
      } catch (const Error& error) {
        if (error.status() != TENON_FAILED) throw;
        if (found_.refusal.empty()) found_.refusal = error.what();
      }
    }
    return !answers.empty();
  }

  const abi::Context& context_;
  const std::string& hook_;
  std::set<std::string> tried_;
  OperatorSamples found_;
};

}  // namespace

OperatorSamples sample_operator(const abi::Context& context, const std::string& hook) {
  return Prober(context, hook).run();
}

}  // namespace tenon::conformance
