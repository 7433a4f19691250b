#include "tenon/runtime/toml_file.h"

#include "tenon/support/read_toml.h"

namespace tenon::runtime {
namespace {

// Dates and times, which no setting takes, become null.
Json convert(const toml::node& node) {
  if (const toml::table* table = node.as_table()) {
    Json object = Json::object();
    for (const auto& [key, item] : *table) object[std::string(key.str())] = convert(item);
    return object;
  }
  if (const toml::array* array = node.as_array()) {
    Json items = Json::array();
    for (const toml::node& item : *array) items.push_back(convert(item));
    return items;
  }
  if (node.is_string()) return node.as_string()->get();
  if (node.is_integer()) return node.as_integer()->get();
  if (node.is_floating_point()) return node.as_floating_point()->get();
  if (node.is_boolean()) return node.as_boolean()->get();
  return nullptr;
}

void locate_parts(const toml::node& node, const Pointer& where, const std::string& path,
                  std::map<std::string, std::string>& origins) {
  const auto child = [&](const toml::node& item, const Pointer& at, const auto& written) {
    origins[at.to_string()] = origin_of(path, written.source());
    locate_parts(item, at, path, origins);
  };
  if (const toml::table* table = node.as_table()) {
    for (const auto& [key, item] : *table) child(item, where / std::string(key.str()), key);
  } else if (const toml::array* array = node.as_array()) {
    for (size_t i = 0; i < array->size(); ++i) child((*array)[i], where / i, (*array)[i]);
  }
}

}  // namespace

TomlFile::TomlFile(std::string file) : path(std::move(file)), root(read_toml(path)) {}

Document TomlFile::document() const {
  Document result;
  result.root = convert(root);
  result.origins[""] = path;
  locate_parts(root, Pointer(), path, result.origins);
  return result;
}

Field Field::operator[](std::string_view key) const {
  return {*this, key, is_present() ? require(Type::Table).node_->as_table()->get(key) : nullptr};
}

std::vector<Field> Field::members() const {
  std::vector<Field> found;
  if (!is_present()) return found;
  for (const auto& [key, item] : *require(Type::Table).node_->as_table()) {
    found.push_back({*this, key.str(), &item});
  }
  return found;
}

Json Field::json() const { return convert(*node_); }

const Field& Field::require(Type type) const {
  const auto fits = [&] {
    if (type == Type::Table) return node_->is_table();
    return type == Type::String ? node_->is_string() : has_type(json(), type);
  };
  if (!is_present() || !fits()) file_->document().require(pointer(), type);
  return *this;
}

std::string_view Field::text_or(std::string_view otherwise) const {
  if (!is_present()) return otherwise;
  return require(Type::String).node_->as_string()->get();
}

bool Field::flag_or(bool otherwise) const {
  return is_present() ? require(Type::Boolean).node_->as_boolean()->get() : otherwise;
}

int64_t Field::integer() const { return require(Type::Integer).node_->as_integer()->get(); }

void Field::reject(std::string_view complaint) const {
  file_->document().reject(pointer(), complaint);
}

Pointer Field::pointer() const {
  return parent_ == nullptr ? Pointer() : parent_->pointer() / std::string(key_);
}

}  // namespace tenon::runtime
