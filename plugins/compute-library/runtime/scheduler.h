// Runs the library's kernels on Tenon's threads, so that it starts none of its own.
#pragma once

#include "tenon/abi/execution.h"

namespace tenon::compute_library {

// While it lives, what this thread configures or runs in the library uses `pool`. A function must
// run with the number of threads that it was configured with.
class PoolLoan {
 public:
  explicit PoolLoan(const TenonThreadPool& pool);
  PoolLoan(const PoolLoan&) = delete;
  PoolLoan& operator=(const PoolLoan&) = delete;
  ~PoolLoan();
};

}  // namespace tenon::compute_library
