// Runs artifacts from C++: a header alone, over the C API of abi/runtime.h, which has the details.
// It needs C++17 and no exceptions. Failures are returned, and the caller owns every buffer.
#pragma once

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "tenon/abi/runtime.h"

namespace tenon {

class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(TenonStatus code, std::string message) : code_(code), message_(std::move(message)) {}

  // Calls a function of the C API whose last argument is its error.
  template <typename Function, typename... Arguments>
  static Status of(Function function, Arguments... arguments) {
    TenonResult error{};
    Status status(function(arguments..., &error), {});
    if (!status.ok() && error.value.kind == TENON_VALUE_BYTES) {
      status.message_.assign(error.value.as.bytes, error.value.size);
    }
    tenon_result_release(&error);
    return status;
  }

  bool ok() const { return code_ == TENON_OK; }
  TenonStatus code() const { return code_; }
  const std::string& message() const { return message_; }

 private:
  TenonStatus code_ = TENON_OK;
  std::string message_;
};

// A value, or the reason why there is none. Taking the value of a failure prints the reason and
// aborts.
template <typename T>
class [[nodiscard]] Result : public Status {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Status failure) : Status(std::move(failure)) {}

  T& operator*() & { return checked(value_); }
  const T& operator*() const& { return checked(value_); }
  T operator*() && { return std::move(checked(value_)); }
  T* operator->() { return &checked(value_); }
  const T* operator->() const { return &checked(value_); }

 private:
  template <typename Optional>
  auto& checked(Optional& value) const {
    if (value) return *value;
    std::fprintf(stderr, "tenon: the result of a failed call was used: %s\n", message().c_str());
    std::abort();
  }

  std::optional<T> value_;
};

// A dense, row-major tensor in memory that the caller owns.
struct TensorView {
  TensorView() = default;
  // For 16-bit floats, give their bits as uint16_t and then set `dtype`.
  template <typename Element>
  TensorView(std::string tensor_name, Element* elements, std::vector<int64_t> sizes)
      : name(std::move(tensor_name)),
        data(const_cast<std::remove_const_t<Element>*>(elements)),
        shape(std::move(sizes)),
        is_read_only(std::is_const_v<Element>) {
    static_assert(std::is_arithmetic_v<Element>, "a tensor holds numbers or bools");
    dtype.code = std::is_same_v<const Element, const bool> ? uint8_t{TENON_DLPACK_BOOL}
                 : std::is_floating_point_v<Element>       ? uint8_t{kDLFloat}
                 : std::is_signed_v<Element>               ? uint8_t{kDLInt}
                                                           : uint8_t{kDLUInt};
    dtype.bits = 8 * sizeof(Element);
  }
  explicit TensorView(const TenonNamedTensor& named)
      : name(named.name, named.name_size),
        data(static_cast<char*>(named.tensor.data) + named.tensor.byte_offset),
        shape(named.tensor.shape, named.tensor.shape + named.tensor.ndim),
        dtype(named.tensor.dtype),
        device(named.tensor.device) {}

  size_t element_count() const {
    size_t count = 1;
    for (const int64_t size : shape) count *= static_cast<size_t>(size);
    return count;
  }
  size_t bytes() const { return element_count() * (dtype.bits / 8); }

  std::string name;
  void* data = nullptr;
  std::vector<int64_t> shape;
  DLDataType dtype{kDLFloat, 32, 1};
  DLDevice device{kDLCPU, 0};
  bool is_read_only = false;
};

using TensorViews = std::vector<TensorView>;

// Ends the runs and compiles that are given it with TENON_CANCELLED, from request() until reset().
class Cancellation {
 public:
  Cancellation() = default;
  Cancellation(const Cancellation&) = delete;
  Cancellation& operator=(const Cancellation&) = delete;
  ~Cancellation() = default;

  // From any thread, or from a signal's handler.
  void request() { is_requested_ = true; }
  void reset() { is_requested_ = false; }

  const TenonCancellation* get() const { return &table_; }

 private:
  static int is_requested(void* self) {
    return static_cast<const Cancellation*>(self)->is_requested_ ? 1 : 0;
  }

