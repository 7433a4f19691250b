// A program's inputs and outputs, as the C API gives them.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "tenon/abi/runtime.h"
#include "tenon/runtime/dim_maxima.h"

namespace tenon::runtime {

// The symbols in the shapes of the inputs and outputs: the first of each plain name.
std::vector<int64_t> signature_symbols(const artifact::ProgramT& program);

// Owns what a TenonSignature points to, but for the names, which are the program's.
class ModelSignature {
 public:
  explicit ModelSignature(const artifact::ProgramT& program);
  ModelSignature(const ModelSignature&) = delete;
  ModelSignature& operator=(const ModelSignature&) = delete;
  ~ModelSignature() = default;

  const TenonSignature& table() const { return table_; }

 private:
  TenonPort make_port(const artifact::ProgramT& program, DimMaxima& largest,
                      const artifact::TensorT& tensor);

  std::deque<std::string> formulas_;
  std::deque<std::vector<const char*>> axes_;
  std::deque<std::vector<int64_t>> shapes_;
  std::vector<TenonPort> inputs_;
  std::vector<TenonPort> outputs_;
  std::vector<TenonDimRange> dims_;
  TenonSignature table_{};
};

}  // namespace tenon::runtime
