// The CPU's kernel templates. Each adds the launches of one fused group to the program.
#pragma once

#include "tenon/sdk/cpu/machine.h"
#include "tenon/sdk/cpu/tuned.h"
#include "tenon/sdk/kernel_writer.h"

namespace tenon::cpu {

struct Job {
  sdk::ProgramBuilder& program;
  const sdk::Group& group;
  const Machine& machine;
  sdk::Tuning& tuning;

  const Node& subject() const { return program.graph()[group.subject()]; }
  sdk::KernelWriter writer() const {
    return {program, group, machine.has_rare_calls ? sdk::Math::Usual : sdk::Math::Polynomial};
  }
  GemmTiling tiling(const GemmShape& shape) const {
    return tuned_tiling(program.graph(), subject(), shape, machine, tuning);
  }
};

// Some rows of a result, in a task that the caller has opened in `writer`. Those of a product are
// its pixels, and those of a sliding window an image's lines.
struct Band {
  sdk::KernelWriter& writer;
  Dim first;
  int64_t count = 0;
};

// Any primitive, by its definition, vectorised along the last axes.
void write_map(const Job& job);
// One launch for each operand that is not written in place.
void write_concat(const Job& job);
// A Pad that only frames its operand (see sdk::is_frame): the operand, and then the frame.
void write_framed(const Job& job);
// Stores the first operand as the result.
void write_copy(const Job& job);

void write_running_total(const Job& job);
void write_arg_sort(const Job& job);
// Both update a result that already holds the first operand.
void write_scatter(const Job& job);
void write_updates(const Job& job);

// These work along the last axes, a row at a time. A reduction along others is a map.
void write_reduction(const Job& job);
void write_softmax(const Job& job);
void write_layer_norm(const Job& job);

// Of a node that an sdk::AttentionProblem describes.
void write_attention(const Job& job);

// Whether the convolution is depthwise, or a vector holds whole groups of its filters.
bool conv_slides(const Graph& graph, const Node& conv, const Machine& machine);
// Such a convolution, or a pool.
void write_sliding_window(const Job& job);
// Within one image, of two axes.
void write_sliding_band(const Job& job, const Dim& image, const Band& band);

// Of a node that has sdk::packed_parts.
void write_packed_float_product(const Job& job);
void write_packed_integer_product(const Job& job);

// Of a matmul, or a convolution that has no padding.
void write_product(const Job& job);
// Of such a convolution, or a matmul of two matrices. The right operand must be constant.
void write_product_band(const Job& job, const Band& band);
// Of a matmul for which there is a sparse layout.
void write_sparse_product(const Job& job);
bool suits_winograd(const Graph& graph, const Node& conv);
// For one that suits: the side of the output tile with which Winograd's algorithm is fastest, or 0
// if it does not pay.
int64_t choose_winograd_tile(const Graph& graph, const Node& conv, const Machine& machine);
void write_winograd(const Job& job, int64_t outputs);
// Whether a matmul's kernel reads each element of its left operand in one task only.
bool matmul_reads_left_once(const Graph& graph, const Node& node, const Machine& machine,
                            sdk::Tuning& tuning);

}  // namespace tenon::cpu
