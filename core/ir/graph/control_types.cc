// The type rules of control flow.
#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/ir/control.h"

namespace tenon {
namespace {

class ControlRules {
 public:
  ControlRules(const Graph& graph, const Node& node) : graph_(graph), node_(node) {}

  TensorType infer() const {
    symbols_set_by(node_);
    switch (node_.op) {
      case Op::Carried: {
        const Node& header = marker(Op::Loop);
        return given_as(header, position(), header.dims("dims"), header.dims("first"));
      }
      case Op::Result: return result();
      case Op::SetDim:
        require(node_.attributes.contains("value")
                    ? node_.operands.empty() && node_.dims("value").size() == 1
                    : node_.operands.size() == 1 &&
                          graph_[node_.operands[0]].type == TensorType{DType::I64, {}},
                "it takes one i64 scalar, or one value");
        require_counts({"dims"}, 1);
        break;
      case Op::Require:
        require(
            node_.operands.empty() || (node_.operands.size() == 1 &&
                                       (follows(Op::Loop) || follows(Op::If) || follows(Op::Else))),
            "it takes only the marker that opened its scope");
        require_counts({"holds"}, 1);
        node_.dims("shown");
        break;
      case Op::Loop:
        require_counts({"index", "count"}, 1);
        require_counts({"first"}, node_.dims("dims").size());
        break;
      case Op::EndLoop:
        require(node_.operands.size() > marker(Op::Loop).operands.size(),
                "it needs the next of each carried value");
        require_counts({"proceed", "passes"}, 1);
        require_counts({"next"}, marker(Op::Loop).dims("dims").size());
        require(node_.dims("dims") == dims_after_loop(),
                "'dims' must be the loop's, and then 'passes' unless that is the count");
        break;
      case Op::If:
        require(node_.operands.empty(), "it takes no operand");
        require_counts({"condition"}, 1);
        break;
      case Op::Else: marker(Op::If); break;
      default:
        require(node_.operands.size() == marker(Op::Else).operands.size(),
                "both branches must give as many values");
        require_counts({"then", "else"}, node_.dims("dims").size());
    }
    return {DType::Bool, {}};
  }

 private:
  void require(bool condition, std::string_view rule) const {
    if (!condition) fail("{}: {}", name_of(node_.op), rule);
  }

  void require_counts(std::initializer_list<std::string_view> names, size_t count) const {
    for (const std::string_view name : names) {
      require(node_.dims(name).size() == count,
              fmt::format("'{}' must have {} values", name, count));
    }
  }

  bool follows(Op op) const {
    return !node_.operands.empty() && graph_[node_.operands[0]].op == op;
  }

  const Node& marker(Op op) const {
    require(follows(op), fmt::format("its first operand must be {}", name_of(op)));
    return graph_[node_.operands[0]];
  }

  Shape dims_after_loop() const {
    Shape dims = marker(Op::Loop).dims("dims");
    const Dim& passes = node_.dims("passes")[0];
    if (passes != marker(Op::Loop).dims("count")[0]) dims.push_back(passes);
    return dims;
  }

  size_t position() const {
    require(node_.operands.size() == 1 && node_.integer("position") >= 0,
            "it takes one marker and a position");
    return node_.integer("position");
  }

  const TensorType& operand_of(const Node& giver, size_t operand) const {
    require(operand < giver.operands.size(), "the position is out of range");
    return graph_[giver.operands[operand]].type;
  }

  // The declared shape must be that of the giver's operand, where `dims` have these `sizes`.
  TensorType given_as(const Node& giver, size_t operand, const Shape& dims,
                      const Shape& sizes) const {
    const TensorType& given = operand_of(giver, operand);
    Shape shape = node_.type.shape;
    for (Dim& size : shape) {
      const auto found = std::ranges::find(dims, size);
      if (found != dims.end()) size = sizes[found - dims.begin()];
    }
    if (shape != given.shape) {
      fail("a value of shape {} cannot become {}", to_string(node_.type.shape),
           to_string(given.shape));
    }
    return {given.dtype, node_.type.shape};
  }

  static TensorType agreed(const TensorType& first, const TensorType& second) {
    if (first != second)
      fail("a value cannot be both {} and {}", to_string(first), to_string(second));
    return first;
  }

  TensorType result() const {
    const size_t operand = position() + 1;
    if (follows(Op::EndIf)) {
      const Node& footer = marker(Op::EndIf);
      const Shape& dims = footer.dims("dims");
      return agreed(given_as(graph_[footer.operands[0]], operand, dims, footer.dims("then")),
                    given_as(footer, operand, dims, footer.dims("else")));
    }
    const Node& footer = marker(Op::EndLoop);
    const Node& header = graph_[footer.operands[0]];
    if (position() < header.operands.size()) {
      const Shape& dims = header.dims("dims");
      return agreed(given_as(header, position(), dims, header.dims("first")),
                    given_as(footer, operand, dims, footer.dims("next")));
    }
    TensorType stack = operand_of(footer, operand);
    stack.shape.insert(stack.shape.begin(), footer.dims("passes")[0]);
    return stack;
  }

  const Graph& graph_;
  const Node& node_;
};

}  // namespace

TensorType infer_control_type(const Graph& graph, const Node& node) {
  return ControlRules(graph, node).infer();
}

}  // namespace tenon
