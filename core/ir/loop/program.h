// What a target's build hook returns for a region: code, constants, and steps over buffers.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tenon/ir/graph.h"

namespace tenon {

struct Program {
  // Memory on the target's device. The driver decides where each buffer lies.
  struct Buffer {
    enum class Role : uint8_t { Input, Output, Constant, Temporary };

    Role role = Role::Temporary;
    // Among the region's inputs, its outputs, or `constants`.
    size_t index = 0;
    Dim bytes;
    // Another buffer of the same size, whose contents this one has when a step first takes it. The
    // two are the same memory if nothing needs the other's afterwards. Since ABI 1.1.
    std::optional<size_t> starts_as;
  };

  struct Argument {
    size_t buffer = 0;
    bool written = false;
  };

  // A node, as a report shows it.
  struct Operation {
    std::string op;
    std::string origin;
    std::string type;

    static Operation of(const Node& node) {
      return {std::string(name_of(node.op)), node.origin, to_string(node.type)};
    }
  };

  // What code that was made for open sizes cannot exceed. A run that would is refused.
  struct Limit {
    Dim value;
    int64_t most = 0;
    // Such as "elements in a tensor".
    std::string what;
  };

  // A kernel or a library call; TenonLaunch is what the target's loader sees of it.
  struct Launch {
    uint32_t entry = 0;
    std::vector<Argument> arguments;
    Shape scalars;
    Shape grid;  // Up to three sizes; the others are 1.
    // For a target on the host: the memory that each worker needs during the step.
    int64_t scratch_bytes = 0;

    // For profiles and messages: the operations, the model's node, and the arithmetic done.
    std::string label;
    std::string origin;
    Dim flops;
    // For --report: all that is fused into it, in order. It may be left empty.
    std::vector<Operation> operations;
    // Since ABI 1.1.
    std::vector<Limit> limits;
  };

  // By their positions among the tuning records of the build's options.
  struct RecordUse {
    std::set<size_t> used;
    // Those for a problem of the region whose parameters its template does not take.
    std::set<size_t> refused;
  };

  // Handed to `runtime.load.<target>`. It should start with its own format version.
  std::string payload;
  // What the loader must find on the machine, such as instruction sets.
  std::vector<std::string> features;
  std::vector<Tensor> constants;
  std::vector<Buffer> buffers;
  // In order. They write every output.
  std::vector<Launch> steps;
  RecordUse records;
  // File names and contents for --dump-ir and --dump-code, where the options ask for them.
  std::vector<std::pair<std::string, std::string>> ir_dumps;
  std::vector<std::pair<std::string, std::string>> code_dumps;
};

}  // namespace tenon
