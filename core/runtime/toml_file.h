// Reading TOML files.
#pragma once

#include <toml++/toml.h>

#include <string>
#include <string_view>
#include <vector>

#include "tenon/runtime/document.h"

namespace tenon::runtime {

struct TomlFile {
  // A file that cannot be read or parsed is an error.
  explicit TomlFile(std::string file);

  Document document() const;

  std::string path;
  toml::table root;
};

// A place in a file, perhaps with nothing there. It reads the parsed file directly, which is
// several times as fast as making a Document, and its errors are a Document's. It must not outlive
// the field that it came from.
class Field {
 public:
  explicit Field(const TomlFile& file) : file_(&file), node_(&file.root) {}

  // This field must be a table, if it is there.
  Field operator[](std::string_view key) const;
  std::vector<Field> members() const;

  std::string_view key() const { return key_; }
  bool is_present() const { return node_ != nullptr; }
  Json json() const;

  // An error unless it is there, with this type.
  const Field& require(Type type) const;
  std::string_view text_or(std::string_view otherwise) const;
  bool flag_or(bool otherwise) const;
  int64_t integer() const;

  [[noreturn]] void reject(std::string_view complaint) const;

 private:
  Field(const Field& parent, std::string_view key, const toml::node* node)
      : file_(parent.file_), parent_(&parent), key_(key), node_(node) {}

  Pointer pointer() const;

  const TomlFile* file_;
  const Field* parent_ = nullptr;
  std::string_view key_;
  const toml::node* node_;
};

}  // namespace tenon::runtime
