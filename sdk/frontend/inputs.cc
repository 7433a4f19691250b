#include "tenon/sdk/frontend/inputs.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "tenon/ir/text.h"
#include "tenon/sdk/frontend/messages.h"
#include "tenon/sdk/frontend/run_time_dims.h"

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

// What a model is likeliest to be given, from an axis's name and place.
int64_t typical_size(std::string name, size_t axis, size_t rank) {
  constexpr int64_t kImageSide = 224;
  constexpr int64_t kVolumeSide = 16;
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto mentions = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words,
                               [&](auto word) { return name.find(word) != std::string::npos; });
  };
  if (mentions({"batch"})) return 1;
  if (mentions({"seq", "len", "time", "frame", "token", "step"})) return kTypicalSize;
  if (axis == 0 && rank > 1) return 1;
  if (rank > 4) return kVolumeSide;
  return rank == 4 ? kImageSide : kTypicalSize;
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
    return inputs;
  }

 private:
  struct NamedDim {
    Interval range;
    // What set the range, for messages.
    std::string source;
  };

  // Any open axis answers to INPUT[AXIS], and the second of a name to NAME#2. A shape may give an
  // input its rank.
  PortDef with_given_names(PortDef input) {
    if (const auto given = request_.shapes.find(input.name);
        !input.shape && given != request_.shapes.end()) {
      input.shape.emplace(given->second.size());
    }
    for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
      DimDef& dim = (*input.shape)[axis];
      if (dim.size) continue;
      const std::string place = fmt::format("{}[{}]", input.name, axis);
      std::string own = dim.name.empty() ? place : dim.name;
      for (int64_t use = 2; !taken_.insert(own).second; ++use)
        own = fmt::format("{}#{}", dim.name.empty() ? place : dim.name, use);
      for (const std::string& name : {own, place}) {
        if (request_.dims.contains(name)) dim.name = name;
      }
      own_names_[{input.name, axis}] = own;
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
    const auto agree = [](int64_t a, int64_t b) { return a == b || a == -1; };
    if (!std::ranges::equal(earlier->second, shape, agree)) {
      fail("the input '{}' was given the shape {}, but {}", input.name,
           tenon::to_string(to_dims(earlier->second)), given);
    }
    if (narrows) earlier->second = shape;
    if (!input.shape) return;
    const auto fits = [](const DimDef& dim, int64_t size) {
      return size == -1 || dim.size.value_or(size) == size;
    };
    if (!std::ranges::equal(*input.shape, shape, fits)) {
      fail(
          "the input '{}' must have the shape {}, but {}; give it the model's shape, or export the "
          "model with dynamic axes",
          input.name, declared_shape(input), given);
    }
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string& name = (*input.shape)[axis].name;
      if (name.empty() || shape[axis] == -1) continue;
      if (!request_.dims.contains(name)) {
        hints_.emplace(name, shape[axis]);
        continue;
      }
      const NamedDim fixed{{shape[axis], shape[axis]}, fmt::format("the input '{}'", input.name)};
      NamedDim& dim = dims_.at(name);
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

  Shape shape_of(const PortDef& input) {
    const auto given = shapes_.find(input.name);
    if (!input.shape) {
      if (given != shapes_.end()) return to_dims(given->second);
      fail("the model does not give the rank of '{}'; add --shape {}, with ? for any size",
           input.name, shell_word(input.name + "=SIZExSIZE..."));
    }
    Shape shape(input.shape->size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const DimDef& dim = (*input.shape)[axis];
      const bool is_given = given != shapes_.end();
      if (dim.size) {
        shape[axis] = *dim.size;
      } else if (dims_.contains(dim.name)) {
        shape[axis] = Symbol::named(dim.name, dims_.at(dim.name).range);
      } else if (is_given && given->second[axis] != -1) {
        shape[axis] = given->second[axis];
      } else if (!is_given && hints_.contains(dim.name)) {
        shape[axis] = hints_.at(dim.name);
      } else if (const std::optional<Dim> formula = as_formula(dim.name)) {
        shape[axis] = *formula;
      } else {
        const std::string& own = own_names_.at({input.name, axis});
        // Axes of one name share no more than their typical size.
        const auto typical = typical_sizes_.try_emplace(dim.name.empty() ? own : dim.name,
                                                        typical_size(dim.name, axis, shape.size()));
        shape[axis] = Symbol::named(own, {0, kMaxOpenSize}, typical.first->second);
      }
    }
    return shape;
  }

  // Exporters name a size such as "2*seq + 1" by its formula.
  std::optional<Dim> as_formula(const std::string& name) const {
    std::vector<Symbol> symbols;
    for (const auto& [other, dim] : dims_) symbols.push_back(Symbol::named(other, dim.range));
    for (const auto& [other, size] : hints_) symbols.push_back(Symbol::named(other, {size, size}));
    if (std::ranges::none_of(name, [](unsigned char c) { return std::isalpha(c); }) ||
        hints_.contains(name))
      return std::nullopt;
    try {
      return parse_dim(name, symbols);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  const wire::ImportRequest& request_;
  std::vector<PortDef> inputs_;
  std::map<std::string, NamedDim> dims_;
  std::map<std::string, Ints> shapes_;
  // The sizes that given shapes have for a name, which inputs without one take too.
  std::map<std::string, int64_t> hints_;
  std::map<std::string, int64_t> typical_sizes_;
  // By input and axis: a name that no other axis has.
  std::map<std::pair<std::string, size_t>, std::string> own_names_;
  std::set<std::string> taken_;
};

}  // namespace

std::vector<Input> resolve_inputs(const std::vector<PortDef>& declared,
                                  const wire::ImportRequest& request) {
  return InputResolver(declared, request).resolve();
}

}  // namespace tenon::frontend
