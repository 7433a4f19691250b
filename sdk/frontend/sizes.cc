#include "tenon/sdk/frontend/sizes.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "tenon/ir/ops.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/messages.h"

namespace tenon::frontend {
namespace {

int64_t common_coefficient(const Dim& dim) {
  int64_t common = 0;
  for (const Dim::Term& term : dim.terms()) common = std::gcd(common, term.coefficient);
  return common;
}

bool may_be(const Dim& dim, int64_t value) {
  if (dim.is_constant()) return dim == value;
  return dim.bounds().min <= value && value <= dim.bounds().max &&
         (value - dim.offset()) % common_coefficient(dim) == 0;
}

// Divides both by the numbers and the factors that they share.
void cancel(Dim& a, Dim& b) {
  const int64_t common = std::gcd(std::gcd(common_coefficient(a), a.offset()),
                                  std::gcd(common_coefficient(b), b.offset()));
  a = floor_div(a, common);
  b = floor_div(b, common);
  if (a.offset() != 0 || b.offset() != 0 || a.is_constant() || b.is_constant()) return;
  for (const auto& factor : Dim::Term(a.terms()[0]).factors) {
    const Dim divisor(Dim::Term{1, {factor}});
    const std::optional<Dim> left = exact_quotient(a, divisor);
    const std::optional<Dim> right = exact_quotient(b, divisor);
    if (left && right) std::tie(a, b) = std::pair(*left, *right);
  }
}

std::string key_of(const SizeConflict& conflict) {
  return to_string(Shape{conflict.first, conflict.second});
}

std::string list_of(std::vector<std::string> shapes) {
  if (shapes.size() < 2) return "the shape " + join(shapes);
  const std::string last = std::move(shapes.back());
  shapes.pop_back();
  return fmt::format("the shapes {} and {}", join(shapes), last);
}

std::string list_of(const std::vector<Shape>& shapes) {
  std::vector<std::string> texts;
  for (const Shape& shape : shapes) texts.push_back(to_string(shape));
  return list_of(std::move(texts));
}

// Whether it is 0 wherever no dim is. A quotient's divisor then cancels.
bool vanishes(const Dim& gap) {
  const auto positive = [](Symbol symbol) {
    symbol.range.min = std::clamp<int64_t>(1, symbol.range.min, symbol.range.max);
    return std::optional<Dim>(symbol);
  };
  return gap.substitute(positive) == 0;
}

}  // namespace

Sizes::Sizes(Graph& graph, RunTimeDims& dims, SizeLessons lessons)
    : graph_(graph), dims_(dims), lessons_(std::move(lessons)) {
  for (const auto& [name, type] : lessons_.inputs) {
    for (size_t axis = 0; axis < type.shape.size(); ++axis) {
      if (const Symbol* symbol = type.shape[axis].as_symbol())
        input_dims_.try_emplace(*symbol, input_dims_.size(), fmt::format("{}[{}]", name, axis));
    }
  }
}

Sizes::Scope Sizes::scope() const {
  return graph_.open_scopes().empty() ? Scope() : graph_.open_scopes().back();
}

bool Sizes::is_in_force(Scope scope) const {
  return !scope || std::ranges::count(graph_.open_scopes(), *scope) != 0;
}

Dim Sizes::canonical(Dim dim) {
  std::erase_if(equalities_, [&](const Equality& each) { return !is_in_force(each.scope); });
  for (const Equality& each : equalities_) {
    if (dim.is_constant()) break;
    const Symbol* symbol = each.from.as_symbol();
    if (dim == each.from) {
      dim = each.to;
    } else if (symbol != nullptr && dim.uses(*symbol) && !each.to.uses(*symbol)) {
      dim = dim.substitute(*symbol, each.to);
    }
  }
  return dim;
}

// A slice of all of it.
Value Sizes::conform(Value x) {
  if (equalities_.empty()) return x;
  Shape shape = x.shape();
  for (Dim& size : shape) size = canonical(size);
  for (const auto& [axis, needed] : spellings_) std::ranges::replace(shape, axis, needed);
  return slice(x, Shape(x.rank()), shape, Ints(x.rank(), 1));
}

bool Sizes::has_equated(const SizeConflict& conflict) const {
  return conflicts_.contains({scope(), key_of(conflict)});
}

bool Sizes::equate(const SizeConflict& conflict) {
  Dim a = canonical(conflict.first);
  Dim b = canonical(conflict.second);
  if (a == b) return respell(conflict.first, conflict.second);
  if (!may_be(a - b, 0) || !conflicts_.emplace(scope(), key_of(conflict)).second) return false;
  const Equality whole = alias(a, b);
  cancel(a, b);
  std::vector<Equality> found = solve(a, b);
  // A quotient that is right only where its divisor is not 0 does not simplify.
  Dim gap = a - b;
  for (const Equality& each : found) gap = gap.substitute(*each.from.as_symbol(), each.to);
  if (gap != 0) found.insert(found.begin(), is_axis(whole.from) ? whole : alias(a, b));
  for (Equality& each : found) {
    require(where_equal(each.from, each.to), "{} and {} must be equal", {each.from, each.to});
    each.scope = scope();
    each.reason = fmt::format("The node '{}' ({}) needs that for {}", graph_.origin(), site_.type,
                              list_of(site_.shapes));
    equalities_.push_back(std::move(each));
  }
  return true;
}

bool Sizes::respell(Dim axis, Dim needed) {
  if (!is_axis(axis)) std::swap(axis, needed);
  const auto has_either = [&](const auto& each) {
    return each.first == axis || each.second == axis;
  };
  if (axis == needed || !is_axis(axis) || std::ranges::any_of(spellings_, has_either)) return false;
  spellings_.emplace_back(axis, needed);
  return true;
}

Dim Sizes::spelled_out(const Dim& size) const {
  return size.substitute([&](const Symbol& symbol) -> std::optional<Dim> {
    const auto formula = formulas_.find(symbol);
    if (formula == formulas_.end() || definitions_.at(formula->second).second != scope())
      return std::nullopt;
    return spelled_out(formula->second);
  });
}

std::vector<Sizes::Equality> Sizes::solve(Dim a, Dim b) {
  for (const auto& [dividend, divisor, scope] : quotients_) {
    const Dim quotient = canonical(floor_div(dividend, divisor));
    if (b == quotient) std::swap(a, b);
    if (a != quotient || !is_in_force(scope)) continue;
    a = canonical(dividend);
    b = b * canonical(divisor);
    cancel(a, b);
    break;
  }
  std::vector<Equality> found = unstretch(a - b, a);
  if (found.empty()) found = unstretch(a - b, b);
  if (const std::optional<Equality> solved = found.empty() ? isolate(a - b) : std::nullopt)
    found = {*solved};
  for (const Equality& each : found) find_leaders(each.from, each.to);
  return found;
}

Dim Sizes::whole_quotient(const Dim& dividend, const Dim& divisor) {
  if (const std::optional<Dim> quotient = exact_quotient(dividend, divisor)) return *quotient;
  quotients_.push_back({dividend, divisor, scope()});
  return floor_div(dividend, divisor);
}

// Makes results of broadcasting in `side` the sizes that they came from, if `gap` then closes. None
// can be smaller, so nothing else closes it. With those of both sides, other values would too.
std::vector<Sizes::Equality> Sizes::unstretch(const Dim& gap, const Dim& side,
                                              std::vector<Equality> chosen) {
  constexpr size_t kMostJoints = 4;
  if (!chosen.empty() && vanishes(gap)) return chosen;
  for (const Symbol& symbol : gap.symbols()) {
    const auto joint = joints_.find(symbol);
    if (joint == joints_.end() || !side.uses(symbol) || chosen.size() == kMostJoints) continue;
    if (!chosen.empty() && compare(symbol, chosen.back().from) < 0) continue;
    for (const Dim& leaf : joint->second.leaves) {
      const Dim size = canonical(leaf);
      if (size.uses(symbol)) continue;
      std::vector<Equality> more = chosen;
      more.push_back({symbol, size});
      if (more = unstretch(gap.substitute(symbol, size), side, more); !more.empty()) return more;
    }
  }
  return {};
}

bool Sizes::is_axis(const Dim& size) const {
  const auto has_it = [&](const Shape& shape) { return std::ranges::count(shape, size) != 0; };
  return std::ranges::any_of(site_.shapes, has_it);
}

// The newest symbol goes, and an open one before one with a range.
std::optional<Sizes::Equality> Sizes::isolate(const Dim& gap) const {
  std::vector<Symbol> symbols = gap.symbols();
  std::ranges::sort(symbols, std::greater(), [&](const Symbol& symbol) {
    const auto input = input_dims_.find(symbol);
    return std::tuple(symbol.typical > 0,
                      input == input_dims_.end() ? SIZE_MAX : input->second.first, symbol);
  });
  for (const Symbol& symbol : symbols) {
    const std::optional<Dim> stride = stride_of(gap, symbol);
    if (!stride || !stride->is_constant() || *stride == 0) continue;
    const std::optional<Dim> value = exact_quotient(*stride * symbol - gap, *stride);
    if (value && provably_at_most(0, *value)) return Equality{symbol, *value};
  }
  return std::nullopt;
}

// Only the size of an input's axis can be restated. If both are such, the longer formula goes.
Sizes::Equality Sizes::alias(Dim a, Dim b) const {
  const auto weight = [&](const Dim& size) {
    return std::tuple(!size.is_constant(), is_axis(size), size.factor_count());
  };
  if (weight(a) > weight(b)) std::swap(a, b);
  return {b, a};
}

// Notes, for the next import, the operands by which `joint` gets to be `size`.
bool Sizes::find_leaders(const Dim& joint, const Dim& size, bool is_outermost) {
  const auto found = joints_.find(joint);
  if (found == joints_.end() || found->second.scope != scope()) return false;
  const Shape& operands = found->second.operands;
  auto leader = std::ranges::find(operands, size, [&](const Dim& each) { return canonical(each); });
  if (leader == operands.end()) {
    leader = std::ranges::find_if(operands,
                                  [&](const Dim& each) { return find_leaders(each, size, false); });
  }
  const auto is_input = [&](const Symbol& symbol) { return input_dims_.contains(symbol); };
  if (leader != operands.end()) {
    lessons_.leaders.emplace(found->second.place, static_cast<size_t>(leader - operands.begin()));
  } else if (is_outermost && std::ranges::all_of(size.symbols(), is_input)) {
    lessons_.leaders.emplace(found->second.place, size);
  }
  return leader != operands.end();
}

void Sizes::require(const Dim& holds, const std::string& rule, const Shape& shown) {
  if (provably_less(0, holds)) return;
  const auto [earlier, is_new] = required_.try_emplace(holds, scope());
  if (!is_new && is_in_force(earlier->second)) return;
  earlier->second = scope();
  std::vector<std::string> shapes;
  Shape sizes;
  for (const Shape& shape : site_.shapes) {
    shapes.push_back('[' + join(std::vector<std::string>(shape.size(), "{}")) + ']');
    sizes.insert(sizes.end(), shape.begin(), shape.end());
  }
  sizes.insert(sizes.end(), shown.begin(), shown.end());
  tenon::require(graph_, holds,
                 fmt::format("({}) cannot take {}: {}", site_.type, list_of(shapes), rule), sizes);
}

void Sizes::find_causes(const Dim& dim, std::set<Symbol>& causes) const {
  for (const Symbol& symbol : dim.symbols()) {
    const auto formula = formulas_.find(symbol);
    formula == formulas_.end() ? void(causes.insert(symbol)) : find_causes(formula->second, causes);
  }
}

void Sizes::assume(const Dim& holds, const std::string& otherwise) {
  std::set<Symbol> causes;
  find_causes(holds, causes);
  std::string advice;
  for (const Symbol& symbol : causes) {
    const auto input = input_dims_.find(symbol);
    const std::string& name = input == input_dims_.end() ? symbol.name : input->second.second;
    advice += " --dim " + shell_word(name + "={}");
  }
  require(holds, fmt::format("{}; compile again with{}", otherwise, advice),
          {causes.begin(), causes.end()});
}

void Sizes::require_sizes(const Shape& shape) {
  for (const Dim& size : shape) require(size + 1, "its result would have a size of {}", {size});
}

std::set<Dim, DimOrder> Sizes::leaves_of(const Dim& size) const {
  const auto joint = joints_.find(size);
  return joint == joints_.end() ? std::set<Dim, DimOrder>{size} : joint->second.leaves;
}

Dim Sizes::join_sizes(const Shape& operands, size_t axis) {
  const SizeLessons::Place place{site_.address, axis};
  std::set<Dim, DimOrder> leaves;
  for (const Dim& size : operands) {
    if (size != 1) leaves.merge(leaves_of(size));
  }
  if (leaves.empty()) return 1;
  for (const Dim& size : operands) {
    if (leaves_of(size) == leaves) return size;
  }

  const auto is_certain = [](const Dim& size) { return !may_be(size, 1); };
  auto leader = std::ranges::find_if(
      operands, [&](const Dim& size) { return is_certain(size) && size.is_constant(); });
  if (leader == operands.end()) leader = std::ranges::find_if(operands, is_certain);
  Dim least = *leaves.begin();
  Dim greatest = least;
  for (const Dim& leaf : leaves) {
    least = min(least, leaf);
    greatest = max(greatest, leaf);
  }
  Dim result = greatest * min(max(least, 0), 1);
  const auto learned = lessons_.leaders.find(place);
  if (leader != operands.end()) {
    result = *leader;
  } else if (learned == lessons_.leaders.end()) {
    const Dim& first = *std::ranges::find_if(operands, [](const Dim& size) { return size != 1; });
    const bool is_named = first.as_symbol() != nullptr && first.is_open();
    result = define_as(is_named ? RunTimeDims::source_of(first.as_symbol()->name) : graph_.origin(),
                       result, {std::clamp<int64_t>(least.bounds().min, 0, 1), greatest.most()},
                       greatest.is_open() ? std::max<int64_t>(greatest.typical(), 1) : 0);
    joints_.try_emplace(result, place, operands, leaves, scope());
  } else if (const auto* operand = std::get_if<size_t>(&learned->second)) {
    result = operands[*operand];
  } else {
    const Dim needed = canonical(std::get<Dim>(learned->second));
    require(where_equal(result, needed), "a later node needs them to broadcast to {}", {needed});
    result = needed;
  }
  for (const Dim& size : operands) {
    if (size == 1 || size == result) continue;
    if (is_certain(size)) {
      throw SizeConflict(list_of(site_.shapes) + " do not broadcast", result, size);
    }
    require(max(where_equal(size, result), where_equal(size, 1)), "they do not broadcast");
  }
  return result;
}

Shape Sizes::broadcast(const std::vector<Shape>& shapes, size_t skipped) {
  const size_t rank = std::ranges::max(shapes, {}, &Shape::size).size();
  Shape result;
  for (size_t axis = rank; axis-- > skipped;) {
    Shape operands;
    for (const Shape& shape : shapes)
      operands.push_back(axis < shape.size() ? shape[shape.size() - 1 - axis] : 1);
    result.push_back(join_sizes(operands, axis));
  }
  return result;
}

std::vector<Value> Sizes::stretch_together(std::vector<Value> values, size_t skipped) {
  std::vector<Shape> shapes;
  for (const Value& value : values) shapes.push_back(value.shape());
  if (std::ranges::all_of(shapes, [](const Shape& shape) { return is_constant(shape); }))
    return values;
  const Shape common = broadcast(shapes, skipped);
  for (Value& value : values) {
    Shape shape = value.shape();
    for (size_t axis = skipped; axis < shape.size(); ++axis) {
      Dim& size = shape[shape.size() - 1 - axis];
      if (size != 1) size = common[common.size() - 1 - (axis - skipped)];
    }
    value = stretch(value, shape);
  }
  return values;
}

Value Sizes::stretch_to(Value x, const Shape& shape) {
  Shape own = x.shape();
  for (size_t i = 1; i <= std::min(own.size(), shape.size()); ++i) {
    Dim& size = own.end()[-i];
    if (size == 1 || !may_be(size, 1)) continue;
    require(max(where_equal(size, shape.end()[-i]), where_equal(size, 1)), "they do not broadcast");
    size = shape.end()[-i];
  }
  return stretch(x, own);
}

Dim Sizes::define_as(const std::string& source, const Dim& size, Interval range, int64_t typical) {
  if (size.is_constant() || size.as_symbol() != nullptr) return size;
  const auto earlier = definitions_.find(size);
  if (earlier != definitions_.end() && is_in_force(earlier->second.second))
    return canonical(earlier->second.first);
  const Symbol symbol = dims_.symbol(source, range, typical);
  graph_.add({.op = Op::SetDim, .attributes = {{"dims", {symbol}}, {"value", {size}}}});
  dims_.keep_given_ranges_checked(symbol);
  definitions_[size] = {symbol, scope()};
  formulas_[symbol] = size;
  return symbol;
}

Dim Sizes::define(const Dim& size, const Dim& most) {
  require_sizes({size});
  return define_as(graph_.origin(), size, {0, most.most()},
                   most.is_open() ? std::max<int64_t>(most.typical(), 1) : 0);
}

bool Sizes::teach(SizeLessons& next) const {
  bool is_new = std::exchange(next.leaders, lessons_.leaders).size() < lessons_.leaders.size();
  const auto replace = [&](const Symbol& symbol, const Dim& size, const std::string& reason) {
    for (auto& [name, type] : next.inputs) {
      for (Dim& dim : type.shape) {
        if (!dim.uses(symbol)) continue;
        dim = dim.substitute(symbol, size);
        next.reasons.emplace(name, reason);
      }
    }
    for (auto& [place, leader] : next.leaders) {
      if (Dim* dim = std::get_if<Dim>(&leader)) *dim = dim->substitute(symbol, size);
    }
  };
  const auto is_bound = [&](const Symbol& symbol) {
    return std::ranges::any_of(next.inputs, [&](const Input& input) {
      return std::ranges::count(input.type.shape, Dim(symbol)) != 0;
    });
  };
  for (const auto& [from, to, scope, reason] : equalities_) {
    const Symbol* symbol = from.as_symbol();
    if (scope || symbol == nullptr || !is_bound(*symbol) || to.uses(*symbol) ||
        !std::ranges::all_of(to.symbols(), is_bound)) {
      continue;
    }
    replace(*symbol, to, reason);
    is_new = true;
    if (const Symbol* other = to.as_symbol(); other != nullptr && symbol->typical == 0) {
      const Interval both{std::max(symbol->range.min, other->range.min),
                          std::min(symbol->range.max, other->range.max)};
      if (both != other->range) replace(*other, Symbol::named(other->name, both), reason);
    }
  }
  return is_new;
}

}  // namespace tenon::frontend
