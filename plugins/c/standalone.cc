#include "standalone.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "schedule.h"
#include "tenon/sdk/in_place.h"
#include "tenon/sdk/printer/c_model.h"

namespace tenon::c99 {
namespace {

using sdk::c::comment;
using sdk::c::Model;
using sdk::c::type_name;

// Fields: the prefix, the prefix in capitals, the macros, the parameters, the workspace's members.
constexpr std::string_view kHeader = R"(/* A model, compiled by Tenon. */
#ifndef {1}_H_INCLUDED
#define {1}_H_INCLUDED

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

{2}
enum {{ {1}_OK = 0, {1}_INDEX_OUT_OF_RANGE = 1, {1}_DIM_OUT_OF_RANGE = 2, {1}_BUSY = 3 }};

/* The intermediate results of one call. It need not be initialised. */
typedef struct {0}_workspace {{
{4}}} {0}_workspace;

/* Tensors are dense and row-major at their true sizes, and an output overlaps no other tensor.
 * It works in a static workspace. While another call has that, it does nothing and returns
 * {1}_BUSY. */
int {0}_run({3});

/* The same in the caller's workspace. Calls with one each may overlap. */
int {0}_run_in({0}_workspace* workspace, {3});

#ifdef __cplusplus
}}
#endif

#endif
)";

// Fields: the prefix, the prefix in capitals, the parameters, their names.
constexpr std::string_view kRunInStaticWorkspace = R"(
#if defined(__GCC_ATOMIC_INT_LOCK_FREE) && __GCC_ATOMIC_INT_LOCK_FREE == 2
static int is_busy;
#define CLAIM_WORKSPACE() (!__atomic_exchange_n(&is_busy, 1, __ATOMIC_ACQUIRE))
#define RELEASE_WORKSPACE() __atomic_store_n(&is_busy, 0, __ATOMIC_RELEASE)
#elif defined(_MSC_VER)
#include <intrin.h>
static volatile long is_busy;
#define CLAIM_WORKSPACE() (!_InterlockedExchange(&is_busy, 1))
#define RELEASE_WORKSPACE() _InterlockedExchange(&is_busy, 0)
#elif __STDC_VERSION__ >= 201112L && !defined(__STDC_NO_ATOMICS__) && !defined(__GNUC__)
#include <stdatomic.h>
static atomic_flag is_busy = ATOMIC_FLAG_INIT;
#define CLAIM_WORKSPACE() (!atomic_flag_test_and_set(&is_busy))
#define RELEASE_WORKSPACE() atomic_flag_clear(&is_busy)
#else
/* Without an atomic exchange, this is sure to refuse only a call from an interrupt's handler. */
static volatile int is_busy;
#define CLAIM_WORKSPACE() (is_busy ? 0 : (is_busy = 1))
#define RELEASE_WORKSPACE() (is_busy = 0)
#endif

int {0}_run({2}) {{
  static {0}_workspace workspace;
  /* Through a volatile pointer, so that no work is moved past the flag. */
  int (*volatile run)({0}_workspace*, {2}) = {0}_run_in;
  int status;
  if (!CLAIM_WORKSPACE()) return {1}_BUSY;
  status = run(&workspace, {3});
  RELEASE_WORKSPACE();
  return status;
}}
)";

// The same fields, for a model that has no intermediate result.
constexpr std::string_view kRunWithoutWorkspace = R"(
int {0}_run({2}) {{ return {0}_run_in(0, {3}); }}
)";

std::string capitals(std::string text) {
  for (char& c : text) c = static_cast<char>(std::toupper(c));
  return text;
}

class StandaloneWriter {
 public:
  explicit StandaloneWriter(std::string prefix) : prefix_(std::move(prefix)) {}

