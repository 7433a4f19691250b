// The runtime half's hook.
#include "tenon/sdk/library/loader.h"

#include "runtime/product.h"

namespace tenon::cublas {
namespace {

// No weights are repacked, so a session may keep its products for several sets of sizes.
struct Shared {
  Shared() { api(); }
};

struct Model {
  Model(const std::vector<sdk::LibraryCall>& all, Shared& /*library*/) : calls(all) {
    for (const sdk::LibraryCall& call : calls) {
      if (call.function != "matmul") unavailable("this plugin lacks {}; upgrade it", call.function);
    }
  }

  const std::vector<sdk::LibraryCall>& calls;
};

// Its products hold no memory of the device, so their work may be replayed after they are gone.
class Session {
 public:
  explicit Session(const Model& model) : model_(model), products_(model.calls.size()) {}

  void launch(const TenonLaunch& step) {
    std::optional<Product>& product = products_[step.entry];
    if (!product) product.emplace(model_.calls[step.entry], step);
    product->launch(step);
  }

 private:
  const Model& model_;
  // Made at their first launch, when the GPU is current.
  std::vector<std::optional<Product>> products_;
};

constexpr TenonLoaderApi kLoader = [] {
  TenonLoaderApi table = sdk::LibraryLoader<Model, Session, Shared>::kLoader;
  table.is_replayable = 1;
  return table;
}();

}  // namespace
}  // namespace tenon::cublas

TENON_HOOK(cublas_load) { return tenon::abi::Value::pointer(&tenon::cublas::kLoader); }
