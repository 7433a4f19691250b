#include "tenon/runtime/dims.h"

#include <algorithm>
#include <array>

namespace tenon::runtime {
namespace {

using artifact::DimOp;

int64_t calculate(DimOp op, int64_t left, int64_t right) {
  return static_cast<int64_t>(
      std::clamp<__int128_t>(calculate_exactly(op, left, right), -INT64_MAX, INT64_MAX));
}

std::optional<int64_t> lone_operand(const artifact::DimT& dim, DimOp op) {
  if (dim.code.size() != 1 || dim.code[0].op() != op) return std::nullopt;
  return dim.code[0].operand();
}

struct Spelling {
  std::string text;
  bool is_sum = false;

  std::string as_factor() const { return is_sum ? "(" + text + ")" : text; }
};

Spelling spell(DimOp op, const Spelling& left, const Spelling& right) {
  const auto call = [&](const char* function) -> Spelling {
    return {fmt::format("{}({}, {})", function, left.text, right.text)};
  };
  switch (op) {
    case DimOp::Add:
      return {left.text +
                  (right.text.starts_with('-') ? " - " + right.text.substr(1) : " + " + right.text),
              true};
    case DimOp::Multiply: return {left.as_factor() + "*" + right.as_factor()};
    case DimOp::FloorDiv: return call("floor_div");
    case DimOp::Mod: return call("mod");
    case DimOp::Min: return call("min");
    default: return call("max");
  }
}

}  // namespace

__int128_t calculate_exactly(DimOp op, int64_t left, int64_t right) {
  const auto floor_div = [&]() -> __int128_t {
    if (right == 0) return 0;
    const __int128_t quotient = __int128_t{left} / right;
    return quotient * right != left && (left < 0) != (right < 0) ? quotient - 1 : quotient;
  };
  switch (op) {
    case DimOp::Add: return __int128_t{left} + right;
    case DimOp::Multiply: return __int128_t{left} * right;
    case DimOp::FloorDiv: return floor_div();
    case DimOp::Mod: return left - floor_div() * right;
    case DimOp::Min: return std::min(left, right);
    default: return std::max(left, right);
  }
}

// The first evaluation also grows the stack to all that it will need.
DimValues::DimValues(const artifact::ProgramT& program)
    : program_(program),
      users_(program.symbols.size()),
      is_late_(program.dims.size()),
      values_(program.dims.size()) {
  for (uint32_t dim = 0; dim < program.dims.size(); ++dim) {
    for (const int64_t symbol : symbols_of(*program.dims[dim])) users_[symbol].push_back(dim);
  }
  for (const auto& step : program.steps) {
    for (const uint32_t symbol : symbols_set_by(*step)) {
      for (const uint32_t dim : users_[symbol]) is_late_[dim] = true;
    }
  }
  evaluate(sample_values(program));
}

void DimValues::evaluate(std::span<const int64_t> symbols) {
  for (uint32_t dim = 0; dim < values_.size(); ++dim) evaluate_one(symbols, dim);
}

void DimValues::update(std::span<const int64_t> symbols, uint32_t changed) {
  for (const uint32_t dim : users_[changed]) evaluate_one(symbols, dim);
}

void DimValues::evaluate_one(std::span<const int64_t> symbols, uint32_t dim) {
  const auto leaf = [&](bool is_symbol, int64_t operand) {
    return is_symbol ? symbols[operand] : operand;
  };
  values_[dim] = interpret(*program_.dims[dim], stack_, leaf, calculate);
}

std::vector<int64_t> sample_values(const artifact::ProgramT& program) {
  std::vector<int64_t> values;
  for (const auto& symbol : program.symbols)
    values.push_back(symbol->sample == -1 ? symbol->max : symbol->sample);
  return values;
}

bool is_open(const artifact::ProgramT& program, uint32_t dim) {
  return std::ranges::any_of(symbols_of(*program.dims[dim]),
                             [&](int64_t symbol) { return program.symbols[symbol]->is_open; });
}

std::string plain_name(const artifact::SymbolT& symbol) {
  const size_t mark = symbol.name.find_last_not_of("0123456789");
  const bool is_numbered = symbol.is_open && mark != std::string::npos && symbol.name[mark] == '#';
  return is_numbered ? symbol.name.substr(0, mark) : symbol.name;
}

std::set<int64_t> symbols_of(const artifact::DimT& dim) {
  std::set<int64_t> symbols;
  for (const artifact::DimInstruction& instruction : dim.code) {
    if (instruction.op() == DimOp::Symbol) symbols.insert(instruction.operand());
  }
  return symbols;
}

std::vector<uint32_t> symbols_set_by(const artifact::StepT& step) {
  if (const artifact::ReadDimT* read = step.action.AsReadDim()) return {read->symbol};
  if (const artifact::SetDimsT* set = step.action.AsSetDims()) return set->symbols;
  return {};
}

std::optional<int64_t> as_constant(const artifact::DimT& dim) {
  return lone_operand(dim, DimOp::Constant);
}

std::optional<Multiple> as_multiple(const artifact::DimT& dim) {
  if (const auto symbol = lone_operand(dim, DimOp::Symbol)) return Multiple{1, *symbol};
  constexpr std::array kProduct{DimOp::Constant, DimOp::Symbol, DimOp::Multiply};
  const auto& code = dim.code;
  if (!std::ranges::equal(code, kProduct, {}, &artifact::DimInstruction::op) ||
      code[0].operand() < 1) {
    return std::nullopt;
  }
  return Multiple{code[0].operand(), code[1].operand()};
}

std::string spell_dim(const artifact::ProgramT& program, uint32_t dim) {
  // Spelling takes time in the square of the length.
  constexpr size_t kLongestFormula = 2048;
  size_t length = 0;
  for (const artifact::DimInstruction& instruction : program.dims[dim]->code) {
    const bool is_symbol = instruction.op() == DimOp::Symbol;
    length += 1 + (is_symbol ? program.symbols[instruction.operand()]->name.size() : 0);
    if (length > kLongestFormula) return "...";
  }
  const auto leaf = [&](bool is_symbol, int64_t operand) -> Spelling {
    return {is_symbol ? plain_name(*program.symbols[operand]) : std::to_string(operand)};
  };
  std::vector<Spelling> stack;
  return interpret(*program.dims[dim], stack, leaf, spell).text;
}

}  // namespace tenon::runtime
