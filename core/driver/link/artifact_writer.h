// Writes programs as an artifact file.
#pragma once

#include <span>
#include <string>

#include "tenon/driver/buffer_assignment.h"
#include "tenon/support/atomic_file.h"

namespace tenon::driver {

struct Variant {
  LinkedProgram program;
  BufferAssignment buffers;
  RefusalList refusals;
};

// Equal constants and payloads are stored once, and go from where they lie straight to the file.
// The bytes depend on the variants alone. Returns their number.
int64_t write_artifact(std::span<const Variant> variants, const AtomicFile& file);

}  // namespace tenon::driver
