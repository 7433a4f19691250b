#include "tenon/sdk/frontend/inputs.h"

#include <algorithm>
#include <map>
#include <set>

#include "tenon/ir/text.h"
#include "tenon/sdk/frontend/messages.h"

namespace tenon::frontend {
namespace {

std::string declared_shape(const PortDef& input) {
  std::vector<std::string> dims;
  for (const DimDef& dim : *input.shape) {
    dims.push_back(dim.size ? std::to_string(*dim.size) : dim.name.empty() ? "?" : dim.name);
  }
  return '[' + join(dims) + ']';
}

std::string to_string(Interval range) {
  return range.min == range.max ? std::to_string(range.min)
                                : fmt::format("{}..{}", range.min, range.max);
}

// Quotes for a shell, where that is needed.
std::string flag(std::string_view option, const std::string& name, const std::string& value) {
  const bool plain = name.find_first_of(" \t*?()[]{}<>|&;$#!~`\"\\") == std::string::npos;
  return fmt::format("{0} {1}{2}={3}{1}", option, plain ? "" : "'", name, value);
}

class InputResolver {
 public:
  InputResolver(const std::vector<PortDef>& declared, const wire::ImportRequest& request)
      : request_(request) {
    for (const PortDef& input : declared) inputs_.push_back(with_given_names(input));
  }

  std::vector<Input> resolve() {
    for (const auto& [name, range] : request_.dims) take_range(name, range);
    for (const auto& [name, shape] : request_.shapes)
      take_shape(find(name), shape, "--shape", true);
    for (const auto& [name, value] : request_.bound) take_value(find(name), value, "--bind", true);
    for (const auto& [name, value] : request_.samples) {
      take_value(find(name), value, "the array given", false);
    }
    std::vector<Input> inputs;
    for (const PortDef& input : inputs_) {
      inputs.push_back({input.name, {dtype_of(input), shape_of(input)}});
    }
    refuse_open_dims();
    return inputs;
  }

 private:
  struct NamedDim {
    Interval range;
    // What set the range, for messages.
    std::string source;
  };

  // A dim that the model leaves unnamed answers to INPUT[AXIS].
  PortDef with_given_names(PortDef input) const {
    for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
      DimDef& dim = (*input.shape)[axis];
      const std::string name = fmt::format("{}[{}]", input.name, axis);
      if (!dim.size && dim.name.empty() && request_.dims.contains(name)) dim.name = name;
    }
    return input;
  }

  const PortDef& find(const std::string& name) const {
    const auto found = std::ranges::find(inputs_, name, &PortDef::name);
    if (found != inputs_.end()) return *found;
    std::vector<std::string> names;
    for (const PortDef& input : inputs_) names.push_back(input.name);
    fail("the model has no input '{}'; its inputs are: {}. Use one of those names, or leave it out",
         name, list_names(names));
  }

  static DType dtype_of(const PortDef& input) {
    if (const auto dtype = find_dtype(input.dtype)) return *dtype;
    fail(
        "the input '{}' has the type {}, which is not supported; export the model with tensors of "
        "floats of 16 to 64 bits, integers or bool",
        input.name, input.dtype);
  }

  void take_range(const std::string& name, Interval range) {
    std::set<std::string> names;
    for (const PortDef& input : inputs_) {
      for (const DimDef& dim : input.shape.value_or(std::vector<DimDef>())) {
        if (!dim.name.empty()) names.insert(dim.name);
      }
    }
    if (!names.contains(name)) {
      fail("the model's inputs have no dim '{}'; their named dims are: {}", name,
           list_names({names.begin(), names.end()}));
    }
    if (range.min < 0 || range.min > range.max) {
      fail("the dim '{}' cannot be {}", name, to_string(range));
    }
    dims_[name] = {range, "--dim"};
  }

