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

// A run of statements without a loop, a branch or a barrier. Those that are merged away become
// empty.
using Run = std::vector<std::optional<Statement>>;

// Each buffer that `Access` statements reach.
template <typename Access>
std::set<loop::BufferId> reached(const Run& run) {
  std::set<loop::BufferId> buffers;
  for (const auto& statement : run) {
    if (const auto* access = statement ? std::get_if<Access>(&*statement) : nullptr) {
      buffers.insert(access->buffer);
    }
  }
  return buffers;
}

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

void flush(const loop::Kernel& kernel, Run run, Block& block) {
  const auto loaded = reached<Load>(run);
  const auto stored = reached<Store>(run);
  std::set<loop::BufferId> buffers;
  for (loop::BufferId id = 0; id < kernel.buffers.size(); ++id) {
    const loop::Buffer& buffer = kernel.buffers[id];
    const bool has_vectors = size_of(buffer.dtype) == 4 || is_short_float(buffer.dtype);
    if (buffer.scope != loop::Scope::Register && has_vectors &&
        loaded.contains(id) != stored.contains(id)) {
      buffers.insert(id);
    }
  }
  for (const int64_t width : {4, 2}) {
    merge<Load>(run, buffers, width);
    merge<Store>(run, buffers, width);
  }
  for (auto& statement : run) {
    if (statement) block.push_back(std::move(*statement));
  }
}

void vectorize(const loop::Kernel& kernel, Block& block) {
  Run run;
  for (Statement& statement : std::exchange(block, {})) {
    if (auto* loop = std::get_if<loop::For>(&statement)) {
      vectorize(kernel, loop->body);
    } else if (auto* branch = std::get_if<loop::If>(&statement)) {
      vectorize(kernel, branch->then);
      vectorize(kernel, branch->otherwise);
    } else if (!std::holds_alternative<loop::Barrier>(statement)) {
      run.emplace_back(std::move(statement));
      continue;
    }
    flush(kernel, std::exchange(run, {}), block);
    block.push_back(std::move(statement));
  }
  flush(kernel, std::move(run), block);
}

}  // namespace

void vectorize(loop::Kernel& kernel) { vectorize(kernel, kernel.body); }

}  // namespace tenon::sdk::gpu
