#include "call.h"

#include <algorithm>
#include <bit>

#include "tenon/ir/ops.h"
#include "tenon/ir/type_rules.h"
#include "tenon/sdk/frontend/messages.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::onnx {

namespace {

constexpr int64_t kMaxListLength = 1 << 14;
constexpr int64_t kLargestCount = 1 << 24;

// The length of such a list is a rank.
void require_fixed_length(Value list) { element_count(list.shape()).constant(); }

}  // namespace

int64_t checked_count(std::string_view what, int64_t count, int64_t least) {
  if (count < least || count > kLargestCount) {
    fail("'{}' must be at least {} and at most {}, not {}", what, least, kLargestCount, count);
  }
  return count;
}

bool Call::wants_output(size_t index) const {
  return index < node_.outputs.size() && !node_.outputs[index].empty();
}

bool Call::has_elements(size_t index) {
  return has_input(index) && element_count(input(index).shape()) != 0;
}

Value Call::input(size_t index) {
  if (!has_input(index)) fail("input {} is missing", index);
  read_inputs_.insert(index);
  return *inputs_[index];
}

Value Call::float_input(size_t index) {
  const Value value = input(index);
  if (!is_float(value.dtype())) {
    fail("'{}' must hold floats, not {}", node_.inputs[index], info(value.dtype()).numpy_name);
  }
  return value;
}

Value Call::scalar_input(size_t index) {
  const Value value = input(index);
  if (element_count(value.shape()) != 1) {
    const Dim& size = *std::ranges::find_if(value.shape(), [](const Dim& dim) { return dim != 1; });
    throw SizeConflict(
        fmt::format("'{}' must be a scalar, not {}", node_.inputs[index], to_string(value.type())),
        1, size);
  }
  return reshape(value, {});
}

std::vector<Value> Call::inputs() {
  std::vector<Value> values{input(0)};
  while (values.size() < inputs_.size()) values.push_back(input(values.size()));
  return values;
}

std::vector<Value> Call::broadcast_inputs(std::optional<size_t> count) {
  std::vector<Value> values{input(0)};
  while (values.size() < count.value_or(inputs_.size())) values.push_back(input(values.size()));
  // Before opset 7, the second operand may say where its axes start.
  if (opset_ < 7 && count == 2 && has("axis")) {
    const int64_t rank = values[0].rank();
    values[1] = align_to_axis(values[1], resolve_axis(integer("axis"), rank), rank);
  }
  return sizes_.stretch_together(std::move(values));
}

Contents Call::contents(size_t index) {
  read_contents_.insert(index);
  return index < contents_.size() ? contents_[index] : Contents();
}

Contents Call::output_contents(size_t index) const {
  return outputs_.contains(index) ? outputs_.at(index) : Contents();
}

RandomStream Call::random_stream() {
  const RandomStream first{.node = std::ssize(context_.streams)};
  const auto [entry, is_first] = context_.streams.try_emplace(&node_, first);
  RandomStream& stream = entry->second;
  if (!is_first) ++stream.copy;
  if (has("seed")) {
    const bool is_whole = std::holds_alternative<int64_t>(node_.attributes.at("seed"));
    stream.seed = is_whole ? static_cast<uint32_t>(integer("seed"))
                           : std::bit_cast<uint32_t>(static_cast<float>(real("seed")));
  }
  return stream;
}

std::string Call::demand(size_t index) const {
  if (element_count(inputs_[index]->shape()).bounds().max > kMaxListLength) {
    fail("'{}' is too long for a list of sizes or axes", node_.inputs[index]);
  }
  return fmt::format("the value of '{}' is needed while compiling", node_.inputs[index]);
}

Shape Call::known_dims(size_t index) {
  const Value value = input(index);
  require_fixed_length(value);
  Shape dims = within(demand(index), [&] { return known_.elements(value); });
  for (Dim& dim : dims) dim = sizes_.canonical(dim);
  return dims;
}

Ints Call::input_ints(size_t index) { return to_ints(known_dims(index)); }

int64_t Call::input_int(size_t index) {
  scalar_input(index);
  return input_ints(index)[0];
}

bool Call::has_range(size_t index) const {
  return known_.run_time_dims().has_range(node_.inputs[index]);
}

Shape Call::input_dims(size_t index, int64_t least) {
  const Value value = input(index);
  if (known_.find_elements(value) || (!has_range(index) && known_.is_cheap_to_demand(value)))
    return known_dims(index);
  const int64_t most = has_range(index) ? kMaxTensorBytes : kMaxOpenSize;
  return read_at_run_time(index, value, {least, most}, false);
}

bool Call::is_read_by_the_run(size_t index, int64_t position) {
  const Value value = input(index);
  return (has_range(index) || !known_.is_cheap_to_demand(value)) &&
         !known_.find_elements(known_.element_of(value, position));
}

Shape Call::input_dims_within(size_t index, Interval reach) {
  const Value value = input(index);
  if (!known_.is_cheap_to_demand(value) && is_signed(value.dtype()))
    return read_at_run_time(index, value, reach, true);
  Shape dims = known_dims(index);
  for (Dim& dim : dims) {
    if (dim.is_constant()) dim = std::clamp(dim.constant(), reach.min, reach.max);
  }
  return dims;
}

