#include "model.h"

#include <cmath>
#include <filesystem>

namespace tenon::gguf {
namespace {

bool is_size(const Json& value) {
  return value.is_number_integer() && value.get<uint64_t>() <= INT32_MAX;
}

}  // namespace

Model::Model(const std::string& path) {
  header_ = open(path);
  if (const int64_t parts = integer("split.count", 1); parts > 1) open_parts(path, parts);
}

Header Model::open(const std::string& path) {
  const auto file = std::make_shared<const RegularFile>(path);
  files_.emplace_back(file, file->version());
  return read_header(file);
}

// The first part has the keys.
void Model::open_parts(const std::string& path, int64_t parts) {
  const auto ending = [&](int64_t part) {
    return fmt::format("-{:05}-of-{:05}.gguf", part + 1, parts);
  };
  const int64_t own = integer("split.no");
  if (!path.ends_with(ending(own))) {
    fail(
        "{} is part {} of {}, so its name must end in {}, and the other parts' likewise; rename "
        "them, or join them with llama-gguf-split --merge",
        path, own + 1, parts, ending(own));
  }
  const std::string stem = path.substr(0, path.size() - ending(own).size());
  files_.clear();
  for (int64_t part = 0; part < parts; ++part) {
    const std::string name = stem + ending(part);
    if (std::error_code error; !std::filesystem::exists(name, error))
      fail("the model is split into {} files, and {} is missing; download that one too", parts,
           name);
    Header header = open(name);
    if (header.keys["split.no"] != part || header.keys["split.count"] != parts)
      refuse_damaged(*files_.back().first, "it is not the part that its name says");
    if (part == 0) {
      header_ = std::move(header);
      continue;
    }
    header_.tensors.merge(header.tensors);
    if (!header.tensors.empty())
      refuse_damaged(*files_.back().first, "it repeats a tensor of another part");
  }
}

std::vector<std::string> Model::paths() const {
  std::vector<std::string> all;
  for (const auto& [file, version] : files_) all.push_back(file->path());
  return all;
}

void Model::require_unchanged() const {
  for (const auto& [file, version] : files_) file->require_version(version);
}

std::string Model::full_name(const std::string& key) const {
  return key.starts_with('.') ? text("general.architecture") + key : key;
}

const Json* Model::find(const std::string& key) const {
  const auto found = header_.keys.find(full_name(key));
  return found == header_.keys.end() ? nullptr : &found->second;
}

template <typename Value>
Value Model::read(const std::string& key, std::optional<Value> otherwise, std::string_view kind,
                  bool (*fits)(const Json&)) const {
  const Json* value = find(key);
  if (value == nullptr && otherwise) return *otherwise;
  if (value == nullptr || !fits(*value)) {
    fail("{} has no key '{}' that is {}; convert the model again", files_[0].first->path(),
         full_name(key), kind);
  }
  return value->get<Value>();
}

std::string Model::text(const std::string& key, std::optional<std::string> otherwise) const {
  return read(key, std::move(otherwise), "a string",
              [](const Json& value) { return value.is_string(); });
}

int64_t Model::integer(const std::string& key, std::optional<int64_t> otherwise) const {
  return read(key, otherwise, "a whole number", is_size);
}

int64_t Model::count(const std::string& key, std::optional<int64_t> otherwise) const {
  return read(key, otherwise, "a positive whole number",
              [](const Json& value) { return is_size(value) && value != 0; });
}

double Model::real(const std::string& key, std::optional<double> otherwise) const {
  return read(key, otherwise, "a number of 0 or more", [](const Json& value) {
    return value.is_number() && std::isfinite(value.get<double>()) && value >= 0;
  });
}

}  // namespace tenon::gguf
