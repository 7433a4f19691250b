// The loops of a product by packed weights, around the arithmetic of one of its two forms.
#pragma once

#include "tenon/sdk/cpu/templates.h"
#include "tenon/sdk/packed_products.h"
#include "tenon/sdk/packed_reader.h"

namespace tenon::cpu {

// The rows of the left operand that a task multiplies by one panel. Their sums fit in L1.
inline constexpr int64_t kPackedTileRows = 96;
// The most by which a register tile passes the last row.
inline constexpr int64_t kOverhangingRows = 12;

// Of the left operand.
Dim count_rows(const Node& product);

// Some rows of the left operand, and a panel.
struct PanelTask {
  // Asks for the weights that follow a block.
  void prefetch_after(const Dim& block) const;

  sdk::KernelWriter& writer;
  sdk::PackedReader& weights;
  int64_t lanes = 1;
  Dim panel;
  Dim first_row;
  Dim rows;
};

struct PanelArithmetic {
  // Where there is one row, the weights stream through the registers. This adds a block's products.
  std::function<loop::Value(const PanelTask&, const Dim& block, const Dim& column, loop::Value sum)>
      add_to_one_row;
  // Several rows share what is unpacked. This adds all products to scratch of [row, column].
  std::function<void(const PanelTask&, loop::BufferId sums)> add_to_rows;
  // For the end of the launches' labels.
  std::string note;
};

// Adds a launch for one row and a launch for several, of which a run takes one.
void multiply_panels(const Job& job, const PanelArithmetic& arithmetic);

}  // namespace tenon::cpu
