#include "spirv_words.h"

#include <cstring>

#include "tenon/abi/error.h"

namespace tenon::vulkan::spirv {
namespace {

constexpr size_t kHeaderWords = 5;
// An instruction's first word holds its number of words above its opcode.
constexpr uint32_t kOpcodeBits = 16;

// Calls `visit(op, position, words)`.
void for_each_instruction(const Spirv& code, const auto& visit) {
  for (size_t at = kHeaderWords, words = 0; at < code.size(); at += words) {
    words = code[at] >> kOpcodeBits;
    if (words == 0 || words > code.size() - at) fail("the vulkan target's code is damaged");
    visit(static_cast<Op>(code[at] % (1 << kOpcodeBits)), at, words);
  }
}

}  // namespace

std::vector<size_t> find(const Spirv& code, Op op) {
  std::vector<size_t> positions;
  for_each_instruction(code, [&](Op found, size_t at, size_t) {
    if (found == op) positions.push_back(at);
  });
  return positions;
}

Spirv words_of(std::string_view text) {
  Spirv words((text.size() / sizeof(uint32_t)) + 1);
  std::memcpy(words.data(), text.data(), text.size());
  return words;
}

uint32_t new_id(Spirv& code) {
  constexpr size_t kBound = 3;
  return code.at(kBound)++;
}

Spirv edited(const Spirv& code, const std::function<void(Op, Spirv, Spirv&)>& edit) {
  Spirv result(code.begin(), code.begin() + kHeaderWords);
  for_each_instruction(code, [&](Op op, size_t at, size_t words) {
    edit(op, {code.begin() + at + 1, code.begin() + at + words}, result);
  });
  return result;
}

std::vector<uint32_t> float_widths(const Spirv& code) {
  std::vector<uint32_t> widths;
  for (const size_t at : find(code, OpTypeFloat)) widths.push_back(code.at(at + 2));
  return widths;
}

void append(Spirv& code, Op op, const Spirv& operands) {
  code.push_back((operands.size() + 1) << kOpcodeBits | op);
  code.insert(code.end(), operands.begin(), operands.end());
}

void insert_before(Spirv& code, Op op, const Spirv& instructions) {
  code.insert(code.begin() + find(code, op).at(0), instructions.begin(), instructions.end());
}

void add_capability(Spirv& code, Capability capability) {
  Spirv added;
  append(added, OpCapability, {capability});
  insert_before(code, OpCapability, added);
}

void add_float_mode(Spirv& code, ExecutionMode mode, Capability capability,
                    const std::vector<uint32_t>& widths) {
  if (widths.empty()) return;
  const uint32_t entry_point = code.at(find(code, OpExecutionMode).at(0) + 1);
  Spirv added;
  for (const uint32_t width : widths) append(added, OpExecutionMode, {entry_point, mode, width});
  insert_before(code, OpExecutionMode, added);
  add_capability(code, capability);
}

}  // namespace tenon::vulkan::spirv
