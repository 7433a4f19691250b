// The codegen half: plain loops from the `c` target's printer, with directives for synthesis.
#include "design.h"
#include "payload.h"
#include "tenon/sdk/build_hook.h"
#include "tenon/sdk/claims.h"
#include "tenon/sdk/exported_files.h"
#include "tenon/sdk/in_place.h"
#include "tenon/sdk/plain_schedule.h"
#include "tenon/sdk/printer/exact_arithmetic.h"

namespace tenon::hls {
namespace {

constexpr const char* kOpenClTypes = R"(#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef char int8_t; typedef short int16_t; typedef int int32_t; typedef long int64_t;
typedef uchar uint8_t; typedef ushort uint16_t; typedef uint uint32_t; typedef ulong uint64_t;
)";

// Neighbouring results are unrolled side by side, and the loop around them is pipelined.
sdk::c::Kernels schedule(const wire::Target& target, const Graph& graph,
                         const wire::BuildOptions& options) {
  return {sdk::schedule_plainly(graph, options, {.lanes = target.get<int64_t>("unroll")}), options,
          loop::LoopKind::Unrolled};
}

std::string print_vitis(const sdk::c::Kernels& kernels) {
  sdk::Dialect dialect = sdk::c::dialect();
  dialect.unroll = "";
  dialect.unrolled_body = "#pragma HLS UNROLL";
  dialect.innermost_body = "#pragma HLS PIPELINE II=1";
  dialect.local_array += "\n#pragma HLS ARRAY_PARTITION variable={name} complete";
  return fmt::format("{}#define restrict __restrict\n{}", sdk::c::prelude(),
                     kernels.definitions(dialect, dialect));
}

// Intel's compiler pipelines the loops of a single work-item unasked.
std::string print_opencl(const sdk::c::Kernels& kernels) {
  sdk::Dialect dialect = sdk::c::dialect();
  dialect.types[DType::U32].bitcast = "as_uint({0})";
  dialect.types[DType::F32].bitcast = "as_float({0})";
  dialect.types[DType::F64].bitcast = "as_double({0})";
  dialect.types[DType::I64] = {"int64_t", "l"};
  dialect.types[DType::U64] = {"uint64_t", "ul", "", "as_ulong({0})"};
  dialect.float_operations = {};
  dialect.float32_operations = {{Op::Div, "exact_divide({0}, {1})"}, {Op::Sqrt, "exact_sqrt({0})"}};
  for (auto* buffer : {&dialect.input, &dialect.output}) buffer->parameter.insert(0, "global ");
  return kOpenClTypes + sdk::exact_arithmetic_prelude(dialect) +
         kernels.definitions(dialect, dialect);
}

Program build(const wire::Target& target, const Graph& region, const wire::BuildOptions& options) {
  sdk::c::Kernels kernels = schedule(target, region, options);
  Program& program = kernels.program;
  program.payload = std::string(kPayloadFormat) + print_vitis(kernels) + kernels.launcher();
  if (options.dump_code) program.code_dumps.emplace_back("kernels.cpp", program.payload);
  return std::move(program);
}

}  // namespace
}  // namespace tenon::hls

TENON_HOOK(hls_claim) {
  const tenon::Graph graph = tenon::wire::decode_graph(arguments[1]);
  return tenon::wire::encode(tenon::sdk::claim_each(
      graph, [&](const tenon::Node& node) { return tenon::sdk::c::objection(graph, node); }));
}

TENON_HOOK(hls_build) { return tenon::sdk::answer_build(arguments, tenon::hls::build); }

TENON_HOOK(hls_export) {
  using namespace tenon;
  const wire::Target target = wire::decode_target(arguments[0]);
  const Graph graph = wire::decode_graph(arguments[1]);
  wire::BuildOptions options = wire::decode_build_options(arguments[2]);
  options.disabled_passes.emplace_back(sdk::kUpdateInPlace);
  const sdk::c::Kernels kernels = hls::schedule(target, graph, options);
  return sdk::answer_files(hls::write_design(
      target, graph, kernels, {hls::print_vitis(kernels), hls::print_opencl(kernels)}));
}
