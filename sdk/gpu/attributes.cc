#include "tenon/sdk/gpu/attributes.h"

#include <bit>

namespace tenon::sdk::gpu {

Limits limits_of(const wire::Target& target) {
  Limits limits;
  const auto read = [&](const char* attribute, int64_t least, int64_t& value) {
    if (!target.attributes.contains(attribute)) return;
    value = target.get<int64_t>(attribute);
    if (value >= least && value <= kMaxIndex) return;
    fail("the attribute '{}' of target {} must be from {} to {}, not {}", attribute, target.name,
         least, kMaxIndex, value);
  };
  read("max-threads", 1, limits.max_threads);
  read("max-shared-bytes", 0, limits.max_shared_bytes);
  read("max-registers", 64, limits.max_registers);
  read("max-buffers", 1, limits.max_buffers);
  read("max-loop-iterations", 65535, limits.max_loop_iterations);
  read("subgroup-size", 0, limits.subgroup_size);
  read("compute-units", 1, limits.compute_units);
  if (std::popcount<uint64_t>(limits.subgroup_size) > 1) {
    fail("the attribute 'subgroup-size' of target {} must be 0 or a power of two, not {}",
         target.name, limits.subgroup_size);
  }

  limits.rounds_activations = target.get("activations", std::string()) != "float";

  const auto allow = [&](const char* attribute, std::initializer_list<DType> dtypes) {
    if (target.get(attribute, true)) return;
    for (const DType dtype : dtypes) {
      limits.missing_dtypes[dtype] = fmt::format("set {} = true, if the device has it", attribute);
    }
  };
  allow("fp64", {DType::F64});
  allow("int64", {DType::I64, DType::U64});
  allow("int16", {DType::I16, DType::U16});
  allow("int8", {DType::I8, DType::U8});
  return limits;
}

Limits limits_in_words(const wire::Target& target) {
  Limits limits = limits_of(target);
  limits.max_buffer_bytes = std::min(target.get("max-allocation", kMaxIndex), kMaxIndex);
  limits.missing_dtypes[DType::F64] = "list a target for the CPU after it";
  limits.has_only_words = true;
  limits.has_math_library = false;
  return limits;
}

}  // namespace tenon::sdk::gpu
