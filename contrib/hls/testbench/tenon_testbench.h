// What the test bench, a model's description and the code that runs the model share.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

using Bytes = std::vector<char>;

enum class Role : uint8_t { Input, Output, Workspace };

struct Design {
  struct Pointer {
    // Holds an input, or what an output must be. Elements are dense and little-endian.
    std::string file;
    Role role;
    // Such as "f32".
    std::string type;
    size_t bytes;
  };

  std::string name;
  // The top function's arguments, in order.
  std::vector<Pointer> pointers;
  std::vector<int32_t> dims;
};

extern const Design kDesign;

Bytes read_file(const std::string& path);
// `buffers` has one for each pointer. `binary` is the program's argument, or null.
void run_design(std::vector<Bytes>& buffers, const char* binary);
