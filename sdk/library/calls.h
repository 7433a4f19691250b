// The payload of a library's target: a list of calls, of which each launch makes one. It needs no
// library, and is also valid C++17.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/abi/dtype.h"
#include "tenon/abi/execution.h"
#include "tenon/sdk/payload_bytes.h"

namespace tenon::sdk {

struct LibraryCall {
  struct Operand {
    std::string name;
    DType dtype = DType::F32;
    std::vector<int64_t> shape;
    // Its buffer has the same address and the same contents in every launch of every session.
    bool is_constant = false;
    // A buffer is dense and row-major, unless this is the index of the earlier call that wrote it,
    // or this call's own for its result. That call may then lay out the same bytes as it likes.
    int64_t layout_owner = -1;

    int64_t size() const {
      return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
    }
  };

  // A size that each launch gives as a scalar. The payload holds its value at the dims' lower
  // bounds, and LibraryLoader puts the true one in its place.
  struct OpenSize {
    // It is in the shape of this operand, or else in `attribute`.
    int64_t operand = -1;
    std::string attribute;
    size_t position = 0;
    size_t scalar = 0;
  };

  std::string function;
  // In the order of the launch's buffers. The last is named "result".
  std::vector<Operand> operands;
  std::map<std::string, std::vector<double>, std::less<>> attributes;
  std::vector<OpenSize> open_sizes;

  // Whether it has an operand or an attribute of this name. Reading one that it lacks is an error.
  bool has(std::string_view name) const {
    return find(name) != operands.end() || attributes.count(name) != 0;
  }
  size_t position(std::string_view name) const {
    if (find(name) == operands.end()) fail("a call of {} lacks the operand '{}'", function, name);
    return find(name) - operands.begin();
  }
  const Operand& operand(std::string_view name) const { return operands[position(name)]; }
  double number(std::string_view name) const { return numbers(name).at(0); }
  std::vector<int64_t> integers(std::string_view name) const {
    return {numbers(name).begin(), numbers(name).end()};
  }

 private:
  std::vector<Operand>::const_iterator find(std::string_view name) const {
    return std::find_if(operands.begin(), operands.end(),
                        [&](const Operand& each) { return each.name == name; });
  }
  const std::vector<double>& numbers(std::string_view name) const {
    const auto found = attributes.find(name);
    if (found == attributes.end()) fail("a call of {} lacks the attribute '{}'", function, name);
    return found->second;
  }
};

// Where a launch has the operand at `position`.
template <typename Element = void>
Element* address_of(const TenonLaunch& launch, size_t position) {
  const TenonSlice& slice = launch.buffers[position];
  return reinterpret_cast<Element*>(static_cast<char*>(slice.memory) + slice.offset);
}

inline bool has_open_sizes(const std::vector<LibraryCall>& calls) {
  return std::any_of(calls.begin(), calls.end(),
                     [](const LibraryCall& call) { return !call.open_sizes.empty(); });
}

// Libraries keep sizes and offsets in an int.
inline constexpr int64_t kLargestLibraryTensor = INT32_MAX;

// The calls at the sizes that a launch's scalars give. One that would have an empty operand is
// never launched, and stays as it was stored.
inline std::vector<LibraryCall> with_sizes(std::vector<LibraryCall> calls,
                                           const std::vector<int64_t>& scalars) {
  const auto is_empty = [&](const LibraryCall::OpenSize& open) {
    return open.operand >= 0 && open.scalar < scalars.size() && scalars[open.scalar] == 0;
  };
  for (LibraryCall& call : calls) {
    if (std::any_of(call.open_sizes.begin(), call.open_sizes.end(), is_empty)) continue;
    for (const LibraryCall::OpenSize& open : call.open_sizes) {
      if (open.scalar >= scalars.size()) fail("a call of {} lacks its sizes", call.function);
      const int64_t size = scalars[open.scalar];
      if (open.operand >= 0) {
        call.operands.at(open.operand).shape.at(open.position) = size;
      } else {
        call.attributes.at(open.attribute).at(open.position) = static_cast<double>(size);
      }
    }
  }
  return calls;
}

inline constexpr uint64_t kLibraryCallFormat = 1;
// Each call also lists its open sizes. Only a payload that has one is written in this format.
inline constexpr uint64_t kOpenLibraryCallFormat = 2;

inline std::string encode_calls(const std::vector<LibraryCall>& calls) {
  const bool is_open = has_open_sizes(calls);
  PayloadWriter writer(is_open ? kOpenLibraryCallFormat : kLibraryCallFormat);
  writer.number(calls.size());
  for (const LibraryCall& call : calls) {
    writer.text(call.function);
    writer.number(call.operands.size());
    for (const LibraryCall::Operand& operand : call.operands) {
      writer.text(operand.name);
      writer.text(info(operand.dtype).name);
      writer.numbers(operand.shape);
      writer.number(operand.is_constant);
      writer.number(operand.layout_owner);
    }
    writer.number(call.attributes.size());
    for (const auto& [name, values] : call.attributes) {
      writer.text(name);
      writer.numbers(values);
    }
    if (is_open) writer.number(call.open_sizes.size());
    for (const LibraryCall::OpenSize& open : call.open_sizes) {
      writer.number(open.operand);
      writer.text(open.attribute);
      writer.number(open.position);
      writer.number(open.scalar);
    }
  }
  return std::move(writer).finish();
}

inline std::vector<LibraryCall> decode_calls(std::string_view payload) {
  PayloadReader reader(payload, kLibraryCallFormat, kOpenLibraryCallFormat);
  const bool is_open = reader.format() == kOpenLibraryCallFormat;
  std::vector<LibraryCall> calls;
  for (uint64_t count = reader.number(); count > 0; --count) {
    LibraryCall& call = calls.emplace_back();
    call.function = reader.text();
    for (uint64_t left = reader.number(); left > 0; --left) {
      LibraryCall::Operand& operand = call.operands.emplace_back();
      operand.name = reader.text();
      const std::string dtype = reader.text();
      if (!find_dtype(dtype)) unavailable("this plugin lacks the type {}; upgrade it", dtype);
      operand.dtype = *find_dtype(dtype);
      operand.shape = reader.numbers<int64_t>();
      operand.is_constant = reader.number() != 0;
      operand.layout_owner = reader.number<int64_t>();
    }
    for (uint64_t left = reader.number(); left > 0; --left) {
      const std::string name = reader.text();
      call.attributes[name] = reader.numbers<double>();
    }
    for (uint64_t left = is_open ? reader.number() : 0; left > 0; --left) {
      call.open_sizes.push_back(
          {reader.number<int64_t>(), reader.text(), reader.number(), reader.number()});
    }
  }
  return calls;
}

}  // namespace tenon::sdk
