#include "tenon/runtime/session.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <numeric>

#include "tenon/abi/cancellation.h"
#include "tenon/runtime/program.h"

namespace tenon::runtime {
namespace {

using artifact::AllocationKind;

const TenonThreadPool& checked(const TenonThreadPool& pool) {
  // The table of the first ABI, which stays enough however this one grows.
  constexpr size_t kLeastSize = offsetof(TenonThreadPool, park) + sizeof pool.park;
  if (pool.size < kLeastSize || pool.threads < 1 || pool.parallel_for == nullptr ||
      pool.park == nullptr) {
    fail("a thread pool needs its size, at least one thread, and both of its functions");
  }
  return pool;
}

std::span<std::byte> host_bytes(TenonSlice slice) {
  return {static_cast<std::byte*>(slice.memory) + slice.offset, slice.bytes};
}

}  // namespace

Session::Session(std::shared_ptr<const Model> model, const TenonThreadPool* pool)
    : model_(std::move(model)),
      program_(model_->program()),
      pool_(pool != nullptr ? checked(*pool) : model_->context().pool()),
      binding_(program_),
      device_tensors_(*model_),
      holders_(program_.slices.size()) {
  std::iota(holders_.begin(), holders_.end(), 0);
  model_->require_devices();
  allocate();
  open_queues();
  prepare_launches();
}

void Session::allocate() {
  memories_.resize(program_.allocations.size());
  for (size_t i = 0; i < memories_.size(); ++i) {
    const artifact::AllocationT& allocation = *program_.allocations[i];
    if (allocation.kind == AllocationKind::Constant) memories_[i] = model_->constant(i);
    if (allocation.kind != AllocationKind::Workspace) continue;
    if (allocation.target == kHost) {
      memories_[i] = host_memory_.emplace_back(Mapping::of_zeros(allocation.bytes)).data();
    } else {
      const Backend& backend = *model_->backend(allocation.target);
      memories_[i] = device_memory_.emplace_back(backend.allocate(allocation.bytes)).get();
    }
  }
}

void Session::open_queues() {
  queues_.resize(program_.targets.size());
  for (size_t target = 0; target < queues_.size(); ++target) {
    const Backend* backend = model_->backend(target);
    if (backend == nullptr || backend->is_on_host()) continue;
    queues_[target] = std::make_unique<Queue>(*backend, program_.steps.size());
  }
  for (size_t module = 0; module < program_.modules.size(); ++module) {
    const uint32_t target = program_.modules[module]->target;
    void* queue =
        queues_[target] ? queues_[target]->handle() : const_cast<TenonThreadPool*>(&pool_);
    states_.push_back(model_->backend(target)->create_state(model_->module(module), queue));
  }
}

void Session::prepare_launches() {
  int64_t scratch_bytes = 0;
  for (const auto& step : program_.steps) {
    if (const artifact::SetDimsT* set = step->action.AsSetDims()) {
      scalars_.resize(std::max(scalars_.size(), set->values.size()));
    }
    const artifact::LaunchT* launch = step->action.AsLaunch();
    if (launch == nullptr) continue;
    buffers_.resize(std::max(buffers_.size(), launch->arguments.size()));
    scalars_.resize(std::max(scalars_.size(), launch->scalars.size()));
    if (launch->scratch == -1) continue;
    scratch_bytes = std::max(scratch_bytes, dims()[program_.slices[launch->scratch].bytes()]);
  }
  scratch_.resize(pool_.threads);
  for (size_t worker = 1; worker < scratch_.size(); ++worker) {
    scratch_[worker] = host_memory_.emplace_back(Mapping::of_zeros(scratch_bytes)).data();
  }
}

Tensors Session::output_shapes(Tensors inputs) {
  binding_.bind_inputs(inputs);
  return binding_.wanted_outputs();
}

Tensors Session::run(Tensors inputs, Tensors outputs, const TenonCancellation* cancellation,
                     std::span<StepCost> costs) {
  model_->require_devices();
  cancellation_ = cancellation;
  binding_.bind_inputs(inputs);
  binding_.bind_outputs(outputs);
  device_tensors_.bind(binding_);
  for (size_t i = 0; i < memories_.size(); ++i) {
    const artifact::AllocationT& allocation = *program_.allocations[i];
    if (allocation.kind == AllocationKind::Input) {
      memories_[i] = binding_.input_memory(allocation.index).data();
    } else if (allocation.kind == AllocationKind::Output) {
      memories_[i] = binding_.output_memory(allocation.index).data();
    }
  }
  try {
    for (int64_t i = 0; i < std::ssize(program_.steps);) {
      if (is_requested(cancellation)) throw_cancelled();
      const artifact::StepT& step = *program_.steps[i];
      i += costs.empty() ? perform(step, nullptr) : measure(step, costs[i]);
    }
    for (size_t target = 0; target < queues_.size(); ++target) finish(target);
  } catch (...) {
    // No device may write to the caller's memory after the call.
    for (const auto& queue : queues_) {
      if (queue) queue->drain();
    }
    throw;
  }
  return binding_.results();
}

int64_t Session::measure(const artifact::StepT& step, StepCost& cost) {
  const auto start = std::chrono::steady_clock::now();
  int64_t nanoseconds = -1;
  const int64_t distance = perform(step, &nanoseconds);
  const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - start;
  cost.runs += 1;
  cost.nanoseconds += nanoseconds >= 0 ? nanoseconds : elapsed.count();
  if (step.flops != -1) cost.flops += dims()[step.flops];
  const auto bytes_of = [&](uint32_t slice) { return dims()[program_.slices[slice].bytes()]; };
  if (const artifact::CopyT* copy = step.action.AsCopy()) cost.bytes += 2 * bytes_of(copy->source);
  if (const artifact::LaunchT* launch = step.action.AsLaunch()) {
    for (const artifact::Argument& access : launch->arguments)
      cost.bytes += bytes_of(access.slice());
  }
  return distance;
}

int64_t Session::perform(const artifact::StepT& step, int64_t* nanoseconds) {
  const artifact::ActionUnion& action = step.action;
  try {
    switch (action.type) {
      case artifact::Action::Launch: launch(step, nanoseconds); break;
      case artifact::Action::Copy: copy(*action.AsCopy()); break;
      case artifact::Action::ReadDim: read_dim(*action.AsReadDim()); break;
      case artifact::Action::SetDims: set_dims(*action.AsSetDims()); break;
      case artifact::Action::Swap:
        std::swap(holders_[action.AsSwap()->first], holders_[action.AsSwap()->second]);
        break;
      default: return dims()[action.AsJump()->condition] > 0 ? action.AsJump()->distance : 1;
    }
    if (nanoseconds != nullptr && performer(program_, step) != kHost)
      finish(performer(program_, step));
    return 1;
  } catch (const Error& error) {
    if (error.status() == TENON_CANCELLED) throw;
    throw Error(
        error.status(),
        fmt::format("the step '{}'{} failed: {}", step.label,
                    step.origin.empty() ? "" : " of node '" + step.origin + "'", error.what()));
  }
}

void Session::launch(const artifact::StepT& step, int64_t* nanoseconds) {
  // A step with fewer operations ends too soon for asking within it to be worth the time. An
  // operation of a sort or a math function takes far longer than one of a product.
  constexpr int64_t kLongStepFlops = int64_t{1} << 22;
  const artifact::LaunchT& launch = *step.action.AsLaunch();
  const bool is_long = step.flops != -1 && dims()[step.flops] >= kLongStepFlops;
  TenonLaunch call{.size = sizeof call,
                   .entry = launch.entry,
                   .buffers = buffers_.data(),
                   .buffer_count = launch.arguments.size(),
                   .scalars = scalars_.data(),
                   .scalar_count = launch.scalars.size(),
                   .grid = {1, 1, 1},
                   .scratch = scratch_.data(),
                   .pool = &pool_,
                   .cancellation = is_long ? cancellation_ : nullptr};
  for (size_t axis = 0; axis < launch.grid.size(); ++axis) {
    call.grid[axis] = dims()[launch.grid[axis]];
    if (call.grid[axis] <= 0) return;
  }
  for (size_t i = 0; i < launch.scalars.size(); ++i) scalars_[i] = dims()[launch.scalars[i]];

  const uint32_t target = program_.modules[launch.module_]->target;
  Queue* queue = queues_[target].get();
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    buffers_[i] = resolve(launch.arguments[i].slice());
    if (queue == nullptr) acquire(buffers_[i]);
  }
  scratch_[0] =
      launch.scratch == -1 ? nullptr : host_bytes(acquire(resolve(launch.scratch))).data();

