// The copies and launches between two waits: usually those of a whole run.
#pragma once

#include <array>
#include <variant>
#include <vector>

#include "runtime/device.h"
#include "tenon/sdk/recurring_batches.h"

namespace tenon::cuda {

class Batch {
 public:
  struct Launch {
    FunctionHandle function = nullptr;
    std::array<unsigned, 3> grid{};
    unsigned threads = 0;
    unsigned shared_bytes = 0;
    bool may_start_early = false;
    // Its pointers come before its dims.
    size_t pointer_count = 0;
    size_t dim_count = 0;

    bool operator==(const Launch&) const = default;
  };

  // To or from pinned memory.
  struct Copy {
    bool is_upload = true;
    std::byte* host = nullptr;
    DevicePointer device = 0;
    size_t bytes = 0;

    void submit(StreamHandle stream) const;
    bool operator==(const Copy&) const = default;
  };

  // A launch of another plugin's, such as a call of a library.
  struct Call {
    TenonLauncher launcher = nullptr;
    void* state = nullptr;
    uint32_t entry = 0;
    std::array<int64_t, 3> grid{};
    // Its numbers are each buffer's memory, offset and bytes, and then its scalars.
    size_t buffer_count = 0;
    size_t scalar_count = 0;

    bool operator==(const Call&) const = default;
  };
  using Step = std::variant<Launch, Copy, Call>;

  // A launch's arguments are added before it.
  void add_pointer(DevicePointer pointer) { pointers_.push_back(pointer); }
  void add_dim(int32_t dim) { dims_.push_back(dim); }
  void add(const Step& step) { steps_.push_back(step); }
  void add_call(TenonLauncher launcher, void* state, const TenonLaunch& launch);
  size_t size() const { return steps_.size(); }
  // Keeps the memory.
  void clear();

  using Graphs = sdk::RecurringBatches<Batch, Owned<GraphExecHandle>>;
  // As one CUDA graph, if it recurs. The device must be current.
  void submit(const Device& device, StreamHandle stream, Graphs& graphs);

  bool operator==(const Batch& other) const {
    return dims_ == other.dims_ && pointers_ == other.pointers_ && numbers_ == other.numbers_ &&
           steps_ == other.steps_;
  }

 private:
  void for_each(const auto& launch, const auto& copy, const auto& call);
  void submit_each(StreamHandle stream);
  Owned<GraphExecHandle> instantiate(const Device& device);

  std::vector<Step> steps_;
  std::vector<DevicePointer> pointers_;
  std::vector<int32_t> dims_;
  std::vector<int64_t> numbers_;
  // Scratch: the addresses of one launch's arguments, and one call's buffers.
  std::vector<void*> parameters_;
  std::vector<TenonSlice> slices_;
};

}  // namespace tenon::cuda
