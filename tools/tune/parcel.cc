#include "tenon/tune/parcel.h"

#include <cerrno>
#include <fstream>
#include <system_error>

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

void check_transfer(bool succeeded) {
  if (succeeded) return;
  fail("cannot pass data between processes: {}", std::generic_category().message(errno));
}

}  // namespace

void Parcel::put(const abi::Value& value) const {
  std::ofstream file(file_.path(), std::ios::binary);
  write_value(file, value);
  check_transfer(file.flush().good());
}

abi::Value Parcel::take() const {
  std::ifstream file(file_.path(), std::ios::binary);
  abi::Value value = read_value(file);
  check_transfer(file.good());
  return value;
}

}  // namespace tenon::tuning
