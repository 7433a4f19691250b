#include "tenon/runtime/signature.h"

#include "tenon/runtime/program.h"

namespace tenon::runtime {

std::vector<int64_t> signature_symbols(const artifact::ProgramT& program) {
  std::set<int64_t> used;
  for (const auto* tensors : {&program.inputs, &program.outputs}) {
    for (const auto& tensor : *tensors) {
      for (const uint32_t dim : tensor->shape) used.merge(symbols_of(*program.dims[dim]));
    }
  }
  std::vector<int64_t> distinct;
  std::set<std::string> names;
  for (const int64_t symbol : used) {
    if (names.insert(plain_name(*program.symbols[symbol])).second) distinct.push_back(symbol);
  }
  return distinct;
}

ModelSignature::ModelSignature(const artifact::ProgramT& program) {
  DimMaxima largest(program);
  for (const auto& input : program.inputs) inputs_.push_back(make_port(program, largest, *input));
  for (const auto& output : program.outputs) {
    outputs_.push_back(make_port(program, largest, *output));
  }
  for (const int64_t index : signature_symbols(program)) {
    const artifact::SymbolT& symbol = *program.symbols[index];
    dims_.push_back({formulas_.emplace_back(plain_name(symbol)).c_str(), symbol.min, symbol.max});
  }
  table_ = {sizeof table_,   inputs_.data(), inputs_.size(), outputs_.data(),
            outputs_.size(), dims_.data(),   dims_.size()};
}

TenonPort ModelSignature::make_port(const artifact::ProgramT& program, DimMaxima& largest,
                                    const artifact::TensorT& tensor) {
  std::vector<const char*>& axes = axes_.emplace_back();
  for (const uint32_t dim : tensor.shape) {
    const bool is_fixed = as_constant(*program.dims[dim]).has_value();
    axes.push_back(is_fixed ? nullptr : formulas_.emplace_back(spell_dim(program, dim)).c_str());
  }
  std::vector<int64_t>& shape = shapes_.emplace_back();
  size_t bytes = size_of(dtype_of(tensor));
  for (const uint32_t dim : room_of(tensor)) {
    const int64_t size = shape.emplace_back(as_constant(*program.dims[dim]).value_or(largest[dim]));
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) bytes = SIZE_MAX;
  }
  return {{tensor.name.c_str(),
           tensor.name.size(),
           {.device = {kDLCPU, 0},
            .ndim = static_cast<int>(shape.size()),
            .dtype = info(dtype_of(tensor)).dlpack,
            .shape = shape.data()}},
          bytes,
          axes.data()};
}

}  // namespace tenon::runtime
