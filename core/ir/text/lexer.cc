#include "tenon/ir/lexer.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <charconv>
#include <clocale>
#include <cmath>
#include <concepts>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <utility>

#include "tenon/abi/error.h"
#include "tenon/ir/quote.h"
#include "tenon/ir/text.h"

namespace tenon {
namespace text {
namespace {

// Leaves room for the deepest Dim inside a kernel's blocks.
constexpr int kDeepestNesting = kMaxDimDepth + 56;

template <typename Float>
using BitsOf = std::conditional_t<sizeof(Float) == 2, uint16_t,
                                  std::conditional_t<sizeof(Float) == 4, uint32_t, uint64_t>>;
// The type as which an element is spelled.
template <typename T>
using Spelled = std::conditional_t<ShortFloatElement<T>, float, T>;

template <std::integral T, typename... Base>
std::from_chars_result read_number(const char* first, const char* last, T& value, Base... base) {
  return std::from_chars(first, last, value, base...);
}

// Plugins may be built with libc++, which has no std::from_chars for floats before version 20.
template <std::floating_point T>
std::from_chars_result read_number(const char* first, const char* last, T& value) {
  static auto* const kLocale = newlocale(LC_ALL_MASK, "C", nullptr);
  const auto is_part = [](char c) { return in_identifier(c) || c == '.' || c == '-' || c == '+'; };
  const std::string word(first, std::find_if_not(first, last, is_part));
  char* end = nullptr;
  errno = 0;
  if constexpr (std::is_same_v<T, float>) {
    value = strtof_l(word.c_str(), &end, kLocale);
  } else {
    value = strtod_l(word.c_str(), &end, kLocale);
  }
  // A subnormal result sets errno too.
  if (errno == ERANGE && (std::isinf(value) || value == 0)) {
    return {first, std::errc::result_out_of_range};
  }
  if (end == word.c_str()) return {first, std::errc::invalid_argument};
  return {first + (end - word.c_str()), std::errc()};
}

}  // namespace

std::string spell_header(std::string_view kind, int version, const std::vector<Symbol>& dims) {
  std::string declared;
  for (const Symbol& dim : dims) {
    if (!declared.empty()) declared += ", ";
    declared += quote_if_needed(dim.name) + ' ' + spell_range(dim.range);
    if (dim.typical > 0) declared += fmt::format(" typically {}", dim.typical);
  }
  return fmt::format("{} version {} dims({})\n", kind, version, declared);
}

std::string spell_range(Interval range) { return fmt::format("in {}..{}", range.min, range.max); }

std::string spell_element(const Tensor& tensor, int64_t position) {
  return visit_dtype(tensor.dtype(), [&]<typename T>(T) -> std::string {
    const T value = tensor.elements<T>()[position];
    if constexpr (FloatElement<T>) {
      const auto bits = std::bit_cast<BitsOf<T>>(value);
      if (bits == std::bit_cast<BitsOf<T>>(T(std::numeric_limits<float>::quiet_NaN())))
        return "nan";
      if (std::isnan(Spelled<T>{value})) return fmt::format("{:#x}", bits);
    }
    return fmt::format("{}", Spelled<T>{value});
  });
}

Tensor tensor_of_bytes(DType dtype, Ints shape, std::string_view bytes) {
  const TensorType type{dtype, to_dims(shape)};
  if (type.bytes() != std::ssize(bytes)) {
    fail("{} elements do not fill {}", bytes.size() / size_of(dtype), to_string(type));
  }
  return Tensor::make(dtype, std::move(shape),
                      [&](void* memory) { std::ranges::copy(bytes, static_cast<char*>(memory)); });
}

void Lexer::read(std::string_view text, const std::function<void(Lexer&)>& parse) {
  Lexer lexer(text);
  try {
    parse(lexer);
    if (!lexer.at_end()) lexer.expected("the end of the text");
  } catch (const Error& error) {
    const std::string_view before = text.substr(0, lexer.blamed_);
    const size_t line_start = before.rfind('\n') + 1;
    throw Error(error.status(),
                fmt::format("line {}, column {}: {}", std::ranges::count(before, '\n') + 1,
                            before.size() - line_start + 1, error.what()));
  }
}

size_t Lexer::position() {
  position_ = std::min(text_.find_first_not_of(" \t\r\n", position_), text_.size());
  return blamed_ = position_;
}

void Lexer::at(size_t position, const std::function<void()>& check) {
  blamed_ = position;
  check();
}

void Lexer::nested(const std::function<void()>& parse) {
  if (++depth_ > kDeepestNesting) fail("the nesting is deeper than {}", kDeepestNesting);
  parse();
  --depth_;
}

bool Lexer::next_is(std::string_view token) {
  const std::string_view rest = text_.substr(position());
  return rest.starts_with(token) && !(in_identifier(token.back()) && rest.size() > token.size() &&
                                      in_identifier(rest[token.size()]));
}

bool Lexer::accept(std::string_view token) {
  if (!next_is(token)) return false;
  position_ += token.size();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) expected(fmt::format("'{}'", token));
}

void Lexer::expected(std::string_view what) {
  if (at_end()) fail("expected {}, but the text ends", what);
  const std::string_view rest = text_.substr(position_, 20);
  fail("expected {} at {}", what, quote(rest.substr(0, rest.find('\n'))));
}

void Lexer::list(std::string_view open, std::string_view close, const std::function<void()>& item) {
  expect(open);
  if (accept(close)) return;
  do {
    item();
  } while (accept(","));
  expect(close);
}

std::string_view Lexer::word() {
  const std::string_view rest = text_.substr(position());
  const size_t size = std::ranges::find_if_not(rest, in_identifier) - rest.begin();
  if (size == 0 || is_ascii_digit(rest[0])) expected("a name");
  position_ += size;
  return rest.substr(0, size);
}

std::string Lexer::name() {
  if (!accept("\"")) return std::string(word());
  std::string result;
  while (position_ < text_.size() && text_[position_] != '\n') {
    const char c = text_[position_++];
    if (c == '"') return result;
    if (c != '\\') {
      result += c;
      continue;
    }
    const std::string_view escape = text_.substr(position_, 3);
    const char* end = escape.data() + escape.size();
    uint8_t byte = 0;
    if (escape.size() < 3 || escape[0] != 'x' ||
        std::from_chars(&escape[1], end, byte, 16).ptr != end) {
      fail("a backslash must be followed by x and two hexadecimal digits");
    }
    result += static_cast<char>(byte);
    position_ += escape.size();
  }
  fail("the closing quote is missing");
}

template <typename T, typename... Base>
T Lexer::number(std::string_view what, Base... base) {
  T value{};
  const char* first = text_.data() + position();
  const auto [last, error] = read_number(first, text_.data() + text_.size(), value, base...);
  if (error == std::errc::result_out_of_range) fail("the number is out of range");
  if (error != std::errc()) expected(what);
  position_ += last - first;
  return value;
}

int64_t Lexer::integer() { return number<int64_t>("an integer"); }

size_t Lexer::numbered(std::string_view sigil, size_t limit) {
  const size_t start = position();
  expect(sigil);
  const auto found = number<size_t>("a number");
  blamed_ = start;
  if (found >= limit) fail("{}{} is not defined", sigil, found);
  return found;
}

void Lexer::expect_numbered(std::string_view sigil, size_t next) {
  const size_t found = numbered(sigil, std::numeric_limits<size_t>::max());
  if (found != next) fail("expected {0}{1} to be defined next, not {0}{2}", sigil, next, found);
}

DType Lexer::dtype() {
  const std::string_view spelled = word();
  if (const auto found = find_dtype(spelled)) return *found;
  fail("there is no element type '{}'", spelled);
}

Interval Lexer::range() {
  expect("in");
  const int64_t least = integer();
  expect("..");
  const int64_t most = integer();
  if (least > most) fail("the range {}..{} is empty", least, most);
  return {least, most};
}

Dim Lexer::dim() {
  Dim sum = product(accept("-"));
  while (true) {
    const bool negated = accept("-");
    if (!negated && !accept("+")) return sum;
    sum = sum + product(negated);
  }
}

Dim Lexer::product(bool negated) {
  // The least integer has no positive counterpart to negate.
  const bool is_least = negated && accept("9223372036854775808");
  Dim result = is_least ? std::numeric_limits<int64_t>::min() : factor() * (negated ? -1 : 1);
  while (accept("*")) result = result * factor();
  return result;
}

Dim Lexer::factor() {
  if (at_end()) expected("a size");
  if (is_ascii_digit(text_[position_])) return integer();
  if (next_is("$")) return variables[numbered("$", variables.size())];
  const size_t start = position();
  const std::string spelled = next_is("(") ? "" : name();
  if (!next_is("(")) {
    blamed_ = start;
    const auto found = named.find(spelled);
    if (found == named.end()) fail("the dim '{}' is not declared", spelled);
    return found->second;
  }
  Shape operands;
  nested([&] { list("(", ")", [&] { operands.push_back(dim()); }); });
  blamed_ = start;
  if (spelled.empty() && operands.size() == 1) return operands[0];
  if (operands.size() == 2) {
    if (spelled == "floor_div") return floor_div(operands[0], operands[1]);
    if (spelled == "mod") return mod(operands[0], operands[1]);
    if (spelled == "min") return min(operands[0], operands[1]);
    if (spelled == "max") return max(operands[0], operands[1]);
  }
  fail("expected floor_div, mod, min or max of two sizes");
}

Shape Lexer::dims() {
  Shape result;
  list("[", "]", [&] { result.push_back(dim()); });
  return result;
}

void Lexer::element(DType dtype, std::string& bytes) {
  const auto append = [&](auto value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  visit_dtype(dtype, [&]<typename T>(T) {
    if constexpr (std::is_same_v<T, bool>) {
      const bool value = accept("true");
      if (!value && !accept("false")) expected("true or false");
      append(value);
    } else if (is_float(dtype) && text_.substr(position()).starts_with("0x")) {
      position_ += 2;
      append(number<BitsOf<T>>("a float's bits", 16));
    } else {
      append(T(number<Spelled<T>>(fmt::format("a number of type {}", info(dtype).name))));
    }
  });
}

std::vector<Symbol> Lexer::header(std::string_view kind) {
  expect(kind);
  expect("version");
  if (const int64_t version = integer(); version < 1 || version > TENON_IR_VERSION) {
    fail("the IR is of version {}, and this build reads versions 1 to {}", version,
         TENON_IR_VERSION);
  }
  expect("dims");
  std::vector<Symbol> declared;
  list("(", ")", [&] {
    const std::string spelled = name();
    if (named.contains(spelled)) fail("the dim '{}' is declared twice", spelled);
    Symbol& dim = declared.emplace_back(Symbol::named(spelled, range()));
    if (accept("typically")) dim.check_value(dim.typical = integer());
    named.emplace(spelled, declared.back());
  });
  return declared;
}

}  // namespace text

Dim parse_dim(std::string_view text, const std::vector<Symbol>& symbols) {
  Dim result;
  text::Lexer::read(text, [&](text::Lexer& lexer) {
    for (const Symbol& symbol : symbols) lexer.named.emplace(symbol.name, symbol);
    result = lexer.dim();
  });
  return result;
}

}  // namespace tenon
