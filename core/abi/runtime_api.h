// C++ over runtime.h, which describes each JSON document. Failures are thrown as tenon::Error.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenon/abi/call.h"
#include "tenon/abi/runtime.h"

namespace tenon::abi {

inline std::string_view name_of(const TenonNamedTensor& tensor) {
  return {tensor.name, tensor.name_size};
}

inline std::string describe_artifact(const std::string& path) {
  return std::string(invoke(tenon_artifact_describe, path.c_str()).as_bytes());
}

// Another machine, for which a context compiles and on which the tools run its models.
class FarSide {
 public:
  FarSide() = default;
  FarSide(const FarSide&) = delete;
  FarSide& operator=(const FarSide&) = delete;
  virtual ~FarSide() = default;

  // Its triple.
  virtual const std::string& host() const = 0;
  // As tenon_target_probe there.
  virtual std::string probe(const std::string& target) = 0;
  // What its hook `runtime.native.KIND` gives for the target of this name, or an empty object.
  virtual std::string native_attributes(const std::string& kind, const std::string& name) = 0;
};

// Copies share one context.
class Context {
 public:
  explicit Context(const std::string& options = "{}") {
    TenonContext* created = nullptr;
    perform(tenon_context_create, options.c_str(), &created);
    handle_.reset(created, tenon_context_destroy);
  }
  // Refers to a context that the caller keeps alive.
  explicit Context(TenonContext& borrowed) : handle_(&borrowed, [](TenonContext*) {}) {}

  std::string config() const { return std::string(invoke(tenon_context_config, get()).as_bytes()); }
  std::string plugins() const {
    return std::string(invoke(tenon_context_plugins, get()).as_bytes());
  }
  std::string functions() const {
    return std::string(invoke(tenon_function_list, get()).as_bytes());
  }
  std::string probe(const std::string& target) const {
    if (far_side_) return far_side_->probe(target);
    return std::string(invoke(tenon_target_probe, get(), target.c_str()).as_bytes());
  }

  Value call(const std::string& name, std::vector<Value> arguments = {}) const {
    return abi::call(
        [&](const TenonValue* items, size_t count, TenonResult* result) {
          return tenon_function_call(get(), name.c_str(), items, count, result);
        },
        std::move(arguments));
  }
  void register_function(const std::string& name, TenonFunction function,
                         void* closure = nullptr) const {
    perform(tenon_function_register, get(), name.c_str(), function, closure);
  }

  TenonContext* get() const { return handle_.get(); }

  // For this copy and those made from it. The Model below still runs here.
  void set_far_side(std::shared_ptr<FarSide> machine) { far_side_ = std::move(machine); }
  FarSide* far_side() const { return far_side_.get(); }

 private:
  std::shared_ptr<TenonContext> handle_;
  std::shared_ptr<FarSide> far_side_;
};

// Copies share one model.
class Model {
 public:
  Model(const Context& context, const std::string& path, const std::string& options = "{}") {
    TenonModel* loaded = nullptr;
    perform(tenon_model_load, context.get(), path.c_str(), options.c_str(), &loaded);
    handle_.reset(loaded, tenon_model_destroy);
  }

  std::string describe() const {
    return std::string(invoke(tenon_model_describe, get()).as_bytes());
  }
  std::string attachment(const std::string& name) const {
    return std::string(invoke(tenon_model_attachment, get(), name.c_str()).as_bytes());
  }

  TenonModel* get() const { return handle_.get(); }

 private:
  std::shared_ptr<TenonModel> handle_;
};

class Session {
 public:
  using Tensors = std::span<const TenonNamedTensor>;

  explicit Session(const Model& model, const TenonThreadPool* pool = nullptr) {
    TenonSession* created = nullptr;
    perform(tenon_session_create, model.get(), pool, &created);
    handle_.reset(created);
  }

  // Valid until this thread calls it again.
  Tensors output_shapes(Tensors inputs) {
    const TenonNamedTensor* outputs = nullptr;
    size_t count = 0;
    perform(tenon_session_output_shapes, get(), inputs.data(), inputs.size(), &outputs, &count);
    return {outputs, count};
  }
  // `allocate` is as in TenonRunOptions, and may throw.
  using Allocator = std::function<void*(size_t output, const DLTensor& result)>;
  void run(Tensors inputs, Tensors outputs, const TenonCancellation* cancellation = nullptr,
           const Allocator& allocate = {}) {
    TenonRunOptions options{sizeof options, cancellation, nullptr,
                            const_cast<Allocator*>(&allocate)};
    if (allocate) {
      options.allocate = [](void* self, size_t output, const DLTensor* result) -> void* {
        try {
          return (*static_cast<const Allocator*>(self))(output, *result);
        } catch (const std::exception&) {
          return nullptr;
        }
      };
    }
    perform(tenon_session_run_with, get(), inputs.data(), inputs.size(), outputs.data(),
            outputs.size(), &options);
  }
  void reset() { perform(tenon_session_reset, get()); }
  void rewind(int64_t length) { perform(tenon_session_rewind, get(), length); }
  int64_t length() {
    int64_t positions = 0;
    perform(tenon_session_length, get(), &positions);
    return positions;
  }
  // Valid until this thread calls it again.
  Tensors result_shapes() {
    const TenonNamedTensor* outputs = nullptr;
    size_t count = 0;
    perform(tenon_session_result_shapes, get(), &outputs, &count);
    return {outputs, count};
  }
  std::string profile(Tensors inputs, Tensors outputs) {
    return std::string(invoke(tenon_session_profile, get(), inputs.data(), inputs.size(),
                              outputs.data(), outputs.size())
                           .as_bytes());
  }

  TenonSession* get() { return handle_.get(); }

 private:
  std::unique_ptr<TenonSession, void (*)(TenonSession*)> handle_{nullptr, tenon_session_destroy};
};

}  // namespace tenon::abi
