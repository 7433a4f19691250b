#include "inputs.h"

#include <algorithm>
#include <cctype>

#include "tenon/ir/input_dims.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/inputs.h"
#include "tenon/sdk/frontend/messages.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::torch {
namespace {

// A guard spells an input as the model's code does. The export lowers that name, leaves out that of
// a **keywords parameter, and numbers one that Python has taken.
Dim size_named_in_guard(const Symbols& sizes, const std::string& name) {
  const size_t bracket = name.rfind('[');
  std::string input = name.substr(0, bracket);
  std::ranges::transform(input, input.begin(), [](unsigned char c) {
    return std::isalnum(c) != 0 ? std::tolower(c) : '_';
  });
  for (size_t start = 0; start < input.size();
       start = std::min(input.find('_', start), input.size()) + 1) {
    for (const char* number : {"", "_1"}) {
      const std::string candidate =
          input.substr(start) + number + name.substr(std::min(bracket, name.size()));
      if (sizes.is_bound(candidate)) return sizes.as_dim({candidate});
    }
  }
  fail(
      "a guard of the program names the size {}, of no known input; export it with that size fixed",
      name);
}

class InputBinder {
 public:
  InputBinder(Graph& graph, Scope& scope, const Program& program,
              const wire::ImportRequest& request)
      : graph_(graph),
        scope_(scope),
        symbols_(scope.symbols()),
        program_(program),
        request_(request) {
    std::vector<PortDef> ports;
    for (const Argument& input : program.inputs)
      ports.push_back(port_of(program.graph, input.text, input));
    inputs_ = resolve_inputs(ports, request);
  }

  // The sizes that the user settled come first, and those given by formulas last.
  void bind_symbols() {
    for_each_axis([&](const Formula& declared, Dim& size) {
      if (symbols_.is_free_symbol(declared) && !size.is_open()) symbols_.bind(declared.head, size);
    });
    for_each_axis([&](const Formula& declared, Dim& size) {
      if (!symbols_.is_free_symbol(declared)) return;
      size = Symbol::named(declared.head, range_of(declared.head),
                           std::max<int64_t>(declared.hint.value_or(1), 1));
      symbols_.bind(declared.head, size);
    });
    for_each_axis([&](const Formula& declared, Dim& size) {
      if (size.is_open() && declared.is_symbol()) size = symbols_.as_dim(declared);
    });
  }

  void add_inputs() {
    for (const auto& [name, type] : inputs_) {
      const auto bound = request_.bound.find(name);
      graph_.set_origin(name);
      values_.push_back(bound == request_.bound.end() ? graph_.add_input(name, type)
                                                      : graph_.add_constant(bound->second));
    }
  }

  void define_inputs() {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (program_.inputs[i].kind == Argument::Kind::Symbolic)
        scope_.define(program_.inputs[i], values_[i]);
    }
    for_each_axis([&](const Formula& declared, Dim& size) { solve(declared, size); });
    for (size_t i = 0; i < inputs_.size(); ++i) {
      graph_.set_origin(inputs_[i].name);
      within(fmt::format("the input '{}'", inputs_[i].name),
             [&] { scope_.define(program_.inputs[i], values_[i]); });
    }
    for_each_axis([&](const Formula& declared, Dim& size) {
      if (declared.is_symbol()) check_range(declared.head, size);
    });
  }

