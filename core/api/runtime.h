// Runs artifacts from C++: a header alone, over the C API of abi/runtime.h, which has the details.
// It needs C++17 and no exceptions. Failures are returned, and the caller owns every buffer.
#pragma once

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

  // Without data, and with every dim at its largest.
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

// The memory in which a model runs, for one thread at a time. It may outlive its model.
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
    point_at(inputs, inputs_);
    return shapes_from(tenon_session_output_shapes, inputs_.data(), inputs_.size());
  }

  // Takes every input and every output, each in any order. It allocates only on failure.
  Status run(const TensorViews& inputs, const TensorViews& outputs) {
    for (const TensorView& output : outputs) {
      if (!output.is_read_only) continue;
      return {TENON_FAILED, "the output '" + output.name + "' is const; give it writable memory"};
    }
    point_at(inputs, inputs_);
    point_at(outputs, outputs_);
    return Status::of(tenon_session_run, get(), inputs_.data(), inputs_.size(), outputs_.data(),
                      outputs_.size());
  }

  // The outputs' true shapes in the last run, which are smaller where the data decide a size.
  Result<TensorViews> result_shapes() { return shapes_from(tenon_session_result_shapes); }

  TenonSession* get() { return handle_.get(); }

 private:
  Session(TenonSession* created, const TenonSignature& signature)
      : handle_(created, tenon_session_destroy),
        inputs_(signature.input_count),
        outputs_(signature.output_count) {}

  static void point_at(const TensorViews& views, std::vector<TenonNamedTensor>& tensors) {
    tensors.clear();
    for (const TensorView& view : views) {
      tensors.push_back({view.name.data(),
                         view.name.size(),
                         {view.data, view.device, static_cast<int>(view.shape.size()), view.dtype,
                          const_cast<int64_t*>(view.shape.data()), nullptr, 0}});
    }
  }

  template <typename Function, typename... Arguments>
  Result<TensorViews> shapes_from(Function* function, Arguments... arguments) {
    const TenonNamedTensor* tensors = nullptr;
    size_t count = 0;
    Status status = Status::of(function, get(), arguments..., &tensors, &count);
    if (!status.ok()) return status;
    return TensorViews(tensors, tensors + count);
  }

  std::unique_ptr<TenonSession, void (*)(TenonSession*)> handle_;
  std::vector<TenonNamedTensor> inputs_;
  std::vector<TenonNamedTensor> outputs_;
};

}  // namespace tenon
