// The executor: replays a model's steps in memory of its own.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tenon/runtime/binding.h"
#include "tenon/runtime/device_tensors.h"
#include "tenon/runtime/model.h"
#include "tenon/runtime/queue.h"

namespace tenon::runtime {

// The totals of one step over a run.
struct StepCost {
  int64_t runs = 0;
  int64_t nanoseconds = 0;
  int64_t flops = 0;
  int64_t bytes = 0;
};

// For one thread at a time. After it is made, it allocates only on failure.
class Session {
 public:
  Session(std::shared_ptr<const Model> model, const TenonThreadPool* pool);

  const artifact::ProgramT& program() const { return program_; }

  // Both return shapes that the next call changes.
  Tensors output_shapes(Tensors inputs);
  // `cancellation` may be null. Unless `costs` is empty, each step is waited for and its cost is
  // added there.
  Tensors run(Tensors inputs, Tensors outputs, const TenonCancellation* cancellation,
              std::span<StepCost> costs);

 private:
  const DimValues& dims() const { return binding_.dims(); }

  void open_queues();
  void allocate();
  void prepare_launches();

  // Both return the distance to the next step. Unless `nanoseconds` is null, it waits, and a device
  // with a clock puts a launch's time there.
  int64_t perform(const artifact::StepT& step, int64_t* nanoseconds);
  int64_t measure(const artifact::StepT& step, StepCost& cost);
  void launch(const artifact::StepT& step, int64_t* nanoseconds);
  void copy(const artifact::CopyT& copy);
  void read_dim(const artifact::ReadDimT& read);
  void set_dims(const artifact::SetDimsT& set);
  void finish(size_t target);

  TenonSlice resolve(uint32_t slice) const;
  // Returns host memory, once no device is still to write there.
  TenonSlice acquire(TenonSlice memory);

  // Each of these is released before those above it.
  std::shared_ptr<const Model> model_;
  const artifact::ProgramT& program_;
  const TenonThreadPool& pool_;
  Binding binding_;
  DeviceTensors device_tensors_;
  std::vector<Mapping> host_memory_;
  std::vector<Handle> device_memory_;
  // By target; null for one on the host.
  std::vector<std::unique_ptr<Queue>> queues_;
  // By module.
  std::vector<Handle> states_;

  // By allocation.
  std::vector<void*> memories_;
  // For each slice, the one whose memory it has after the swaps so far.
  std::vector<uint32_t> holders_;
  // Where a device puts the value of a dim.
  int64_t dim_read_ = 0;
  // That of the run in progress.
  const TenonCancellation* cancellation_ = nullptr;
  // What a TenonLaunch points to.
  std::vector<TenonSlice> buffers_;
  std::vector<int64_t> scalars_;
  std::vector<void*> scratch_;
};

}  // namespace tenon::runtime
