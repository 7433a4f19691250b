// How large each of a program's dims can be.
#pragma once

#include <optional>
#include <vector>

#include "tenon/abi/artifact_format.h"

namespace tenon::runtime {

// A dim such as 10 - n or mod(n, 4) is not at its largest when its symbols are.
class DimMaxima {
 public:
  explicit DimMaxima(const artifact::ProgramT& program)
      : program_(program), known_(program.dims.size()) {}

  // Never less than a value that the dim takes within its symbols' ranges, nor than 0. It is the
  // greatest such value unless the search for that is too long. It is -1 for an open dim.
  int64_t operator[](uint32_t dim);

 private:
  const artifact::ProgramT& program_;
  std::vector<std::optional<int64_t>> known_;
};

}  // namespace tenon::runtime
