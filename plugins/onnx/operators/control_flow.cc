// If, Loop and Scan.
#include <algorithm>

#include "structured.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/loops.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {
namespace {

LoopSite site_of(Call& call) {
  return {call.graph(), call.known().run_time_dims(), call.sizes(), call.name(),
          call.output_count()};
}

// Positive where a one-element bool tensor is true.
Dim condition_of(Call& call, Value flag) {
  if (flag.dtype() != DType::Bool || element_count(flag.shape()) != 1) {
    fail("a condition must be one bool, not {}", to_string(flag.type()));
  }
  const std::optional<Elements> known = call.known().find_elements(flag);
  return known ? call.sizes().canonical(known->front()) : as_condition(flag);
}

// Whether an error is the model's own, and not one that flags or a newer Tenon would mend.
bool is_fault_of_sizes(const Error& error) {
  const std::string_view message = error.what();
  return error.status() == TENON_FAILED && message.find(" --") == std::string_view::npos &&
         message.find("support") == std::string_view::npos;
}

// Paddle's exporter writes one flag as a scalar here and as [1] there. The first form stands.
void match_flags(const Data& first, Data& second) {
  const auto is_flag = [](const Datum& datum) {
    const Value* x = std::get_if<Value>(&datum);
    return x && x->dtype() == DType::Bool && x->rank() <= 1 && element_count(x->shape()) == 1;
  };
  for (size_t i = 0; i < second.size(); ++i) {
    if (is_flag(first[i]) && is_flag(second[i]))
      second[i] = reshape(as_tensor(second[i]), as_tensor(first[i]).shape());
  }
}

class Branch {
 public:
  Branch(const StructuredCall& node, Value flag)
      : node_(node),
        call_(node.call),
        flag_(flag),
        arms_{&call_.subgraph("else_branch"), &call_.subgraph("then_branch")},
        condition_(condition_of(call_, flag)) {}

  Data import() {
    if (condition_.is_constant()) return import_arm(condition_ != 0);
    try {
      return import_both();
    } catch (const Error& error) {
      if (error.status() != TENON_FAILED) throw;
      if (importing_ && is_fault_of_sizes(error)) return import_without(*importing_, error);
      if (!importing_ && call_.known().find_elements(flag_)) return import_typical(error);
      call_.known().wish_for(flag_);
      const std::string fix =
          call_.known().find_elements(flag_)
              ? fmt::format("give the dim '{}' a range that takes only one, with --dim",
                            RunTimeDims::source_of(condition_.symbols()[0].name))
              : "fix the inputs that decide it with --bind";
      fail("{}\nEither branch may run. To settle that while compiling, {}", error.what(), fix);
    }
  }

 private:
  Data import_arm(bool is_true) {
    importing_ = is_true;
    Data results = node_.import(*arms_[is_true ? 1 : 0], {});
    importing_.reset();
    return results;
  }

  Data import_both() {
    Data first;
    const auto first_arm = [&] { return tensors_of(first = import_arm(true)); };
    const auto second_arm = [&] {
      Data second = import_arm(false);
      if (!std::ranges::equal(first, second, have_same_form)) {
        fail("the branches differ in the number or the kinds of their results");
      }
      if (!call_.known().find_elements(flag_)) match_flags(first, second);
      return tensors_of(second);
    };
    const std::vector<Value> results = branch(call_.graph(), condition_, first_arm, second_arm);
    return with_tensors(first, results);
  }

  Dim where_taken(bool is_true) const { return is_true ? condition_ : 1 - condition_; }

  // An arm that no sizes fit is an error only of the runs that take it.
  Data import_without(bool is_true, const Error& error) {
    call_.graph().set_origin(call_.name());
    require(call_.graph(), where_taken(!is_true),
            fmt::format("(If) takes a branch that cannot run: {}", error.what()));
    return import_arm(!is_true);
  }

  // The arms' results have different ranks or types, so a program can hold only one.
  Data import_typical(const Error& error) {
    const bool is_true = condition_.typical() > 0;
    call_.sizes().assume(where_taken(is_true), error.what());
    return import_arm(is_true);
  }