Shape Call::read_at_run_time(size_t index, Value value, Interval possible, bool clamps) {
  // Of each of many sizes, so that their product is that of a tensor.
  constexpr int64_t kTypicalOfMany = 8;
  require_fixed_length(value);
  if (!is_shape_sized(value.type())) return known_dims(index);
  known_.wish_for(value);
  const int64_t count = element_count(value.shape()).constant();
  int64_t typical = count > 3 ? kTypicalOfMany : kTypicalSize;
  if (possible.max < kMaxOpenSize) typical = 0;
  Shape dims;
  for (int64_t i = 0; i < count; ++i) {
    Value number = known_.element_of(value, i);
    if (const std::optional<Elements> known = known_.find_elements(number)) {
      const Dim dim = sizes_.canonical(known->front());
      dims.push_back(clamps && dim.is_constant()
                         ? std::clamp(dim.constant(), possible.min, possible.max)
                         : dim);
      continue;
    }
    number = cast(number, DType::I64);
    if (clamps) {
      number = operation(Op::Max, {number, scalar_like(number, possible.min)});
      number = operation(Op::Min, {number, scalar_like(number, possible.max)});
    }
    dims.push_back(sizes_.canonical(
        known_.run_time_dims().read(node_.inputs[index], number, possible, typical)));
  }
  return dims;
}

Dim Call::input_dim(size_t index) {
  scalar_input(index);
  return input_dims(index)[0];
}

Dim Call::input_dim_within(size_t index, Interval reach) {
  scalar_input(index);
  return input_dims_within(index, reach)[0];
}

std::vector<double> Call::input_reals(size_t index) {
  const Value value = cast(input(index), DType::F64);
  const Tensor tensor = within(demand(index), [&] { return known_.tensor(value); });
  return {tensor.elements<double>().begin(), tensor.elements<double>().end()};
}

template <typename T>
const T& Call::attribute(std::string_view name, std::string_view kind) {
  const auto found = node_.attributes.find(name);
  if (found == node_.attributes.end()) fail("the attribute '{}' is missing", name);
  read_attributes_.emplace(name);
  if (const T* value = std::get_if<T>(&found->second)) return *value;
  fail("the attribute '{}' must be {}", name, kind);
}

template <typename T>
T Call::attribute(std::string_view name, std::optional<T> otherwise, std::string_view kind) {
  return otherwise && !has(name) ? *otherwise : attribute<T>(name, kind);
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> otherwise) {
  return attribute(name, otherwise, "an integer");
}

int64_t Call::count(std::string_view name, std::optional<int64_t> otherwise) {
  return checked_count(name, integer(name, otherwise));
}

double Call::real(std::string_view name, std::optional<double> otherwise) {
  return attribute(name, otherwise, "a float");
}

Ints Call::ints(std::string_view name, std::optional<Ints> otherwise) {
  return attribute(name, std::move(otherwise), "a list of integers");
}

std::vector<double> Call::reals(std::string_view name) {
  return attribute<std::vector<double>>(name, "a list of floats");
}

std::string Call::text(std::string_view name) { return attribute<std::string>(name, "a string"); }

std::vector<std::string> Call::texts(std::string_view name) {
  return attribute<std::vector<std::string>>(name, "a list of strings");
}

std::string Call::choice(std::string_view name, std::initializer_list<std::string_view> supported) {
  std::string value = has(name) ? text(name) : std::string(*supported.begin());
  if (std::ranges::find(supported, value) == supported.end()) {
    fail("{}='{}' is not supported, only {}", name, value,
         list_names({supported.begin(), supported.end()}));
  }
  return value;
}

const LazyTensor& Call::stored(std::string_view name) {
  return attribute<LazyTensor>(name, "a tensor");
}

Tensor Call::tensor(std::string_view name) {
  return within(fmt::format("the attribute '{}'", name), stored(name).read);
}

Ints Call::text_positions(std::string_view name) {
  Ints positions;
  for (const std::string& each : texts(name))
    positions.push_back(context_.model.texts.position(each));
  return positions;
}

int64_t Call::text_position(std::string_view name) {
  return context_.model.texts.position(has(name) ? text(name) : std::string(kUnusedText));
}

const GraphDef& Call::subgraph(std::string_view name) {
  return *attribute<std::shared_ptr<const GraphDef>>(name, "a graph");
}

std::optional<Ints> Call::fixed_list(std::string_view name, size_t index, int64_t since) {
  if (opset_ < since) return has(name) ? std::optional(ints(name)) : std::nullopt;
  return has_input(index) ? std::optional(input_ints(index)) : std::nullopt;
}

std::optional<Shape> Call::list(std::string_view name, size_t index, int64_t since) {
  if (opset_ < since) return has(name) ? std::optional(to_dims(ints(name))) : std::nullopt;
  return has_input(index) ? std::optional(input_dims(index)) : std::nullopt;
}

void Call::refuse_unread() const {
  for (const auto& [name, value] : node_.attributes) {
    if (!read_attributes_.contains(name)) {
      fail("the attribute '{}' is not supported at opset {}", name, opset_);
    }
  }
  for (size_t index = 0; index < inputs_.size(); ++index) {
    if (has_input(index) && !read_inputs_.contains(index)) {
      fail("input {} ('{}') is not supported at opset {}", index, node_.inputs[index], opset_);
    }
  }
  for (size_t index = 0; index < contents_.size(); ++index) {
    const Contents& given = contents_[index];
    if (read_contents_.contains(index) || (given.dtype != kString && given.key_dtype.empty()))
      continue;
    fail("'{}' holds {}, which are not supported here; they can be moved, compared and looked up",
         node_.inputs[index], given.key_dtype.empty() ? "strings" : "maps");
  }
}

}  // namespace tenon::onnx
