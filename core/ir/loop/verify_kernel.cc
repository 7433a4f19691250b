#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "tenon/abi/error.h"
#include "tenon/ir/quote.h"
#include "tenon/ir/verify.h"

namespace tenon {
namespace loop {
namespace {

bool only_defines(const Statement& statement) {
  return std::visit(
      [](const auto& kind) { return requires { kind.result; } || requires { kind.symbol; }; },
      statement);
}

// Along the way it finds which values vary among a vector's lanes, or a workgroup's threads.
class KernelVerifier {
 public:
  explicit KernelVerifier(const Kernel& kernel)
      : kernel_(kernel), values_(kernel.value_count), buffers_(kernel.buffers.size()) {}

  void check() {
    if (kernel_.threads < 0) fail("the kernel has {} threads", kernel_.threads);
    std::set<std::string_view> names;
    for (const Symbol& dim : kernel_.dims) {
      if (dim.serial != 0) fail("the kernel's dim '{}' is not one of a model's", dim.name);
      if (!names.insert(dim.name).second) fail("the kernel has two dims named '{}'", dim.name);
      symbols_[dim] = false;
    }
    for (BufferId id = 0; id < buffers_.size(); ++id) {
      located("buffer @", id, [&] { declare(id); });
    }
    located("statement ", statements_, [&] { check(kernel_.body); });
  }

 private:
  // Of a value or a buffer.
  struct State {
    bool defined = false;
    bool visible = false;
    bool varies = false;
    DType dtype = DType::F32;
  };
  // What goes out of scope at the end of a block.
  struct Locals {
    std::vector<State*> states;
    std::vector<const Symbol*> symbols;
  };

  static void located(std::string_view kind, const uint32_t& number,
                      const std::function<void()>& body) {
    try {
      body();
    } catch (const Error& error) {
      fail("{}{} of the kernel: {}", kind, number, error.what());
    }
  }

  bool on_gpu() const { return kernel_.threads > 0; }

  void declare(BufferId id) {
    const Buffer& buffer = kernel_.buffers[id];
    if (buffer.scope == (on_gpu() ? Scope::Scratch : Scope::Shared)) {
      fail("GPU kernels have shared buffers, and others have scratch");
    }
    varies(buffer.size);
    if (provably_less(buffer.size, 0)) fail("its size is negative");
    if (!buffer.is_parameter() && !buffer.size.is_constant()) fail("its size must be constant");
    buffers_[id] = {buffer.is_parameter(), buffer.is_parameter(), false, buffer.dtype};
  }

  void check(const Block& block, const Symbol* variable = nullptr, bool is_lane = false) {
    scopes_.emplace_back();
    if (variable != nullptr) define(*variable, is_lane);
    for (const Statement& statement : block) {
      ++statements_;
      std::visit(
          [&]<typename Kind>(const Kind& kind) {
            if (GpuStatement<Kind> && !on_gpu()) fail("only a GPU kernel may hold it");
            check(kind);
          },
          statement);
    }
    for (State* state : scopes_.back().states) state->visible = false;
    for (const Symbol* symbol : scopes_.back().symbols) symbols_.erase(*symbol);
    scopes_.pop_back();
  }

  void define(loop::Value value, DType dtype, bool varying) {
    if (value.id >= values_.size()) fail("%{} is beyond the kernel's count of values", value.id);
    if (values_[value.id].defined) fail("%{} is defined twice", value.id);
    expect(value, dtype);
    values_[value.id] = {true, true, varying, dtype};
    scopes_.back().states.push_back(&values_[value.id]);
  }

  void define(const Symbol& symbol, bool varying) {
    if (symbol.serial == 0) fail("the variable '{}' is not fresh", symbol.name);
    if (symbol.range.min > symbol.range.max) fail("the range of '{}' is empty", symbol.name);
    if (!symbols_.emplace(symbol, varying).second) fail("'{}' is defined twice", symbol.name);
    scopes_.back().symbols.push_back(&symbol);
  }

  static void expect(loop::Value value, DType dtype) {
    if (value.dtype != dtype) {
      fail("%{} must be {}, not {}", value.id, info(dtype).name, info(value.dtype).name);
    }
  }

  // Each of these also checks that what it is given may be used here.
  bool varies(loop::Value value) const {
    if (value.id >= values_.size() || !values_[value.id].visible) {
      fail("%{} is not in scope", value.id);
    }
    expect(value, values_[value.id].dtype);
    return values_[value.id].varies;
  }

  bool varies(std::optional<loop::Value> value, DType dtype) const {
    if (!value) return false;
    expect(*value, dtype);
    return varies(*value);
  }

