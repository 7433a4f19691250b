// Joins the regions' programs into one, with copies between the devices.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tenon/driver/partition.h"
#include "tenon/driver/target.h"
#include "tenon/ir/memory_plan.h"
#include "tenon/ir/walk.h"

namespace tenon::driver {

struct BuiltRegion {
  Region region;
  Program program;
};

struct LinkedProgram {
  struct Port {
    std::string name;
    TensorType type;
    // The shape, with each size that a step decides at its largest, or as -1 if that is open.
    Shape largest_shape;
    // As wire::Imported's.
    std::string reason;
  };

  struct Module {
    size_t target = 0;
    std::string payload;
    std::vector<std::string> features;
    // The names and contents of the build hook's dumps.
    std::vector<std::pair<std::string, std::string>> dumps;
  };

  // The index of an input, an output or a constant is among those of this program.
  struct Buffer : Program::Buffer {
    Memory memory = kHostMemory;
  };

  // A run reads the first of two buffers and leaves its result in the second, and then they swap.
  // They are one buffer where it is updated in place.
  struct State {
    Port port;
    size_t current = 0;
    size_t next = 0;
    bool grows = false;
  };

  // Its arguments are buffers of this program.
  struct Launch : Program::Launch {
    size_t module = 0;
    std::optional<size_t> scratch;  // A buffer.
  };

  struct Copy {
    size_t source = 0;
    size_t destination = 0;
    std::string origin;
    // In bytes, for a destination that is larger than the source.
    std::optional<Dim> offset;
  };

  // artifact.fbs gives the meaning of these seven. A dim that one sets is just a symbol.
  struct WriteDim {
    Dim dim;
    size_t destination = 0;
    std::string origin;
  };

  struct ReadDim {
    Dim dim;
    size_t source = 0;
    std::string origin;
  };

  struct SetDims {
    Shape dims;
    Shape values;
    std::string origin;
  };

  struct Jump {
    Dim condition;
    int64_t distance = 0;
    std::string origin;
  };

  struct Swap {
    size_t first = 0;
    size_t second = 0;
    std::string origin;
  };

  struct Check {
    Dim holds;
    std::string message;
    Shape shown;
    std::string origin;
  };

  struct Deliver {
    size_t source = 0;
    size_t output = 0;
    std::string origin;
  };

  using Step = std::variant<Launch, Copy, ReadDim, SetDims, Jump, Swap, Check, Deliver, WriteDim>;

  std::vector<Target> targets;
  std::vector<Memory> memories;  // By target.
  std::vector<Symbol> symbols;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Module> modules;
  std::vector<Tensor> constants;
  std::vector<Buffer> buffers;
  std::vector<Step> prologue;
  std::vector<Step> steps;
  DimValues sample_sizes;
  std::vector<State> states;
  // As wire::State's.
  Dim length;
  Dim next_length;
  // As wire::Imported's.
  std::string forms;
  std::map<std::string, std::string> attachments;
};

// Calls `visit` on each index of a buffer in a LinkedProgram::Step.
void for_each_buffer(auto& step, const auto& visit) {
  std::visit(
      [&](auto& action) {
        if constexpr (requires { action.source; }) visit(action.source);
        if constexpr (requires { action.destination; }) visit(action.destination);
        if constexpr (requires { action.first; }) visit(action.first), visit(action.second);
        if constexpr (requires { action.arguments; }) {
          for (auto& argument : action.arguments) visit(argument.buffer);
          if (action.scratch) visit(*action.scratch);
        }
      },
      step);
}

// For each step, the first and last steps of the innermost loop around it. For the jump that ends a
// loop, it is the next one.
std::vector<std::optional<Block>> enclosing_loops(const LinkedProgram& program);

// Gives kernels the value of the state's length in a buffer, which `link` has each run fill. As an
// argument it would make every run's launches differ, and a device could not replay them.
Graph with_length_in_a_buffer(const Graph& graph, const wire::State& state);

// A value is copied once to each device that reads it. Between two devices it passes through the
// host, also once. No region may span a marker of control flow.
LinkedProgram link(const Graph& graph, const wire::State& state, std::vector<Target> targets,
                   std::vector<Memory> memories, std::vector<BuiltRegion> regions);

}  // namespace tenon::driver
