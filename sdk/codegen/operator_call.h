// Answering an `op.<domain>.<name>` hook, which gives a vendor's own operator its meaning in
// Tenon's operations. The operator becomes a named composite (ir/composite.h) with that body:
// every target can run it, and the vendor's can claim it by its name.
//
//   TENON_HOOK(acme_scale) {
//     tenon::sdk::OperatorCall call(arguments);
//     return call.answer({call.operand(0) * call.real("factor", 1.0)});
//   }
//
// The first argument is a graph with an output for each operand that is given, named by its
// position. The second is a list of [name, value], where a value is an integer, a real, text, a
// list of one of those, or a tensor. The result is a graph with the same inputs, whose outputs are
// the operator's, in order. Its list may have a third item: [name, value] for each default that it
// took.
//
// The conformance kit cannot know the attributes, and a default such as a factor of 1 hides faults.
// So it may add a third argument, which asks the hook to make values up: with 1, for each float and
// each integer without a default; with 2, for the other integers too.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tenon/ir/wire.h"

namespace tenon::sdk {

// An operand or an attribute that the hook does not read is refused, and never ignored.
class OperatorCall {
 public:
  explicit OperatorCall(const abi::Value& arguments) {
    const Graph given = wire::decode_graph(arguments[0]);
    for (NodeId id = 0; id < given.size(); ++id) {
      given[id].op == Op::Input ? graph_.add_input(given[id].origin, given[id].type)
                                : graph_.add(given[id]);
    }
    for (const auto& [position, id] : given.outputs()) operands_[std::stoul(position)].item = id;
    if (arguments.size() > 2) made_up_ = arguments[2].as_integer();
    const abi::Value attributes = arguments[1];
    for (size_t i = 0; i < attributes.size(); ++i) {
      attributes_[std::string(attributes[i][0].as_bytes())].item = attributes[i][1];
    }
  }
  OperatorCall(const OperatorCall&) = delete;
  OperatorCall& operator=(const OperatorCall&) = delete;
  ~OperatorCall() = default;

  bool has_operand(size_t position) const { return operands_.contains(position); }
  // A weight is a Constant.
  Value operand(size_t position) {
    if (!has_operand(position)) fail("input {} is missing", position);
    return {graph_, operands_[position].read()};
  }

  // A missing attribute is an error, unless there is a default. The composite then has that.
  int64_t integer(const std::string& name, std::optional<int64_t> otherwise = {}) {
    if (made_up_ > (otherwise ? 1 : 0)) otherwise = otherwise.value_or(made_up_ - 1) == 0 ? 1 : 0;
    if (otherwise) assume(name, abi::Value::integer(*otherwise));
    return attribute(name, TENON_VALUE_INTEGER, "an integer").as_integer();
  }
  double real(const std::string& name, std::optional<double> otherwise = {}) {
    // Each differs from the others, so that two which are swapped show.
    if (made_up_ > 0)
      otherwise =
          (otherwise.value_or(0) * 1.5) + 0.375 + (0.25 * static_cast<double>(assumed_.size()));
    if (otherwise) assume(name, abi::Value::real(*otherwise));
    return attribute(name, TENON_VALUE_REAL, "a float").raw().as.real;
  }
  std::string text(const std::string& name, std::optional<std::string> otherwise = {}) {
    if (otherwise) assume(name, abi::Value::text(*otherwise));
    return std::string(attribute(name, TENON_VALUE_BYTES, "a string").as_bytes());
  }
  // Empty if it is missing.
  std::vector<Scalar> list(const std::string& name) {
    std::vector<Scalar> numbers;
    if (!attributes_.contains(name)) return numbers;
    const abi::Value items = attribute(name, TENON_VALUE_LIST, "a list");
    for (size_t i = 0; i < items.size(); ++i) {
      const bool is_real = items[i].raw().kind == TENON_VALUE_REAL;
      numbers.push_back(is_real ? Scalar(items[i].raw().as.real) : Scalar(items[i].as_integer()));
    }
    return numbers;
  }

  std::vector<std::string> texts(const std::string& name) {
    std::vector<std::string> strings;
    if (!attributes_.contains(name)) return strings;
    const abi::Value items = attribute(name, TENON_VALUE_LIST, "a list of strings");
    for (size_t i = 0; i < items.size(); ++i) strings.emplace_back(items[i].as_bytes());
    return strings;
  }
  // As a Constant. A number or a list of numbers counts, as I64 or F64.
  Value tensor(const std::string& name) {
    if (!attributes_.contains(name)) fail("the attribute '{}' is missing", name);
    const TenonValue& given = attributes_[name].read().raw();
    switch (given.kind) {
      case TENON_VALUE_INTEGER:
        return graph_.add_constant(Tensor::scalar(DType::I64, given.as.integer));
      case TENON_VALUE_REAL: return graph_.add_constant(Tensor::scalar(DType::F64, given.as.real));
      case TENON_VALUE_LIST: {
        const std::vector<Scalar> numbers = list(name);
        const bool is_real = !numbers.empty() && std::holds_alternative<double>(numbers[0]);
        return graph_.add_constant(
            Tensor::of(is_real ? DType::F64 : DType::I64, {std::ssize(numbers)}, numbers));
      }
      default: break;
    }
    const DLTensor& view = *attribute(name, TENON_VALUE_TENSOR, "a tensor").raw().as.tensor;
    // The answer may refer to the call's arguments.
    return graph_.add_constant(
        {find_dtype(view.dtype).value(), {view.shape, view.shape + view.ndim}, view.data, nullptr});
  }

  abi::Value answer(const std::vector<Value>& results) {
    for (const auto& [position, given] : operands_) {
      if (!given.was_read) fail("input {} is not supported", position);
    }
    for (const auto& [name, given] : attributes_) {
      if (!given.was_read) fail("the attribute '{}' is not supported", name);
    }
    for (const Value result : results) {
      graph_.add_output(std::to_string(graph_.outputs().size()), result.id());
    }
    const abi::Value graph = wire::encode(graph_);
    return abi::Value::list({graph[0], graph[1], abi::Value::list(assumed_)});
  }

 private:
  template <typename Item>
  struct Given {
    Item item{};
    bool was_read = false;

    const Item& read() {
      was_read = true;
      return item;
    }
  };

  void assume(const std::string& name, const abi::Value& value) {
    if (attributes_.contains(name)) return;
    attributes_[name].item = value;
    assumed_.push_back(abi::Value::list({abi::Value::text(name), value}));
  }

  abi::Value attribute(const std::string& name, int32_t kind, const char* kind_name) {
    if (!attributes_.contains(name)) fail("the attribute '{}' is missing", name);
    const abi::Value& value = attributes_[name].read();
    if (value.raw().kind != kind) fail("the attribute '{}' must be {}", name, kind_name);
    return value;
  }

  Graph graph_;
  std::map<size_t, Given<NodeId>> operands_;
  std::map<std::string, Given<abi::Value>> attributes_;
  int64_t made_up_ = 0;
  std::vector<abi::Value> assumed_;
};

}  // namespace tenon::sdk
