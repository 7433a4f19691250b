#include "fused_node.h"

#include <algorithm>
#include <atomic>
#include <nlohmann/json.hpp>
#include <numeric>

namespace tenon::provider {

// A TenonThreadPool over the threads of the kernel in progress. ONNX Runtime tells neither their
// number nor which one a task is on, so it gets one job for each worker that Tenon allows. Each job
// starts on its own share of the tasks, and then helps with the others'.
class BorrowedPool {
 public:
  explicit BorrowedPool(int32_t threads)
      : table_{sizeof table_, this, threads, parallel_for, [](void*) {}}, shares_(threads) {}

  const TenonThreadPool* table() const { return &table_; }
  void borrow_from(const OrtKernelContext* context) { context_ = context; }

 private:
  struct alignas(128) Share {
    std::atomic<int64_t> next;
    int64_t end = 0;
  };

  static void parallel_for(void* self, int64_t count, TenonTasks tasks, void* closure) {
    auto& pool = *static_cast<BorrowedPool*>(self);
    const int64_t jobs = std::min(count, std::ssize(pool.shares_));
    if (jobs == 1) tasks(closure, 0, count, 0);
    if (jobs <= 1) return;
    for (int64_t job = 0; job < jobs; ++job) {
      pool.shares_[job].next = count * job / jobs;
      pool.shares_[job].end = count * (job + 1) / jobs;
    }
    pool.loop_ = {tasks, closure, static_cast<size_t>(jobs)};
    if (OrtStatus* refusal = ort->KernelContext_ParallelFor(pool.context_, work, jobs, 0, self)) {
      ort->ReleaseStatus(refusal);
      work(self, 0);
    }
  }

  static void work(void* self, size_t job) {
    constexpr int64_t kChunkDivisor = 8;
    auto& pool = *static_cast<BorrowedPool*>(self);
    const auto [tasks, closure, jobs] = pool.loop_;
    for (size_t distance = 0; distance < jobs; ++distance) {
      Share& share = pool.shares_[(job + distance) % jobs];
      while (share.next < share.end) {
        const int64_t size = std::max<int64_t>((share.end - share.next) / kChunkDivisor, 1);
        const int64_t begin = share.next.fetch_add(size);
        if (begin < share.end)
          tasks(closure, begin, std::min(begin + size, share.end), static_cast<int32_t>(job));
      }
    }
  }

  TenonThreadPool table_;
  std::vector<Share> shares_;
  const OrtKernelContext* context_ = nullptr;
  std::tuple<TenonTasks, void*, size_t> loop_;
};

namespace {

std::vector<size_t> positions_among(const Values& values, std::span<const TenonPort> ports) {
  std::vector<std::string> names;
  std::ranges::transform(values, std::back_inserter(names), name_of);
  std::vector<size_t> positions;
  for (const TenonPort& port : ports) {
    positions.push_back(std::ranges::find(names, abi::name_of(port.largest)) - names.begin());
    if (positions.back() == names.size()) bug("the fused node lacks '{}'", port.largest.name);
  }
  return positions;
}

void* output_memory(OrtKernelContext* context, size_t position, const DLTensor& shape) {
  OrtValue* value = nullptr;
  check(ort->KernelContext_GetOutput(context, position, shape.shape, shape.ndim, &value));
  void* data = nullptr;
  check(ort->GetTensorMutableData(value, &data));
  return data;
}

}  // namespace

// What one run at a time needs.
class FusedNode::Lane {
 public:
  explicit Lane(const FusedNode& node)
      : node_(node), pool_(node.threads_), session_(node.model_, pool_.table()) {}

  void run(OrtKernelContext* context) {
    pool_.borrow_from(context);
    take_inputs(context);
    const abi::Session::Tensors wanted = session_.output_shapes(inputs_);
    outputs_.assign(wanted.begin(), wanted.end());
    rooms_.resize(outputs_.size());
    for (size_t i = 0; i < outputs_.size(); ++i) {
      DLTensor& output = outputs_[i].tensor;
      if (std::ranges::count(output.shape, output.shape + output.ndim, -1) != 0) continue;
      if (node_.is_bounded_[i]) rooms_[i].resize(words_of(output));
      output.data = node_.is_bounded_[i] ? rooms_[i].data()
                                         : output_memory(context, node_.outputs_[i], output);
    }
    session_.run(inputs_, outputs_, nullptr, [&](size_t i, const DLTensor& result) {
      return output_memory(context, node_.outputs_[i], result);
    });
    const abi::Session::Tensors results = session_.result_shapes();
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!node_.is_bounded_[i] || outputs_[i].tensor.data == nullptr) continue;
      const DLTensor& result = results[i].tensor;
      std::copy_n(reinterpret_cast<const char*>(rooms_[i].data()), bytes_of(result),
                  static_cast<char*>(output_memory(context, node_.outputs_[i], result)));
    }
  }

 private:
  static size_t bytes_of(const DLTensor& tensor) {
    return std::accumulate(tensor.shape, tensor.shape + tensor.ndim, int64_t{tensor.dtype.bits / 8},
                           std::multiplies());
  }
  static size_t words_of(const DLTensor& tensor) {
    return (bytes_of(tensor) / sizeof(int64_t)) + 1;
  }

  void take_inputs(const OrtKernelContext* context) {
    inputs_.resize(node_.inputs_.size());
    shapes_.resize(inputs_.size());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const OrtValue* value = nullptr;
      check(ort->KernelContext_GetInput(context, node_.inputs_[i], &value));
      shapes_[i] = sizes_of(value);
      inputs_[i] = node_.signature_->inputs[i].largest;
      DLTensor& input = inputs_[i].tensor;
      input.data = const_cast<void*>(get(ort->GetTensorData, value));
      input.ndim = static_cast<int>(shapes_[i].size());
      input.shape = shapes_[i].data();
    }
  }

  const FusedNode& node_;
  BorrowedPool pool_;
  abi::Session session_;
  std::vector<std::vector<int64_t>> shapes_;
  std::vector<TenonNamedTensor> inputs_;
  std::vector<TenonNamedTensor> outputs_;
  std::vector<std::vector<int64_t>> rooms_;
};

FusedNode::FusedNode(abi::Model model, const OrtNode* node)
    : OrtNodeComputeInfo{
          ort_version,
          [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void**) -> OrtStatus* { return nullptr; },
          [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
            return guarded([&] { static_cast<FusedNode*>(self)->compute(context); });
          },
          [](OrtNodeComputeInfo*, void*) {}},
      model_(std::move(model)) {
  const nlohmann::json description = nlohmann::json::parse(model_.describe());
  threads_ = description.at("threads");
  for (const nlohmann::json& output : description.at("outputs"))
    is_bounded_.push_back(output.contains("bounded"));
  abi::perform(tenon_model_signature, model_.get(), &signature_);
  inputs_ = positions_among(inputs_of(node), {signature_->inputs, signature_->input_count});
  outputs_ = positions_among(outputs_of(node), {signature_->outputs, signature_->output_count});
}

FusedNode::~FusedNode() = default;

void FusedNode::compute(OrtKernelContext* context) {
  std::unique_ptr<Lane> lane;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    lane = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!lane) lane = std::make_unique<Lane>(*this);
  lane->run(context);
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(lane));
}

}  // namespace tenon::provider
