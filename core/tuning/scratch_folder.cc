#include "tenon/tuning/scratch_folder.h"

#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <fstream>

namespace tenon::tuning {
namespace {

// A value is its kind and its size, and then its items or its bytes.
struct ValueHeader {
  int64_t kind = 0;
  size_t size = 0;
};

void write_value(std::ostream& file, const abi::Value& value) {
  const bool is_list = value.raw().kind == TENON_VALUE_LIST;
  const ValueHeader header{value.raw().kind, is_list ? value.size() : value.as_bytes().size()};
  file.write(reinterpret_cast<const char*>(&header), sizeof header);
  if (!is_list) file << value.as_bytes();
  for (size_t i = 0; is_list && i < header.size; ++i) write_value(file, value[i]);
}

abi::Value read_value(std::istream& file) {
  ValueHeader header;
  file.read(reinterpret_cast<char*>(&header), sizeof header);
  if (header.kind == TENON_VALUE_LIST) {
    std::vector<abi::Value> items(header.size);
    for (abi::Value& item : items) item = read_value(file);
    return abi::Value::list(std::move(items));
  }
  std::string bytes(header.size, '\0');
  file.read(bytes.data(), std::ssize(bytes));
  return abi::Value::text(std::move(bytes));
}

void check_scratch(bool succeeded, const std::string& path) {
  if (succeeded) return;
  fail("cannot use '{}': {}; set TMPDIR to a folder with room", path,
       std::generic_category().message(errno));
}

}  // namespace

ScratchFolder::ScratchFolder() {
  check_scratch(::mkdir(name_.path().c_str(), S_IRWXU) == 0, name_.path());
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(name_.path(), ignored);
}

void ScratchFolder::put(const std::string& name, const abi::Value& value) const {
  std::ofstream file(path(name), std::ios::binary);
  write_value(file, value);
  check_scratch(file.flush().good(), path(name));
}

abi::Value ScratchFolder::take(const std::string& name) const {
  std::ifstream file(path(name), std::ios::binary);
  abi::Value value = read_value(file);
  check_scratch(file.good(), path(name));
  std::filesystem::remove(path(name));
  return value;
}

}  // namespace tenon::tuning
