#include "array_file.h"

#include "npy.h"
#include "npz.h"
#include "tenon/support/foreign_files.h"
#include "tenon/support/read_file.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

void refuse_foreign_file(std::string_view file) {
  if (file.empty()) fail("it is empty; save or copy it again");
  refuse_lfs_pointer("it", file);
  if (is_pytorch_file(file)) {
    fail("it was written by torch.save; write each tensor with numpy.save(path, tensor.numpy())");
  }
}

}  // namespace

std::variant<Array, NamedArrays> load_arrays(const std::string& path) {
  const std::string file = read_to_end(path);
  try {
    refuse_foreign_file(file);
    if (is_npz(file)) return parse_npz(file);
    return parse_npy(file);
  } catch (const Error& error) {
    fail("cannot read '{}': {}", path, error.what());
  }
}

Array load_array(const std::string& path) {
  const auto loaded = load_arrays(path);
  if (const Array* array = std::get_if<Array>(&loaded)) return *array;
  const auto& entries = std::get<NamedArrays>(loaded);
  if (entries.size() != 1) {
    fail("'{}' holds {}, but NAME=FILE takes one; write it with numpy.save", path,
         format_count(std::ssize(entries), "array"));
  }
  return entries[0].array;
}

void save_arrays(const NamedArrays& arrays, const std::string& path) {
  const bool single = path.ends_with(".npy");
  if (single && arrays.size() != 1) {
    fail("a .npy file holds one array, but there are {}; write to '{}z' instead", arrays.size(),
         path.substr(0, path.size() - 1));
  }
  AtomicFile file(path);
  if (single) {
    const Array& array = arrays[0].array;
    const std::string header = npy_header(array);
    file.write(header.data(), header.size());
    file.write(array.bytes().data(), array.bytes().size());
  } else {
    write_npz(arrays, file);
  }
  file.commit();
}

}  // namespace tenon::cli
