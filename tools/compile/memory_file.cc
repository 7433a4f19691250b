#include "tenon/compile/memory_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "tenon/abi/error.h"

namespace tenon::compiler {

MemoryFile::MemoryFile(const char* label)
    : descriptor_(::memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
  if (descriptor_ >= 0) return;
  fail("cannot make a file in memory: {}", std::generic_category().message(errno));
}

MemoryFile::~MemoryFile() { ::close(descriptor_); }

std::string MemoryFile::path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

bool MemoryFile::is_written() const {
  return (::fcntl(descriptor_, F_GET_SEALS) & F_SEAL_WRITE) != 0;
}

}  // namespace tenon::compiler
