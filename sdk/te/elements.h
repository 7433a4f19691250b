// An expression as the loop IR that computes it.
#pragma once

#include "tenon/ir/kernel_builder.h"
#include "tenon/ir/te/stage.h"

namespace tenon::te {

// Where an element of a tensor is in memory.
struct Address {
  loop::BufferId buffer = 0;
  Dim position;
};
using AddressOf = std::function<Address(const Tensor&, const Index&)>;

// Where the predicate is false, nothing is read and any value will do.
loop::Value write_element(loop::Builder& builder, const ScheduleState& schedule, const Expr& expr,
                          const Bindings& axes, loop::Predicate predicate,
                          const AddressOf& address_of);

}  // namespace tenon::te
