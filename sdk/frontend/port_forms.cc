#include "tenon/sdk/frontend/port_forms.h"

#include <nlohmann/json.hpp>

#include "tenon/sdk/frontend/messages.h"
#include "tenon/sdk/frontend/number_formats.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {
namespace {

std::string item_name(const std::string& sequence, int64_t index) {
  return fmt::format("{}.{}", sequence, index);
}

std::string held_dtype(const std::string& dtype) {
  if (dtype == kString) return "int64";
  return find_number_format(dtype) != nullptr ? "uint8" : dtype;
}

std::optional<int64_t> take_count(wire::ImportRequest& request, const std::string& dim) {
  constexpr int64_t kMostItems = 1 << 14;
  const auto entry = request.dims.extract(dim);
  if (!entry) return std::nullopt;
  const auto [least, most] = entry.mapped();
  if (least != most || least < 0 || least > kMostItems)
    fail("the dim '{}' must be one number from 0 to {}", dim, kMostItems);
  return least;
}

int64_t count_items(wire::ImportRequest& request, const std::string& sequence) {
  if (const auto given = take_count(request, sequence + ".items")) return *given;
  const auto is_named = [&](const std::string& name) {
    return request.shapes.contains(name) || request.samples.contains(name) ||
           request.bound.contains(name);
  };
  int64_t count = 0;
  while (is_named(item_name(sequence, count))) ++count;
  if (count > 0) return count;
  fail("the input '{}' is a sequence; give its length with --dim {}", sequence,
       shell_word(sequence + ".items=N"));
}

}  // namespace

PortForms::PortForms(std::vector<PortDef> inputs, wire::ImportRequest& request) {
  for (PortDef& port : inputs) {
    Form& form = inputs_.emplace_back(Form{port.name, "tensor", {.key_dtype = port.key_dtype}});
    const std::string dtype = held_dtype(port.dtype);
    if (dtype != port.dtype) form.contents.dtype = port.dtype;
    if (port.is_optional && take_count(request, port.name + ".present") == 0) {
      form.form = "none";
    } else if (!port.key_dtype.empty()) {
      if (port.is_sequence)
        fail("the input '{}' is a sequence of maps, which no node takes", port.name);
      form.form = "map";
      const std::vector<DimDef> entries{{.name = port.name + ".entries"}};
      tensors_.push_back({port.name + ".keys", held_dtype(port.key_dtype), entries});
      tensors_.push_back({port.name + ".values", dtype, entries});
    } else if (port.is_sequence) {
      form.form = "items";
      form.count = count_items(request, port.name);
      // Items need not agree in an axis that has a name.
      for (size_t axis = 0; port.shape && axis < port.shape->size(); ++axis)
        (*port.shape)[axis].name.clear();
      for (int64_t i = 0; i < form.count; ++i)
        tensors_.push_back({item_name(port.name, i), dtype, port.shape});
    } else {
      tensors_.push_back({port.name, dtype, port.shape});
    }
  }
}

std::vector<std::tuple<std::string, Datum, Contents>> PortForms::inputs(
    const std::map<std::string, Value>& tensors) const {
  std::vector<std::tuple<std::string, Datum, Contents>> values;
  for (const Form& input : inputs_) {
    const NumberFormat* format = find_number_format(input.contents.dtype);
    const auto tensor = [&](const std::string& name) {
      return format != nullptr ? decode_numbers(*format, tensors.at(name)) : tensors.at(name);
    };
    List items;
    for (int64_t i = 0; i < input.count; ++i) items.push_back(tensor(item_name(input.name, i)));
    Datum value;
    if (input.form == "tensor") value = tensor(input.name);
    if (input.form == "items") value = items;
    if (input.form == "map")
      value = List{tensors.at(input.name + ".keys"), tensor(input.name + ".values")};
    values.emplace_back(input.name, value, input.contents);
  }
  return values;
}

void PortForms::add_output(Graph& graph, const std::string& name, const Datum& value,
                           const Contents& contents) {
  Form& form = outputs_.emplace_back(Form{name, "rows", contents});
  const NumberFormat* format = find_number_format(contents.dtype);
  const auto add = [&](const std::string& port, Value tensor) {
    graph.add_output(port, (format != nullptr ? encode_numbers(*format, tensor) : tensor).id());
  };
  const List* list = std::get_if<List>(&value);
  if (const Value* tensor = std::get_if<Value>(&value)) {
    form.form = contents.key_dtype.empty() ? "tensor" : "maps";
    add(name, *tensor);
  } else if (const Rows* rows = std::get_if<Rows>(&value)) {
    add(name, rows->tensor);
  } else if (list != nullptr && !contents.key_dtype.empty()) {
    form.form = "map";
    graph.add_output(name + ".keys", list->front().id());
    add(name + ".values", list->back());
  } else if (list != nullptr && !list->empty()) {
    form.form = "items";
    for (const Value& item : *list) add(item_name(name, form.count++), item);
  } else {
    if (list == nullptr) form.form = "none";
    graph.add_output(name, graph.add_constant(Tensor::of(DType::U8, {0}, {})).id());
  }
}

std::string PortForms::to_json(const std::vector<std::string>& texts) const {
  nlohmann::json json{{"texts", nlohmann::json::array()}};
  bool is_plain = true;
  for (const auto& [role, forms] :
       {std::pair("inputs", &inputs_), std::pair("outputs", &outputs_)}) {
    nlohmann::json& list = json[role] = nlohmann::json::array();
    for (const auto& [name, form, contents, count] : *forms) {
      is_plain &= form == "tensor" && contents.dtype.empty();
      if (contents.dtype == kString || contents.key_dtype == kString) json["texts"] = texts;
      list.push_back({{"name", name},
                      {"form", form},
                      {"dtype", contents.dtype},
                      {"count", count},
                      {"keys", contents.keys},
                      {"key_dtype", contents.key_dtype}});
    }
  }
  return is_plain ? "" : json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace tenon::frontend
