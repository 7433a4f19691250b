#include "terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

namespace tenon::cli {
namespace {

bool is_plain(char c) { return c >= ' ' && c <= '~'; }

// In a terminal's cells, as fmt reckons them when it pads.
size_t display_width(std::string_view text) {
  if (std::ranges::all_of(text, is_plain)) return text.size();
  const size_t padding = fmt::formatted_size("{:<{}}", text, text.size() + 1) - text.size();
  return text.size() + 1 - padding;
}

// Returns to the start of the line, and erases it.
constexpr const char* kClearLine = "\r\x1b[K";
bool progress_is_shown = false;

void write_line(std::FILE* stream, std::string_view text) {
  if (std::exchange(progress_is_shown, false)) std::fputs(kClearLine, stderr);
  const std::string line = printable(text) + '\n';
  // A failure on standard output shows when main() flushes it.
  std::fwrite(line.data(), 1, line.size(), stream);
}

void write_lines(std::FILE* stream, std::string_view text) {
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size());
    write_line(stream, text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  // fmt would escape quotes and backslashes too, so it sees only what is not plain ASCII.
  for (auto plain = text.begin(); plain != text.end();) {
    const auto other = std::find_if_not(plain, text.end(), is_plain);
    result.append(plain, other);
    if (other == text.end()) break;
    plain = std::find_if(other, text.end(), is_plain);
    const std::string quoted = fmt::format("{:?}", std::string_view(other, plain));
    result.append(quoted, 1, quoted.size() - 2);
  }
  return result;
}

void print_line(std::string_view text) { write_line(stdout, text); }

void print_lines(std::string_view text) { write_lines(stdout, text); }

void print_message(std::string_view text) {
  // Keeps the order of results and messages where both go to one file.
  std::fflush(stdout);
  write_lines(stderr, text);
}

void print_warning(std::string_view text) { print_message(fmt::format("warning: {}", text)); }

void show_progress(std::string_view text) {
  if (::isatty(STDERR_FILENO) == 0) return;
  std::fputs((kClearLine + printable(text)).c_str(), stderr);
  progress_is_shown = !text.empty();
}

void show_progress_bar(std::string_view activity, int64_t done, int64_t total) {
  constexpr int64_t kWidth = 24;
  if (total == 0) return show_progress(fmt::format("{}...", activity));
  show_progress(fmt::format("{} [{:<{}}] {} of {}", activity,
                            std::string(done * kWidth / total, '#'), kWidth, done, total));
}

void Table::add(std::vector<std::string> row) {
  for (std::string& cell : row) cell = printable(cell);
  rows_.push_back(std::move(row));
}

std::string Table::text() const {
  std::vector<size_t> widths(alignments_.size());
  for (const auto& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], display_width(row[i]));
  }
  std::string lines;
  for (const auto& row : rows_) {
    std::string line = indent_;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - display_width(row[i]), ' ');
      line += (alignments_[i] == '<' ? row[i] + padding : padding + row[i]) + "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    lines += line + '\n';
  }
  return lines;
}

std::string format_bytes(uint64_t bytes) {
  constexpr uint64_t kStep = 1024;
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB"};
  if (bytes < kStep) return fmt::format("{} B", bytes);
  double amount = static_cast<double>(bytes) / kStep;
  size_t unit = 0;
  for (; amount >= kStep && unit + 1 < kUnits.size(); ++unit) amount /= kStep;
  return fmt::format("{:.1f} {}", amount, kUnits[unit]);
}

std::string format_seconds(double seconds) {
  if (seconds >= 1) return fmt::format("{:.2f} s", seconds);
  if (seconds >= 1e-3) return fmt::format("{:.2f} ms", seconds * 1e3);
  return fmt::format("{:.2f} us", seconds * 1e6);
}

std::string format_count(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace tenon::cli
