#include "standalone.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "kernels.h"
#include "tenon/ir/memory_plan.h"
#include "tenon/sdk/in_place.h"

namespace tenon::c99 {
namespace {

using Role = Program::Buffer::Role;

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

// Leaves nothing that could end a comment, splice a line or form a trigraph, nor a line longer than
// C promises to take.
std::string comment(std::string_view text) {
  constexpr size_t kLongestComment = 512;
  std::string safe;
  for (const unsigned char c : text.substr(0, kLongestComment)) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '*' && c != '?' && c != '\\';
    safe += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\x{:02x}", c);
  }
  return fmt::format("/* {}{} */", safe, text.size() > kLongestComment ? "..." : "");
}

class StandaloneWriter {
 public:
  StandaloneWriter(const wire::Target& target, const Graph& model, std::string prefix,
                   const wire::BuildOptions& options)
      : model_(model),
        prefix_(std::move(prefix)),
        kernels_(target, model, options),
        program_(kernels_.program),
        places_(program_.buffers.size()) {}

  Standalone write() {
    find_uses();
    declare_ports(Role::Input, model_.inputs());
    declare_ports(Role::Output, model_.outputs());
    declare_dims();
    define_constants();
    define_workspace();
    const std::string parameters = fmt::to_string(fmt::join(parameters_, ", "));
    const std::string run =
        fmt::format(fmt::runtime(has_workspace_ ? kRunInStaticWorkspace : kRunWithoutWorkspace),
                    prefix_, capitals(prefix_), parameters, fmt::join(arguments_, ", "));
    return {fmt::format(kHeader, prefix_, capitals(prefix_), macros_, parameters, members_),
            fmt::format(
                "#include \"{0}.h\"\n\n{1}\n{2}\nint {0}_run_in({0}_workspace* workspace, {3}) {{\n"
                "  uint32_t fault = 0;\n{4}{5}"
                "  return fault ? {6}_INDEX_OUT_OF_RANGE : {6}_OK;\n}}\n{7}",
                prefix_, kernels_.definitions(), data_, parameters, preamble_, calls(),
                capitals(prefix_), run)};
  }

 private:
  struct Use {
    DType dtype = DType::U8;
    Block block;
  };

  void find_uses() {
    for (size_t step = 0; step < program_.steps.size(); ++step) {
      const Program::Launch& launch = program_.steps[step];
      const std::vector<DType> dtypes = kernels_.parameter_dtypes(launch.entry);
      for (size_t i = 0; i < dtypes.size(); ++i) {
        const size_t buffer = launch.arguments[i].buffer;
        const Use first{dtypes[i], {program_.buffers[buffer].bytes.bounds().max, step}};
        uses_.try_emplace(buffer, first).first->second.block.last = step;
      }
      scratch_.emplace_back();
      for (const Kernels::Scratch& block : kernels_.scratch(launch.entry)) {
        scratch_.back().push_back(places_.size());
        uses_[places_.size()] = {block.dtype, {block.bytes, step, step}};
        places_.emplace_back();
      }
    }
  }

  Role role_of(size_t buffer) const {
    return buffer < program_.buffers.size() ? program_.buffers[buffer].role : Role::Temporary;
  }

  // It resembles the model's name, and differs from all others in any case.
  std::string new_identifier(std::string identifier, std::string_view name) {
    constexpr size_t kLongestName = 32;
    for (const unsigned char c : name.substr(0, kLongestName)) {
      identifier += c <= '~' && std::isalnum(c) != 0 ? static_cast<char>(std::tolower(c)) : '_';
    }
    std::string unique = identifier;
    while (!copies_.emplace(unique, 1).second) {
      unique = fmt::format("{}_{}", identifier, ++copies_[identifier]);
    }
    return unique;
  }

  void define_macro(const std::string& name, int64_t value) {
    macros_ += fmt::format("#define {} {}\n", capitals(prefix_ + '_' + name), value);
  }

  void declare_ports(Role role, const std::vector<Graph::Port>& ports) {
    const bool is_input = role == Role::Input;
    for (size_t buffer = 0; buffer < places_.size(); ++buffer) {
      if (role_of(buffer) != role) continue;
      const auto& [name, node] = ports[program_.buffers[buffer].index];
      const TensorType& type = model_[node].type;
      const std::string& place = places_[buffer] = new_identifier(is_input ? "in_" : "out_", name);
      DType stored = type.dtype == DType::Bool ? DType::U8 : type.dtype;
      if (is_short_float(stored)) stored = DType::U16;
      parameters_.push_back(
          fmt::format("{}{}* {}", is_input ? "const " : "", type_name(stored), place));
      arguments_.push_back(place);
      if (!uses_.contains(buffer)) preamble_ += fmt::format("  (void){};\n", place);
      macros_ += comment(fmt::format("{} is '{}', {}", place, name, to_string(type))) + '\n';
      define_macro(place + "_elements", element_count(type.shape).bounds().max);
    }
  }

