// The vendor's compiler, which knows nothing of Tenon: npu-compiler NETLIST BLOB
//
// Each line of a netlist is one of these, where the weights are the bits of floats:
//   load RESULT BUFFER ROWS COLUMNS 0
//   store BUFFER SOURCE ROWS COLUMNS 0
//   dense|bias|relu|squash RESULT SOURCE ROWS COLUMNS COUNT WEIGHT...
#include <algorithm>
#include <array>
#include <fstream>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "blob.h"

namespace {

constexpr std::array<std::string_view, 6> kMnemonics{"load", "store", "dense",
                                                     "bias", "relu",  "squash"};
constexpr uint32_t kScratchFloats = 1 << 16;

template <typename Item>
void write(std::ostream& blob, const Item* items, size_t count) {
  blob.write(reinterpret_cast<const char*>(items),
             static_cast<std::streamsize>(count * sizeof(Item)));
}

}  // namespace

int main(int argc, char** argv) {
  using npu::Opcode;
  if (argc != 3) return 2;
  npu::Header header;
  std::vector<npu::Instruction> code;
  std::vector<uint32_t> weights;
  std::map<uint32_t, npu::Instruction> producers;

  std::ifstream netlist(argv[1]);
  for (std::string mnemonic; netlist >> mnemonic;) {
    npu::Instruction& step = code.emplace_back();
    step.opcode = static_cast<Opcode>(std::ranges::find(kMnemonics, mnemonic) - kMnemonics.begin());
    size_t count = 0;
    netlist >> step.result >> step.source >> step.rows >> step.columns >> count;
    step.weights = weights.size();
    for (; count > 0; --count) netlist >> weights.emplace_back();

    if (step.opcode != Opcode::Load) {
      step.width = producers.at(step.source).columns;
      step.source = producers.at(step.source).result;
    }
    if (step.opcode == Opcode::Store) continue;
    const uint32_t name = step.result;
    step.result = header.scratch;
    producers[name] = step;
    header.scratch += step.rows * step.columns;
    if (header.scratch > kScratchFloats) {
      std::cerr << "the network does not fit the chip's memory";
      return 1;
    }
  }

  header.instructions = code.size();
  std::ofstream blob(argv[2], std::ios::binary);
  write(blob, &header, 1);
  write(blob, code.data(), code.size());
  write(blob, weights.data(), weights.size());
  return blob.flush() ? 0 : 2;
}
