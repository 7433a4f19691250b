// The codegen half of a library's target: a table of rules gives both of its hooks' answers.
#pragma once

#include <span>
#include <variant>

#include "tenon/ir/wire.h"
#include "tenon/sdk/library/pattern.h"
#include "tenon/sdk/library/sizes.h"

namespace tenon::sdk {

enum class Layout : uint8_t {
  RowMajor,
  // The library may choose. That is granted to a tensor which stays inside its region, if the call
  // that writes it and all that read it ask for this, and give it the same shape.
  Any,
};

// What a rule makes of a match. The runtime half gets it as a LibraryCall (calls.h).
struct CallRequest {
  struct Operand {
    std::string name;
    // A Tensor is a constant that the rule has already put in the library's order.
    std::variant<Value, Tensor> source;
    // As the library is to see it, with the source's number of elements. If empty, the source's.
    Sizes shape;
    Layout layout = Layout::RowMajor;
  };

  std::string function;
  std::vector<Operand> operands;
  Sizes result_shape;
  Layout result_layout = Layout::RowMajor;
  std::map<std::string, std::vector<double>, std::less<>> attributes;
  // The attributes that have an open size. The runtime half finds them among the others.
  std::map<std::string, Shape> open_attributes;
  // Above 0, the call gets an operand "workspace" of so many bytes, which last only as long as it.
  int64_t workspace_bytes = 0;

  void set(const std::string& name, const Sizes& values);
};

struct Rule {
  // It must require fixed or bounded sizes, as the conditions in layers.h do.
  Pattern pattern;
  std::function<CallRequest(const Match&)> request;
};

// Nodes are matched from the last to the first, each by the first rule that fits, so that a pattern
// takes as many of its optional parts as it can.
wire::Claims claim_by_rules(Graph graph, std::span<const Rule> rules);

// One launch for each match. A region that the rules do not cover is TENON_DECLINED.
Program build_by_rules(Graph region, std::span<const Rule> rules,
                       const wire::BuildOptions& options);

}  // namespace tenon::sdk
