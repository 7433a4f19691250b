#include "tenon/driver/tuning_file.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <filesystem>
#include <map>
#include <sstream>

#include "tenon/abi/atomic_file.h"
#include "tenon/abi/read_toml.h"

namespace tenon::driver {
namespace {

constexpr const char* kTuningVersionKey = "tenon-tuning";
constexpr int64_t kTuningVersion = 1;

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

std::string as_toml(const toml::node& node) {
  std::ostringstream text;
  text << toml::toml_formatter(node, toml::format_flags::allow_unicode_strings);
  return text.str();
}

std::string entry_text(const TuningEntry& entry) {
  std::string text = "\n[[record]]\n";
  const auto add = [&](const char* key, const std::string& value) {
    text += fmt::format("{} = {}\n", key, as_toml(toml::value(value)));
  };
  add("target", entry.key.kind);
  if (!entry.key.machine.empty()) add("machine", entry.key.machine);
  add("device", entry.key.device);
  add("problem", entry.key.problem);
  if (entry.parameters) {
    toml::table parameters;
    for (const auto& [name, value] : *entry.parameters) parameters.insert(name, value);
    parameters.is_inline(true);
    text += fmt::format("parameters = {}\nspeedup = {:.2f}\n", as_toml(parameters), entry.speedup);
  }
  if (entry.threads != 0) text += fmt::format("threads = {}\n", entry.threads);
  if (!entry.tried.empty()) add("tried", fmt::to_string(fmt::join(entry.tried, " ")));
  return text;
}

}  // namespace

std::string fingerprint(const wire::Parameters& parameters) {
  std::string text;
  for (const auto& [name, value] : parameters) text += fmt::format("{}={};", name, value);
  return fmt::format("{:08x}", XXH32(text.data(), text.size(), 0));
}

std::vector<TuningEntry> read_tuning_file(const std::string& path) {
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) {
    fail("cannot read the tuning file '{}': {}", path, error ? error.message() : "it is no file");
  }
  const toml::table file = read_toml(path);
  if (file.empty()) return {};
  check_tuning_version(path, file);
  const toml::node* records = file.get("record");
  if (records == nullptr) return {};
  if (!records->is_array()) {
    fail("{}: each record must start with [[record]]", origin_of(path, records->source()));
  }
  std::vector<TuningEntry> entries;
  std::map<TuningEntry::Key, size_t> positions;
  for (const toml::node& record : *records->as_array()) {
    TuningEntry entry = EntryReader(path, record).read();
    const auto [position, is_new] = positions.emplace(entry.key, entries.size());
    (is_new ? entries.emplace_back() : entries[position->second]) = std::move(entry);
  }
  return entries;
}

void write_tuning_file(const std::string& path, const std::vector<TuningEntry>& entries) {
  std::string text =
      fmt::format("# Written by `tenon tune`, for `tenon compile --tuning`.\n{} = {}\n",
                  kTuningVersionKey, kTuningVersion);
  for (const TuningEntry& entry : entries) text += entry_text(entry);
  write_file(path, text);
}

}  // namespace tenon::driver