  bool varies(const Dim& dim) const {
    bool varying = false;
    for (const Symbol& symbol : dim.symbols()) {
      const auto found = symbols_.find(symbol);
      if (found == symbols_.end()) fail("'{}' is not in scope", symbol.name);
      varying |= found->second;
    }
    return varying;
  }

  bool varies(BufferId id, const Dim& index) const {
    if (id >= buffers_.size() || !buffers_[id].visible) fail("@{} is not in scope", id);
    const bool varying = varies(index);
    if (varying && buffers_[id].varies && !on_gpu()) {
      fail("each lane has its own @{}, so its index must be the same in all lanes", id);
    }
    return varying || buffers_[id].varies;
  }

  void check(const Literal& literal) {
    const DType dtype = literal.result.dtype;
    const double* real = std::get_if<double>(&literal.value);
    const bool is_nan = real != nullptr && std::isnan(*real);
    if (is_nan ? !is_float(dtype) : convert(literal.value, dtype) != literal.value) {
      fail("the literal is not a value of type {}", info(dtype).name);
    }
    define(literal.result, dtype, false);
  }

  DType index_dtype(loop::Value value) const {
    return on_gpu() && value.dtype == DType::I32 ? DType::I32 : DType::I64;
  }

  void check(const IndexValue& value) {
    define(value.result, index_dtype(value.result), varies(value.index));
  }

  void check(const Compute& compute) {
    std::vector<DType> dtypes;
    bool varying = false;
    for (const loop::Value operand : compute.operands) {
      varying |= varies(operand);
      dtypes.push_back(operand.dtype);
    }
    define(compute.result, elementwise_dtype(compute.op, dtypes, compute.result.dtype), varying);
    if (compute.op == Op::Quantize || compute.op == Op::Dequantize) {
      fail("a kernel spells {} out", name_of(compute.op));
    }
    const DType from = dtypes.back();
    const DType to = compute.result.dtype;
    const bool skips_f32 = compute.op == Op::Cast && from != DType::F32 && to != DType::F32;
    if ((is_short_float(from) || is_short_float(to)) &&
        (skips_f32 || !takes_short_floats(compute.op))) {
      fail("16-bit floats are only selected, bitcast, or cast to or from f32");
    }
  }

  void check(const Load& load) {
    const bool by_index = varies(load.buffer, load.index);
    const bool by_predicate = varies(load.predicate, DType::Bool);
    define(load.result, buffers_[load.buffer].dtype, by_index || by_predicate);
  }

  void check(const Store& store) {
    varies(store.buffer, store.index);
    varies(store.predicate, DType::Bool);
    varies(store.value, buffers_[store.buffer].dtype);
    if (kernel_.buffers[store.buffer].scope == Scope::Input) {
      fail("it stores to the input @{}", store.buffer);
    }
  }

  void check(const Prefetch& prefetch) { varies(prefetch.buffer, prefetch.index); }
  void check(const Bind& bind) { define(bind.symbol, varies(bind.value, index_dtype(bind.value))); }
  void check(const Require& require) { varies(require.condition, DType::Bool); }

  void check(const Call& call) const {
    if (on_gpu() || in_vector_) fail("a call is in a GPU kernel or in a vector loop");
    if (quote_if_needed(call.function) != call.function) fail("a function's name is no identifier");
    for (const Call::Argument& argument : call.arguments) {
      varies(argument.buffer, argument.index);
      if (argument.dtype != buffers_[argument.buffer].dtype) fail("an argument's type is wrong");
      for (const Dim& stride : argument.strides) varies(stride);
      if (argument.strides.size() + 1 != std::max<size_t>(argument.sizes.size(), 1)) {
        fail("an argument has a stride for each axis but its last");
      }
    }
    if (call.arguments.empty() || kernel_.buffers[call.arguments[0].buffer].scope == Scope::Input) {
      fail("a call's first argument must be one that it can write");
    }
  }

  void check(const Allocate& allocate) {
    const BufferId id = allocate.buffer;
    if (id >= buffers_.size()) fail("there is no buffer @{}", id);
    const Buffer& buffer = kernel_.buffers[id];
    if (buffer.is_parameter()) fail("it allocates the parameter @{}", id);
    if (buffers_[id].visible) fail("@{} is already allocated", id);
    if (buffer.scope == Scope::Shared && scopes_.size() > 1) {
      fail("the shared @{} must be allocated in the outermost block", id);
    }
    buffers_[id] = {true, true, (in_vector_ || on_gpu()) && buffer.scope == Scope::Register,
                    buffer.dtype};
    scopes_.back().states.push_back(&buffers_[id]);
  }

