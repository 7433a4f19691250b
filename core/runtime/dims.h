// Evaluates a program's dim expressions.
#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tenon/abi/artifact_format.h"

namespace tenon::runtime {

__int128_t calculate_exactly(artifact::DimOp op, int64_t left, int64_t right);

// Runs a dim's code on any kind of value.
template <typename T, typename Leaf, typename Combine>
T interpret(const artifact::DimT& dim, std::vector<T>& stack, Leaf leaf, Combine combine) {
  stack.clear();
  for (const artifact::DimInstruction& instruction : dim.code) {
    if (instruction.op() == artifact::DimOp::Constant ||
        instruction.op() == artifact::DimOp::Symbol) {
      stack.push_back(leaf(instruction.op() == artifact::DimOp::Symbol, instruction.operand()));
      continue;
    }
    const T right = std::move(stack.back());
    stack.pop_back();
    stack.back() = combine(instruction.op(), stack.back(), right);
  }
  return stack.back();
}

// The value of each of a verified program's dims. It allocates only when it is made.
class DimValues {
 public:
  // Starts with every symbol at its sample value.
  explicit DimValues(const artifact::ProgramT& program);

  // What overflows becomes the nearest number that fits, which no memory can hold.
  void evaluate(std::span<const int64_t> symbols);
  // The same, where only one symbol has changed.
  void update(std::span<const int64_t> symbols, uint32_t changed);
  int64_t operator[](uint32_t dim) const { return values_[dim]; }

  // Whether the dim uses a symbol that steps set. Its value then holds only after such a step.
  bool is_late(uint32_t dim) const { return is_late_[dim]; }

 private:
  void evaluate_one(std::span<const int64_t> symbols, uint32_t dim);

  const artifact::ProgramT& program_;
  // For each symbol, the dims that use it.
  std::vector<std::vector<uint32_t>> users_;
  std::vector<bool> is_late_;
  std::vector<int64_t> values_;
  std::vector<int64_t> stack_;
};

std::vector<int64_t> sample_values(const artifact::ProgramT& program);
bool is_open(const artifact::ProgramT& program, uint32_t dim);
// Without the "#N" that tells apart those of one name.
std::string plain_name(const artifact::SymbolT& symbol);

struct Multiple {
  int64_t factor = 1;
  int64_t symbol = 0;
};

// The dim's value, or a positive factor and a symbol, if it is just that.
std::optional<int64_t> as_constant(const artifact::DimT& dim);
std::optional<Multiple> as_multiple(const artifact::DimT& dim);

std::set<int64_t> symbols_of(const artifact::DimT& dim);
std::vector<uint32_t> symbols_set_by(const artifact::StepT& step);

// For example "2*seq + 1", or "..." for a formula of thousands of characters.
std::string spell_dim(const artifact::ProgramT& program, uint32_t dim);

}  // namespace tenon::runtime
