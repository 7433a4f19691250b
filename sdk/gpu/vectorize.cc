#include "tenon/sdk/gpu/vectorize.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace tenon::sdk::gpu {
namespace {

using loop::Block;
using loop::Load;
using loop::Statement;
using loop::Store;

// Statements of which only the first may be a loop, a branch or a barrier, and which do not both
// load and store one buffer in memory. Those that are merged away become empty.
using Run = std::vector<std::optional<Statement>>;

// A load moves up to the first of its vector, and a store down to the last.
template <typename Access>
void replace(Run& run, const std::vector<size_t>& members) {
  const Access first = std::get<Access>(*run[members.front()]);
  std::vector<loop::Value> values;
  for (const size_t member : members) {
    const auto& access = std::get<Access>(*run[member]);
    if constexpr (std::is_same_v<Access, Load>) {
      values.push_back(access.result);
    } else {
      values.push_back(access.value);
    }
    run[member].reset();
  }
  if constexpr (std::is_same_v<Access, Load>) {
    run[std::ranges::min(members)] =
        loop::VectorLoad{values, first.buffer, first.index, first.predicate};
  } else {
    run[std::ranges::max(members)] =
        loop::VectorStore{first.buffer, first.index, values, first.predicate};
  }
}

template <typename Access>
void merge(Run& run, const std::set<loop::BufferId>& buffers, int64_t width) {
  // By buffer and predicate, then by the vector's index, then by lane: the place in the run.
  using Vectors = std::map<Dim, std::map<int64_t, size_t>, DimOrder>;
  std::map<std::pair<loop::BufferId, std::optional<loop::Value>>, Vectors> found;
  for (size_t i = 0; i < run.size(); ++i) {
    const auto* access = run[i] ? std::get_if<Access>(&*run[i]) : nullptr;
    if (access == nullptr || !buffers.contains(access->buffer)) continue;
    const Dim lane = mod(access->index, width);
    if (!lane.is_constant()) continue;
    auto& lanes = found[{access->buffer, access->predicate}][access->index - lane];
    lanes.emplace(lane.constant(), i);
    if (std::ssize(lanes) < width) continue;
    std::vector<size_t> members;
    for (const auto& [position, member] : std::exchange(lanes, {})) members.push_back(member);
    replace<Access>(run, members);
  }
}

class Vectorizer {
 public:
  Vectorizer(const loop::Kernel& kernel, int64_t most_elements)
      : kernel_(kernel), most_elements_(most_elements) {}

  void vectorize(Block& block) {
    for (Statement& statement : std::exchange(block, {})) {
      if (ends_run(statement)) flush(block);
      if (auto* loop = std::get_if<loop::For>(&statement)) {
        vectorize(loop->body);
      } else if (auto* branch = std::get_if<loop::If>(&statement)) {
        vectorize(branch->then);
        vectorize(branch->otherwise);
      }
      if (const auto* load = std::get_if<Load>(&statement)) loaded_.insert(load->buffer);
      if (const auto* store = std::get_if<Store>(&statement)) stored_.insert(store->buffer);
      run_.emplace_back(std::move(statement));
    }
    flush(block);
  }

 private:
  bool has_scope(loop::BufferId buffer, loop::Scope scope) const {
    return kernel_.buffers[buffer].scope == scope;
  }

  bool ends_run(const Statement& statement) const {
    const auto follows = [&](const std::set<loop::BufferId>& others, loop::BufferId buffer) {
      return others.contains(buffer) && !has_scope(buffer, loop::Scope::Register);
    };
    if (const auto* load = std::get_if<Load>(&statement)) return follows(stored_, load->buffer);
    if (const auto* store = std::get_if<Store>(&statement)) return follows(loaded_, store->buffer);
    if (const auto* intrinsic = std::get_if<loop::Intrinsic>(&statement)) {
      return !intrinsic->places.empty() || intrinsic->results.empty();
    }
    return std::holds_alternative<loop::For>(statement) ||
           std::holds_alternative<loop::If>(statement) ||
           std::holds_alternative<loop::Barrier>(statement);
  }

  bool writes_output(const Statement& statement) const {
    if (const auto* store = std::get_if<Store>(&statement)) {
      return has_scope(store->buffer, loop::Scope::Output);
    }
    const auto* store = std::get_if<loop::VectorStore>(&statement);
    return store != nullptr && has_scope(store->buffer, loop::Scope::Output);
  }

  void flush(Block& block) {
    loaded_.merge(stored_);
    for (int64_t width = most_elements_; width > 1; width /= 2) {
      std::set<loop::BufferId> buffers;
      for (const loop::BufferId id : loaded_) {
        const DType dtype = kernel_.buffers[id].dtype;
        const bool has_vectors = (size_of(dtype) == 4 && width <= 4) || is_short_float(dtype);
        if (has_vectors && !has_scope(id, loop::Scope::Register)) buffers.insert(id);
      }
      merge<Load>(run_, buffers, width);
      merge<Store>(run_, buffers, width);
    }
    // A compiler that cannot tell the parameters apart starts no load before an earlier store.
    Block stores;
    for (auto& statement : std::exchange(run_, {})) {
      if (statement) (writes_output(*statement) ? stores : block).push_back(std::move(*statement));
    }
    std::ranges::move(stores, std::back_inserter(block));
    loaded_.clear();
    stored_.clear();
  }

  const loop::Kernel& kernel_;
  int64_t most_elements_;
  Run run_;
  std::set<loop::BufferId> loaded_;
  std::set<loop::BufferId> stored_;
};

}  // namespace

void vectorize(loop::Kernel& kernel, int64_t most_elements) {
  Vectorizer(kernel, most_elements).vectorize(kernel.body);
}

}  // namespace tenon::sdk::gpu
