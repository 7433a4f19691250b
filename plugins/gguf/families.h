// How the architectures differ, beyond what their keys and tensors show.
#pragma once

#include "model.h"

namespace tenon::gguf {

struct Family {
  std::string_view name;
  // Whether a rotary pair is two neighbours, and not one from each half of a head.
  bool rotates_neighbours = false;
  // In place of SiLU.
  bool gates_with_gelu = false;
  // By the root of their size.
  bool scales_embeddings = false;
  // Every layer with this period sees all keys, and the others have a window and their own rotary
  // base. With none, a window is for all layers.
  int64_t global_period = 0;
  // A model with so many layers divides its scores by the root of width / heads, whatever the size
  // of a head. No key says so.
  int64_t layers_scaled_by_width = 0;
};

// An unknown one is an error.
const Family& family_of(const Model& model);

}  // namespace tenon::gguf