  void* state = states_[launch.module_].get();
  if (queue != nullptr) {
    queue->launch(state, call, nanoseconds);
  } else {
    model_->backend(target)->launch(state, call);
  }
}

void Session::copy(const artifact::CopyT& copy) {
  const TenonSlice source = resolve(copy.source);
  if (source.bytes == 0) return;
  const TenonSlice whole = resolve(copy.destination);
  const uint64_t offset = copy.offset == -1 ? 0 : dims()[copy.offset];
  verify_fit(static_cast<int64_t>(source.bytes), offset, whole.bytes);
  const TenonSlice destination{whole.memory, whole.offset + offset, source.bytes};

  const int32_t from = device_tensors_.location(copy.source);
  const int32_t to = device_tensors_.location(copy.destination);
  if (from != kHost && to != kHost) {
    const bool is_in_place =
        source.memory == destination.memory && source.offset == destination.offset;
    if (!is_in_place) queues_[to]->copy(destination, source);
  } else if (to != kHost) {
    queues_[to]->write(destination, host_bytes(acquire(source)));
  } else if (from != kHost) {
    queues_[from]->read(host_bytes(acquire(destination)), source);
  } else {
    std::memmove(host_bytes(acquire(destination)).data(), host_bytes(acquire(source)).data(),
                 source.bytes);
  }
}

