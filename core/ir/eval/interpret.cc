// A kernel is first turned into closures, each of which does one statement for a whole vector. So
// the cost of interpreting is paid once a vector, and the work is done in typed loops.
#include "tenon/ir/interpret.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <numeric>
#include <utility>

#include "tenon/abi/cancellation.h"
#include "tenon/abi/error.h"
#include "tenon/ir/lane_functions.h"
#include "tenon/ir/verify.h"

namespace tenon::loop {
namespace {

using Step = std::function<void()>;
using Steps = std::vector<Step>;

void run(const Steps& steps) {
  for (const Step& step : steps) step();
}

// Where a value is kept: one element, or one for each lane.
struct Slot {
  void* data = nullptr;
  DType dtype = DType::I64;
  bool varies = false;

  int64_t* integers() const { return static_cast<int64_t*>(data); }
  const uint8_t* flags() const { return static_cast<const uint8_t*>(data); }
};

int64_t wrapping_add(uint64_t a, uint64_t b) { return static_cast<int64_t>(a + b); }

// A Dim whose value in a lane is base() plus that lane's offset.
struct Position {
  int64_t constant = 0;
  std::vector<std::pair<uint64_t, const int64_t*>> products;
  Slot offsets;
  // Whether the offsets are 0, 1, 2...
  bool contiguous = false;

  int64_t base() const {
    int64_t sum = constant;
    for (const auto& [coefficient, factor] : products) {
      sum = wrapping_add(sum, coefficient * static_cast<uint64_t>(*factor));
    }
    return sum;
  }
};

struct Memory {
  std::byte* data = nullptr;
  int64_t size = 0;  // In elements.
  // Whether each element is held once for every lane.
  bool per_lane = false;
};

// A load or a store.
struct Access {
  BufferId buffer = 0;
  Memory memory;
  Position position;
  std::byte* values = nullptr;
  const uint8_t* predicate = nullptr;

  template <size_t Size, bool IsStore>
  void transfer(int64_t count) const {
    const auto copy = [&](int64_t lane, int64_t at, size_t bytes) {
      std::byte* element = memory.data + (at * Size);
      std::byte* value = values + (lane * Size);
      std::memcpy(IsStore ? element : value, IsStore ? value : element, bytes);
    };
    const int64_t base = position.base();
    if (position.contiguous && predicate == nullptr && base >= 0 && base <= memory.size - count) {
      copy(0, base, count * Size);
      return;
    }
    const int64_t* offsets = position.offsets.integers();
    for (int64_t lane = 0; lane < count; ++lane) {
      if (predicate == nullptr || predicate[lane] != 0) {
        const int64_t at = wrapping_add(base, offsets[lane]);
        if (at < 0 || at >= memory.size) out_of_bounds(at);
        copy(lane, at, Size);
      } else if (!IsStore) {
        std::memset(values + (lane * Size), 0, Size);
      }
    }
  }

  [[noreturn]] void out_of_bounds(int64_t at) const {
    bug("a kernel reaches element {} of buffer @{}, which has {}", at, buffer, memory.size);
  }
};

// Calls `function` with an unsigned integer of the same size as `dtype`.
template <typename Function>
Step visit_size(DType dtype, const Function& function) {
  switch (size_of(dtype)) {
    case 1: return function(uint8_t{});
    case 2: return function(uint16_t{});
    case 4: return function(uint32_t{});
    default: return function(uint64_t{});
  }
}

class Interpreter {
 public:
  Interpreter(const Kernel& kernel, const Ints& dims)
      : kernel_(kernel), values_(kernel.value_count), memories_(kernel.buffers.size()) {
    if (dims.size() != kernel.dims.size()) {
      fail("the kernel takes {} dims, not {}", kernel.dims.size(), dims.size());
    }
    for (size_t i = 0; i < dims.size(); ++i) {
      kernel.dims[i].check_value(dims[i]);
      symbols_[kernel.dims[i]] = constant(dims[i]);
    }
  }

