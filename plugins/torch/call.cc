#include "call.h"

#include <algorithm>
#include <array>

#include "tenon/sdk/frontend/control.h"

namespace tenon::torch {
namespace {

using Kind = Argument::Kind;

// They say where and how a result is stored, or give a type that is also declared.
constexpr std::array<std::string_view, 9> kStorageArguments{
    "dtype",        "layout",    "device",        "pin_memory", "memory_format",
    "non_blocking", "out_dtype", "half_to_float", "keepdim"};

int category_of(DType dtype) { return is_float(dtype) ? 2 : dtype == DType::Bool ? 0 : 1; }

// As torch.promote_types.
DType common_dtype(DType a, DType b) {
  if (a == b) return a;
  if (category_of(a) != category_of(b)) return category_of(a) > category_of(b) ? a : b;
  if (size_of(a) != size_of(b)) return size_of(a) > size_of(b) ? a : b;
  return is_float(a) ? DType::F32 : size_of(a) == 1 ? DType::I16 : DType::I64;
}

std::vector<Argument> as_list(const Argument& argument) {
  if (argument.kind == Kind::List || argument.kind == Kind::None) return argument.items;
  return {argument};
}

double as_real(const Argument& argument) {
  if (argument.kind != Kind::Number && argument.kind != Kind::Bool)
    fail("it needs a constant number");
  return std::get<double>(convert(argument.number, DType::F64));
}

}  // namespace

const Argument& Call::argument(Key key) {
  static const Argument none;
  for (size_t i = 0; i < node_.arguments.size(); ++i) {
    if (key.position >= 0 ? std::cmp_not_equal(i, key.position)
                          : node_.arguments[i].first != key.name)
      continue;
    is_read_[i] = true;
    return node_.arguments[i].second;
  }
  return none;
}

const Argument& Call::required(Key key) {
  if (has(key)) return argument(key);
  fail("its argument {} is missing",
       key.position < 0 ? std::string(key.name) : std::to_string(key.position));
}

bool Call::is_complex(Key key) {
  return argument(key).kind == Kind::Complex ||
         (is_tensor(key) && scope_.definition().tensor(argument(key).text).is_complex);
}

void Call::ignore(std::initializer_list<Key> keys) {
  for (const Key key : keys) argument(key);
}

void Call::refuse_unread() const {
  for (size_t i = 0; i < is_read_.size(); ++i) {
    const auto& [name, argument] = node_.arguments[i];
    if (!is_read_[i] && argument.kind != Kind::None &&
        std::ranges::count(kStorageArguments, name) == 0)
      fail("its argument '{}' is not supported", name);
  }
}

Value Call::held(const Argument& argument) {
  const Value x = scope_.value_of(argument, graph());
  Shape shape = x.shape();
  for (const auto& [from, to] : spellings_) std::ranges::replace(shape, from, to);
  return respelled(x, shape);
}

Value Call::tensor(const Argument& argument) {
  if (argument.kind != Kind::Tensor) fail("it needs a tensor");
  const Value x = held(argument);
  if (!scope_.definition().tensor(argument.text).is_complex)
    return part_ == 1 && is_float(x.dtype()) ? broadcast(zero_like(x), x.shape()) : x;
  if (!part_) fail("it is not supported for complex numbers");
  return row_at(x, x.rank() - 1, *part_);
}

std::optional<Value> Call::optional_tensor(Key key) {
  return has(key) ? std::optional(tensor(key)) : std::nullopt;
}

std::vector<Value> Call::tensors(Key key) {
  std::vector<Value> values;
  for (const Argument& item : as_list(argument(key))) values.push_back(tensor(item));
  if (values.empty()) fail("it needs at least one tensor");
  return values;
}

std::vector<std::optional<Value>> Call::optional_tensors(Key key) {
  std::vector<std::optional<Value>> values;
  for (const Argument& item : as_list(argument(key)))
    values.push_back(item.kind == Kind::None ? std::nullopt : std::optional(tensor(item)));
  return values;
}

Value Call::operand(Key key) {
  const Argument& given = required(key);
  if (is_complex(key) && is_tensor(key)) return tensor(given);
  if (is_complex(key) && part_) return held(given.items[*part_]);
  const Value x = held(given);
  return part_ == 1 ? broadcast(zero_like(x), x.shape()) : x;
}

// A target need not have the 64-bit types that Python's numbers come in.
Value Call::converted(Value x, DType dtype) {
  if (x.op() == Op::Constant && x.rank() == 0)
    return x.graph().add_constant(Tensor::scalar(dtype, x.node().tensor.at(0)));
  return cast(x, dtype);
}

Value Call::factor(Key key, Value like, double otherwise) {
  if (is_complex(key)) fail("it is not supported for complex numbers");
  return has(key) ? converted(held(argument(key)), like.dtype()) : scalar_like(like, otherwise);
}

Complex Call::complex(Key key, DType dtype) {
  const Argument& given = required(key);
  if (!is_complex(key)) return {operand(key, dtype)};
  if (!is_tensor(key))
    return {converted(held(given.items[0]), dtype), converted(held(given.items[1]), dtype)};
  return complex_parts(cast(held(given), dtype));
}

// Scalars, and after them Python's numbers, count only if they are of a higher category.
DType Call::promoted(std::initializer_list<Key> keys) {
  std::array<std::optional<DType>, 3> by_priority;
  for (const Key key : keys) {
    const Value x = operand(key);
    const DType dtype = !is_tensor(key) && is_float(x.dtype()) ? DType::F32 : x.dtype();
    std::optional<DType>& same = by_priority[!is_tensor(key) ? 2 : x.rank() == 0 ? 1 : 0];
    same = common_dtype(same.value_or(dtype), dtype);
  }
  DType result = DType::Bool;
  for (const std::optional<DType>& dtype : by_priority) {
    if (dtype && category_of(*dtype) > category_of(result)) result = *dtype;
  }
  return result;
}

Dim Call::size(const Argument& argument) {
  if (argument.kind == Kind::Symbolic)
    return scope_.symbols().as_dim(scope_.definition().number(argument.text).formula);
  if (argument.kind == Kind::Tensor) {
    return keep_checked(graph(),
                        known().run_time_dims().read(node_.name, tensor(argument),
                                                     {-kMaxOpenSize, kMaxOpenSize}, kTypicalSize));
  }
  const auto* integer = std::get_if<int64_t>(&argument.number);
  if (integer == nullptr || (argument.kind != Kind::Number && argument.kind != Kind::Bool))
    fail("it needs an integer");
  return *integer;
}

Dim Call::condition(Key key) {
  const Argument& given = required(key);
  if (given.kind == Kind::Tensor) return as_condition(cast(tensor(given), DType::Bool));
  if (given.kind != Kind::Symbolic) return size(given);
  return scope_.symbols().as_condition(scope_.definition().number(given.text).formula);
}

Shape Call::sizes(Key key) {
  Shape shape;
  for (const Argument& item : as_list(argument(key))) shape.push_back(size(item));
  return shape;
}

Ints Call::per_axis(Key key, size_t count, int64_t otherwise) {
  Ints values = integers(key);
  if (values.size() <= 1) values.assign(count, values.empty() ? otherwise : int64_t{values[0]});
  require_count(key.name, values.size(), count);
  return values;
}

double Call::real(Key key, double otherwise) {
  return has(key) ? as_real(argument(key)) : otherwise;
}

std::vector<double> Call::reals(Key key) {
  std::vector<double> numbers;
  for (const Argument& item : as_list(argument(key))) numbers.push_back(as_real(item));
  return numbers;
}

std::string Call::text(Key key, const std::string& otherwise) {
  if (!has(key)) return otherwise;
  if (argument(key).kind != Kind::Text) fail("it needs a text");
  return argument(key).text;
}

int64_t Call::axis(Key key, Value x, int64_t otherwise) {
  return resolve_axis(integer(key, otherwise), std::max<int64_t>(x.rank(), 1));
}

Ints Call::axes(Key key, Value x) {
  const Ints given = integers(key);
  return given.empty() || x.rank() == 0 ? axes_from(0, x.rank()) : resolve_axes(given, x.rank());
}

bool Call::wants(size_t result) const {
  return result < node_.results.size() && node_.results[result].kind != Kind::None;
}

const TensorDef& Call::declared_result(size_t result) const {
  if (!wants(result)) fail("the program does not declare its result {}", result);
  return scope_.definition().tensor(node_.results[result].text);
}

Shape Call::result_shape(size_t result) const {
  return scope_.symbols().as_shape(declared_result(result).sizes);
}

DType Call::math_dtype() const {
  return result_dtype() == DType::Bool ? DType::I32 : arithmetic_dtype(result_dtype());
}

Value Call::self() {
  return converted(result_dtype() == DType::Bool ? operand(0, DType::Bool) : operand(0),
                   math_dtype());
}

Call::Memory Call::memory(Key key) {
  const std::string& name = required(key).text;
  const Alias& alias = scope_.alias(name);
  return {in_memory_order(alias.base(), alias.declared_base()),
          scope_.symbols().as_dim(alias.declared_base().offset),
          scope_.symbols().as_dim(scope_.definition().tensor(name).offset),
          scope_.symbols().as_shape(scope_.definition().tensor(name).strides)};
}

std::vector<Value> Call::operands(Key key) {
  std::vector<Value> values;
  for (const Argument& item : as_list(argument(key))) values.push_back(held(item));
  return values;
}

std::vector<Value> Call::run(Key subgraph, const std::vector<Value>& arguments) {
  if (required(subgraph).kind != Kind::Graph) fail("it needs a graph");
  std::vector<Value> results = context_.run(scope_, *argument(subgraph).graph, arguments);
  graph().set_origin(node_.name);
  return results;
}

RandomStream Call::random_stream() {
  ++context_.random.node;
  return context_.random;
}

}  // namespace tenon::torch
