// The loop IR: loops over flat buffers, with scalar values in SSA form.
//
// Indices are Dims over the loops' variables, so one bounds-aware simplifier serves shapes and
// addresses alike. Values have no lanes. A vector loop says that its iterations run in lockstep,
// and whoever executes it finds out which values vary among them.
//
// A GPU kernel is instead written for one thread. It has no parallel or vector loop and no Scratch.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tenon/ir/op.h"
#include "tenon/ir/tensor.h"

namespace tenon::loop {

// Defined once, and visible to the later statements of its block and of the blocks inside those.
struct Value {
  uint32_t id = 0;
  DType dtype = DType::F32;

  auto operator<=>(const Value&) const = default;
};

// A position in Kernel::buffers.
using BufferId = uint32_t;

enum class Scope : uint8_t {
  Input,     // A parameter that is only read.
  Output,    // A parameter that overlaps no other.
  Scratch,   // Memory of the thread that runs a parallel iteration.
  Register,  // A few values. Allocated inside a vector loop, each lane has its own.
  Shared,    // Memory of a GPU's workgroup, allocated in the kernel's outermost block.
};

struct Buffer {
  Scope scope = Scope::Input;
  DType dtype = DType::F32;
  Dim size;  // In elements. Constant, but for parameters.

  bool is_parameter() const { return scope == Scope::Input || scope == Scope::Output; }
  bool operator==(const Buffer&) const = default;
};

struct Statement;
using Block = std::vector<Statement>;

struct Literal {
  Value result;
  Scalar value;
};

// The value of a Dim, as i64. A GPU kernel may ask for i32 where it fits.
struct IndexValue {
  Value result;
  Dim index;
};

// An elementwise operation, other than Quantize and Dequantize. A 16-bit float is only selected,
// bitcast, or cast to or from F32.
struct Compute {
  Value result;
  Op op = Op::Add;
  std::vector<Value> operands;
};

// Where the predicate is false, the index may be out of bounds, and the result is zero.
struct Load {
  Value result;
  BufferId buffer = 0;
  Dim index;
  std::optional<Value> predicate;
};

// Does nothing where the predicate is false.
struct Store {
  BufferId buffer = 0;
  Dim index;
  Value value;
  std::optional<Value> predicate;
};

// A hint that an element will be read soon. The index may be out of bounds.
struct Prefetch {
  BufferId buffer = 0;
  Dim index;
};

// Lets later indices use an i64 value (or a GPU's i32), which must lie in the symbol's range.
struct Bind {
  Symbol symbol;
  Value value;
};

// The launch fails with "index out of range" if the condition is ever false. The kernel may go on.
struct Require {
  Value condition;
};

// Starts the life of a buffer that is no parameter, with undefined contents. It lasts until the
// end of the block.
struct Allocate {
  BufferId buffer = 0;
};

// Hands blocks of buffers to a target's intrinsic, or to an external function. It may read them
// all, and writes the first. It stands neither in a vector loop nor in a GPU kernel.
struct Call {
  struct Argument {
    BufferId buffer = 0;
    Dim index;  // Of the first element.
    DType dtype = DType::F32;
    Ints sizes;
    // In elements, for each axis but the last, whose elements are neighbours.
    Shape strides;
  };

  std::string function;  // A C identifier.
  std::vector<Argument> arguments;
};

enum class LoopKind : uint8_t {
  Serial,
  // Serial, and worth unrolling a few times.
  Unrolled,
  // Iterations are independent. It ends its kernel's body, after statements that only define
  // values.
  Parallel,
  // One vector of `variable.range.max + 1` lanes, of which the first `extent` are active. Inside
  // it there is no other vector loop, and these are the same in all lanes: the extent of a loop,
  // the condition of an If, and the index into a Register buffer that was allocated inside.
  Vector,
};

// The variable runs over [0, extent), which lies within its range.
struct For {
  LoopKind kind = LoopKind::Serial;
  Symbol variable;
  Dim extent;
  Block body;
};

struct If {
  Value condition;
  Block then;
  Block otherwise;
};

// A thread's place in its workgroup, and the workgroup's along each axis of the launch's grid.
enum class Level : uint8_t { Thread, GroupX, GroupY, GroupZ };

// Lets later indices use where the thread is.
struct Coordinate {
  Symbol symbol;
  Level level = Level::Thread;
};

// Waits for the workgroup's threads, all of which must reach it, and orders their accesses to
// Shared buffers.
struct Barrier {};

// The `value` of the thread whose place is this one's xor `distance`, which is less than the size
// of a subgroup. All the workgroup's threads must reach it.
struct Shuffle {
  Value result;
  Value value;
  int64_t distance = 1;
};

// An instruction of the target's, whose meaning its templates and its emitter agree on.
struct Intrinsic {
  struct Place {
    BufferId buffer = 0;
    Dim index;
  };

  std::string name;  // A C identifier.
  std::vector<Value> results;
  std::vector<Value> operands;
  // Above 1, each aligned run of so many threads does it together, and all the workgroup's threads
  // must reach it.
  int64_t threads = 1;
  // Where the runs of elements start that it reads or writes. It touches no other memory.
  std::vector<Place> places;
};

// Loads of 2, 4 or 8 neighbours, at most 16 bytes, from an index that their number divides.
struct VectorLoad {
  std::vector<Value> results;
  BufferId buffer = 0;
  Dim index;
  std::optional<Value> predicate;
};

// The same for stores.
struct VectorStore {
  BufferId buffer = 0;
  Dim index;
  std::vector<Value> operands;
  std::optional<Value> predicate;
};

template <typename Kind>
concept GpuStatement =
    std::same_as<Kind, Coordinate> || std::same_as<Kind, Barrier> || std::same_as<Kind, Shuffle> ||
    std::same_as<Kind, VectorLoad> || std::same_as<Kind, VectorStore>;

struct Statement : std::variant<Literal, IndexValue, Compute, Load, Store, Prefetch, Bind, Require,
                                Allocate, For, If, Coordinate, Barrier, Shuffle, VectorLoad,
                                VectorStore, Intrinsic, Call> {
  using variant::variant;
};

struct Kernel {
  // Parameters are passed in the order in which they stand here.
  std::vector<Buffer> buffers;
  // The model's dims that the kernel uses, passed in this order.
  std::vector<Symbol> dims;
  Block body;
  // Every Value's id is below this.
  uint32_t value_count = 0;
  // Of a GPU kernel, the size of a workgroup, each of whose threads runs the body. Otherwise 0.
  int64_t threads = 0;
};

// Calls `visit` on each statement, a loop or an If before those inside it.
void for_each_statement(const Block& block, const std::function<void(const Statement&)>& visit);

}  // namespace tenon::loop
