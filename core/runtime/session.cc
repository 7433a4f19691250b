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
      ports_(*model_),
      state_(program_),
      workspace_(*model_),
      places_(program_.allocations.size()),
      holders_(program_.slices.size()) {
  std::iota(holders_.begin(), holders_.end(), 0);
  for (size_t i = 0; i < places_.size(); ++i) {
    const artifact::AllocationT& allocation = *program_.allocations[i];
    const bool is_constant = allocation.kind == AllocationKind::Constant;
    places_[i] = {allocation.target, is_constant ? model_->constant(i) : workspace_.memory(i)};
  }
  open_queues();
  prepare_launches();
  reset();
}

void Session::open_queues() {
  queues_.resize(program_.targets.size());
  for (int32_t target = 0; target < std::ssize(queues_); ++target) {
    if (model_->device(target) == nullptr || memory_of(program_, target) != target) continue;
    queues_[target] = std::make_unique<Queue>(*model_->device(target), program_.steps.size());
    queues_[target]->lend(pool_);
  }
  for (size_t module = 0; module < program_.modules.size(); ++module) {
    const auto target = static_cast<int32_t>(program_.modules[module]->target);
    const int32_t memory = memory_of(program_, target);
    void* queue =
        memory != kHost ? queues_[memory]->handle() : const_cast<TenonThreadPool*>(&pool_);
    module_states_.push_back(model_->backend(target)->create_state(model_->module(module), queue));
  }
}

void Session::prepare_launches() {
  int64_t scratch_bytes = 0;
  for (const auto& step : program_.steps) {
    const artifact::LaunchT* launch = step->action.AsLaunch();
    if (launch == nullptr) continue;
    buffers_.resize(std::max(buffers_.size(), launch->arguments.size()));
    scalars_.resize(std::max(scalars_.size(), launch->scalars.size()));
    if (launch->scratch == -1) continue;
    scratch_bytes = std::max(scratch_bytes, dims()[program_.slices[launch->scratch].bytes()]);
  }
  written_.resize(buffers_.size());
  scratch_.resize(pool_.threads);
  for (size_t worker = 1; worker < scratch_.size(); ++worker) {
    scratch_[worker] = worker_scratch_.emplace_back(Mapping::of_zeros(scratch_bytes)).data();
  }
}

Tensors Session::output_shapes(Tensors inputs) {
  binding_.bind_inputs(inputs, state_.length());
  return binding_.wanted_outputs();
}

Tensors Session::run(Tensors inputs, Tensors outputs, const RunOptions& options) {
  model_->require_devices();
  options_ = &options;
  if (program_.run != -1) binding_.set_draw(model_->seed(), model_->count_run());
  binding_.bind_inputs(inputs, state_.length());
  binding_.bind_outputs(outputs);
  ports_.bind(binding_, places_, holders_);
  // The device that is not waited for.
  const int32_t ahead = options.stream ? ports_.only_device() : kHost;
  if (ahead != kHost) queues_[ahead]->follow(*options.stream);
  state_.start(dims());
  try {
    copy_staged(false);
    for (int64_t i = 0; i < std::ssize(program_.steps);) {
      if (is_requested(options.cancellation)) throw_cancelled();
      const artifact::StepT& step = *program_.steps[i];
      i += options.costs.empty() ? perform(step, nullptr) : measure(step, options.costs[i]);
    }
    copy_staged(true);
    for (size_t target = 0; target < queues_.size(); ++target) {
      if (std::cmp_not_equal(target, ahead)) finish(target);
    }
    if (ahead != kHost) queues_[ahead]->lead(*options.stream);
  } catch (...) {
    // No device may write to the caller's memory after the call.
    drain();
    state_.settle(true);
    throw;
  }
  state_.finish(dims(), holders_, ahead != kHost);
  return binding_.results();
}

void Session::wait() {
  model_->require_devices();
  try {
    for (size_t target = 0; target < queues_.size(); ++target) finish(target);
  } catch (...) {
    state_.settle(true);
    throw;
  }
  state_.settle(false);
}