  template <typename Byte>
  void pass(Scope scope, const std::vector<std::span<Byte>>& arguments) {
    const char* role = scope == Scope::Input ? "inputs" : "outputs";
    const auto count = std::ranges::count(kernel_.buffers, scope, &Buffer::scope);
    if (count != std::ssize(arguments)) {
      fail("the kernel takes {} {}, not {}", count, role, arguments.size());
    }
    auto argument = arguments.begin();
    for (BufferId id = 0; id < kernel_.buffers.size(); ++id) {
      const Buffer& buffer = kernel_.buffers[id];
      if (buffer.scope != scope) continue;
      const int64_t size = std::max<int64_t>(*compute_now(buffer.size).integers(), 0);
      if (size > std::ssize(*argument) / size_of(buffer.dtype)) {
        fail("buffer @{} has {} elements, but {} bytes are given", id, size, argument->size());
      }
      // The verifier has seen that no Input is stored to.
      memories_[id] = {const_cast<std::byte*>(argument->data()), size};
      ++argument;
    }
  }

  Steps compile(const Block& block) {
    return collect([&] {
      for (const Statement& statement : block) {
        std::visit([&](const auto& kind) { emit(kind); }, statement);
      }
    });
  }

  // The algebra for Dim::fold.
  Slot constant(int64_t value) {
    const Slot slot = make_slot(DType::I64, false);
    *slot.integers() = value;
    return slot;
  }
  Slot symbol(const Symbol& symbol) const { return symbols_.at(symbol); }
  Slot add(Slot a, Slot b) { return compute(Op::Add, {a, b}, DType::I64); }
  Slot multiply(Slot a, Slot b) { return compute(Op::Mul, {a, b}, DType::I64); }
  Slot apply(const Dim::Factor& factor, Slot a, Slot b) {
    return compute(lane_function(factor.kind), {a, b}, DType::I64);
  }

 private:
  Steps collect(const std::function<void()>& emit_steps) {
    Steps outer = std::exchange(steps_, {});
    emit_steps();
    return std::exchange(steps_, std::move(outer));
  }

  std::byte* allocate(const Dim& bytes) { return storage_.emplace_back(bytes.constant()).data(); }

  Slot make_slot(DType dtype, bool varies) {
    return {allocate(Dim(varies ? lanes_ : 1) * size_of(dtype)), dtype, varies};
  }

  // Where a step finds how many elements it works on.
  const int64_t* count_of(bool varies) const { return varies ? &active_ : &kOne; }

  Slot spread(Slot slot) {
    if (slot.varies) return slot;
    const Slot wide = make_slot(slot.dtype, true);
    steps_.push_back(visit_size(slot.dtype, [&]<typename Bits>(Bits) -> Step {
      return [this, from = slot.data, to = static_cast<std::byte*>(wide.data)] {
        Bits bits = 0;
        std::memcpy(&bits, from, sizeof bits);
        for (int64_t lane = 0, count = active_; lane < count; ++lane) {
          std::memcpy(to + (lane * sizeof bits), &bits, sizeof bits);
        }
      };
    }));
    return wide;
  }

  Slot compute(LaneFunction function, const std::vector<Slot>& operands, DType dtype) {
    const Slot result = make_slot(dtype, std::ranges::any_of(operands, &Slot::varies));
    std::array<const void*, 3> from{};
    for (size_t i = 0; i < operands.size(); ++i) {
      from[i] = (result.varies ? spread(operands[i]) : operands[i]).data;
    }
    steps_.emplace_back([function, to = result.data, from, count = count_of(result.varies)] {
      function(to, from[0], from[1], from[2], *count);
    });
    return result;
  }

  Slot compute(Op op, const std::vector<Slot>& operands, DType dtype) {
    return compute(lane_function(op, operands.back().dtype, dtype), operands, dtype);
  }

