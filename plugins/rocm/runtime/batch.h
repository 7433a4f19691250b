// The launches between two copies or waits: usually those of a whole run.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "runtime/device.h"
#include "tenon/sdk/recurring_batches.h"

namespace tenon::rocm {

// HIP does not promise that a graph which is destroyed while it runs will finish.
struct ReleaseWhenIdle {
  const Device* device = nullptr;
  StreamHandle stream = nullptr;
  void operator()(GraphExecHandle graph) const;
};
using Executable = std::unique_ptr<hipGraphExec, ReleaseWhenIdle>;

class Batch {
 public:
  // A launch's arguments are added before it, and must need no padding.
  void add_argument(auto argument) {
    const auto bytes = std::as_bytes(std::span(&argument, 1));
    arguments_.insert(arguments_.end(), bytes.begin(), bytes.end());
  }
  void add_launch(FunctionHandle function, std::array<int64_t, 3> grid, unsigned threads) {
    launches_.push_back({function, grid, threads, arguments_.size()});
  }
  // Keeps the memory.
  void clear();

  // They must not outlive the stream.
  using Graphs = sdk::RecurringBatches<Batch, Executable>;
  // As one HIP graph, if it recurs.
  void submit(const Device& device, StreamHandle stream, Graphs& graphs);

  bool operator==(const Batch&) const = default;

 private:
  struct Launch {
    FunctionHandle function = nullptr;
    std::array<int64_t, 3> grid{};
    unsigned threads = 0;
    size_t arguments_end = 0;

    bool operator==(const Launch&) const = default;
  };

  // Stops at the first failure.
  Status launch_each(const Device& device, StreamHandle stream);
  GraphExecHandle instantiate(const Device& device);

  std::vector<Launch> launches_;
  std::vector<std::byte> arguments_;
};

}  // namespace tenon::rocm