void Session::read_dim(const artifact::ReadDimT& read) {
  const TenonSlice source = resolve(read.source);
  const int32_t from = device_tensors_.location(read.source);
  if (from == kHost) {
    std::memcpy(&dim_read_, host_bytes(acquire(source)).data(), sizeof dim_read_);
  } else {
    queues_[from]->read(std::as_writable_bytes(std::span(&dim_read_, 1)), source);
    finish(from);
  }
  binding_.set_symbol(read.symbol, dim_read_);
}

void Session::set_dims(const artifact::SetDimsT& set) {
  for (size_t i = 0; i < set.values.size(); ++i) scalars_[i] = dims()[set.values[i]];
  for (size_t i = 0; i < set.values.size(); ++i) binding_.set_symbol(set.symbols[i], scalars_[i]);
}

void Session::finish(size_t target) {
  try {
    if (queues_[target]) queues_[target]->finish();
  } catch (const Error& error) {
    throw Error(error.status(), fmt::format("the work queued on {} failed: {}",
                                            program_.targets[target]->name, error.what()));
  }
}

TenonSlice Session::resolve(uint32_t slice) const {
  const int64_t size = dims()[program_.slices[slice].bytes()];
  const artifact::Slice& part = program_.slices[holders_[slice]];
  // Neither a late size nor a swapped slice was checked before the run.
  verify_fit(size, part.offset(), binding_.allocation_bytes(part.allocation()));
  const auto bytes = static_cast<uint64_t>(size);
  if (const auto& place = device_tensors_.place(slice))
    return {place->memory, place->offset, bytes};
  return {memories_[part.allocation()], part.offset(), bytes};
}

TenonSlice Session::acquire(TenonSlice memory) {
  for (size_t target = 0; target < queues_.size(); ++target) {
    if (queues_[target] && queues_[target]->is_filling(host_bytes(memory))) finish(target);
  }
  return memory;
}

}  // namespace tenon::runtime
