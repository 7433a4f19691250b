// One ONNX node, as its operator sees it.
#pragma once

#include <initializer_list>
#include <optional>
#include <set>

#include "model.h"
#include "tenon/sdk/frontend/known_values.h"

namespace tenon::onnx {

// Refuses a count, a stride or the like that is below `least`, or beyond what any model needs.
// Targets compute with such numbers, and a product of two must be far from overflow.
int64_t checked_count(std::string_view what, int64_t count, int64_t least = 1);

// It notes what the operator reads, so that an input or an attribute that it does not know is
// refused and never ignored.
class Call {
 public:
  Call(const NodeDef& node, int64_t opset, std::vector<std::optional<Value>> inputs, Graph& graph,
       KnownValues& known)
      : node_(node), opset_(opset), inputs_(std::move(inputs)), graph_(graph), known_(known) {}

  const std::string& name() const { return node_.name; }
  int64_t opset() const { return opset_; }
  Graph& graph() const { return graph_; }
  KnownValues& known() const { return known_; }
  int64_t output_count() const { return std::ssize(node_.outputs); }
  bool wants_output(size_t index) const;

  // Inputs. A missing one is an error.
  bool has_input(size_t index) const { return index < inputs_.size() && inputs_[index]; }
  // For an optional input that an empty tensor also leaves out. It counts as reading that one.
  bool has_elements(size_t index);
  Value input(size_t index);
  Value float_input(size_t index);
  // One of one element, as a scalar.
  Value scalar_input(size_t index);
  // At least one.
  std::vector<Value> inputs();

  // For an operator that is another one on converted inputs. Neither counts as reading them.
  const std::vector<std::optional<Value>>& given_inputs() const { return inputs_; }
  void replace_inputs(std::vector<std::optional<Value>> inputs) { inputs_ = std::move(inputs); }

  // Inputs whose values must be known while compiling. Dims that a run sets will do where the user
  // has given the tensor a range.
  Shape input_dims(size_t index);
  // For an operator to which all numbers beyond an end of `reach` are the same as that end. They
  // need not be known while compiling.
  Shape input_dims_within(size_t index, Interval reach);
  // The same two, for an input of one element.
  Dim input_dim(size_t index);
  Dim input_dim_within(size_t index, Interval reach);
  Ints input_ints(size_t index) { return to_ints(input_dims(index)); }
  std::vector<double> input_reals(size_t index);

  // Attributes. A missing one is an error unless there is a default.
  bool has(std::string_view name) const { return node_.attributes.contains(name); }
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {});
  // A positive integer, as `checked_count` allows.
  int64_t count(std::string_view name, std::optional<int64_t> otherwise = {});
  bool flag(std::string_view name, bool otherwise = false) { return integer(name, otherwise) != 0; }
  double real(std::string_view name, std::optional<double> otherwise = {});
  Ints ints(std::string_view name, std::optional<Ints> otherwise = {});
  std::vector<double> reals(std::string_view name);
  std::string text(std::string_view name);
  std::vector<std::string> texts(std::string_view name);
  // One of `supported`, of which the first is the default.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> supported);
  Tensor tensor(std::string_view name);
  const GraphDef& subgraph(std::string_view name);

  // A list that is an attribute before opset `since`, and an input from then on.
  std::optional<Shape> list(std::string_view name, size_t index, int64_t since);

  // For what cannot change the result.
  void ignore(std::string_view name) { read_attributes_.emplace(name); }
  void ignore_input(size_t index) { read_inputs_.insert(index); }

  void refuse_unread() const;

 private:
  template <typename T>
  T attribute(std::string_view name, std::optional<T> otherwise, std::string_view kind);
  // Refuses an input that is too long to be demanded, and returns the prefix for other errors.
  std::string demand(size_t index) const;
  Shape read_at_run_time(size_t index, Value value, Interval possible);

  const NodeDef& node_;
  int64_t opset_;
  std::vector<std::optional<Value>> inputs_;
  Graph& graph_;
  KnownValues& known_;
  std::set<std::string> read_attributes_;
  std::set<size_t> read_inputs_;
};

}  // namespace tenon::onnx
