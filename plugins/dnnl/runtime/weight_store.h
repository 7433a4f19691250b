// Constant weights in the layouts that primitives want.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/primitives.h"

namespace tenon::onednn {

struct ConvertedWeights {
  explicit ConvertedWeights(const Descriptor& layout) : memory(layout, cpu_engine()) {}

  dnnl::memory memory;
  // The first run that needs the weights fills `memory`.
  std::once_flag is_filled;
};

// Primitives for other sizes or numbers of threads share a call's weights if they want the same
// layout. A copy lives as long as a step uses it. Threads may share one store.
class WeightStore {
 public:
  std::shared_ptr<ConvertedWeights> find_or_add(size_t call, const Descriptor& layout) {
    const std::scoped_lock lock(mutex_);
    std::vector<std::weak_ptr<ConvertedWeights>>& copies = copies_by_call_[call];
    std::erase_if(copies, [](const auto& copy) { return copy.expired(); });
    for (const auto& copy : copies) {
      std::shared_ptr<ConvertedWeights> weights = copy.lock();
      if (weights && weights->memory.get_desc() == layout) return weights;
    }
    auto added = std::make_shared<ConvertedWeights>(layout);
    copies.push_back(added);
    return added;
  }

 private:
  std::mutex mutex_;
  std::map<size_t, std::vector<std::weak_ptr<ConvertedWeights>>> copies_by_call_;
};

}  // namespace tenon::onednn