  // Unless it `narrows`, the shape leaves a dim that has a range symbolic.
  void take_shape(const PortDef& input, const Ints& shape, std::string_view source, bool narrows) {
    const std::string given = fmt::format("{} is {}", source, tenon::to_string(to_dims(shape)));
    const auto [earlier, is_first] = shapes_.emplace(input.name, shape);
    if (earlier->second != shape) {
      fail("the input '{}' was given the shape {}, but {}", input.name,
           tenon::to_string(to_dims(earlier->second)), given);
    }
    if (!input.shape) return;
    const auto fits = [](const DimDef& dim, int64_t size) {
      return dim.size.value_or(size) == size;
    };
    if (!std::ranges::equal(*input.shape, shape, fits)) {
      fail(
          "the input '{}' must have the shape {}, but {}; give it the model's shape, or export the "
          "model with dynamic axes",
          input.name, declared_shape(input), given);
    }
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string& name = (*input.shape)[axis].name;
      if (name.empty()) continue;
      const NamedDim fixed{{shape[axis], shape[axis]}, fmt::format("the input '{}'", input.name)};
      NamedDim& dim = dims_.emplace(name, fixed).first->second;
      if (shape[axis] < dim.range.min || shape[axis] > dim.range.max) {
        fail(
            "the input '{}' must have the shape {}, where {} makes '{}' {}, but {}; make the two "
            "agree",
            input.name, declared_shape(input), dim.source, name, to_string(dim.range), given);
      }
      if (narrows) dim = fixed;
    }
  }

  void take_value(const PortDef& input, const Tensor& value, std::string_view source,
                  bool narrows) {
    if (value.dtype() != dtype_of(input)) {
      fail("the input '{0}' must be {1}, but {2} is {3}; convert it with astype(\"{1}\")",
           input.name, input.dtype, source, info(value.dtype()).numpy_name);
    }
    take_shape(input, value.shape(), source, narrows);
  }

  // Notes the dims that are open, and leaves them as 0.
  Shape shape_of(const PortDef& input) {
    const auto given = shapes_.find(input.name);
    if (!input.shape) {
      if (given != shapes_.end()) return to_dims(given->second);
      open_shapes_.push_back(fmt::format("the shape of '{}', which the model does not give: add {}",
                                         input.name, flag("--shape", input.name, "SIZExSIZE...")));
      return {};
    }
    Shape shape(input.shape->size());
    std::vector<std::string> pattern;
    bool has_unnamed = false;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const DimDef& dim = (*input.shape)[axis];
      pattern.push_back(dim.size ? std::to_string(*dim.size) : "SIZE");
      if (dim.size) {
        shape[axis] = *dim.size;
      } else if (dims_.contains(dim.name)) {
        shape[axis] = Symbol::named(dim.name, dims_.at(dim.name).range);
      } else if (given != shapes_.end()) {
        shape[axis] = given->second[axis];
      } else if (dim.name.empty()) {
        has_unnamed = true;
      } else if (const std::optional<Dim> formula = as_formula(dim.name)) {
        shape[axis] = *formula;
      } else {
        open_dims_[dim.name].insert(input.name);
      }
    }
    if (has_unnamed) {
      open_shapes_.push_back(fmt::format("the shape {} of '{}': add {}", declared_shape(input),
                                         input.name,
                                         flag("--shape", input.name, join(pattern, "x"))));
    }
    return shape;
  }

  // Exporters name a size such as "2*seq + 1" by its formula.
  std::optional<Dim> as_formula(const std::string& name) const {
    std::vector<Symbol> symbols;
    for (const auto& [other, dim] : dims_) symbols.push_back(Symbol::named(other, dim.range));
    try {
      return parse_dim(name, symbols);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  void refuse_open_dims() const {
    std::vector<std::string> lines;
    for (const auto& [name, inputs] : open_dims_) {
      lines.push_back(fmt::format("the dim '{}' of {}: add {}, or {} for any size in a range", name,
                                  list_names({inputs.begin(), inputs.end()}),
                                  flag("--dim", name, "SIZE"), flag("--dim", name, "MIN..MAX")));
    }
    lines.insert(lines.end(), open_shapes_.begin(), open_shapes_.end());
    if (!lines.empty()) fail("the model's inputs have unbound sizes:\n  {}", join(lines, "\n  "));
  }

  const wire::ImportRequest& request_;
  std::vector<PortDef> inputs_;
  std::map<std::string, NamedDim> dims_;
  std::map<std::string, Ints> shapes_;
  // The inputs that have each dim.
  std::map<std::string, std::set<std::string>> open_dims_;
  std::vector<std::string> open_shapes_;
};

}  // namespace

std::vector<Input> resolve_inputs(const std::vector<PortDef>& declared,
                                  const wire::ImportRequest& request) {
  return InputResolver(declared, request).resolve();
}

}  // namespace tenon::frontend