void Session::reset() {
  model_->require_devices();
  for (const auto& state : program_.states) {
    if (state->grows) continue;
    const uint32_t allocation = program_.slices[holders_[state->current]].allocation();
    const uint64_t bytes = program_.allocations[allocation]->bytes;
    const Mapping zeros = Mapping::of_zeros(bytes);
    transfer(places_[allocation].target, {places_[allocation].memory, 0, bytes}, kHost,
             {zeros.data(), 0, bytes});
  }
  state_.reset();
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
  const artifact::LaunchT* launch = step.action.AsLaunch();
  int64_t tasks = launch != nullptr ? 1 : 0;
  for (size_t axis = 0; tasks > 0 && axis < launch->grid.size(); ++axis)
    tasks *= dims()[launch->grid[axis]];
  if (tasks > 0) {
    cost.tasks += tasks;
    for (const artifact::Argument& access : launch->arguments)
      cost.bytes += bytes_of(access.slice());
  }
  return distance;
}

int64_t Session::perform(const artifact::StepT& step, int64_t* nanoseconds) {
  const artifact::ActionUnion& action = step.action;
  // Its message names the node.
  if (action.AsCheck() != nullptr) return binding_.check(step), 1;
  try {
    switch (action.type) {
      case artifact::Action::Launch: launch(step, nanoseconds); break;
      case artifact::Action::Copy: copy(*action.AsCopy()); break;
      case artifact::Action::ReadDim: read_dim(*action.AsReadDim()); break;
      case artifact::Action::WriteDim: write_dim(*action.AsWriteDim()); break;
      case artifact::Action::SetDims: binding_.set_dims(*action.AsSetDims()); break;
      case artifact::Action::Deliver: deliver(*action.AsDeliver()); break;
      case artifact::Action::Swap:
        std::swap(holders_[action.AsSwap()->first], holders_[action.AsSwap()->second]);
        break;
      default: return dims()[action.AsJump()->condition] > 0 ? action.AsJump()->distance : 1;
    }
    if (nanoseconds != nullptr) wait();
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
  const bool is_long =
      !model_->is_trusted() || (step.flops != -1 && dims()[step.flops] >= kLongStepFlops);
  TenonLaunch call{.size = sizeof call,
                   .entry = launch.entry,
                   .buffers = buffers_.data(),
                   .buffer_count = launch.arguments.size(),
                   .scalars = scalars_.data(),
                   .scalar_count = launch.scalars.size(),
                   .grid = {1, 1, 1},
                   .scratch = scratch_.data(),
                   .pool = &pool_,
                   .cancellation = is_long ? options_->cancellation : nullptr};
  for (size_t axis = 0; axis < launch.grid.size(); ++axis) {
    call.grid[axis] = dims()[launch.grid[axis]];
    if (call.grid[axis] <= 0) return;
  }
  for (size_t i = 0; i < launch.scalars.size(); ++i) scalars_[i] = dims()[launch.scalars[i]];

  const auto target = static_cast<int32_t>(program_.modules[launch.module_]->target);
  const int32_t memory = memory_of(program_, target);
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    buffers_[i] = resolve(launch.arguments[i].slice());
    if (memory != kHost) continue;
    written_[i] = launch.arguments[i].written() ? 1 : 0;
    acquire(buffers_[i]);
  }
  scratch_[0] =
      launch.scratch == -1 ? nullptr : host_bytes(acquire(resolve(launch.scratch))).data();
  const Backend& backend = *model_->backend(target);
  void* state = module_states_[launch.module_].get();
  if (memory != kHost) return queues_[memory]->launch(backend, state, call, nanoseconds);
  call.written = written_.data();
  backend.launch(state, call, nanoseconds);
}

void Session::copy(const artifact::CopyT& copy) {
  const TenonSlice source = resolve(copy.source);
  if (source.bytes == 0) return;
  const uint64_t offset = copy.offset == -1 ? 0 : dims()[copy.offset];
  const TenonSlice whole = resolve(copy.destination, offset);
  verify_fit(static_cast<int64_t>(source.bytes), offset, whole.bytes);
  transfer(location(copy.destination), {whole.memory, whole.offset + offset, source.bytes},
           location(copy.source), source);
}

void Session::copy_staged(bool outputs) {
  for (const auto& [is_output, place, memory] : ports_.staged()) {
    if (is_output != outputs) continue;
    const TenonSlice tensor{place.memory, place.offset, memory.size()};
    const TenonSlice host{memory.data(), 0, memory.size()};
    is_output ? transfer(place.target, tensor, kHost, host)
              : transfer(kHost, host, place.target, tensor);
  }
}

