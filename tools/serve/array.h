// A model's input or output, in the host's memory and in a message.
#pragma once

#include <string>
#include <vector>

#include "tenon/abi/dtype.h"
#include "tenon/serve/channel.h"

namespace tenon::serve {

// Dense and row-major. Copies share their bytes.
struct Array {
  std::string name;
  DType dtype = DType::F32;
  std::vector<int64_t> shape;
  Value bytes;

  // With its elements left uninitialised.
  static Array allocate(std::string name, DType dtype, std::vector<int64_t> shape);

  // A size that is negative or overflows is an error.
  size_t byte_count() const;
  char* data() const { return const_cast<char*>(bytes.as_bytes().data()); }
};
using Arrays = std::vector<Array>;

Value encode_arrays(const Arrays& arrays);
// Their bytes are aligned to a cache line, for which they may be copied.
Arrays decode_arrays(const Value& list);

}  // namespace tenon::serve
