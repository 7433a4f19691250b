// One ONNX node, as its operator sees it.
#pragma once

#include <initializer_list>
#include <optional>
#include <set>

#include "model.h"
#include "tenon/sdk/frontend/known_values.h"
#include "tenon/sdk/frontend/random.h"
#include "tenon/sdk/frontend/sizes.h"

namespace tenon::onnx {

// Refuses a count, a stride or the like that is below `least`, or beyond what any model needs.
// Targets compute with such numbers, and a product of two must be far from overflow.
int64_t checked_count(std::string_view what, int64_t count, int64_t least = 1);

// What the nodes of one import share.
struct ImportContext {
  const Model& model;
  Graph& graph;
  KnownValues& known;
  Sizes& sizes;
  // The last that each random node took.
  std::map<const NodeDef*, RandomStream> streams;
};

// It notes what the operator reads, so that an input or an attribute that it does not know is
// refused and never ignored.
class Call {
 public:
  Call(const NodeDef& node, std::vector<std::optional<Value>> inputs,
       std::vector<Contents> contents, ImportContext& context)
      : node_(node),
        opset_(context.model.opset),
        inputs_(std::move(inputs)),
        contents_(std::move(contents)),
        context_(context),
        known_(context.known),
        sizes_(context.sizes) {}

  const std::string& name() const { return node_.name; }
  int64_t opset() const { return opset_; }
  Graph& graph() const { return context_.graph; }
  KnownValues& known() const { return known_; }
  Sizes& sizes() const { return sizes_; }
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
  // The first `count`, or all, made to broadcast even where a size only turns out to be 1.
  std::vector<Value> broadcast_inputs(std::optional<size_t> count = {});

  // An operator takes strings and maps only where it asks for the input's contents.
  Contents contents(size_t index);
  Contents output_contents(size_t index) const;
  void set_output_contents(size_t index, Contents contents) {
    outputs_[index] = std::move(contents);
  }
  // A new one, from the attribute `seed` if there is one.
  RandomStream random_stream();

  // For an operator that is another one on converted inputs. Neither counts as reading them.
  const std::vector<std::optional<Value>>& given_inputs() const { return inputs_; }
  void replace_inputs(std::vector<std::optional<Value>> inputs) { inputs_ = std::move(inputs); }

  // Whether --dim names the input.
  bool has_range(size_t index) const;
  // Sizes and the like. What is not known while compiling is read by the run, which refuses a
  // number below `least`.
  Shape input_dims(size_t index, int64_t least = 0);
  // Whether an element of the input is such a number.
  bool is_read_by_the_run(size_t index, int64_t position);
  // For an operator to which all numbers beyond an end of `reach` are the same as that end.
  Shape input_dims_within(size_t index, Interval reach);
  // The same two, for an input of one element.
  Dim input_dim(size_t index);
  Dim input_dim_within(size_t index, Interval reach);
  // These must be known while compiling.
  Ints input_ints(size_t index);
  int64_t input_int(size_t index);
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
  std::vector<double> optional_reals(std::string_view name) {
    return has(name) ? reals(name) : std::vector<double>();
  }
  std::string text(std::string_view name);
  std::vector<std::string> texts(std::string_view name);
  // One of `supported`, of which the first is the default.
  std::string choice(std::string_view name, std::initializer_list<std::string_view> supported);
  // Strings come as positions among the model's texts.
  Tensor tensor(std::string_view name);
  const LazyTensor& stored(std::string_view name);
  Ints text_positions(std::string_view name);
  // By default that of kUnusedText.
  int64_t text_position(std::string_view name);
  const GraphDef& subgraph(std::string_view name);

  // A list that is an attribute before opset `since`, and an input from then on.
  std::optional<Ints> fixed_list(std::string_view name, size_t index, int64_t since);
  std::optional<Shape> list(std::string_view name, size_t index, int64_t since);

  // For what cannot change the result.
  void ignore(std::string_view name) { read_attributes_.emplace(name); }
  void ignore_input(size_t index) { read_inputs_.insert(index); }

  void refuse_unread() const;

 private:
  template <typename T>
  const T& attribute(std::string_view name, std::string_view kind);
  template <typename T>
  T attribute(std::string_view name, std::optional<T> otherwise, std::string_view kind);
  // Refuses an input that is too long to be demanded, and returns the prefix for other errors.
  std::string demand(size_t index) const;
  Shape known_dims(size_t index);
  Shape read_at_run_time(size_t index, Value value, Interval possible, bool clamps);

  const NodeDef& node_;
  int64_t opset_;
  std::vector<std::optional<Value>> inputs_;
  std::vector<Contents> contents_;
  std::set<size_t> read_contents_;
  std::map<size_t, Contents> outputs_;
  ImportContext& context_;
  KnownValues& known_;
  Sizes& sizes_;
  std::set<std::string> read_attributes_;
  std::set<size_t> read_inputs_;
};

}  // namespace tenon::onnx