  void check_guards() {
    Symbols named = symbols_;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const auto& [name, type] = inputs_[i];
      if (program_.inputs[i].kind == Argument::Kind::Symbolic) named.bind(name, values_[i]);
      for (size_t axis = 0; axis < type.shape.size(); ++axis)
        named.bind(fmt::format("{}[{}]", name, axis), type.shape[axis]);
    }
    graph_.set_origin("the inputs");
    for (const std::string& guard : program_.guards) {
      const Formula formula = parse_formula(guard);
      for (const std::string& name : named.free_symbols(formula)) {
        if (name.ends_with(']')) named.bind(name, size_named_in_guard(named, name));
      }
      // The others are about strides, or inputs that the export made constant.
      if (!named.free_symbols(formula).empty() || rules_out_small_size(formula)) continue;
      std::string text = guard;
      std::erase_if(text, [](char c) { return c == '{' || c == '}'; });
      check(named.as_dim(formula),
            fmt::format("was exported for sizes with {}; export it again for these", text));
    }
  }

 private:
  void for_each_axis(const std::function<void(const Formula&, Dim&)>& visit) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (program_.inputs[i].kind != Argument::Kind::Tensor) continue;
      const std::vector<Formula>& sizes = program_.graph.tensor(inputs_[i].name).sizes;
      for (size_t axis = 0; axis < sizes.size(); ++axis)
        visit(sizes[axis], inputs_[i].type.shape[axis]);
    }
  }

  // PyTorch traces a size as if it were at least 2, and then runs the program at 1 too.
  Interval range_of(const std::string& symbol) const {
    const auto found = program_.ranges.find(symbol);
    const auto [least, most] =
        found == program_.ranges.end() ? Interval{1, kMaxOpenSize} : found->second;
    return {least <= 2 ? std::clamp<int64_t>(least, 0, 1) : least, std::min(most, kMaxOpenSize)};
  }

  static bool rules_out_small_size(const Formula& guard) {
    return guard.head == "Unequality" && guard.arguments[0].is_symbol() &&
           guard.arguments[1].is_number() && guard.arguments[1].number == Scalar(int64_t{1});
  }

  void check(const Dim& holds, const std::string& rule, const Shape& shown = {}) {
    if (holds == 0) {
      fail("the model {}",
           shown.empty() ? rule : fmt::format(fmt::runtime(rule), to_string(shown[0])));
    }
    require(graph_, holds, rule, shown);
  }

  void check_range(const std::string& symbol, const Dim& size) {
    const auto [least, most] = range_of(symbol);
    check(1 - max(is_less(size, least), is_less(most, size)),
          fmt::format(
              "was exported for sizes from {} to {}, and not {{}}; export it with a wider Dim",
              least, most),
          {size});
  }

  // An axis such as 2*n + 1 gives n its value, if nothing else does.
  void solve(const Formula& declared, const Dim& size) {
    const std::set<std::string> free = symbols_.free_symbols(declared);
    if (free.size() != 1) return;
    const Symbol unknown = Symbol::named(*free.begin(), {0, kMaxOpenSize});
    Symbols trial = symbols_;
    trial.bind(unknown.name, unknown);
    const Dim formula = trial.as_dim(declared);
    const std::optional<Dim> factor = stride_of(formula, unknown);
    if (!factor || !provably_less(0, *factor)) return;
    symbols_.bind(unknown.name, floor_div(max(size - formula.substitute(unknown, 0), 0), *factor));
  }

  Graph& graph_;
  Scope& scope_;
  Symbols& symbols_;
  const Program& program_;
  const wire::ImportRequest& request_;
  std::vector<Input> inputs_;
  std::vector<Value> values_;
};

}  // namespace

PortDef port_of(const GraphDef& graph, const std::string& name, const Argument& value) {
  PortDef port{.name = name, .shape = std::vector<DimDef>()};
  if (value.kind == Argument::Kind::Symbolic) {
    port.dtype = info(graph.number(value.text).dtype).numpy_name;
    return port;
  }
  const TensorDef& tensor = graph.tensor(value.text);
  port.dtype = tensor.stored_dtype ? info(*tensor.stored_dtype).numpy_name : "unknown";
  for (const Formula& size : tensor.sizes) {
    if (size.is_number()) {
      port.shape->push_back({std::get<int64_t>(convert(size.number, DType::I64))});
    } else {
      port.shape->push_back({.name = size.is_symbol() ? size.head : ""});
    }
  }
  if (tensor.is_complex) port.shape->push_back({2});
  return port;
}

void add_inputs(Graph& graph, KnownValues& known, Scope& scope, const Program& program,
                const wire::ImportRequest& request) {
  InputBinder binder(graph, scope, program, request);
  binder.bind_symbols();
  binder.add_inputs();
  known.run_time_dims().reserve(graph.symbols());
  binder.define_inputs();
  binder.check_guards();
}

}  // namespace tenon::torch