  void check(const Coordinate& place) {
    const bool is_thread = place.level == Level::Thread;
    if (is_thread && place.symbol.range != Interval{0, kernel_.threads - 1}) {
      fail("a thread's range must be that of the workgroup");
    }
    define(place.symbol, is_thread);
  }

  void check(const Barrier& /*barrier*/) const {
    if (diverged_) fail("some of the workgroup's threads may not reach it");
  }

  void check(const Shuffle& shuffle) {
    check(Barrier{});
    if (shuffle.distance < 1 || (shuffle.distance | (kernel_.threads - 1)) >= kernel_.threads) {
      fail("a shuffle by {} leaves the workgroup", shuffle.distance);
    }
    define(shuffle.result, shuffle.value.dtype, varies(shuffle.value));
  }

  void check(const Intrinsic& intrinsic) {
    if (quote_if_needed(intrinsic.name) != intrinsic.name) fail("its name is no identifier");
    bool varying = intrinsic.threads != 1;
    if (varying) check(Barrier{});
    if (varying &&
        (!on_gpu() || intrinsic.threads < 1 || kernel_.threads % intrinsic.threads != 0)) {
      fail("{} needs a multiple of {} threads", intrinsic.name, intrinsic.threads);
    }
    for (const loop::Value operand : intrinsic.operands) varying |= varies(operand);
    for (const auto& [buffer, index] : intrinsic.places) varying |= varies(buffer, index);
    for (const loop::Value result : intrinsic.results) define(result, result.dtype, varying);
  }

  static void check_width(const std::vector<loop::Value>& elements) {
    const size_t count = elements.size();
    if (count == 2 || count == 4 || (count == 8 && size_of(elements[0].dtype) == 2)) return;
    fail("a vector has 2 or 4 elements, or 8 of 16 bits, not {}", count);
  }

  void check(const VectorLoad& load) {
    check_width(load.results);
    for (const loop::Value result : load.results) {
      check(Load{result, load.buffer, load.index, load.predicate});
    }
  }

  void check(const VectorStore& store) {
    check_width(store.operands);
    for (const loop::Value value : store.operands) {
      check(Store{store.buffer, store.index, value, store.predicate});
    }
  }

  void check(const For& loop) {
    const bool diverges = varies(loop.extent);
    if (diverges && !on_gpu()) fail("the extent of a loop must be the same in all lanes");
    if (on_gpu() && (loop.kind == LoopKind::Parallel || loop.kind == LoopKind::Vector)) {
      fail("a GPU kernel has no parallel or vector loop");
    }
    const Interval range = loop.variable.range;
    const bool is_unbounded = range.max >= std::numeric_limits<int64_t>::max() - 1;
    if (range.min != 0 || !(is_unbounded || provably_at_most(loop.extent - 1, range.max))) {
      fail("a loop over [0, {}) does not fit its variable's range {}..{}", to_string(loop.extent),
           range.min, range.max);
    }
    if (loop.kind == LoopKind::Parallel) {
      const Block& body = kernel_.body;
      if (&loop != std::get_if<For>(&body.back())) fail("a parallel loop must end the kernel");
      if (!std::all_of(body.begin(), body.end() - 1, only_defines)) {
        fail("the statements before a parallel loop may only define values");
      }
    }
    const bool is_vector = loop.kind == LoopKind::Vector;
    if (is_vector && in_vector_) fail("a vector loop is inside another");
    if (is_vector) in_vector_ = true;
    const bool had_diverged = std::exchange(diverged_, diverged_ || diverges);
    check(loop.body, &loop.variable, is_vector || diverges);
    diverged_ = had_diverged;
    if (is_vector) in_vector_ = false;
  }

  void check(const If& branch) {
    const bool diverges = varies(branch.condition, DType::Bool);
    if (diverges && !on_gpu()) fail("the condition of an if must be the same in all lanes");
    const bool had_diverged = std::exchange(diverged_, diverged_ || diverges);
    check(branch.then);
    check(branch.otherwise);
    diverged_ = had_diverged;
  }

  const Kernel& kernel_;
  std::vector<State> values_;
  std::vector<State> buffers_;
  // Those in scope, and whether each varies.
  std::map<Symbol, bool> symbols_;
  std::vector<Locals> scopes_;
  bool in_vector_ = false;
  // Whether only some of a workgroup's threads may be here.
  bool diverged_ = false;
  // How many have been reached, in the order of the text form.
  uint32_t statements_ = 0;
};

}  // namespace
}  // namespace loop

void verify(const loop::Kernel& kernel) { loop::KernelVerifier(kernel).check(); }

}  // namespace tenon
