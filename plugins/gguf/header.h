// What a GGUF file holds before its weights.
#pragma once

#include <map>
#include <memory>
#include <nlohmann/json.hpp>

#include "tenon/ir/shape.h"
#include "tenon/support/regular_file.h"

namespace tenon::gguf {

using Json = nlohmann::json;

struct TensorRecord {
  // The outermost first. It has at least one axis and no more than 2^40 elements, and is not empty.
  Ints shape;
  uint32_t type = 0;
  // From the start of the file, and not past its end.
  uint64_t offset = 0;
  std::shared_ptr<const RegularFile> file;
};

struct Header {
  std::map<std::string, Json, std::less<>> keys;
  std::map<std::string, TensorRecord> tensors;
};

Header read_header(const std::shared_ptr<const RegularFile>& file);

[[noreturn]] void refuse_damaged(const RegularFile& file, std::string_view how);

}  // namespace tenon::gguf
