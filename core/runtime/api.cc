// The C API: unpacks arguments, and turns exceptions into values.
#include <algorithm>

#include "tenon/abi/call.h"
#include "tenon/abi/runtime.h"
#include "tenon/runtime/buffer.h"
#include "tenon/runtime/describe.h"
#include "tenon/runtime/document.h"
#include "tenon/runtime/locations.h"
#include "tenon/runtime/shared_session.h"
#include "tenon/runtime/signature.h"

namespace rt = tenon::runtime;
using rt::Json;
using rt::Pointer;
using rt::Type;
using tenon::fail;

struct TenonContext {
  std::shared_ptr<rt::Context> context;
};

struct TenonModel {
  std::shared_ptr<const rt::Model> model;
  rt::ModelSignature signature{model->program()};
};

struct TenonSession {
  rt::SharedSession session;
};

struct TenonBuffer {
  rt::Buffer buffer;
};

namespace {

// As abi::guard, for a caller who may not want the message.
template <typename Body>
TenonStatus guard(TenonResult* error, const Body& body) {
  TenonResult unwanted{};
  const TenonStatus status = tenon::abi::guard(error != nullptr ? error : &unwanted, body);
  tenon_result_release(&unwanted);
  return status;
}

template <typename T>
T* not_null(T* pointer, const char* name) {
  if (pointer == nullptr) fail("the argument '{}' is null", name);
  return pointer;
}

rt::Tensors tensors(const TenonNamedTensor* first, size_t count, const char* name) {
  return {count == 0 ? first : not_null(first, name), count};
}

const TenonCancellation* checked_cancellation(const TenonCancellation* given) {
  // The table of ABI 1.1, which stays enough however this one grows.
  constexpr size_t kLeastSize =
      offsetof(TenonCancellation, is_requested) + sizeof given->is_requested;
  if (given != nullptr && (given->size < kLeastSize || given->is_requested == nullptr)) {
    fail("a cancellation needs its size and its function");
  }
  return given;
}

rt::Document parse_object(const char* text, const char* name,
                          std::initializer_list<std::string_view> keys) {
  Json parsed = rt::parse_json(text != nullptr ? text : "{}");
  if (!parsed.is_object()) fail("the argument '{}' is no JSON object: {}", name, text);
  rt::Document document = rt::Document::from_json(std::move(parsed), name);
  document.check_keys(Pointer(), keys);
  return document;
}

rt::Model::Options parse_load_options(const char* text) {
  const rt::Document document =
      parse_object(text, "options", {"variant", "devices", "mmap", "seed", "native_code"});
  rt::Model::Options options;
  if (const Json* variant = document.find(Pointer("/variant"), Type::Integer)) {
    options.variant = variant->get<int64_t>();
  }
  for (const Pointer& device : document.members(Pointer("/devices"))) {
    options.devices[device.back()] = document.require(device, Type::String);
  }
  if (const Json* mmap = document.find(Pointer("/mmap"), Type::Boolean)) options.mmap = *mmap;
  if (const Json* seed = document.find(Pointer("/seed"), Type::Integer))
    options.seed = seed->get<int64_t>();
  options.native_code = document.value_or(Pointer("/native_code"), Type::Boolean, true);
  return options;
}

Json parse_target(const char* text) {
  const rt::Document document =
      parse_object(text, "target", {"kind", "name", "host", "attributes"});
  document.find(Pointer("/name"), Type::String);
  document.find(Pointer("/attributes"), Type::Table);
  Json target = document.root;
  target.emplace("name", document.require(Pointer("/kind"), Type::String));
  target.emplace("attributes", Json::object());
  return target;
}

template <typename Use>
TenonStatus with_session(TenonSession* session, TenonResult* error, const Use& use) {
  return guard(error, [&] { not_null(session, "session")->session.with(use); });
}

template <typename Body>
TenonStatus answer(TenonResult* result, const Body& body) {
  return guard(result, [&] {
    tenon::abi::set_result(not_null(result, "json"), tenon::abi::Value::text(rt::to_text(body())));
  });
}

}  // namespace

TenonStatus tenon_context_create(const char* options, TenonContext** context, TenonResult* error) {
  return guard(error, [&] {
    not_null(context, "context");
    rt::Config config =
        rt::load_config(parse_object(options, "options", {"config", "search", "settings"}));
    *context = new TenonContext{std::make_shared<rt::Context>(std::move(config))};
  });
}