  std::atomic<bool> is_requested_{false};
  TenonCancellation table_{sizeof(TenonCancellation), this, is_requested};
};

// The configuration, the plugins and a thread pool. Copies share them, and so may threads.
class Context {
 public:
  // `options` is the JSON of tenon_context_create.
  static Result<Context> create(const std::string& options = "{}") {
    TenonContext* created = nullptr;
    Status status = Status::of(tenon_context_create, options.c_str(), &created);
    if (!status.ok()) return status;
    return Context(created);
  }

  // For the rest of the C API.
  TenonContext* get() const { return handle_.get(); }

 private:
  explicit Context(TenonContext* created) : handle_(created, tenon_context_destroy) {}

  std::shared_ptr<TenonContext> handle_;
};

// An artifact's code and weights. Copies share them, and so may threads. It may outlive its
// context.
class Model {
 public:
  // `options` is the JSON of tenon_model_load.
  static Result<Model> load(const Context& context, const std::string& path,
                            const std::string& options = "{}") {
    TenonModel* loaded = nullptr;
    Status status =
        Status::of(tenon_model_load, context.get(), path.c_str(), options.c_str(), &loaded);
    if (!status.ok()) return status;
    Model model(loaded);
    status = Status::of(tenon_model_signature, loaded, &model.signature_);
    if (!status.ok()) return status;
    return model;
  }

  // Without data, and with each axis at the largest that it can be.
  TensorViews inputs() const { return views_of(signature_->inputs, signature_->input_count); }
  TensorViews outputs() const { return views_of(signature_->outputs, signature_->output_count); }
  // It also tells which sizes may vary, and how far.
  const TenonSignature& signature() const { return *signature_; }

  TenonModel* get() const { return handle_.get(); }

 private:
  explicit Model(TenonModel* loaded) : handle_(loaded, tenon_model_destroy) {}

  static TensorViews views_of(const TenonPort* ports, size_t count) {
    TensorViews views;
    for (size_t i = 0; i < count; ++i) views.emplace_back(ports[i].largest);
    return views;
  }

  std::shared_ptr<TenonModel> handle_;
  const TenonSignature* signature_ = nullptr;
};

// Memory on a model's device. It may outlive its model.
class Buffer {
 public:
  // It takes the name, type and shape of `like`. A null `target` means the first with a device.
  static Result<Buffer> create(const Model& model, TensorView like, const char* target = nullptr) {
    DLTensor tensor{nullptr,    like.device,       static_cast<int>(like.shape.size()),
                    like.dtype, like.shape.data(), nullptr,
                    0};
    TenonBuffer* created = nullptr;
    Status status = Status::of(tenon_buffer_create, model.get(), target, &tensor, &created);
    if (!status.ok()) return status;
    like.data = tensor.data;
    like.device = tensor.device;
    like.is_read_only = false;
    return Buffer(created, std::move(like));
  }

  // For a run's inputs or outputs.
  const TensorView& view() const { return view_; }
  // Both copy all of it.
  Status write(const void* from) {
    return Status::of(tenon_buffer_write, handle_.get(), from, view_.bytes());
  }
  Status read(void* to) const {
    return Status::of(tenon_buffer_read, handle_.get(), to, view_.bytes());
  }

 private:
  Buffer(TenonBuffer* created, TensorView view)
      : handle_(created, tenon_buffer_destroy), view_(std::move(view)) {}

  std::unique_ptr<TenonBuffer, void (*)(TenonBuffer*)> handle_;
  TensorView view_;
};

// The memory in which a model runs. Threads that share one take turns. It may outlive its model.
class Session {
 public:
  // `pool` must outlive the session. If it is null, the session uses the context's.
  static Result<Session> create(const Model& model, const TenonThreadPool* pool = nullptr) {
    TenonSession* created = nullptr;
    Status status = Status::of(tenon_session_create, model.get(), pool, &created);
    if (!status.ok()) return status;
    return Session(created, model.signature());
  }

  // The outputs that a run on inputs of these shapes needs, without data.
  Result<TensorViews> output_shapes(const TensorViews& inputs) {
    const Arguments arguments(*spare_, inputs, {});
    return shapes_from(tenon_session_output_shapes, arguments.inputs(), inputs.size());
  }

