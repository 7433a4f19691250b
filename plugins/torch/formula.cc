#include "formula.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <limits>

#include "tenon/abi/error.h"

namespace tenon::torch {
namespace {

constexpr int kMostNesting = 200;

struct Infix {
  std::string_view spelling;
  int precedence = 0;
  std::string_view head;
};

constexpr int kComparison = 3;
constexpr int kPrefix = 6;
// A spelling comes before those that start it.
constexpr std::array kInfixes = std::to_array<Infix>({
    {"or ", 1, "Or"},
    {"and ", 2, "And"},
    {"==", kComparison, "Equality"},
    {"!=", kComparison, "Unequality"},
    {"<=", kComparison, "LessThan"},
    {">=", kComparison, "GreaterThan"},
    {"<", kComparison, "StrictLessThan"},
    {">", kComparison, "StrictGreaterThan"},
    {"+", 4, "Add"},
    {"-", 4, "Sub"},
    {"**", 7, "Pow"},
    {"*", 5, "Mul"},
    {"//", 5, "FloorDiv"},
    {"/", 5, "FloatTrueDiv"},
    {"%", 5, "PythonMod"},
});

// Python's names for SymPy's functions.
constexpr std::array kSynonyms = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"max", "Max"},
    {"min", "Min"},
    {"abs", "Abs"},
    {"float", "ToFloat"},
    {"round", "RoundToInt"},
    {"torch.sym_max", "Max"},
    {"torch.sym_min", "Min"},
    {"torch.sym_float", "ToFloat"},
    {"math.floor", "FloorToInt"},
    {"math.ceil", "CeilToInt"},
    {"math.trunc", "TruncToInt"},
    {"floor", "FloorToInt"},
    {"ceiling", "CeilToInt"},
});

class FormulaParser {
 public:
  explicit FormulaParser(std::string_view text) : text_(text), rest_(text) {}

  Formula whole() {
    Formula formula = expression(0, 0);
    if (!rest_.empty()) refuse();
    return formula;
  }

 private:
  [[noreturn]] void refuse() const { fail("cannot read the formula '{:.200}'", text_); }

  bool take(std::string_view word) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void expect(std::string_view word) {
    if (!take(word)) refuse();
  }

  std::string_view take_until(std::string_view ends) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(ends));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // Of the operators that bind more tightly than `weakest`.
  Formula expression(int weakest, int depth) {
    Formula left = operand(depth + 1);
    while (true) {
      const std::string_view before = rest_;
      const auto* infix =
          std::ranges::find_if(kInfixes, [&](auto each) { return take(each.spelling); });
      if (infix == kInfixes.end() || infix->precedence <= weakest) {
        rest_ = before;
        return left;
      }
      Formula right = expression(infix->precedence, ++depth);
      left = {std::string(infix->head), {std::move(left), std::move(right)}};
    }
  }

  Formula operand(int depth) {
    if (depth > kMostNesting) refuse();
    if (take("not ")) return {"Not", {expression(kComparison - 1, depth)}};
    if (take("-")) return {"Sub", {{}, expression(kPrefix, depth)}};
    if (take("(")) {
      Formula inner = expression(0, depth);
      expect(")");
      return inner;
    }
    if (take("L[")) return size_of_input();
    if (!rest_.empty() && std::isdigit(static_cast<unsigned char>(rest_[0])) != 0) return number();
    std::string name(take_until(" ()[],+-*/%<>=!"));
    if (name.empty()) refuse();
    if (take("(")) return call(std::move(name), depth);
    if (name == "true" || name == "True") return {.number = int64_t{1}};
    if (name == "false" || name == "False") return {};
    if (name == "oo") return {.number = std::numeric_limits<double>::infinity()};
    return {std::move(name)};
  }

  Formula number() {
    const char* start = std::to_address(rest_.begin());
    const char* end = start + rest_.size();
    int64_t integer = 0;
    double real = 0;
    const auto whole = std::from_chars(start, end, integer);
    const auto any = std::from_chars(start, end, real);
    if (any.ec != std::errc()) refuse();
    rest_ = {any.ptr, end};
    return {.number = whole.ptr == any.ptr && whole.ec == std::errc() ? Scalar(integer) : real};
  }

  Formula call(std::string name, int depth) {
    if (name == "Symbol" || name == "Float" || name == "Integer") {
      const bool is_quoted = take("'");
      const bool is_negative = take("-");
      Formula leaf = name == "Symbol" ? Formula{std::string(take_until("'"))} : number();
      if (is_negative) std::visit([](auto& value) { value = -value; }, leaf.number);
      if (is_quoted) take_until(")");
      expect(")");
      return leaf;
    }
    const auto* synonym = std::ranges::find(kSynonyms, name, [](auto each) { return each.first; });
    Formula formula{synonym == kSynonyms.end() ? std::move(name) : std::string(synonym->second)};
    do {
      formula.arguments.push_back(expression(0, depth));
    } while (take(","));
    expect(")");
    return formula;
  }

  // An input inside a list or a dict is named by its keys, joined by underscores.
  Formula size_of_input() {
    std::string name;
    do {
      take("'");
      name.append(name.empty() ? "" : "_").append(take_until("']"));
      take("'");
      expect("]");
    } while (take("["));
    if (!take(".size()[")) return {name + std::string(take_until(" )"))};
    name += fmt::format("[{}]", take_until("]"));
    expect("]");
    return {name};
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

void Formula::add_symbols(std::set<std::string>& names) const {
  if (is_symbol()) names.insert(head);
  for (const Formula& argument : arguments) argument.add_symbols(names);
}

Formula parse_formula(std::string_view text) { return FormulaParser(text).whole(); }

}  // namespace tenon::torch
