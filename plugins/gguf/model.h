// A GGUF model: the keys and tensors of one file, or of all the parts of a split one.
#pragma once

#include "header.h"

namespace tenon::gguf {

class Model {
 public:
  // The path may be that of any part.
  explicit Model(const std::string& path);

  const Header& header() const { return header_; }
  std::vector<std::string> paths() const;
  // Refuses files that were written since they were opened.
  void require_unchanged() const;

  // A name that starts with "." follows that of the architecture. A key of another type is an
  // error, as is a missing one with no default.
  const Json* find(const std::string& key) const;
  std::string text(const std::string& key, std::optional<std::string> otherwise = {}) const;
  // From 0 to 2^31 - 1.
  int64_t integer(const std::string& key, std::optional<int64_t> otherwise = {}) const;
  // Such an integer, but not 0.
  int64_t count(const std::string& key, std::optional<int64_t> otherwise = {}) const;
  // Finite, and not negative.
  double real(const std::string& key, std::optional<double> otherwise = {}) const;

 private:
  Header open(const std::string& path);
  void open_parts(const std::string& path, int64_t parts);
  std::string full_name(const std::string& key) const;
  template <typename Value>
  Value read(const std::string& key, std::optional<Value> otherwise, std::string_view kind,
             bool (*fits)(const Json&)) const;

  Header header_;
  std::vector<std::pair<std::shared_ptr<const RegularFile>, RegularFile::Version>> files_;
};

}  // namespace tenon::gguf
