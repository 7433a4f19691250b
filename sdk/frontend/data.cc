#include "tenon/sdk/frontend/data.h"

#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {

Value as_tensor(const Datum& datum) {
  if (const Value* tensor = std::get_if<Value>(&datum)) return *tensor;
  fail("it is {}, where only a tensor is supported",
       std::holds_alternative<std::monostate>(datum) ? "an empty optional" : "a sequence");
}

Value as_rows(const Datum& sequence) {
  if (const Rows* rows = std::get_if<Rows>(&sequence)) return rows->tensor;
  const List* list = std::get_if<List>(&sequence);
  if (list == nullptr || list->empty()) fail("it needs a sequence that is not empty");
  List rows;
  for (const Value& item : *list) {
    if (item.type() != list->front().type()) {
      fail("this sequence's items must have one shape, but it holds {} and {}",
           to_string(list->front().type()), to_string(item.type()));
    }
    rows.push_back(unsqueeze(item, {0}));
  }
  return concat(rows, 0);
}

}  // namespace tenon::frontend
