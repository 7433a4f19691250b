// What the emulator and a compiled kernel know of each other. It includes nothing.
#pragma once

namespace tenon::emulator {

struct Extent {
  unsigned x, y, z;
};

// Gets the record of each lane of a subgroup, and writes the results into them.
using Combine = void (*)(void* const* records, unsigned lanes);

// The running thread. Waiting threads must meet at the same `line` of the source.
struct Thread {
  Extent local_id, group_id, group_size, group_count;
  unsigned index;  // In the workgroup.
  unsigned subgroup_size;
  unsigned long workgroup_serial;  // Differs from that of the workgroup that ran before.
  unsigned char* dynamic_shared;
  void (*note_bank_conflict)();
  void (*barrier)(int line);
  // Waits for every lane of the subgroup, and then calls `combine` once.
  void (*collective)(void* record, Combine combine, int line);
};

struct Parameter {
  enum class Kind { Value, Pointer, Reference } kind;
  unsigned size;  // Of the value, or of what is pointed or referred to.
  unsigned alignment;
};

struct Entry {
  // Each argument is the address of a value, of a pointer, or of a pointer to what is referred to.
  void (*call)(void* const* arguments);
  const Parameter* parameters;
  unsigned parameter_count;
  Thread* thread;
};

}  // namespace tenon::emulator
