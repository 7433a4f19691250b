#include "tenon/compile/tuning_file.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <filesystem>
#include <map>
#include <sstream>

#include "tenon/compile/tuning_records.h"

namespace tenon::compiler {
namespace {

class EntryReader {
 public:
  EntryReader(const std::string& path, const toml::node& node) : path_(path), node_(node) {}

  TuningEntry read() const {
    if (!node_.is_table()) refuse(node_, "a record", "a [[record]] table");
    TuningEntry entry{
        .key = {required("target"), get<std::string>("machine", "a string").value_or(""),
                required("device"), required("problem")},
        .speedup = get<double>("speedup", "a number").value_or(1),
        .threads = get<int64_t>("threads", "a whole number").value_or(0),
        .origin = origin_of(path_, node_.source())};
    std::istringstream tried(get<std::string>("tried", "a string").value_or(""));
    for (std::string word; tried >> word;) entry.tried.insert(word);
    if (const toml::node* parameters = find("parameters")) {
      entry.parameters = read_parameters(*parameters);
    }
    return entry;
  }

 private:
  [[noreturn]] void refuse(const toml::node& node, std::string_view what, const char* form) const {
    fail("{}: {} must be {}", origin_of(path_, node.source()), what, form);
  }

  const toml::node* find(const char* key) const { return node_.as_table()->get(key); }

  template <typename T>
  std::optional<T> get(const char* key, const char* form) const {
    const toml::node* node = find(key);
    if (node == nullptr) return std::nullopt;
    if (!node->value<T>()) refuse(*node, fmt::format("'{}'", key), form);
    return node->value<T>();
  }

  std::string required(const char* key) const {
    if (auto text = get<std::string>(key, "a string")) return *text;
    fail("{}: this record lacks '{}'", origin_of(path_, node_.source()), key);
  }

  wire::Parameters read_parameters(const toml::node& node) const {
    if (!node.is_table()) refuse(node, "'parameters'", "a table");
    wire::Parameters parameters;
    for (const auto& [name, value] : *node.as_table()) {
      const std::optional<int64_t> number = value.value<int64_t>();
      if (!number) refuse(value, fmt::format("the parameter '{}'", name.str()), "a whole number");
      parameters.emplace(name.str(), *number);
    }
    return parameters;
  }

  const std::string& path_;
  const toml::node& node_;
};

void check_tuning_version(const std::string& path, const toml::table& file) {
  const std::optional<int64_t> version = file[kTuningVersionKey].value_exact<int64_t>();
  if (!version || *version < 1) {
    fail("'{}' is not a tuning file, which starts with `{} = {}`; `tenon tune` writes one", path,
         kTuningVersionKey, kTuningVersion);
  }
  if (*version > kTuningVersion) {
    fail(
        "'{}' is a tuning file of version {}, and this Tenon reads up to {}; upgrade Tenon, or "
        "tune again into a new file",
        path, *version, kTuningVersion);
  }
}

}  // namespace

std::string fingerprint(const wire::Parameters& parameters) {
  std::string text;
  for (const auto& [name, value] : parameters) text += fmt::format("{}={};", name, value);
  return fmt::format("{:08x}", XXH32(text.data(), text.size(), 0));
}

std::vector<TuningEntry> read_tuning_records(const std::string& path, const toml::table& file) {
  if (file.empty()) return {};
  check_tuning_version(path, file);
  const toml::node* records = file.get("record");
  if (records == nullptr) return {};
  if (!records->is_array()) {
    fail("{}: each record must start with [[record]]", origin_of(path, records->source()));
  }
  std::vector<TuningEntry> entries;
  for (const toml::node& record : *records->as_array()) {
    entries.push_back(EntryReader(path, record).read());
  }
  return entries;
}

std::vector<TuningEntry> read_tuning_file(const std::string& path) {
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) {
    fail("cannot read the tuning file '{}': {}", path, error ? error.message() : "it is no file");
  }
  std::vector<TuningEntry> entries;
  std::map<TuningEntry::Key, size_t> positions;
  for (TuningEntry& entry : read_tuning_records(path, read_toml(path))) {
    const auto [position, is_new] = positions.emplace(entry.key, entries.size());
    (is_new ? entries.emplace_back() : entries[position->second]) = std::move(entry);
  }
  return entries;
}

}  // namespace tenon::compiler
