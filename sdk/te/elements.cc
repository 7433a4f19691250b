#include "tenon/ir/te/elements.h"

#include <algorithm>

#include "tenon/ir/semantics.h"

namespace tenon::te {
namespace {

class ElementWriter {
 public:
  ElementWriter(loop::Builder& builder, const ScheduleState& schedule, const AddressOf& address_of)
      : b_(builder), schedule_(schedule), address_of_(address_of) {}

  loop::Value write(const Expr& expr, const Bindings& axes, loop::Predicate predicate) {
    Frame frame{axes, predicate};
    return write(expr, frame, predicate);
  }

 private:
  // One element of one definition.
  struct Frame {
    const Bindings& axes;
    // Where this holds, the axes lie within their extents.
    loop::Predicate predicate;
    std::multimap<const ExprNode*, std::pair<loop::Predicate, loop::Value>> known;
  };
  struct Inlined {
    Index index;
    loop::Predicate predicate;
    loop::Value value;
  };

  // `path` also holds the conditions of the branches around the expression.
  loop::Value write(const Expr& expr, Frame& frame, loop::Predicate path) {
    const ExprNode& node = expr.node();
    if (!node.has_stray_read) path = frame.predicate;
    const auto [first, last] = frame.known.equal_range(&node);
    for (auto entry = first; entry != last; ++entry) {
      const auto& [predicate, value] = entry->second;
      if (predicate == path || predicate == frame.predicate) return value;
    }
    const loop::Value value = write_anew(node, frame, path);
    frame.known.emplace(&node, std::pair(path, value));
    return value;
  }

  loop::Value write_anew(const ExprNode& node, Frame& frame, loop::Predicate path) {
    switch (node.kind) {
      case ExprNode::Kind::Index: return b_.index_value(bound_by(node.index, frame.axes));
      case ExprNode::Kind::Number: return b_.literal(node.dtype, node.number);
      case ExprNode::Kind::Read: return read(node, frame, path);
      default: break;
    }
    const std::vector<Expr>& operands = node.operands;
    if (const auto comparison = compare_indices(node, frame)) return *comparison;
    std::vector<loop::Value> values{write(operands[0], frame, path)};
    if (node.op == Op::Cast) return b_.convert(Op::Cast, values[0], node.dtype);
    for (size_t i = 1; i < operands.size(); ++i) {
      loop::Predicate taken;
      if (node.op == Op::Select) taken = i == 1 ? values[0] : b_.compute(Op::Not, {values[0]});
      values.push_back(write(operands[i], frame, b_.both(path, taken)));
    }
    return b_.compute(node.op, values);
  }

  // Compares two indices as dims, so that the builder folds a test that the loops' bounds decide.
  std::optional<loop::Value> compare_indices(const ExprNode& node, const Frame& frame) {
    if (node.op != Op::Less && node.op != Op::LessEqual) return std::nullopt;
    const ExprNode& left = node.operands[0].node();
    const ExprNode& right = node.operands[1].node();
    if (left.kind != ExprNode::Kind::Index || right.kind != left.kind) return std::nullopt;
    // The builder subtracts the two indices, which must not overflow.
    constexpr int64_t kSafe = int64_t{1} << 60;
    const Dim a = bound_by(left.index, frame.axes);
    const Dim b = bound_by(right.index, frame.axes);
    if (std::min(a.bounds().min, b.bounds().min) < -kSafe ||
        std::max(a.bounds().max, b.bounds().max) > kSafe) {
      return std::nullopt;
    }
    return b_.less(a, node.op == Op::Less ? b : b + 1);
  }

  loop::Value read(const ExprNode& node, Frame& frame, loop::Predicate path) {
    const Tensor& tensor = node.tensor.value();
    Index index;
    loop::Predicate predicate = path;
    for (const Expr& subscript : node.operands) {
      const size_t axis = index.size();
      const Dim& size = tensor.type().shape[axis];
      if (subscript.node().kind != ExprNode::Kind::Index) {
        index.push_back(checked_position(b_, write(subscript, frame, path), size, path));
        predicate = b_.both(predicate, b_.less(0, size));
        continue;
      }
      index.push_back(bound_by(subscript.node().index, frame.axes));
      if (!node.may_stray[axis]) continue;
      const loop::Value inside = b_.within(index.back(), size);
      b_.require(path ? b_.compute(Op::Or, {inside, b_.compute(Op::Not, {*path})}) : inside);
      predicate = b_.both(predicate, inside);
    }
    const StageState* producer = schedule_.find(tensor);
    if (producer != nullptr && producer->is_inlined) return inlined(*producer, index, predicate);
    const Address address = address_of_(tensor, index);
    return b_.load(address.buffer, address.position, predicate);
  }

  loop::Value inlined(const StageState& stage, const Index& index, loop::Predicate predicate) {
    for (const Inlined& known : inlined_[&stage]) {
      if (known.index == index && known.predicate == predicate) return known.value;
    }
    const loop::Value value =
        write(stage.definition.body, axes_at(stage.definition, index), predicate);
    inlined_[&stage].push_back({index, predicate, value});
    return value;
  }

  loop::Builder& b_;
  const ScheduleState& schedule_;
  const AddressOf& address_of_;
  std::map<const StageState*, std::vector<Inlined>> inlined_;
};

}  // namespace

loop::Value write_element(loop::Builder& builder, const ScheduleState& schedule, const Expr& expr,
                          const Bindings& axes, loop::Predicate predicate,
                          const AddressOf& address_of) {
  return ElementWriter(builder, schedule, address_of).write(expr, axes, predicate);
}

}  // namespace tenon::te
