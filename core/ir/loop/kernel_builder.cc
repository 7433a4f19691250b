#include "tenon/ir/kernel_builder.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "tenon/abi/error.h"

namespace tenon::loop {
namespace {

// Removes, last first, the definitions of values that are not `used`.
void remove_unused(Block& block, std::vector<bool>& used) {
  const auto use = [&](Predicate value) {
    if (value) used[value->id] = true;
  };
  Block kept;
  for (Statement& statement : std::views::reverse(block)) {
    const bool keep = std::visit(
        [&]<typename Kind>(Kind& s) {
          if constexpr (requires { s.result; }) {
            if (!used[s.result.id]) return false;
          }
          if constexpr (requires { s.operands; }) std::ranges::for_each(s.operands, use);
          if constexpr (requires { s.predicate; }) use(s.predicate);
          if constexpr (requires { s.condition; }) use(s.condition);
          if constexpr (requires { s.value.id; }) use(s.value);
          if constexpr (std::is_same_v<Kind, For>) remove_unused(s.body, used);
          if constexpr (std::is_same_v<Kind, If>) {
            remove_unused(s.then, used);
            remove_unused(s.otherwise, used);
          }
          return true;
        },
        statement);
    if (keep) kept.push_back(std::move(statement));
  }
  std::ranges::reverse(kept);
  block = std::move(kept);
}

}  // namespace

bool Builder::Key::operator<(const Key& other) const {
  const auto order = std::tie(statement_kind, dtype, detail, operands) <=>
                     std::tie(other.statement_kind, other.dtype, other.detail, other.operands);
  return order != 0 ? order < 0 : compare(index, other.index) < 0;
}

Builder::Builder() : open_(1) {}

BufferId Builder::parameter(Scope scope, DType dtype, const Dim& size) {
  note_dims(size);
  kernel_.buffers.push_back({scope, dtype, size});
  return static_cast<BufferId>(kernel_.buffers.size() - 1);
}

BufferId Builder::allocate(Scope scope, DType dtype, int64_t size) {
  const BufferId buffer = parameter(scope, dtype, size);
  OpenBlock& block = scope == Scope::Shared ? open_.front() : open_.back();
  block.statements.emplace_back(Allocate{buffer});
  return buffer;
}

template <typename Definition>
Value Builder::define(Definition definition, const Key& key, bool reusable) {
  Key full = key;
  full.statement_kind = Statement(Definition{}).index();
  for (const OpenBlock& block : open_) {
    if (const auto found = block.values.find(full); found != block.values.end())
      return found->second;
  }
  const Value result{kernel_.value_count++, key.dtype};
  definition.result = result;
  note_dims(key.index);
  open_.back().statements.emplace_back(std::move(definition));
  if (reusable) open_.back().values.emplace(std::move(full), result);
  return result;
}

Value Builder::literal(DType dtype, Scalar value) {
  value = tenon::convert(value, dtype);
  const int64_t bits = std::visit([](auto held) { return std::bit_cast<int64_t>(held); }, value);
  const Value result = define(Literal{{}, value}, {.dtype = dtype, .detail = bits});
  literals_.emplace(result, value);
  return result;
}

std::optional<Scalar> Builder::literal_of(Value value) const {
  const auto found = literals_.find(value);
  return found == literals_.end() ? std::nullopt : std::optional(found->second);
}

const Statement* Builder::definition_of(Value value) const {
  const auto defines = [&](const auto& kind) {
    if constexpr (requires { kind.result; }) return kind.result == value;
    return false;
  };
  for (const OpenBlock& block : std::views::reverse(open_)) {
    for (const Statement& statement : std::views::reverse(block.statements)) {
      if (std::visit(defines, statement)) return &statement;
    }
  }
  return nullptr;
}

std::optional<bool> Builder::truth_of(Predicate predicate) const {
  if (!predicate) return true;
  const auto known = predicate->dtype == DType::Bool ? literal_of(*predicate) : std::nullopt;
  return known ? std::optional(std::get<int64_t>(*known) != 0) : std::nullopt;
}

Value Builder::index_value(const Dim& index, DType dtype) {
  if (index.is_constant()) return literal(dtype, index.constant());
  return define(IndexValue{{}, index}, {.dtype = dtype, .index = index});
}

std::optional<Value> Builder::simplify(Op op, const std::vector<Value>& operands) {
  const std::optional<bool> first = truth_of(operands[0]);
  if (op == Op::Select && first) return operands[*first ? 1 : 2];
  if (op == Op::Not && first) return literal(DType::Bool, int64_t{*first ? 0 : 1});
  if (op == Op::And || op == Op::Or) {
    const bool neutral = op == Op::And;
    if (first) return operands[*first == neutral ? 1 : 0];
    if (const auto second = truth_of(operands[1])) return operands[*second == neutral ? 0 : 1];
  }
  return std::nullopt;
}

Value Builder::compute(Op op, const std::vector<Value>& operands) {
  std::vector<DType> dtypes(operands.size());
  std::ranges::transform(operands, dtypes.begin(), &Value::dtype);
  const DType dtype = elementwise_dtype(op, dtypes, dtypes.at(0));
  if (const auto simpler = simplify(op, operands)) return *simpler;
  return define(Compute{{}, op, operands},
                {.dtype = dtype, .detail = static_cast<int64_t>(op), .operands = operands});
}

Value Builder::convert(Op op, Value value, DType dtype) {
  if (elementwise_dtype(op, std::array{value.dtype}, dtype) == value.dtype) return value;
  const bool widens = op == Op::Cast && is_short_float(value.dtype);
  if (widens || (op == Op::Cast && is_short_float(dtype))) {
    if (value.dtype != DType::F32 && dtype != DType::F32) {
      return convert(op, convert(op, value, DType::F32), dtype);
    }
    if (const std::optional<Scalar> known = literal_of(value)) return literal(dtype, *known);
    const auto source = narrow_sources_.find(value);
    if (source != narrow_sources_.end() && source->second.dtype == dtype) return source->second;
  }
  const Value result =
      define(Compute{{}, op, {value}},
             {.dtype = dtype, .detail = static_cast<int64_t>(op), .operands = {value}});
  if (widens) narrow_sources_.emplace(result, value);
  return result;
}

Value Builder::less(const Dim& a, const Dim& b) {
  if (provably_less(a, b)) return literal(DType::Bool, int64_t{1});
  if (provably_at_most(b, a)) return literal(DType::Bool, int64_t{0});
  // a < b exactly when (a - b) / step < 0. A step that divides the lane out of 8*i + lane < 64
  // makes the condition the same in all lanes.
  const Dim difference = a - b;
  for (const Dim::Term& term : difference.terms()) {
    const Dim step = Dim(term.coefficient) * (term.coefficient < 0 ? -1 : 1);
    const Dim coarse = floor_div(difference, step);
    const bool is_affine = std::ranges::all_of(
        coarse.symbols(), [&](const Symbol& s) { return stride_of(coarse, s).has_value(); });
    if (is_affine && coarse.terms().size() < difference.terms().size()) {
      return less(coarse - coarse.offset(), -coarse.offset());
    }
  }
  const Value left = index_value(a);
  return compute(Op::Less, {left, index_value(b)});
}

Value Builder::within(const Dim& index, const Dim& extent) {
  const Value not_negative = less(-1, index);
  return compute(Op::And, {not_negative, less(index, extent)});
}

Predicate Builder::both(Predicate a, Predicate b) {
  Predicate result = a ? a : b;
  if (a && b) result = compute(Op::And, {*a, *b});
  return truth_of(result) == true ? std::nullopt : result;
}

Value Builder::load(BufferId buffer, const Dim& index, Predicate predicate) {
  const Buffer from = kernel_.buffers.at(buffer);
  if (truth_of(predicate) == false) return literal(from.dtype, int64_t{0});
  predicate = both(predicate, {});
  Key key{.dtype = from.dtype, .detail = buffer, .index = index};
  if (predicate) key.operands = {*predicate};
  return define(Load{{}, buffer, index, predicate}, key, from.scope == Scope::Input);
}

void Builder::store(BufferId buffer, const Dim& index, Value value, Predicate predicate) {
  if (truth_of(predicate) == false) return;
  note_dims(index);
  open_.back().statements.emplace_back(Store{buffer, index, value, both(predicate, {})});
}

void Builder::prefetch(BufferId buffer, const Dim& index) {
  note_dims(index);
  open_.back().statements.emplace_back(Prefetch{buffer, index});
}

Dim Builder::bind(const std::string& name, Value value, Interval range) {
  if (range.min == range.max) return range.min;
  for (const OpenBlock& block : open_) {
    if (const auto found = block.bound.find(value); found != block.bound.end())
      return found->second;
  }
  const Symbol symbol = Symbol::fresh(name, range);
  open_.back().statements.emplace_back(Bind{symbol, value});
  return open_.back().bound[value] = symbol;
}

void Builder::require(Value condition) {
  if (truth_of(condition) != true) open_.back().statements.emplace_back(Require{condition});
}

void Builder::call(Call call) {
  for (const Call::Argument& argument : call.arguments) {
    note_dims(argument.index);
    for (const Dim& stride : argument.strides) note_dims(stride);
  }
  open_.back().statements.emplace_back(std::move(call));
}

Block Builder::nested(const std::function<void()>& body) {
  open_.emplace_back();
  if (body) body();
  Block block = std::move(open_.back().statements);
  open_.pop_back();
  return block;
}

void Builder::loop(LoopKind kind, const std::string& name, const Dim& extent, const Body& body) {
  const int64_t most = extent.bounds().max;
  if (most <= 1) {
    branch(less(0, extent), [&] { body(0); });
    return;
  }
  note_dims(extent);
  const Symbol variable = Symbol::fresh(name, {0, most - 1});
  Block block = nested([&] { body(variable); });
  open_.back().statements.emplace_back(For{kind, variable, extent, std::move(block)});
}

void Builder::serial(const std::string& name, const Shape& extents,
                     const std::function<void(const Index&)>& body) {
  Index index;
  const std::function<void()> descend = [&] {
    if (index.size() == extents.size()) {
      body(index);
      return;
    }
    serial(name, extents[index.size()], [&](const Dim& variable) {
      index.push_back(variable);
      descend();
      index.pop_back();
    });
  };
  descend();
}

void Builder::vector(int64_t lanes, const Dim& active, const Body& body) {
  if (lanes == 1 || active.bounds().max <= 1) {
    serial("lane", active, body);
    return;
  }
  note_dims(active);
  const Symbol lane = Symbol::fresh("lane", {0, lanes - 1});
  Block block = nested([&] { body(lane); });
  open_.back().statements.emplace_back(For{LoopKind::Vector, lane, active, std::move(block)});
}

void Builder::vectorized(int64_t lanes, const Dim& extent,
                         const std::function<void(const Dim&, const Dim&)>& body) {
  const Dim whole = floor_div(extent, lanes);
  serial("v", whole, [&](const Dim& v) {
    vector(lanes, lanes, [&](const Dim& lane) { body(v * lanes + lane, lane); });
  });
  const Dim rest = mod(extent, lanes);
  branch(less(0, rest),
         [&] { vector(lanes, rest, [&](const Dim& lane) { body(whole * lanes + lane, lane); }); });
}

void Builder::branch(Value condition, const std::function<void()>& then,
                     const std::function<void()>& otherwise) {
  if (const auto known = truth_of(condition)) {
    if (const auto& taken = *known ? then : otherwise) taken();
    return;
  }
  If statement{condition, nested(then), nested(otherwise)};
  open_.back().statements.emplace_back(std::move(statement));
}

Dim Builder::coordinate(Level level, int64_t extent) {
  if (extent <= 1) return 0;
  const Symbol symbol = Symbol::fresh(level == Level::Thread ? "thread" : "group", {0, extent - 1});
  open_.back().statements.emplace_back(Coordinate{symbol, level});
  return symbol;
}

void Builder::barrier() { open_.back().statements.emplace_back(Barrier{}); }

Value Builder::shuffle(Value value, int64_t distance) {
  return define(Shuffle{{}, value, distance},
                {.dtype = value.dtype, .detail = distance, .operands = {value}});
}

std::vector<Value> Builder::intrinsic(std::string name, const std::vector<DType>& results,
                                      std::vector<Value> operands, int64_t threads,
                                      std::vector<Intrinsic::Place> places) {
  for (const Intrinsic::Place& place : places) note_dims(place.index);
  Intrinsic statement{std::move(name), {}, std::move(operands), threads, std::move(places)};
  for (const DType dtype : results) statement.results.push_back({kernel_.value_count++, dtype});
  open_.back().statements.emplace_back(statement);
  return statement.results;
}

std::vector<Value> Builder::load_vector(BufferId buffer, const Dim& index, size_t count,
                                        Predicate predicate) {
  std::vector<Value> results(count);
  for (Value& result : results) result = {kernel_.value_count++, kernel_.buffers.at(buffer).dtype};
  note_dims(index);
  open_.back().statements.emplace_back(VectorLoad{results, buffer, index, both(predicate, {})});
  return results;
}

void Builder::store_vector(BufferId buffer, const Dim& index, const std::vector<Value>& values,
                           Predicate predicate) {
  note_dims(index);
  open_.back().statements.emplace_back(VectorStore{buffer, index, values, both(predicate, {})});
}

void Builder::note_dims(const Dim& dim) {
  for (Symbol& symbol : dim.symbols()) {
    if (symbol.serial == 0) dims_.insert(std::move(symbol));
  }
}

Kernel Builder::finish() && {
  kernel_.body = std::move(open_.front().statements);
  kernel_.dims.assign(dims_.begin(), dims_.end());
  std::vector<bool> used(kernel_.value_count);
  remove_unused(kernel_.body, used);
  return std::move(kernel_);
}

}  // namespace tenon::loop
