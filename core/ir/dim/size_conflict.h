// The error for two sizes that an operation needs to be equal.
#pragma once

#include "tenon/abi/error.h"
#include "tenon/ir/dim.h"

namespace tenon {

// An importer then has the run check that they are (sdk/frontend/sizes.h).
struct SizeConflict : Error {
  SizeConflict(const std::string& message, Dim first, Dim second)
      : Error(TENON_FAILED, message), first(std::move(first)), second(std::move(second)) {}

  Dim first;
  Dim second;
};

}  // namespace tenon