  // For a Dim over the model's dims and the lane, whose values are known before anything runs.
  Slot compute_now(const Dim& dim) {
    Slot result;
    active_ = lanes_;
    run(collect([&] { result = dim.fold(*this); }));
    return result;
  }

  // Terms of the lane alone are tabulated once, so an index that steps or wraps in any fixed
  // pattern costs one addition a lane.
  Position locate(const Dim& index) {
    Position position{.constant = index.offset()};
    Dim tabulated;
    Dim mixed;
    for (const Dim::Term& term : index.terms()) {
      const Dim product(Dim::Term{1, term.factors});
      const std::vector<Symbol> used = product.symbols();
      if (std::ranges::none_of(used, [&](const Symbol& s) { return symbol(s).varies; })) {
        position.products.emplace_back(term.coefficient, product.fold(*this).integers());
      } else {
        Dim& part = used.size() == 1 && used[0] == *lane_ ? tabulated : mixed;
        part = part + Dim(term);
      }
    }
    position.offsets = compute_now(tabulated);
    if (mixed != 0) {
      position.offsets = add(position.offsets, mixed.fold(*this));
    } else if (position.offsets.varies) {
      const int64_t* offsets = position.offsets.integers();
      position.contiguous = std::equal(offsets, offsets + lanes_, symbol(*lane_).integers());
    }
    return position;
  }

  // Loads if there is nothing to store. Returns the values that are moved.
  Slot access(BufferId buffer, const Dim& index, std::optional<Value> predicate,
              std::optional<Value> stored) {
    const Memory& memory = memories_[buffer];
    Access access{buffer, memory, locate(memory.per_lane ? index * lanes_ + *lane_ : index)};
    const bool varies = access.position.offsets.varies ||
                        (predicate && values_[predicate->id].varies) ||
                        (stored && values_[stored->id].varies);
    const auto match = [&](Slot slot) { return varies ? spread(slot) : slot; };
    const DType dtype = kernel_.buffers[buffer].dtype;
    const Slot moved = stored ? match(values_[stored->id]) : make_slot(dtype, varies);
    access.values = static_cast<std::byte*>(moved.data);
    access.position.offsets = match(access.position.offsets);
    if (predicate) access.predicate = match(values_[predicate->id]).flags();
    const int64_t* count = count_of(varies);
    steps_.push_back(visit_size(dtype, [&]<typename Bits>(Bits) -> Step {
      if (stored) return [access, count] { access.transfer<sizeof(Bits), true>(*count); };
      return [access, count] { access.transfer<sizeof(Bits), false>(*count); };
    }));
    return moved;
  }

  void emit(const Literal& literal) {
    const Tensor element = Tensor::scalar(literal.result.dtype, literal.value);
    const Slot slot = values_[literal.result.id] = make_slot(element.dtype(), false);
    std::memcpy(slot.data, element.bytes().data(), element.bytes().size());
  }

  void emit(const IndexValue& value) {
    const Position position = locate(value.index);
    const Slot slot = values_[value.result.id] = make_slot(DType::I64, position.offsets.varies);
    steps_.emplace_back([position, slot, count = count_of(slot.varies)] {
      const int64_t* offsets = position.offsets.integers();
      std::transform(offsets, offsets + *count, slot.integers(),
                     [base = position.base()](int64_t at) { return wrapping_add(base, at); });
    });
  }

  void emit(const Compute& statement) {
    std::vector<Slot> operands;
    for (const Value operand : statement.operands) operands.push_back(values_[operand.id]);
    values_[statement.result.id] = compute(statement.op, operands, statement.result.dtype);
  }

  void emit(const Load& load) {
    values_[load.result.id] = access(load.buffer, load.index, load.predicate, {});
  }
  void emit(const Store& store) { access(store.buffer, store.index, store.predicate, store.value); }
  static void emit(const Prefetch& /*hint*/) {}
  static void emit(const Call& call) { fail("the interpreter cannot call '{}'", call.function); }
  static void emit(const Intrinsic& used) { fail("the interpreter lacks '{}'", used.name); }
  static void emit(const GpuStatement auto& /*statement*/) { bug("a GPU's statement is here"); }