void tenon_context_destroy(TenonContext* context) { delete context; }

TenonStatus tenon_context_config(const TenonContext* context, TenonResult* json) {
  return answer(json, [&] {
    Json described = describe(not_null(context, "context")->context->config());
    described["threads"] = context->context->threads();
    described["cache_dir"] = described.at("settings").value("cache-dir", rt::user_cache_folder());
    return described;
  });
}

TenonStatus tenon_context_plugins(const TenonContext* context, TenonResult* json) {
  return answer(json, [&] {
    Json plugins = Json::array();
    for (const rt::Plugin& plugin : not_null(context, "context")->context->registry().plugins()) {
      plugins.push_back(describe(plugin));
    }
    return plugins;
  });
}

TenonStatus tenon_target_probe(const TenonContext* context, const char* target, TenonResult* json) {
  return answer(json, [&] {
    const rt::Backend backend(*not_null(context, "context")->context, parse_target(target), {});
    return Json{{"device", backend.device_name()}};
  });
}

TenonStatus tenon_function_list(const TenonContext* context, TenonResult* json) {
  return answer(json,
                [&] { return Json(not_null(context, "context")->context->registry().names()); });
}

TenonStatus tenon_function_call(const TenonContext* context, const char* name,
                                const TenonValue* arguments, size_t count, TenonResult* result) {
  rt::Callable callable;
  const TenonStatus found = guard(result, [&] {
    not_null(result, "result");
    callable = not_null(context, "context")->context->registry().find(not_null(name, "name"));
  });
  return found == TENON_OK ? callable.function(callable.closure, arguments, count, result) : found;
}

TenonStatus tenon_function_register(TenonContext* context, const char* name, TenonFunction function,
                                    void* closure, TenonResult* error) {
  return guard(error, [&] {
    not_null(context, "context")
        ->context->registry()
        .add(not_null(name, "name"), {not_null(function, "function"), closure});
  });
}

TenonStatus tenon_artifact_describe(const char* path, TenonResult* json) {
  return answer(json, [&] {
    const rt::ArtifactFile file(not_null(path, "path"));
    file.verify_blobs();
    return describe(file);
  });
}

TenonStatus tenon_model_load(const TenonContext* context, const char* path, const char* options,
                             TenonModel** model, TenonResult* error) {
  return guard(error, [&] {
    not_null(model, "model");
    *model = new TenonModel{std::make_shared<const rt::Model>(not_null(context, "context")->context,
                                                              not_null(path, "path"),
                                                              parse_load_options(options))};
  });
}

void tenon_model_destroy(TenonModel* model) { delete model; }

TenonStatus tenon_model_signature(const TenonModel* model, const TenonSignature** signature,
                                  TenonResult* error) {
  return guard(error, [&] {
    *not_null(signature, "signature") = &not_null(model, "model")->signature.table();
  });
}

TenonStatus tenon_model_describe(const TenonModel* model, TenonResult* json) {
  return answer(json, [&] { return describe(*not_null(model, "model")->model); });
}

TenonStatus tenon_model_attachment(const TenonModel* model, const char* name,
                                   TenonResult* contents) {
  return guard(contents, [&] {
    const std::string_view wanted = not_null(name, "name");
    const auto& all = not_null(model, "model")->model->program().attachments;
    const auto found =
        std::ranges::find_if(all, [&](const auto& each) { return each->name == wanted; });
    if (found == all.end()) tenon::unavailable("the model has no attachment named '{}'", wanted);
    tenon::abi::set_result(not_null(contents, "contents"),
                           tenon::abi::Value::text((*found)->contents));
  });
}

TenonStatus tenon_session_create(const TenonModel* model, const TenonThreadPool* pool,
                                 TenonSession** session, TenonResult* error) {
  return guard(error, [&] {
    not_null(session, "session");
    *session = new TenonSession{{not_null(model, "model")->model, pool}};
  });
}

void tenon_session_destroy(TenonSession* session) { delete session; }

TenonStatus tenon_session_output_shapes(TenonSession* session, const TenonNamedTensor* inputs,
                                        size_t input_count, const TenonNamedTensor** outputs,
                                        size_t* output_count, TenonResult* error) {
  return guard(error, [&] {
    const rt::Tensors wanted =
        not_null(session, "session")->session.output_shapes(tensors(inputs, input_count, "inputs"));
    *not_null(outputs, "outputs") = wanted.data();
    *not_null(output_count, "output_count") = wanted.size();
  });
}

