// Collects a region's buffers, kernels and launches into a Program.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tenon/ir/graph.h"
#include "tenon/ir/kernel.h"
#include "tenon/ir/program.h"
#include "tenon/sdk/fusion.h"

namespace tenon::sdk {

// A buffer of the program, as kernels see it.
struct Storage {
  size_t buffer = 0;
  DType dtype = DType::F32;
  Dim size;
};

class ProgramBuilder {
 public:
  // Fuses `graph`, which is the region in the form that the target's kernels take.
  ProgramBuilder(const Graph& graph, const FusionPolicy& policy);

  const Graph& graph() const { return graph_; }
  // Those whose results have elements.
  const std::vector<Group>& groups() const { return fusion_.groups; }
  bool is_stored(NodeId node) const { return fusion_.stored[node]; }

  // Of a stored node. A constant joins the program only when this is asked.
  Storage storage_of(NodeId node);
  Storage add_constant(const Tensor& tensor);
  Storage add_temporary(DType dtype, const Dim& size);
  // As Program::Buffer::starts_as.
  void start_as(const Storage& result, const Storage& source) {
    program_.buffers[result.buffer].starts_as = source.buffer;
  }

  // Appends a launch of `kernel`, whose parameters are `buffers`. Kernels that are the same share
  // one entry. The caller fills in the grid and the scratch.
  Program::Launch& add_launch(loop::Kernel kernel, const std::vector<size_t>& buffers);
  // Of the last launch: a number that its index arithmetic reaches, such as a tensor's size.
  void note_reach(const Dim& number) {
    if (number.is_open()) reaches_.emplace_back(program_.steps.size() - 1, number);
  }
  // Has each run check that no such number passes kMaxOpenSize, for kernels that count in 32 bits.
  void limit_reaches();
  // By entry.
  const std::vector<loop::Kernel>& kernels() const { return kernels_; }

  void set_record_use(Program::RecordUse use) { program_.records = std::move(use); }

  // The program lacks only its payload and features.
  Program finish(bool dump_ir) &&;

 private:
  Storage add_buffer(Program::Buffer::Role role, size_t index, const TensorType& type);

  Graph graph_;
  Fusion fusion_;
  Program program_;
  std::map<NodeId, Storage> storage_;
  std::vector<loop::Kernel> kernels_;
  std::map<std::string, uint32_t> entry_by_text_;
  // With their steps.
  std::vector<std::pair<size_t, Dim>> reaches_;
};

// Whether the node is a constant, or a reshaped or transposed one.
bool is_constant_view(const Graph& graph, NodeId node);
// The value of such a node.
Tensor value_of_constant_view(const Graph& graph, NodeId node);

}  // namespace tenon::sdk