  // Takes every input and every output, each in any order. It allocates only on failure, or
  // while another thread has the session.
  Status run(const TensorViews& inputs, const TensorViews& outputs,
             const Cancellation* cancellation = nullptr) {
    return run(inputs, outputs,
               {sizeof(TenonRunOptions), cancellation != nullptr ? cancellation->get() : nullptr,
                nullptr, nullptr});
  }
  // With an allocator, for outputs whose sizes only the run can tell.
  Status run(const TensorViews& inputs, const TensorViews& outputs,
             const TenonRunOptions& options) {
    return start(tenon_session_run_with, inputs, outputs, &options);
  }

  // Runs without waiting for the device that the tensors lie on, in the order of `stream`.
  Status enqueue(const TensorViews& inputs, const TensorViews& outputs, void* stream = nullptr) {
    return start(tenon_session_enqueue, inputs, outputs, stream);
  }
  Status wait() { return Status::of(tenon_session_wait, get()); }

  // For a model with state.
  Status reset() { return Status::of(tenon_session_reset, get()); }
  Status rewind(int64_t length) { return Status::of(tenon_session_rewind, get(), length); }
  Result<int64_t> length() {
    int64_t positions = 0;
    Status status = Status::of(tenon_session_length, get(), &positions);
    if (!status.ok()) return status;
    return positions;
  }

  // The outputs' true shapes in the last run, which are smaller where the data decide a size.
  Result<TensorViews> result_shapes() { return shapes_from(tenon_session_result_shapes); }

  TenonSession* get() { return handle_.get(); }

 private:
  // Room for one call's Arguments.
  struct Spare {
    std::atomic<bool> is_taken{false};
    std::vector<TenonNamedTensor> tensors;
  };

  // A call's inputs and then its outputs, as the C API takes them.
  class Arguments {
   public:
    Arguments(Spare& spare, const TensorViews& inputs, const TensorViews& outputs)
        : taken_(spare.is_taken.exchange(true) ? nullptr : &spare, give_back),
          tensors_(taken_ ? spare.tensors : own_) {
      tensors_.clear();
      for (const TensorViews* views : {&inputs, &outputs}) {
        for (const TensorView& view : *views) {
          tensors_.push_back({view.name.data(),
                              view.name.size(),
                              {view.data, view.device, static_cast<int>(view.shape.size()),
                               view.dtype, const_cast<int64_t*>(view.shape.data()), nullptr, 0}});
        }
      }
    }

    const TenonNamedTensor* inputs() const { return tensors_.data(); }

   private:
    static void give_back(Spare* spare) { spare->is_taken = false; }

    std::unique_ptr<Spare, void (*)(Spare*)> taken_;
    std::vector<TenonNamedTensor> own_;
    std::vector<TenonNamedTensor>& tensors_;
  };

  Session(TenonSession* created, const TenonSignature& signature)
      : handle_(created, tenon_session_destroy) {
    spare_->tensors.reserve(signature.input_count + signature.output_count);
  }

  template <typename Function, typename Last>
  Status start(Function* function, const TensorViews& inputs, const TensorViews& outputs,
               Last last) {
    for (const TensorView& output : outputs) {
      if (!output.is_read_only) continue;
      return {TENON_FAILED, "the output '" + output.name + "' is const; give it writable memory"};
    }
    const Arguments arguments(*spare_, inputs, outputs);
    return Status::of(function, get(), arguments.inputs(), inputs.size(),
                      arguments.inputs() + inputs.size(), outputs.size(), last);
  }

  template <typename Function, typename... Leading>
  Result<TensorViews> shapes_from(Function* function, Leading... arguments) {
    const TenonNamedTensor* tensors = nullptr;
    size_t count = 0;
    Status status = Status::of(function, get(), arguments..., &tensors, &count);
    if (!status.ok()) return status;
    return TensorViews(tensors, tensors + count);
  }

  std::unique_ptr<TenonSession, void (*)(TenonSession*)> handle_;
  std::unique_ptr<Spare> spare_ = std::make_unique<Spare>();
};

}  // namespace tenon
