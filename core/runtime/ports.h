// Fits a caller's tensors to a program, wherever they lie.
#pragma once

#include <optional>
#include <vector>

#include "tenon/runtime/binding.h"
#include "tenon/runtime/model.h"
#include "tenon/runtime/program.h"

namespace tenon::runtime {

// Where an allocation is in one run.
struct Place {
  int32_t target = kHost;
  void* memory = nullptr;
  uint64_t offset = 0;
};

// A program has its inputs and outputs on the host, and copies them to and from the workspace of a
// device. If a tensor lies on that device, the slice at the copy's other end, its partner, moves
// onto the tensor where that is safe, and nothing is left to copy. A tensor that the steps cannot
// use where it lies passes through a host copy.
class Ports {
 public:
  // One that the session must copy: an input before the steps, an output after them.
  struct Staged {
    bool is_output = false;
    Place tensor;
    std::span<std::byte> copy;
  };

  explicit Ports(const Model& model);

  // Sets the places of the inputs and outputs, and the holders of their partners.
  void bind(const Binding& binding, std::span<Place> places, std::span<uint32_t> holders);

  std::span<const Staged> staged() const { return staged_; }
  // The device that tensors lie on, or kHost. It is an error if there are several.
  int32_t only_device() const;

 private:
  // Positions among the steps. Within a loop, they are the outermost loop's first and last.
  struct Use {
    int64_t first_write = INT64_MAX;
    int64_t last_write = -1;
    int64_t last_read = -1;
    int64_t writers = 0;
    // By a swap, or as a partner.
    bool is_taken = false;
  };
  struct Port {
    std::vector<uint32_t> allocations;
    Use use;
    // The one device that the steps can use it on, or kHost. Empty if any will do.
    std::optional<int32_t> user;
    // Its own slice and its partner, in a copy.
    std::optional<std::pair<uint32_t, uint32_t>> partner;

    // In this run.
    Place tensor;
    bool has_moved_partner = false;
    bool is_staged = false;
    Mapping staging;
  };

  // Null for memory of another kind.
  Port* port_of(const artifact::AllocationT& allocation);
  void find_uses();
  void find_users(const artifact::StepT& step);
  void find_partner(const artifact::CopyT& copy, bool is_output, int64_t position);
  void place(Port& port, const DLTensor& tensor) const;
  bool can_alias(const Port& input, const Port& output) const;

  const Model& model_;
  const artifact::ProgramT& program_;
  // The inputs, and then the outputs.
  std::vector<Port> ports_;
  std::vector<Use> uses_;  // By slice.
  std::vector<Staged> staged_;
};

}  // namespace tenon::runtime
