// A program's inputs and outputs are tensors of the IR's types. Any other value of a model has a
// form in such tensors:
//
//   a number of a NumberFormat   its code, as U8
//   a string                     its position among the model's `texts`, as I64
//   "items": a sequence          the tensors NAME.0, NAME.1 and so on
//   "rows": a sequence           one tensor, whose first axis runs over the items
//   "none": an empty optional    no input, or an empty output
//   "map"                        the vectors NAME.keys and NAME.values
//   "maps": a sequence of maps   a matrix, with a column for each of the `keys`
//
// The artifact keeps the forms as JSON, with every port in the model's order:
//   {"texts": [text...], "inputs", "outputs": [{"name", "form": "tensor" or one of the above,
//                                               "dtype", "count", "keys", "key_dtype"}]}
#pragma once

#include "tenon/ir/wire.h"
#include "tenon/sdk/frontend/data.h"
#include "tenon/sdk/frontend/ports.h"

namespace tenon::frontend {

inline constexpr std::string_view kString = "string";

// What a tensor of a graph stands for, where its type does not tell.
struct Contents {
  // The name of a NumberFormat, or kString; else empty.
  std::string dtype;
  // For "map" and "maps".
  std::string key_dtype;
  Ints keys;
};

class PortForms {
 public:
  // The request gives an input's number of items as the dim NAME.items, or by naming each item. The
  // dim NAME.present is 0 for an optional that is empty. Those dims are taken out of it.
  PortForms(std::vector<PortDef> inputs, wire::ImportRequest& request);

  // The tensors that the program takes.
  const std::vector<PortDef>& tensors() const { return tensors_; }
  // The model's inputs by name, from the values of those tensors.
  std::vector<std::tuple<std::string, Datum, Contents>> inputs(
      const std::map<std::string, Value>& tensors) const;

  void add_output(Graph& graph, const std::string& name, const Datum& value,
                  const Contents& contents);
  // Empty if every port is a plain tensor.
  std::string to_json(const std::vector<std::string>& texts) const;

 private:
  struct Form {
    std::string name;
    std::string_view form;
    Contents contents;
    int64_t count = 0;
  };

  std::vector<PortDef> tensors_;
  std::vector<Form> inputs_;
  std::vector<Form> outputs_;
};

}  // namespace tenon::frontend
