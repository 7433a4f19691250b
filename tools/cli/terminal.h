// Text for people. All of it passes through here, so that no name from a model or a file can send
// control codes to a terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::cli {

// Control characters and bytes that are not UTF-8 become escapes such as \x1b.
std::string printable(std::string_view text);

// Results, on standard output. print_line escapes line breaks too.
void print_line(std::string_view text = {});
void print_lines(std::string_view text);

// A message, which may have several lines, on standard error.
void print_message(std::string_view text);
void print_warning(std::string_view text);

// Says what is going on, on a terminal only, until the next call or the next line of text.
void show_progress(std::string_view text);

// The same, with a bar unless the total is 0.
void show_progress_bar(std::string_view activity, int64_t done, int64_t total);

// Rows whose columns line up.
class Table {
 public:
  // `alignments` has a '<' (left) or a '>' (right) for each column.
  explicit Table(std::string alignments, std::string indent = "")
      : alignments_(std::move(alignments)), indent_(std::move(indent)) {}

  void add(std::vector<std::string> row);
  std::string text() const;
  void print() const { print_lines(text()); }

 private:
  std::string alignments_;
  std::string indent_;
  std::vector<std::vector<std::string>> rows_;
};

// "12.3 MiB".
std::string format_bytes(uint64_t bytes);
// "1.23 ms", in the unit that suits.
std::string format_seconds(double seconds);
// "1 kernel", "2 kernels".
std::string format_count(int64_t count, std::string_view noun);

}  // namespace tenon::cli
