// Shared memory from sm_80 on: cp.async, ldmatrix, and what a launch asks for. Part of cuda.h.
#pragma once

namespace tenon::emulator {

// Eight lanes' accesses of 16 bytes go together, and conflict unless they cover all 32 banks.
inline void check_banks(const void* const (&addresses)[8]) {
  unsigned covered = 0;
  for (const void* address : addresses) {
    covered |= 1U << (reinterpret_cast<unsigned long>(address) / 16 % 8);
  }
  if (covered != 0xff) thread.note_bank_conflict();
}

// A thread's unfinished copies, the oldest first.
struct Copies {
  struct Copy {
    unsigned char* to;
    const unsigned char* from;  // Null for zeros.
    unsigned bytes;
    unsigned group;
  };

  unsigned long workgroup_serial;
  unsigned count;
  unsigned open_group;
  Copy copies[512];
};

inline Copies copies_of_threads[1024];

inline Copies& own_copies() {
  Copies& own = copies_of_threads[thread.index];
  if (own.workgroup_serial != thread.workgroup_serial) own.count = own.open_group = 0;
  own.workgroup_serial = thread.workgroup_serial;
  return own;
}

// It may land at any time. So the old bytes are lost at once, and the new ones come at the wait.
inline void start_copy(void* to, const void* from, unsigned bytes) {
  if ((reinterpret_cast<unsigned long>(to) | reinterpret_cast<unsigned long>(from)) % bytes != 0) {
    __builtin_trap();
  }
  __builtin_memset(to, 0xff, bytes);
  Copies& own = own_copies();
  own.copies[own.count++] = {static_cast<unsigned char*>(to),
                             static_cast<const unsigned char*>(from), bytes, own.open_group};
}

// Lanes that have started as many copies have started them together.
inline void close_groups(Copies* const* lanes, unsigned count) {
  for (unsigned first = 0; first + 8 <= count; first += 8) {
    const Copies& leader = *lanes[first];
    for (unsigned i = 0; i < leader.count; ++i) {
      bool together = leader.copies[i].group == leader.open_group && leader.copies[i].bytes == 16;
      const void* addresses[8];
      for (unsigned lane = 0; lane < 8; ++lane) {
        together &= lanes[first + lane]->count == leader.count;
        addresses[lane] = lanes[first + lane]->copies[i].to;
      }
      if (together) check_banks(addresses);
    }
  }
  for (unsigned lane = 0; lane < count; ++lane) ++lanes[lane]->open_group;
}

inline void finish_copies(unsigned newest) {
  auto& own = own_copies();
  unsigned left = 0;
  for (unsigned i = 0; i < own.count; ++i) {
    const auto [to, from, bytes, group] = own.copies[i];
    if (group + newest >= own.open_group) {
      own.copies[left++] = own.copies[i];
    } else if (from != nullptr) {
      __builtin_memcpy(to, from, bytes);
    } else {
      __builtin_memset(to, 0, bytes);
    }
  }
  own.count = left;
}

struct BlockRow {
  const unsigned short* elements;
  unsigned words[4];
};

// By the PTX manual's "ldmatrix": lanes 8i to 8i + 7 name the rows of matrix i, and each four lanes
// receive one row of each matrix.
template <bool kTransposes>
void load_matrices(BlockRow* const* lanes, unsigned count) {
  if (count != 32) __builtin_trap();
  for (unsigned matrix = 0; matrix < 4; ++matrix) {
    const void* rows[8];
    for (unsigned row = 0; row < 8; ++row) {
      rows[row] = lanes[8 * matrix + row]->elements;
      if (reinterpret_cast<unsigned long>(rows[row]) % 16 != 0) __builtin_trap();
    }
    check_banks(rows);
    const auto at = [&](unsigned row, unsigned column) -> unsigned {
      return lanes[8 * matrix + (kTransposes ? column : row)]->elements[kTransposes ? row : column];
    };
    for (unsigned id = 0; id < count; ++id) {
      lanes[id]->words[matrix] = at(id / 4, id % 4 * 2) | at(id / 4, id % 4 * 2 + 1) << 16;
    }
  }
}

template <bool kTransposes>
uint4 load_four_matrices(const void* row, int line) {
  BlockRow record{static_cast<const unsigned short*>(row)};
  collective<load_matrices<kTransposes>>(record, line);
  return {record.words[0], record.words[1], record.words[2], record.words[3]};
}

}  // namespace tenon::emulator

inline unsigned char* dynamic_shared() { return tenon::emulator::thread.dynamic_shared; }

template <int kOffset>
void copy_4_bytes(void* to, const void* from, bool exists) {
  tenon::emulator::start_copy(static_cast<char*>(to) + kOffset, exists ? from : nullptr, 4);
}
template <int kOffset>
void copy_16_bytes(void* to, const void* from, bool exists) {
  tenon::emulator::start_copy(static_cast<char*>(to) + kOffset, exists ? from : nullptr, 16);
}
inline void group_copies(int line = __builtin_LINE()) {
  tenon::emulator::collective<tenon::emulator::close_groups>(tenon::emulator::own_copies(), line);
}

template <unsigned kNewest>
void await_copies() {
  tenon::emulator::finish_copies(kNewest);
}

template <int kOffset>
uint4 load_blocks(const void* row, int line = __builtin_LINE()) {
  return tenon::emulator::load_four_matrices<false>(static_cast<const char*>(row) + kOffset, line);
}
template <int kOffset>
uint4 load_transposed_blocks(const void* row, int line = __builtin_LINE()) {
  return tenon::emulator::load_four_matrices<true>(static_cast<const char*>(row) + kOffset, line);
}