  const StructuredCall& node_;
  Call& call_;
  Value flag_;
  std::array<const GraphDef*, 2> arms_;
  Dim condition_;
  // The arm that is being imported, or that failed.
  std::optional<bool> importing_;
};

Data import_if(const StructuredCall& node) { return Branch(node, node.call.input(0)).import(); }

std::vector<std::string> input_names(const GraphDef& body, size_t first) {
  std::vector<std::string> names;
  for (size_t i = first; i < body.inputs.size(); ++i) names.push_back(body.inputs[i].name);
  return names;
}

// Splits a body's results, from `first` on, into `carried` next values and the kept ones.
PassResults split_results(const Data& results, size_t first, size_t carried) {
  if (results.size() < first + carried) {
    fail("the body needs at least {} outputs, and has {}", first + carried, results.size());
  }
  const auto rest = std::span(results).subspan(first);
  PassResults pass{{rest.begin(), rest.begin() + carried}};
  for (const Datum& row : rest.subspan(carried)) pass.kept.push_back(as_tensor(row));
  return pass;
}

Dim trip_count(Call& call) {
  constexpr int64_t kNoLimit = kMostPasses + 1;
  const Dim limit = call.has_input(0) ? call.input_dim_within(0, {0, kNoLimit}) : kNoLimit;
  return call.has_input(1) ? limit * condition_of(call, call.input(1)) : limit;
}

// ONNX Runtime and ONNX's reference both heed the body's condition even if the loop has none.
Data import_loop(const StructuredCall& node) {
  Call& call = node.call;
  const GraphDef& body = call.subgraph("body");
  const auto as_declared = [&](size_t index, Value scalar) {
    const auto& shape = index < body.inputs.size() ? body.inputs[index].shape : std::nullopt;
    return reshape(scalar, Shape(shape ? shape->size() : 0, 1));
  };
  const auto pass = [&](const Dim& index, const Data& carried) {
    const Value running = call.graph().add_constant(Tensor::scalar(DType::Bool, int64_t{1}));
    Data arguments{as_declared(0, dim_value(call.graph(), index)), as_declared(1, running)};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    const Data results = node.import(body, arguments);
    PassResults split = split_results(results, 1, carried.size());
    match_flags(carried, split.next);
    split.proceed = condition_of(call, as_tensor(results[0]));
    return split;
  };
  try {
    return add_loop(site_of(call),
                    {trip_count(call), node.inputs_from(2), input_names(body, 2), pass});
  } catch (const Error&) {
    for (const size_t index : {0, 1}) {
      if (call.has_input(index)) call.known().wish_for(call.input(index));
    }
    throw;
  }
}

// A list of one number for each of `count` tensors, which are zeros by default.
Ints per_tensor(Call& call, std::string_view name, size_t count) {
  const Ints values = call.ints(name, Ints(count));
  require_count(fmt::format("'{}'", name), values.size(), count);
  return values;
}

// Runs the body along the first axis of each of `sequences`.
Data scan_rows(const StructuredCall& node, const Data& states, const std::vector<Value>& sequences,
               const Ints& backwards) {
  const GraphDef& body = node.call.subgraph("body");
  const Dim length = sequences[0].shape()[0];
  for (const Value& sequence : sequences) {
    require_same_size(length, sequence.shape()[0], "the scanned inputs differ in length");
  }
  const auto pass = [&](const Dim& index, const Data& carried) {
    Data arguments = carried;
    for (size_t i = 0; i < sequences.size(); ++i) {
      arguments.emplace_back(
          row_at(sequences[i], 0, backwards[i] != 0 ? length - 1 - index : index));
    }
    return split_results(node.import(body, arguments), 0, carried.size());
  };
  return add_loop(site_of(node.call), {length, states, input_names(body, 0), pass});
}

// At opset 8, every input and output has a first axis over a batch.
Data scan_batch(const StructuredCall& node, const std::vector<Value>& inputs, size_t state_count) {
  const Ints backwards = per_tensor(node.call, "directions", inputs.size() - state_count);
  const Dim batch = require_rank(inputs[0], 1).shape()[0];
  const auto pass = [&](const Dim& index, const Data&) {
    Data states;
    std::vector<Value> sequences;
    for (const Value& input : inputs) {
      require_same_size(batch, require_rank(input, 1).shape()[0], "the inputs' batches differ");
      if (states.size() < state_count) {
        states.emplace_back(row_at(input, 0, index));
      } else {
        sequences.push_back(row_at(require_rank(input, 2), 0, index));
      }
    }
    return split_results(scan_rows(node, states, sequences, backwards), 0, 0);
  };
  return add_loop(site_of(node.call), {batch, {}, {}, pass});
}

Data import_scan(const StructuredCall& node) {
  Call& call = node.call;
  std::vector<Value> inputs;
  for (const Datum& input : node.inputs_from(call.opset() < 9 ? 1 : 0)) {
    inputs.push_back(as_tensor(input));
  }
  const int64_t scanned = call.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs)) fail("it cannot scan {} inputs", scanned);
  const size_t state_count = inputs.size() - scanned;
  if (call.opset() < 9) return scan_batch(node, inputs, state_count);

  std::vector<Value> sequences;
  for (const int64_t axis : per_tensor(call, "scan_input_axes", scanned)) {
    const Value input = inputs[state_count + sequences.size()];
    sequences.push_back(move_axis(input, resolve_axis(axis, input.rank()), 0));
  }
  Data results = scan_rows(node, {inputs.begin(), inputs.begin() + state_count}, sequences,
                           per_tensor(call, "scan_input_directions", scanned));
  const Ints axes = per_tensor(call, "scan_output_axes", results.size() - state_count);
  const Ints backwards = per_tensor(call, "scan_output_directions", axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    Value rows = as_tensor(results[state_count + i]);
    const Dim length = rows.shape()[0];
    if (backwards[i] != 0) rows = slice_axis(rows, 0, length - 1, length, -1);
    results[state_count + i] = move_axis(rows, 0, resolve_axis(axes[i], rows.rank()));
  }
  return results;
}

constexpr StructuredOperator kControlOperators[] = {
    {"If", import_if}, {"Loop", import_loop}, {"Scan", import_scan}};

}  // namespace

std::span<const StructuredOperator> control_operators() { return kControlOperators; }

}  // namespace tenon::onnx