void Session::transfer(int32_t to, TenonSlice destination, int32_t from, TenonSlice source) {
  const bool is_in_place =
      to == from && source.memory == destination.memory && source.offset == destination.offset;
  if (is_in_place || source.bytes == 0) return;
  if (from != kHost && to != kHost) {
    queues_[to]->copy(destination, source);
  } else if (to != kHost) {
    queues_[to]->write(destination, host_bytes(acquire(source)).data());
  } else if (from != kHost) {
    queues_[from]->read(host_bytes(acquire(destination)).data(), source);
  } else {
    std::memmove(host_bytes(acquire(destination)).data(), host_bytes(acquire(source)).data(),
                 source.bytes);
  }
}

void Session::read_dim(const artifact::ReadDimT& read) {
  const TenonSlice value{&dim_read_, 0, sizeof dim_read_};
  transfer(kHost, value, location(read.source), resolve(read.source));
  acquire(value);
  binding_.set_symbol(read.symbol, dim_read_);
}

void Session::write_dim(const artifact::WriteDimT& write) {
  int64_t value = dims()[write.value];
  transfer(kHost, resolve(write.destination), kHost, {&value, 0, sizeof value});
}

void Session::deliver(const artifact::DeliverT& deliver) {
  const TenonNamedTensor& result = binding_.results()[deliver.output];
  const TenonSlice source = resolve(deliver.source);
  TenonSlice room{nullptr, 0, bytes_of(result.tensor)};
  verify_fit(static_cast<int64_t>(source.bytes), 0, room.bytes);
  if (!binding_.lacks_memory(deliver.output)) {
    const DLTensor& given = binding_.output(deliver.output);
    if (bytes_of(given) < room.bytes) {
      fail("the output '{}' has room for {} bytes, and needs {}; give it more", result.name,
           bytes_of(given), room.bytes);
    }
    room = {given.data, given.byte_offset, room.bytes};
  } else if (options_->allocate != nullptr) {
    room.memory = options_->allocate(options_->allocator, deliver.output, &result.tensor);
    if (room.memory == nullptr && room.bytes != 0)
      fail("there is no memory for the {} bytes of the output '{}'", room.bytes, result.name);
  } else if (options_->costs.empty()) {
    fail("the output '{}' has a size of -1; give it room, or give the run an allocator",
         result.name);
  }
  if (room.memory != nullptr) transfer(kHost, room, location(deliver.source), source);
}

void Session::finish(size_t target) {
  try {
    if (queues_[target]) queues_[target]->finish();
  } catch (const Error& error) {
    throw Error(error.status(), fmt::format("the work queued on {} failed: {}",
                                            program_.targets[target]->name, error.what()));
  }
}

void Session::drain() noexcept {
  for (const auto& queue : queues_) {
    if (queue) queue->drain();
  }
}

TenonSlice Session::resolve(uint32_t slice, uint64_t kept) {
  const int64_t size = dims()[program_.slices[slice].bytes()];
  const artifact::Slice& part = program_.slices[holders_[slice]];
  const uint32_t allocation = part.allocation();
  Place& place = places_[allocation];
  if (!program_.allocations[allocation]->grows || size < 0) {
    verify_fit(size, part.offset(), binding_.allocation_bytes(allocation));
  } else if (place.memory == nullptr || std::cmp_greater(size, workspace_.bytes(allocation))) {
    for (size_t target = 0; target < queues_.size(); ++target) finish(target);
    place.memory = nullptr;
    // Drivers take no empty buffer.
    workspace_.grow(allocation, std::max<uint64_t>(size, artifact::kAlignment), kept);
    place.memory = workspace_.memory(allocation);
  }
  return {place.memory, place.offset + part.offset(), static_cast<uint64_t>(size)};
}

TenonSlice Session::acquire(TenonSlice memory) {
  for (size_t target = 0; target < queues_.size(); ++target) {
    if (queues_[target] && queues_[target]->is_filling(host_bytes(memory))) finish(target);
  }
  return memory;
}

}  // namespace tenon::runtime
