#include "tenon/sdk/library/pattern.h"

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/sdk/program_builder.h"

namespace tenon::sdk {

struct Pattern::Part {
  enum class Kind : uint8_t { Operation, Any, Constant, Again, Either, Named, Where };

  Kind kind = Kind::Any;
  std::vector<Pattern> parts;
  std::string name;
  Op op = Op::Input;
  Condition condition;
};

namespace {

using PartKind = Pattern::Part::Kind;

Pattern make_pattern(Pattern::Part part) {
  return Pattern(std::make_shared<const Pattern::Part>(std::move(part)));
}

bool commutes(Op op) { return op == Op::Add || op == Op::Mul || op == Op::Min || op == Op::Max; }

void cover(Match& match, NodeId id) {
  const auto place = std::ranges::lower_bound(match.covered, id);
  if (place == match.covered.end() || *place != id) match.covered.insert(place, id);
}

}  // namespace

Value Match::operator[](std::string_view name) const {
  const auto found = names.find(name);
  if (found == names.end()) bug("a match has no part named '{}'", name);
  return found->second;
}

Tensor Match::tensor(std::string_view name) const {
  const Value value = (*this)[name];
  return value_of_constant_view(value.graph(), value.id());
}

double Match::number(std::string_view name) const {
  return std::visit([](auto held) { return static_cast<double>(held); }, tensor(name).at(0));
}

Pattern Pattern::named(std::string name) const {
  return make_pattern({PartKind::Named, {*this}, std::move(name)});
}

Pattern Pattern::where(Condition condition) const {
  return make_pattern({.kind = PartKind::Where, .parts{*this}, .condition = std::move(condition)});
}

Pattern Pattern::then(Op op, std::vector<Pattern> other_operands) const {
  other_operands.insert(other_operands.begin(), *this);
  return is(op, std::move(other_operands));
}

Pattern Pattern::maybe(Op op, std::vector<Pattern> other_operands) const {
  return then(op, std::move(other_operands)) | *this;
}

Pattern is(Op op, std::vector<Pattern> operands) {
  return make_pattern({.kind = PartKind::Operation, .parts = std::move(operands), .op = op});
}

Pattern is(std::string composite, std::vector<Pattern> operands) {
  return make_pattern(
      {PartKind::Operation, std::move(operands), std::move(composite), Op::Composite});
}

Pattern any(std::string name) { return make_pattern({PartKind::Any}).named(std::move(name)); }

Pattern constant(std::string name) {
  return make_pattern({PartKind::Constant, {}, name}).named(name);
}

Pattern number(std::string name) {
  return constant(name).where([name](Value value, const Match&) -> Objection {
    if (element_count(value.shape()) == 1) return std::nullopt;
    return fmt::format("it takes only a single number as the {}", name);
  });
}

Pattern again(std::string name) { return make_pattern({PartKind::Again, {}, std::move(name)}); }

Pattern operator|(const Pattern& preferred, const Pattern& other) {
  return make_pattern({PartKind::Either, {preferred, other}});
}

std::optional<Match> Matcher::match(const Pattern& pattern, NodeId root) {
  const Value value(graph_, root);
  std::optional<Match> found;
  fit(pattern, value, root, {.root = value}, [&](Match match) {
    if (is_closed(match)) found = std::move(match);
    return found.has_value();
  });
  return found;
}

// An objection to a leaf is held against its user, since that is the node which is not taken.
bool Matcher::fit(const Pattern& pattern, Value value, NodeId user, Match match,
                  const Continuation& rest) {
  const Pattern::Part& part = pattern.part();
  switch (part.kind) {
    case PartKind::Operation: {
      const std::vector<NodeId>& operands = value.node().operands;
      if (value.op() != part.op || operands.size() != part.parts.size()) return false;
      if (!part.name.empty() && as_composite(value.node(), part.name) == nullptr) return false;
      cover(match, value.id());
      return fit_operands(part.parts, operands, 0, value.id(), match, rest) ||
             (commutes(part.op) &&
              fit_operands(part.parts, {operands[1], operands[0]}, 0, value.id(), match, rest));
    }
    case PartKind::Any: {
      leaves_.push_back(value.id());
      const bool fits = rest(std::move(match));
      leaves_.pop_back();
      return fits;
    }
    case PartKind::Constant:
      if (!is_constant_view(graph_, value.id())) {
        objections_[user] = fmt::format("it takes only a constant as the {}", part.name);
        return false;
      }
      for (; value.op() != Op::Constant; value = value.operand(0)) cover(match, value.id());
      return rest(std::move(match));
    case PartKind::Again: return match[part.name] == value && rest(std::move(match));
    case PartKind::Either:
      return fit(part.parts[0], value, user, match, rest) ||
             fit(part.parts[1], value, user, match, rest);
    case PartKind::Named:
      return fit(part.parts[0], value, user, std::move(match), [&](Match inner) {
        inner.names[part.name] = value;
        return rest(std::move(inner));
      });
    default:
      return fit(part.parts[0], value, user, std::move(match), [&](Match inner) {
        const Objection objection = part.condition(value, inner);
        if (!objection) return rest(std::move(inner));
        const bool is_leaf = !std::ranges::binary_search(inner.covered, value.id());
        objections_[is_leaf ? user : value.id()] = *objection;
        return false;
      });
  }
}

bool Matcher::fit_operands(const std::vector<Pattern>& patterns,
                           const std::vector<NodeId>& operands, size_t next, NodeId user,
                           Match match, const Continuation& rest) {
  if (next == patterns.size()) return rest(std::move(match));
  return fit(patterns[next], {graph_, operands[next]}, user, std::move(match), [&](Match inner) {
    return fit_operands(patterns, operands, next + 1, user, std::move(inner), rest);
  });
}

// A library call yields only its root, so no other covered value may be needed: by a node outside,
// as an output, or as one of the call's own operands.
bool Matcher::is_closed(const Match& match) const {
  const auto is_covered = [&](NodeId id) { return std::ranges::binary_search(match.covered, id); };
  return is_covered(match.root.id()) && std::ranges::none_of(leaves_, is_covered) &&
         std::ranges::all_of(match.covered, [&](NodeId id) {
           return id == match.root.id() ||
                  (!graph_.is_output(id) && std::ranges::all_of(users_[id], is_covered));
         });
}

}  // namespace tenon::sdk