TenonStatus tenon_session_run(TenonSession* session, const TenonNamedTensor* inputs,
                              size_t input_count, const TenonNamedTensor* outputs,
                              size_t output_count, TenonResult* error) {
  const TenonRunOptions options{.size = sizeof options};
  return tenon_session_run_with(session, inputs, input_count, outputs, output_count, &options,
                                error);
}

TenonStatus tenon_session_run_with(TenonSession* session, const TenonNamedTensor* inputs,
                                   size_t input_count, const TenonNamedTensor* outputs,
                                   size_t output_count, const TenonRunOptions* options,
                                   TenonResult* error) {
  return guard(error, [&] {
    if (not_null(options, "options")->size < sizeof *options) fail("the options lack their size");
    not_null(session, "session")
        ->session.run(tensors(inputs, input_count, "inputs"),
                      tensors(outputs, output_count, "outputs"),
                      {.cancellation = checked_cancellation(options->cancellation),
                       .allocate = options->allocate,
                       .allocator = options->self});
  });
}

TenonStatus tenon_session_enqueue(TenonSession* session, const TenonNamedTensor* inputs,
                                  size_t input_count, const TenonNamedTensor* outputs,
                                  size_t output_count, void* stream, TenonResult* error) {
  return guard(error, [&] {
    not_null(session, "session")
        ->session.run(tensors(inputs, input_count, "inputs"),
                      tensors(outputs, output_count, "outputs"), {.stream = stream});
  });
}

TenonStatus tenon_session_wait(TenonSession* session, TenonResult* error) {
  return with_session(session, error, &rt::Session::wait);
}

TenonStatus tenon_session_reset(TenonSession* session, TenonResult* error) {
  return with_session(session, error, &rt::Session::reset);
}

TenonStatus tenon_session_length(TenonSession* session, int64_t* length, TenonResult* error) {
  return with_session(session, error, [&](rt::Session& own) {
    *not_null(length, "length") = own.state().length();
  });
}

TenonStatus tenon_session_rewind(TenonSession* session, int64_t length, TenonResult* error) {
  return with_session(session, error, [&](rt::Session& own) { own.state().rewind(length); });
}

TenonStatus tenon_buffer_create(const TenonModel* model, const char* target, DLTensor* tensor,
                                TenonBuffer** buffer, TenonResult* error) {
  return guard(error, [&] {
    not_null(buffer, "buffer");
    *buffer =
        new TenonBuffer{{not_null(model, "model")->model, target, *not_null(tensor, "tensor")}};
  });
}

void tenon_buffer_destroy(TenonBuffer* buffer) { delete buffer; }

TenonStatus tenon_buffer_write(TenonBuffer* buffer, const void* from, size_t bytes,
                               TenonResult* error) {
  return guard(error, [&] {
    not_null(buffer, "buffer")->buffer.write(bytes == 0 ? from : not_null(from, "from"), bytes);
  });
}

TenonStatus tenon_buffer_read(const TenonBuffer* buffer, void* to, size_t bytes,
                              TenonResult* error) {
  return guard(error, [&] {
    not_null(buffer, "buffer")->buffer.read(bytes == 0 ? to : not_null(to, "to"), bytes);
  });
}

TenonStatus tenon_session_result_shapes(TenonSession* session, const TenonNamedTensor** outputs,
                                        size_t* output_count, TenonResult* error) {
  return guard(error, [&] {
    const rt::Tensors results = not_null(session, "session")->session.result_shapes();
    *not_null(outputs, "outputs") = results.data();
    *not_null(output_count, "output_count") = results.size();
  });
}

TenonStatus tenon_session_profile(TenonSession* session, const TenonNamedTensor* inputs,
                                  size_t input_count, const TenonNamedTensor* outputs,
                                  size_t output_count, TenonResult* json) {
  return answer(json, [&] {
    rt::SharedSession& executor = not_null(session, "session")->session;
    std::vector<rt::StepCost> costs(executor.program().steps.size());
    executor.run(tensors(inputs, input_count, "inputs"), tensors(outputs, output_count, "outputs"),
                 {.costs = costs});
    return describe_profile(executor.program(), costs);
  });
}
