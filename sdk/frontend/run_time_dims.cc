#include "tenon/sdk/frontend/run_time_dims.h"

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/ir/ops.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/symbolic.h"

namespace tenon::frontend {

std::string RunTimeDims::source_of(const std::string& name) {
  const size_t mark = name.find_last_not_of("0123456789");
  return mark != std::string::npos && name[mark] == '#' ? name.substr(0, mark) : name;
}

void RunTimeDims::reserve(const std::vector<Symbol>& symbols) {
  for (const Symbol& symbol : symbols) symbols_.emplace(symbol.name, symbol);
}

std::optional<std::string> RunTimeDims::unused_range() const {
  for (const auto& [source, range] : given_) {
    if (!uses_.contains(source)) return source;
  }
  return std::nullopt;
}

Symbol RunTimeDims::add_symbol(const std::string& source, Interval range, int64_t typical) {
  // With one value it would be a constant, which nothing checks.
  if (range.min >= range.max) range = {0, std::max<int64_t>(range.max, 1)};
  if (typical > 0) typical = std::clamp(typical, std::max<int64_t>(range.min, 1), range.max);
  while (true) {
    const int64_t use = ++uses_[source];
    const std::string name = use == 1 ? source : fmt::format("{}#{}", source, use);
    const auto [entry, is_new] = symbols_.emplace(name, Symbol::named(name, range, typical));
    if (is_new) return entry->second;
  }
}

Symbol RunTimeDims::symbol(const std::string& source, Interval otherwise, int64_t typical) {
  return has_range(source) ? add_symbol(source, given_.at(source), 0)
                           : add_symbol(source, otherwise, typical);
}

Dim RunTimeDims::read(const std::string& source, Value size, Interval possible, int64_t typical) {
  if (possible.min == possible.max) return possible.min;
  const NodeId key = representative(size);
  for (auto scope = read_.rbegin(); scope != read_.rend() && !has_range(source); ++scope) {
    // A number that was read as a size is no less one that may be negative.
    const auto found = scope->find(key);
    if (found != scope->end() && found->second.bounds().min >= possible.min) return found->second;
  }
  if (has_range(source)) {
    possible = {std::max(possible.min, given_.at(source).min),
                std::min(possible.max, given_.at(source).max)};
    typical = 0;
  }
  // A symbol is never negative.
  const int64_t offset = std::min<int64_t>(possible.min, 0);
  size = cast(size, DType::I64);
  if (offset != 0) size = size - scalar_like(size, offset);
  const Symbol symbol = add_symbol(source, {possible.min - offset, possible.max - offset},
                                   typical > 0 ? typical - offset : 0);
  const Dim number = set_dim(size, symbol) + offset;
  keep_given_ranges_checked(number);
  if (possible.min != possible.max) return read_.back()[key] = number;
  require(graph_, where_equal(number, possible.min),
          fmt::format("gives a size of {{}}, and was compiled for {}; leave its dim out of --dim",
                      possible.min),
          {number});
  return possible.min;
}

void RunTimeDims::keep_given_ranges_checked(const Dim& size) const {
  for (const Symbol& symbol : size.symbols()) {
    if (has_range(source_of(symbol.name))) keep_checked(graph_, symbol);
  }
}

Dim RunTimeDims::read_up_to(const std::string& source, Value size, const Dim& most) {
  return read(source, size, {0, most.most()},
              most.is_open() ? std::max<int64_t>(most.typical(), 1) : 0);
}

NodeId RunTimeDims::representative(Value value) {
  for (auto id = static_cast<NodeId>(representatives_.size()); id <= value.id(); ++id) {
    const Node& node = graph_[id];
    if (node.op == Op::Input || class_of(node.op) == OpClass::Control ||
        (node.op == Op::Constant && !is_shape_sized(node.type))) {
      representatives_.push_back(id);
      continue;
    }
    std::string recipe = fmt::format("{} {}", name_of(node.op), to_string(node.type));
    for (const NodeId operand : node.operands) {
      recipe += fmt::format(" %{}", representatives_[operand]);
    }
    for (const auto& [name, dims] : node.attributes) recipe += to_string(dims);
    for (const std::byte byte : node.tensor.bytes()) recipe += static_cast<char>(byte);
    representatives_.push_back(by_recipe_.emplace(std::move(recipe), id).first->second);
  }
  return representatives_[value.id()];
}

}  // namespace tenon::frontend
