// For a queue that replays a recurring batch of launches as one of its driver's graphs.
#pragma once

#include <algorithm>
#include <vector>

namespace tenon::sdk {

// Making a graph costs more than submitting its steps, so only a batch that has been seen lately
// gets one. A Graph is empty by default, and releases what it holds when it is assigned to.
template <typename Batch, typename Graph>
class RecurringBatches {
 public:
  // Where the batch's graph is kept, which is empty until the caller makes it; or null if the batch
  // is new. It may release the graph that was used least recently.
  Graph* recall(const Batch& batch) {
    constexpr size_t kMostEntries = 64;
    auto found = std::ranges::find(entries_, batch, &Entry::batch);
    const bool recurs = found != entries_.end();
    if (!recurs) {
      if (entries_.size() < kMostEntries) entries_.emplace_back();
      found = entries_.end() - 1;
      found->graph = Graph();
      found->batch = batch;
    }
    std::rotate(entries_.begin(), found, found + 1);
    return recurs ? &entries_.front().graph : nullptr;
  }

  void clear() { entries_.clear(); }

 private:
  struct Entry {
    Batch batch;
    Graph graph;
  };

  // The most recently used come first.
  std::vector<Entry> entries_;
};

}  // namespace tenon::sdk
