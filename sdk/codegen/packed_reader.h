// Reads packed weights (packing.h) inside a kernel.
#pragma once

#include "tenon/sdk/kernel_writer.h"
#include "tenon/sdk/packing.h"

namespace tenon::sdk {

class PackedReader {
 public:
  // The matrix's tensors are the subject's operands from `first_operand` on, and must be Stored.
  PackedReader(KernelWriter& writer, Packing packing, size_t first_operand)
      : writer_(writer),
        b_(writer.builder()),
        packing_(std::move(packing)),
        first_(first_operand) {}

  // A block of one row.
  struct Place {
    Dim panel;
    Dim row;  // Within the panel.
    Dim block;
  };
  // F32s, by which a weight is (level - zero) * scale + minimum.
  struct Parameters {
    loop::Value scale;
    loop::Value zero;
    std::optional<loop::Value> minimum;
  };

  const Packing& packing() const { return packing_; }
  // A U32.
  loop::Value quad(const Place& at, const Dim& quad);
  // Of the weights from `first` in the block to the end of their group.
  Parameters parameters(const Place& at, const Dim& first);
  // An F32.
  loop::Value weight(const Place& at, const Dim& position);
  // Its level less its zero, as an F32. A known position needs no conversion from an integer, of
  // which a GPU does few in a cycle.
  loop::Value centered_level(const Place& at, int64_t position, const Parameters& by);
  // The table as four U32 words, with `bias` added to each byte.
  std::vector<loop::Value> table_words(int64_t bias);
  // Asks for all that the panel has for a block, which may lie past its end.
  void prefetch(const Dim& panel, const Dim& block);

 private:
  enum Part : uint8_t { Values, Scales, Factors };

  Dim position_of(Part part, const Place& at, const Dim& first, const Dim& kind) const;
  loop::Value read_float(Part part, const Dim& position);
  loop::Value level(const Place& at, const Dim& position);
  loop::Value word(int64_t value) { return b_.literal(DType::U32, value); }
  loop::Value distance(const Dim& bits);

  KernelWriter& writer_;
  loop::Builder& b_;
  Packing packing_;
  size_t first_;
};

}  // namespace tenon::sdk