  void emit(const Bind& bind) {
    const Slot slot = symbols_[bind.symbol] = values_[bind.value.id];
    steps_.emplace_back([&bind, slot, count = count_of(slot.varies)] {
      for (const int64_t value : std::span(slot.integers(), *count)) bind.symbol.check_value(value);
    });
  }

  void emit(const Require& require) {
    const Slot slot = values_[require.condition.id];
    steps_.emplace_back([slot, count = count_of(slot.varies)] {
      if (std::memchr(slot.data, 0, *count) != nullptr) fail("index out of range");
    });
  }

  void emit(const Allocate& statement) {
    const Buffer& buffer = kernel_.buffers[statement.buffer];
    const bool per_lane = buffer.scope == Scope::Register && lane_ != nullptr;
    const Dim size = buffer.size * (per_lane ? lanes_ : 1);
    const int64_t bytes = (size * size_of(buffer.dtype)).constant();
    std::byte* data = allocate(bytes);
    memories_[statement.buffer] = {data, size.constant(), per_lane};
    // All ones is a NaN, which shows up a kernel that relies on the contents.
    steps_.emplace_back([data, bytes] { std::fill_n(data, bytes, std::byte{0xff}); });
  }

  void emit(const For& loop) {
    const int64_t* extent = loop.extent.fold(*this).integers();
    if (loop.kind == LoopKind::Vector) {
      emit_vector(loop, extent);
      return;
    }
    int64_t* variable = (symbols_[loop.variable] = constant(0)).integers();
    Steps body = compile(loop.body);
    steps_.emplace_back([variable, extent, body = std::move(body)] {
      for (*variable = 0; *variable < *extent; ++*variable) {
        check_cancellation();
        run(body);
      }
    });
  }

  void emit_vector(const For& loop, const int64_t* extent) {
    lane_ = &loop.variable;
    lanes_ = (Dim(lane_->range.max) + 1).constant();
    int64_t* numbers = (symbols_[*lane_] = make_slot(DType::I64, true)).integers();
    std::iota(numbers, numbers + lanes_, 0);
    Steps body = compile(loop.body);
    lane_ = nullptr;
    lanes_ = 1;
    steps_.emplace_back([this, extent, body = std::move(body)] {
      active_ = *extent;
      if (active_ > 0) run(body);
    });
  }

  void emit(const If& branch) {
    Steps then = compile(branch.then);
    Steps otherwise = compile(branch.otherwise);
    steps_.emplace_back(
        [condition = values_[branch.condition.id].flags(), then = std::move(then),
         otherwise = std::move(otherwise)] { run(*condition != 0 ? then : otherwise); });
  }

  static constexpr int64_t kOne = 1;

  const Kernel& kernel_;
  std::deque<std::vector<std::byte>> storage_;
  std::vector<Slot> values_;
  std::map<Symbol, Slot> symbols_;
  std::vector<Memory> memories_;

  // Of the block that is being compiled.
  Steps steps_;
  const Symbol* lane_ = nullptr;
  int64_t lanes_ = 1;

  // Of the vector loop that is running.
  int64_t active_ = 1;
};

}  // namespace

void interpret(const Kernel& kernel, const std::vector<std::span<const std::byte>>& inputs,
               const std::vector<std::span<std::byte>>& outputs, const Ints& dims) {
  verify(kernel);
  if (kernel.threads != 0) fail("a GPU kernel cannot be interpreted");
  Interpreter interpreter(kernel, dims);
  interpreter.pass(Scope::Input, inputs);
  interpreter.pass(Scope::Output, outputs);
  run(interpreter.compile(kernel.body));
}

}  // namespace tenon::loop