  Standalone write(const sdk::c::Kernels& kernels, const Model& model) && {
    for (const Model::Port& port : model.ports) declare(port);
    for (const Model::Size& size : model.sizes) declare(size);
    for (const Model::Weights& weights : model.weights) define(weights);
    define(model.workspaces);
    const std::string parameters = fmt::to_string(fmt::join(parameters_, ", "));
    const std::string run = fmt::format(
        fmt::runtime(model.workspaces.empty() ? kRunWithoutWorkspace : kRunInStaticWorkspace),
        prefix_, capitals(prefix_), parameters, fmt::join(arguments_, ", "));
    return {fmt::format(kHeader, prefix_, capitals(prefix_), macros_, parameters, members_),
            fmt::format(
                "#include \"{0}.h\"\n\n{1}\n{2}\nint {0}_run_in({0}_workspace* workspace, {3}) {{\n"
                "  uint32_t fault = 0;\n{4}{5}"
                "  return fault ? {6}_INDEX_OUT_OF_RANGE : {6}_OK;\n}}\n{7}",
                prefix_, source_of(kernels), data_, parameters, preamble_, model.calls,
                capitals(prefix_), run)};
  }

 private:
  void define_macro(const std::string& name, int64_t value) {
    macros_ += fmt::format("#define {} {}\n", capitals(prefix_ + '_' + name), value);
  }

  void declare(const Model::Port& port) {
    const std::string& name = port.identifier;
    parameters_.push_back(
        fmt::format("{}{}* {}", port.is_input ? "const " : "", type_name(port.type.dtype), name));
    arguments_.push_back(name);
    if (!port.is_used) preamble_ += fmt::format("  (void){};\n", name);
    macros_ += comment(fmt::format("{} is '{}', {}", name, port.name, to_string(port.type))) + '\n';
    define_macro(name + "_elements", element_count(port.type.shape).bounds().max);
  }

  void declare(const Model::Size& size) {
    const auto& [name, symbol] = size;
    parameters_.push_back("int32_t " + name);
    arguments_.push_back(name);
    macros_ += comment(fmt::format("{} is '{}'", name, symbol.name)) + '\n';
    define_macro(name + "_min", symbol.range.min);
    define_macro(name + "_max", symbol.range.max);
    preamble_ += fmt::format("  if ({0} < {1} || {0} > {2}) return {3}_DIM_OUT_OF_RANGE;\n", name,
                             symbol.range.min, symbol.range.max, capitals(prefix_));
  }

  void define(const Model::Weights& weights) {
    constexpr int64_t kPerLine = 8;
    const auto& [name, elements] = weights;
    data_ += fmt::format("static const {} {}[] = {{", type_name(elements.dtype()), name);
    for (int64_t i = 0; i < elements.size(); ++i) {
      data_ += i % kPerLine == 0 ? "\n  " : " ";
      data_ += sdk::c::initializer(elements.dtype(), elements.at(i)) + ',';
    }
    data_ += "\n};\n";
  }

  void define(const std::vector<Model::Workspace>& workspaces) {
    int64_t bytes = 0;
    for (const auto& [name, dtype, elements] : workspaces) {
      members_ +=
          fmt::format("  {} {}[{}];\n", type_name(dtype), name, std::max<int64_t>(elements, 1));
      bytes += elements * size_of(dtype);
    }
    define_macro("workspace_bytes", bytes);
    if (!workspaces.empty()) return;
    members_ = "  char unused;\n";
    preamble_ += "  (void)workspace;\n";
  }

  std::string prefix_;
  std::vector<std::string> parameters_;
  // The parameters' names.
  std::vector<std::string> arguments_;
  std::string macros_;
  // Of the workspace's struct.
  std::string members_;
  std::string data_;
  // What the model's function does before it calls the kernels.
  std::string preamble_;
};

}  // namespace

std::string source_of(const sdk::c::Kernels& kernels) {
  return std::string(sdk::c::prelude()) +
         kernels.definitions(sdk::c::dialect(), sdk::c::branch_free_dialect());
}

Standalone write_standalone(const wire::Target& target, const Graph& model,
                            const std::string& prefix, wire::BuildOptions options) {
  // It has no step that copies, so kernels do that.
  options.disabled_passes.emplace_back(sdk::kUpdateInPlace);
  // Its larger weights would go into source, and often into flash.
  if (!target.get("winograd", false)) options.disabled_passes.emplace_back("winograd");
  const sdk::c::Kernels kernels(schedule(target, model, options), options);
  return StandaloneWriter(prefix).write(kernels, lay_out_model(model, kernels, "workspace->"));
}

}  // namespace tenon::c99
