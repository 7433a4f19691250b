// Changes records inside a tuning file's text, which is also its user's.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>
#include <sstream>

#include "tenon/compile/tuning_records.h"
#include "tenon/support/atomic_file.h"

namespace tenon::compiler {
namespace {

// Keys in order, with their values as TOML. An empty value means that the key is left out.
using Assignments = std::vector<std::pair<const char*, std::string>>;

std::string as_toml(const toml::node& node) {
  std::ostringstream text;
  text << toml::toml_formatter(node, toml::format_flags::allow_unicode_strings);
  return text.str();
}

std::string optional_string(const std::string& text) {
  return text.empty() ? "" : as_toml(toml::value(text));
}

Assignments identity_of(const TuningEntry::Key& key) {
  return {{"target", as_toml(toml::value(key.kind))},
          {"machine", optional_string(key.machine)},
          {"device", as_toml(toml::value(key.device))},
          {"problem", as_toml(toml::value(key.problem))}};
}

Assignments findings_of(const TuningEntry& entry) {
  toml::table parameters;
  for (const auto& [name, value] : entry.parameters.value_or(wire::Parameters())) {
    parameters.insert(name, value);
  }
  parameters.is_inline(true);
  return {{"parameters", entry.parameters ? as_toml(parameters) : ""},
          {"speedup", entry.parameters ? fmt::format("{:.2f}", entry.speedup) : ""},
          {"threads", entry.threads != 0 ? std::to_string(entry.threads) : ""},
          {"tried", optional_string(fmt::to_string(fmt::join(entry.tried, " ")))}};
}

class TuningText {
 public:
  explicit TuningText(std::string text)
      : text_(std::move(text)), newline_(text_.find("\r\n") == std::string::npos ? "\n" : "\r\n") {
    if (!text_.empty() && !text_.ends_with('\n')) text_ += newline_;
    for (size_t i = 0; i < text_.size(); ++i) {
      if (text_[i] == '\n') line_starts_.push_back(i + 1);
    }
  }

  void append_line(std::string_view line) { appended_.append(line).append(newline_); }

  void append(const TuningEntry& entry) {
    append_line("");
    append_line("[[record]]");
    for (const Assignments& some : {identity_of(entry.key), findings_of(entry)}) {
      for (const auto& [key, value] : some) {
        if (!value.empty()) append_line(fmt::format("{} = {}", key, value));
      }
    }
  }

  // Touches only the values that differ. A key that is new goes below the one before it.
  void change(const toml::table& record, const TuningEntry& old, const TuningEntry& entry) {
    const Assignments earlier = findings_of(old);
    size_t below = line_starts_[record.at("problem").source().end.line];
    for (size_t i = 0; const auto& [key, value] : findings_of(entry)) {
      const bool differs = value != earlier[i++].second;
      const auto found = record.find(key);
      if (found == record.end()) {
        if (!value.empty()) edits_.push_back({below, below, key + (" = " + value) + newline_});
        continue;
      }
      const toml::source_region& written = found->second.source();
      below = line_starts_[written.end.line];
      if (!differs) continue;
      if (value.empty()) {
        remove(offset_of(found->first.source().begin), offset_of(written.end), written.end.line);
      } else {
        edits_.push_back({offset_of(written.begin), offset_of(written.end), value});
      }
    }
  }

  std::string finish() && {
    // Edits at one place keep their order.
    std::multimap<std::pair<size_t, size_t>, Edit> by_place;
    for (Edit& edit : edits_) by_place.emplace(std::pair(edit.begin, edit.end), std::move(edit));
    std::string result;
    size_t copied = 0;
    for (const auto& [begin, end, text] : std::views::values(by_place)) {
      result.append(text_, copied, begin - copied).append(text);
      copied = end;
    }
    return result.append(text_, copied).append(appended_);
  }

 private:
  struct Edit {
    size_t begin;
    size_t end;
    std::string text;
  };

  // Lines and columns count from 1, and columns count code points.
  size_t offset_of(const toml::source_position& position) const {
    size_t offset = line_starts_[position.line - 1];
    for (size_t column = 1; column < position.column; ++column) {
      ++offset;
      while ((text_[offset] & 0xc0) == 0x80) ++offset;
    }
    return offset;
  }

  // The line goes too, unless it has a comment.
  void remove(size_t begin, size_t end, size_t last_line) {
    const size_t next = text_.find_first_not_of(" \t\r", end);
    if (text_[next] == '#') {
      edits_.push_back({begin, next, ""});
    } else {
      edits_.push_back({text_.rfind('\n', begin) + 1, line_starts_[last_line], ""});
    }
  }

  std::string text_;
  std::string newline_;
  std::vector<size_t> line_starts_{0};
  std::vector<Edit> edits_;
  std::string appended_;
};

// Parameters in a table of their own, or under dotted keys, are not one stretch of text.
bool can_change_in_place(const toml::table& record) {
  const toml::table* parameters = record["parameters"].as_table();
  return parameters == nullptr || parameters->is_inline();
}

}  // namespace

void update_tuning_file(const std::string& path, const std::vector<TuningEntry>& entries) {
  std::error_code absent;
  const std::string original = std::filesystem::exists(path, absent) ? read_to_end(path) : "";
  const toml::table file = parse_toml(original, path);
  const std::vector<TuningEntry> written = read_tuning_records(path, file);
  const toml::array* records = file["record"].as_array();
  if (records != nullptr && (records->empty() || records->front().as_table()->is_inline())) {
    fail(
        "'{0}' has its records in one array, which cannot be added to; write each under "
        "[[record]], or give -o a new file and --tuning {0}",
        path);
  }
  std::map<TuningEntry::Key, size_t> in_force;
  for (size_t i = 0; i < written.size(); ++i) in_force[written[i].key] = i;

  TuningText text(original);
  if (file.empty()) {
    text.append_line("# Written by `tenon tune`, for `tenon compile --tuning`.");
    text.append_line(fmt::format("{} = {}", kTuningVersionKey, kTuningVersion));
  }
  for (const TuningEntry& entry : entries) {
    const auto found = in_force.find(entry.key);
    if (found == in_force.end()) {
      text.append(entry);
      continue;
    }
    const toml::table& record = *records->at(found->second).as_table();
    if (findings_of(written[found->second]) == findings_of(entry)) continue;
    if (can_change_in_place(record)) {
      text.change(record, written[found->second], entry);
    } else {
      text.append(entry);
    }
  }
  write_file(path, std::move(text).finish());
}

}  // namespace tenon::compiler
