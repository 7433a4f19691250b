// What the text forms of the two IRs share: their tokens, dims, elements and first line.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/ir/kernel.h"
#include "tenon/ir/tensor.h"

namespace tenon::text {

// "graph version 1 dims(seq in 1..512)", with its newline.
std::string spell_header(std::string_view kind, int version, const std::vector<Symbol>& dims);
// "in 1..512".
std::string spell_range(Interval range);
// The shortest text that reads back as the same bits. An unusual NaN is its bits, in hexadecimal.
std::string spell_element(const Tensor& tensor, int64_t position);

// Reads the token that its caller expects next. White space only separates tokens.
class Lexer {
 public:
  // Calls `parse`, which must read the whole text. Any error gets the line and column reached.
  static void read(std::string_view text, const std::function<void(Lexer&)>& parse);

  // The offset of the next token.
  size_t position();
  // Runs `check`, whose errors are about the text at an earlier position.
  void at(size_t position, const std::function<void()>& check);
  // Runs `parse`, which may recurse, within a limit on the depth.
  void nested(const std::function<void()>& parse);

  bool at_end() { return position() == text_.size(); }
  // A token is punctuation or a whole word.
  bool next_is(std::string_view token);
  bool accept(std::string_view token);
  void expect(std::string_view token);
  [[noreturn]] void expected(std::string_view what);
  // Calls `item` for each one of a list with commas, and reads the brackets around it.
  void list(std::string_view open, std::string_view close, const std::function<void()>& item);

  std::string_view word();
  // A word, or text in quotes.
  std::string name();
  int64_t integer();
  // A sigil and a number below `limit`, such as "%3".
  size_t numbered(std::string_view sigil, size_t limit);
  // The same, for a number that must be `next`.
  void expect_numbered(std::string_view sigil, size_t next);
  DType dtype();
  Interval range();
  Dim dim();
  Shape dims();
  // Appends the element's bytes.
  void element(DType dtype, std::string& bytes);
  // Checks the version, and declares the dims, which it returns in their order.
  std::vector<Symbol> header(std::string_view kind);

  // What a Dim may use: dims by their names, and variables as "$" and their positions.
  std::map<std::string, Symbol> named;
  std::vector<Symbol> variables;

 private:
  explicit Lexer(std::string_view text) : text_(text) {}

  template <typename T, typename... Base>
  T number(std::string_view what, Base... base);
  Dim product(bool negated);
  Dim factor();

  std::string_view text_;
  size_t position_ = 0;
  // Where the token that was last looked at starts.
  size_t blamed_ = 0;
  int depth_ = 0;
};

// Up to the end of the text, or to a brace that it did not open.
loop::Kernel read_kernel(Lexer& lexer);

// The tensor of these elements, in memory of its own.
Tensor tensor_of_bytes(DType dtype, Ints shape, std::string_view bytes);

}  // namespace tenon::text
