#include "runtime/product.h"

#include <bit>

namespace tenon::cublas {
namespace {

constexpr std::string_view kDescribing = "describe a product to cuBLASLt";
// What the library needs of its workspace, and what the cuda device promises of every buffer.
constexpr size_t kWorkspaceAlignment = 256;
constexpr uint32_t kBufferAlignment = 16;

template <typename Handle, typename... Parameters>
Owned<Handle> create(Status (*destroy)(Handle), Status (*make)(Handle*, Parameters...),
                     std::type_identity_t<Parameters>... arguments) {
  Handle handle = nullptr;
  check(make(&handle, arguments...), kDescribing);
  return {handle, destroy};
}

// The type of `value` must be the attribute's.
void set(auto setter, const auto& owner, auto attribute, auto value) {
  check(setter(owner.get(), attribute, static_cast<const void*>(&value), sizeof value),
        kDescribing);
}

DataType data_type_of(DType dtype) {
  switch (dtype) {
    case DType::F32: return DataType::R32F;
    case DType::F16: return DataType::R16F;
    case DType::BF16: return DataType::R16BF;
    default: fail("cuBLASLt is not given {}", info(dtype).name);
  }
}

int64_t batch_of(const sdk::LibraryCall::Operand& operand) {
  return operand.shape.size() == 3 ? operand.shape[0] : 1;
}

Owned<LayoutHandle> layout_of(const sdk::LibraryCall& call, std::string_view name) {
  const sdk::LibraryCall::Operand& operand = call.operand(name);
  const int64_t rows = operand.shape.at(operand.shape.size() - 2);
  const int64_t columns = operand.shape.back();
  auto layout = create(api().destroy_layout, api().create_layout, data_type_of(operand.dtype),
                       columns, rows, columns);
  if (const int64_t batch = batch_of(call.operand("result")); batch > 1) {
    set(api().set_layout, layout, LayoutAttribute::BatchCount, static_cast<int32_t>(batch));
    set(api().set_layout, layout, LayoutAttribute::StridedBatchOffset,
        batch_of(operand) > 1 ? rows * columns : 0);
  }
  return layout;
}

Epilogue epilogue_of(const sdk::LibraryCall& call) {
  if (call.has("gelu")) return call.has("bias") ? Epilogue::GeluBias : Epilogue::Gelu;
  return call.has("bias") ? Epilogue::Bias : Epilogue::Default;
}

}  // namespace

Product::Product(const sdk::LibraryCall& call, const TenonLaunch& first_launch)
    : call_(call),
      matmul_(create(api().destroy_matmul, api().create_matmul,
                     call.has("tf32") ? ComputeType::F32FastTf32 : ComputeType::F32,
                     DataType::R32F)),
      weights_(layout_of(call, "weights")),
      x_(layout_of(call, "x")),
      result_(layout_of(call, "result")),
      workspace_bytes_(std::max<size_t>(call.operand("workspace").size(), kWorkspaceAlignment) -
                       kWorkspaceAlignment) {
  const auto operation = [&](const char* flag) {
    return call.has(flag) ? Operation::T : Operation::N;
  };
  set(api().set_matmul, matmul_, MatmulAttribute::Transa, operation("weights_transposed"));
  set(api().set_matmul, matmul_, MatmulAttribute::Transb, operation("x_transposed"));
  set(api().set_matmul, matmul_, MatmulAttribute::Epilogue, epilogue_of(call));
  // The choice depends on how that is aligned.
  set_bias(first_launch);
  algorithm_ = choose_algorithm();
}

void* Product::address(const TenonLaunch& launch, std::string_view operand) const {
  return sdk::address_of(launch, call_.position(operand));
}

void Product::set_bias(const TenonLaunch& launch) const {
  if (!call_.has("bias")) return;
  set(api().set_matmul, matmul_, MatmulAttribute::BiasPointer, address(launch, "bias"));
}

// The other ways of splitting a sum round its parts to the result's type.
Algorithm Product::choose_algorithm() const {
  using enum PreferenceAttribute;
  const auto preference = create(api().destroy_preference, api().create_preference);
  set(api().set_preference, preference, MaxWorkspaceBytes, uint64_t{workspace_bytes_});
  set(api().set_preference, preference, ReductionSchemeMask, ReductionScheme::ComputeType);
  for (const auto operand :
       {MinAlignmentABytes, MinAlignmentBBytes, MinAlignmentCBytes, MinAlignmentDBytes}) {
    set(api().set_preference, preference, operand, kBufferAlignment);
  }
  HeuristicResult best;
  int found = 0;
  const Status status =
      api().get_heuristic(library_, matmul_.get(), weights_.get(), x_.get(), result_.get(),
                          result_.get(), preference.get(), 1, &best, &found);
  if (status != Status::Success || found == 0) {
    fail("cuBLASLt has no kernel for a product of {} on this GPU ({}); compile without cublas",
         info(call_.operand("result").dtype).numpy_name, api().status_string(status));
  }
  return best.algo;
}

void Product::launch(const TenonLaunch& launch) const {
  const bool adds = call_.has("residual");
  const float alpha = 1;
  const float beta = adds ? 1 : 0;
  const auto start = std::bit_cast<uintptr_t>(address(launch, "workspace"));
  const uintptr_t aligned = (start + kWorkspaceAlignment - 1) & ~(kWorkspaceAlignment - 1);
  set_bias(launch);
  check(api().matmul(library_, matmul_.get(), &alpha, address(launch, "weights"), weights_.get(),
                     address(launch, "x"), x_.get(), &beta,
                     address(launch, adds ? "residual" : "result"), result_.get(),
                     address(launch, "result"), result_.get(), &algorithm_,
                     std::bit_cast<void*>(aligned), workspace_bytes_,
                     static_cast<StreamHandle>(launch.native_queue)),
        "multiply with cuBLASLt");
}

}  // namespace tenon::cublas
