// A place for an artifact that is compiled only to be loaded at once, or for other private data.
#pragma once

#include <string>

namespace tenon::compiler {

// A file in memory, without a name: no other user can open it, and nothing is left however the
// process ends. A forked child shares it. An AtomicFile can write it once.
class MemoryFile {
 public:
  MemoryFile() : MemoryFile("tenon") {}
  // An importer tells a model's format by the `label`.
  explicit MemoryFile(const char* label);
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  std::string path() const;
  // Whether an AtomicFile has been committed to it.
  bool is_written() const;

 private:
  int descriptor_;
};

}  // namespace tenon::compiler
