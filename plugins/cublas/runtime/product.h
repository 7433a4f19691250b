// One call's matrix product, as one session makes it.
#pragma once

#include <memory>

#include "runtime/api.h"
#include "tenon/sdk/library/calls.h"

namespace tenon::cublas {

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Status (*)(Handle)>;

// The library's matrices are column-major. It is therefore asked for the transposed result, with
// the weights as its A and `x` as its B.
class Product {
 public:
  // The GPU must be current, here and in `launch`.
  Product(const sdk::LibraryCall& call, const TenonLaunch& first_launch);

  void launch(const TenonLaunch& launch) const;

 private:
  void* address(const TenonLaunch& launch, std::string_view operand) const;
  void set_bias(const TenonLaunch& launch) const;
  Algorithm choose_algorithm() const;

  const sdk::LibraryCall& call_;
  LibraryHandle library_ = current_handle();
  Owned<MatmulHandle> matmul_;
  Owned<LayoutHandle> weights_;
  Owned<LayoutHandle> x_;
  Owned<LayoutHandle> result_;
  size_t workspace_bytes_;
  Algorithm algorithm_;
};

}  // namespace tenon::cublas
