#include "tenon/sdk/gpu/back_end.h"

#include <nlohmann/json.hpp>

#include "tenon/ir/text.h"
#include "tenon/sdk/build_hook.h"
#include "tenon/sdk/gpu/claims.h"
#include "tenon/sdk/gpu/signature.h"
#include "tenon/sdk/gpu/usage.h"

namespace tenon::sdk::gpu {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FragmentLayout::Digit, count, rows, columns)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FragmentLayout, by_thread, by_register)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OpaqueFragments, threads, rows, columns, depth)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(MatrixUnit, factors, left, right, sums,
                                                loads_blocks, opaque)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Limits, max_threads, max_shared_bytes, max_grid,
                                                max_buffers, max_buffer_bytes, max_loop_iterations,
                                                subgroup_size, compute_units, architecture,
                                                has_math_library, converts_float16, max_registers,
                                                unit_shared_bytes, max_vector_elements,
                                                copies_asynchronously, matrix_unit, dots_bytes,
                                                dots_bits, rounds_activations, has_only_words)

namespace {

Program with_code(ProgramBuilder builder, Program code, const wire::BuildOptions& options) {
  Program program = std::move(builder).finish(options.dump_ir);
  program.payload = std::move(code.payload);
  program.features = std::move(code.features);
  program.code_dumps = std::move(code.code_dumps);
  return program;
}

Limits decode_limits(const abi::Value& value) {
  const auto json = nlohmann::json::parse(value.as_bytes());
  auto limits = json.get<Limits>();
  for (const auto& [name, fix] : json.at("missing_dtypes").items()) {
    if (const std::optional<DType> dtype = find_dtype(name)) limits.missing_dtypes[*dtype] = fix;
  }
  return limits;
}

}  // namespace

abi::Value BackEnd::answer_claim(const abi::Value& arguments) const {
  return wire::encode(
      claim(wire::decode_graph(arguments[1]), limits(wire::decode_target(arguments[0]))));
}

abi::Value BackEnd::answer_build(const abi::Value& arguments, const TemplateEdit& edit) const {
  return sdk::answer_build(arguments, [&](const wire::Target& target, const Graph& region,
                                          const wire::BuildOptions& options) {
    ProgramBuilder builder = schedule(region, limits(target), options, edit);
    Program code = emit(target, builder.kernels(), options);
    return with_code(std::move(builder), std::move(code), options);
  });
}

abi::Value BackEnd::answer_candidates(const abi::Value& arguments, const TemplateEdit& edit) const {
  return wire::encode(tuning_problems(wire::decode_graph(arguments[1]),
                                      limits(wire::decode_target(arguments[0])),
                                      wire::decode_build_options(arguments[2]), edit));
}

abi::Value BackEnd::answer_limits(const abi::Value& arguments) const {
  const Limits own = limits(wire::decode_target(arguments[0]));
  nlohmann::json json = own;
  nlohmann::json& missing = json["missing_dtypes"] = nlohmann::json::object();
  for (const auto& [dtype, fix] : own.missing_dtypes) missing[std::string(info(dtype).name)] = fix;
  return abi::Value::text(json.dump());
}

abi::Value BackEnd::answer_emit(const abi::Value& arguments) const {
  const wire::BuildOptions options = wire::decode_build_options(arguments[2]);
  std::vector<loop::Kernel> kernels;
  for (size_t i = 0; i < arguments[1].size(); ++i)
    kernels.push_back(parse_kernel(arguments[1][i].as_bytes()));
  return cancellable(options.cancellation, [&] {
    return wire::encode(emit(wire::decode_target(arguments[0]), kernels, options));
  });
}

Program emit_sources(const std::vector<loop::Kernel>& kernels, const std::string& extension,
                     const std::function<std::string(const loop::Kernel&)>& print,
                     const wire::BuildOptions& options) {
  Program program;
  KernelImages payload;
  int64_t threads = 0;
  int64_t shared = 0;
  uint32_t buffers = 0;
  for (const loop::Kernel& kernel : kernels) {
    check_cancellation();
    const std::string name = KernelImages::kernel_name(payload.kernels.size()) + '.' + extension;
    const KernelSignature& signature = payload.kernels.emplace_back(signature_of(kernel));
    payload.images.push_back({extension, print(kernel)});
    if (options.dump_code) program.code_dumps.emplace_back(name, payload.images.back().code);
    threads = std::max(threads, kernel.threads);
    shared = std::max(shared, shared_bytes(kernel));
    buffers = std::max(buffers, signature.buffers + (signature.has_fault_flag ? 1 : 0));
  }
  program.payload = payload.encode();
  program.features = {fmt::format("max-buffers={}", buffers),
                      fmt::format("max-shared-bytes={}", shared),
                      fmt::format("max-threads={}", threads)};
  return program;
}

abi::Value build_on(std::string_view base, const abi::Value& arguments,
                    const std::function<void(Templates&, const Limits&)>& edit) {
  return sdk::answer_build(
      arguments, [&](const wire::Target&, const Graph& region, const wire::BuildOptions& options) {
        if (options.registry.first == nullptr)
          fail("building on the target {} needs a Tenon of ABI 1.1; upgrade it", base);
        const auto call = [&](std::string_view hook, std::vector<abi::Value> given) {
          const std::string name = fmt::format("codegen.{}.{}", hook, base);
          return abi::call(
              std::bind_front(options.registry.first, options.registry.second, name.c_str()),
              std::move(given));
        };
        const Limits limits = decode_limits(call("limits", {arguments[0]}));
        ProgramBuilder builder = schedule(region, limits, options,
                                          [&](Templates& templates) { edit(templates, limits); });
        std::vector<abi::Value> texts;
        for (const loop::Kernel& kernel : builder.kernels())
          texts.push_back(abi::Value::text(to_text(kernel)));
        const abi::Value code =
            call("emit", {arguments[0], abi::Value::list(std::move(texts)), arguments[2]});
        return with_code(std::move(builder), wire::decode_program(code, {}), options);
      });
}

}  // namespace tenon::sdk::gpu