  void declare_dims() {
    for (const Symbol& symbol : model_.symbols()) {
      const std::string& name = dims_[symbol] = new_identifier("dim_", symbol.name);
      parameters_.push_back("int32_t " + name);
      arguments_.push_back(name);
      macros_ += comment(fmt::format("{} is '{}'", name, symbol.name)) + '\n';
      define_macro(name + "_min", symbol.range.min);
      define_macro(name + "_max", symbol.range.max);
      preamble_ += fmt::format("  if ({0} < {1} || {0} > {2}) return {3}_DIM_OUT_OF_RANGE;\n", name,
                               symbol.range.min, symbol.range.max, capitals(prefix_));
    }
  }

  void define_constants() {
    constexpr int64_t kPerLine = 8;
    for (const auto& [buffer, use] : uses_) {
      if (role_of(buffer) != Role::Constant) continue;
      const Tensor& given = program_.constants[program_.buffers[buffer].index];
      const Tensor stored(use.dtype, {given.size()}, given.bytes().data(), nullptr);
      places_[buffer] = fmt::format("weights{}", program_.buffers[buffer].index);
      data_ += fmt::format("static const {} {}[] = {{", type_name(use.dtype), places_[buffer]);
      for (int64_t i = 0; i < stored.size(); ++i) {
        data_ += (i % kPerLine == 0 ? "\n  " : " ") + initializer(use.dtype, stored.at(i)) + ',';
      }
      data_ += "\n};\n";
    }
  }

  // C lets declared memory be used as one type only, so each type has an array of its own.
  void define_workspace() {
    std::map<DType, std::vector<size_t>> temporaries;
    for (const auto& [buffer, use] : uses_) {
      if (role_of(buffer) != Role::Temporary) continue;
      temporaries[use.dtype].push_back(buffer);
    }
    int64_t bytes = 0;
    for (const auto& [dtype, buffers] : temporaries) {
      std::vector<Block> blocks;
      for (const size_t buffer : buffers) blocks.push_back(uses_.at(buffer).block);
      const MemoryPlan plan = plan_memory(blocks, {.alignment = size_of(dtype)});
      const std::string array = fmt::format("of_{}", info(dtype).name);
      for (size_t i = 0; i < buffers.size(); ++i) {
        places_[buffers[i]] =
            fmt::format("workspace->{} + {}", array, plan.positions[i].offset / size_of(dtype));
      }
      members_ += fmt::format("  {} {}[{}];\n", type_name(dtype), array,
                              std::max<int64_t>(plan.total_bytes() / size_of(dtype), 1));
      bytes += plan.total_bytes();
    }
    define_macro("workspace_bytes", bytes);
    has_workspace_ = !temporaries.empty();
    if (has_workspace_) return;
    members_ = "  char unused;\n";
    preamble_ += "  (void)workspace;\n";
  }

  std::string calls() const {
    std::string lines;
    for (size_t position = 0; position < program_.steps.size(); ++position) {
      const Program::Launch& step = program_.steps[position];
      Kernels::Arguments given{.tasks = "(const int64_t[]){0, INT32_MAX}"};
      for (const Program::Argument& argument : step.arguments) {
        given.buffers.push_back(places_[argument.buffer]);
      }
      for (const size_t buffer : scratch_[position]) given.scratch.push_back(places_[buffer]);
      for (const Dim& dim : step.scalars) given.dims.push_back(dims_.at(*dim.as_symbol()));
      lines += fmt::format("  {} {}\n", kernels_.call(step.entry, given), comment(step.label));
    }
    return lines;
  }

  const Graph& model_;
  std::string prefix_;
  Kernels kernels_;
  const Program& program_;
  // By buffer: how the steps use it, if they do, and the expression that points to it.
  std::map<size_t, Use> uses_;
  std::vector<std::string> places_;
  // By step: its scratch memory, as temporary buffers that are numbered after the program's.
  std::vector<std::vector<size_t>> scratch_;
  std::map<Symbol, std::string> dims_;
  // For each identifier that is taken, how many have been numbered after it.
  std::map<std::string, int> copies_;
  std::vector<std::string> parameters_;
  // The parameters' names.
  std::vector<std::string> arguments_;
  std::string macros_;
  bool has_workspace_ = false;
  // Of the workspace's struct.
  std::string members_;
  std::string data_;
  // What the model's function does before it calls the kernels.
  std::string preamble_;
};

}  // namespace

Standalone write_standalone(const wire::Target& target, const Graph& model,
                            const std::string& prefix, wire::BuildOptions options) {
  // It has no step that copies, so kernels do that.
  options.disabled_passes.emplace_back(sdk::kUpdateInPlace);
  // Its larger weights would go into source, and often into flash.
  if (!target.get("winograd", false)) options.disabled_passes.emplace_back("winograd");
  return StandaloneWriter(target, model, prefix, options).write();
}

}  // namespace tenon::c99
