// The executor: replays a model's steps in memory of its own.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tenon/runtime/binding.h"
#include "tenon/runtime/ports.h"
#include "tenon/runtime/queue.h"
#include "tenon/runtime/state.h"
#include "tenon/runtime/workspace.h"

namespace tenon::runtime {

// The totals of one step over a run.
struct StepCost {
  int64_t runs = 0;
  int64_t nanoseconds = 0;
  int64_t flops = 0;
  int64_t bytes = 0;
  // The points of its grid.
  int64_t tasks = 0;
};

struct RunOptions {
  const TenonCancellation* cancellation = nullptr;
  // Unless it is empty, each step is waited for and its cost is added here.
  std::span<StepCost> costs;
  // If present, the run is enqueued on it.
  std::optional<void*> stream;
  // As in TenonRunOptions.
  decltype(TenonRunOptions::allocate) allocate = nullptr;
  void* allocator = nullptr;
};

// For one thread at a time. A run allocates only on failure, for Ports' host copies, and to grow.
class Session {
 public:
  Session(std::shared_ptr<const Model> model, const TenonThreadPool* pool);
  ~Session() { drain(); }

  const artifact::ProgramT& program() const { return program_; }

  // Both return shapes that the next call changes.
  Tensors output_shapes(Tensors inputs);
  Tensors run(Tensors inputs, Tensors outputs, const RunOptions& options);
  void wait();

  State& state() { return state_; }
  void reset();

 private:
  const DimValues& dims() const { return binding_.dims(); }

  void open_queues();
  void prepare_launches();

  // Both return the distance to the next step. Unless `nanoseconds` is null, it waits, and a device
  // with a clock puts a launch's time there.
  int64_t perform(const artifact::StepT& step, int64_t* nanoseconds);
  int64_t measure(const artifact::StepT& step, StepCost& cost);
  void launch(const artifact::StepT& step, int64_t* nanoseconds);
  void copy(const artifact::CopyT& copy);
  void copy_staged(bool outputs);
  void transfer(int32_t to, TenonSlice destination, int32_t from, TenonSlice source);
  void read_dim(const artifact::ReadDimT& read);
  void write_dim(const artifact::WriteDimT& write);
  void deliver(const artifact::DeliverT& deliver);
  void finish(size_t target);
  void drain() noexcept;

  int32_t location(uint32_t slice) const {
    return places_[program_.slices[holders_[slice]].allocation()].target;
  }
  // It grows the slice's allocation if need be, which loses all but the first `kept` bytes.
  TenonSlice resolve(uint32_t slice, uint64_t kept = 0);
  // Returns host memory, once no device is still to write there.
  TenonSlice acquire(TenonSlice memory);

  // Each of these is released before those above it.
  std::shared_ptr<const Model> model_;
  const artifact::ProgramT& program_;
  const TenonThreadPool& pool_;
  Binding binding_;
  Ports ports_;
  State state_;
  Workspace workspace_;
  std::vector<Mapping> worker_scratch_;
  // By target; null but for those that opened a device.
  std::vector<std::unique_ptr<Queue>> queues_;
  std::vector<Handle> module_states_;

  // By allocation.
  std::vector<Place> places_;
  // For each slice, the one whose memory it has after the swaps so far, or as a port's partner.
  std::vector<uint32_t> holders_;
  // Where a device puts the value of a dim.
  int64_t dim_read_ = 0;
  // Those of the run in progress.
  const RunOptions* options_ = nullptr;
  // What a TenonLaunch points to.
  std::vector<TenonSlice> buffers_;
  std::vector<uint8_t> written_;
  std::vector<int64_t> scalars_;
  std::vector<void*> scratch_;
};

}  // namespace tenon::runtime
