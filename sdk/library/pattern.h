// A small language for the groups of nodes that one function of a library computes.
//
//   const Pattern layer = is(Op::Conv, {any("x"), constant("weights")})
//                             .where(is_float32)
//                             .maybe(Op::Add, {constant("bias")})
//                             .maybe(Op::Max, {number("low")});
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/ir/composite.h"

namespace tenon::sdk {

// Where a pattern fits a graph.
struct Match {
  // The node whose value the match yields. No other covered node is needed outside the match.
  Value root;
  // The nodes that the match computes, in the graph's order.
  std::vector<NodeId> covered;
  std::map<std::string, Value, std::less<>> names;

  bool has(std::string_view name) const { return names.contains(name); }
  // A name that the match lacks is a bug.
  Value operator[](std::string_view name) const;
  // The value of what `constant` or `number` matched.
  Tensor tensor(std::string_view name) const;
  double number(std::string_view name) const;
};

// Why something does not fit, in words for the user; nothing if it does.
using Objection = std::optional<std::string>;
// Judges a node. `so_far` has the names from the patterns of its operands.
using Condition = std::function<Objection(Value node, const Match& so_far)>;

// Immutable, so patterns may share their parts.
class Pattern {
 public:
  struct Part;
  explicit Pattern(std::shared_ptr<const Part> part) : part_(std::move(part)) {}

  Pattern named(std::string name) const;
  Pattern where(Condition condition) const;
  // This, as the first operand of `op`.
  Pattern then(Op op, std::vector<Pattern> other_operands = {}) const;
  // The same, or else just this.
  Pattern maybe(Op op, std::vector<Pattern> other_operands = {}) const;

  const Part& part() const { return *part_; }

 private:
  std::shared_ptr<const Part> part_;
};

// A node with these operands, which Add, Mul, Min and Max may have in either order.
Pattern is(Op op, std::vector<Pattern> operands);
// A result of the named composite, whose attributes are then in its node's `composite`.
Pattern is(std::string composite, std::vector<Pattern> operands);
// Any value from outside the match.
Pattern any(std::string name);
// A constant, or a reshaped or transposed one.
Pattern constant(std::string name);
// A constant of one element.
Pattern number(std::string name);
// The node that an earlier operand has given this name.
Pattern again(std::string name);
// The first of them that fits.
Pattern operator|(const Pattern& preferred, const Pattern& other);

// Fits patterns to one graph.
class Matcher {
 public:
  // `graph` must outlive this and its matches.
  explicit Matcher(Graph& graph) : graph_(graph), users_(graph.users()) {}

  std::optional<Match> match(const Pattern& pattern, NodeId root);
  // For each node against which a condition has objected so far, the last objection.
  const std::map<NodeId, std::string>& objections() const { return objections_; }

 private:
  // Goes on with a match that has got further, and says whether the whole pattern then fits.
  using Continuation = std::function<bool(Match)>;

  bool fit(const Pattern& pattern, Value value, NodeId user, Match match, const Continuation& rest);
  bool fit_operands(const std::vector<Pattern>& patterns, const std::vector<NodeId>& operands,
                    size_t next, NodeId user, Match match, const Continuation& rest);
  bool is_closed(const Match& match) const;

  Graph& graph_;
  std::vector<std::vector<NodeId>> users_;
  std::map<NodeId, std::string> objections_;
  // What `any` has matched on the way to the present candidate.
  std::vector<NodeId> leaves_;
};

}  // namespace tenon::sdk
