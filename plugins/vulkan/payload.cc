#include "payload.h"

#include "tenon/sdk/payload_bytes.h"

namespace tenon::vulkan {
namespace {

constexpr uint64_t kFormat = 1;

}  // namespace

std::string encode_payload(const std::vector<Shader>& shaders) {
  sdk::PayloadWriter writer(kFormat);
  writer.number(shaders.size());
  for (const auto& [signature, code] : shaders) {
    writer.numbers(signature.written);
    writer.number(signature.has_fault_flag);
    writer.number(signature.dim_count);
    writer.number(signature.threads);
    writer.number(signature.subgroup_size);
    writer.text({reinterpret_cast<const char*>(code.data()), code.size() * sizeof code[0]});
  }
  return std::move(writer).finish();
}

std::vector<Shader> decode_payload(std::string_view payload) {
  sdk::PayloadReader reader(payload, kFormat);
  std::vector<Shader> shaders;
  for (uint64_t left = reader.number(); left > 0; --left) {
    auto& [signature, code] = shaders.emplace_back();
    for (const uint64_t flag : reader.numbers<uint64_t>()) signature.written.push_back(flag != 0);
    signature.has_fault_flag = reader.number() != 0;
    signature.dim_count = reader.number();
    signature.threads = reader.number();
    signature.subgroup_size = reader.number();
    const std::string bytes = reader.text();
    code.resize(bytes.size() / sizeof code[0]);
    bytes.copy(reinterpret_cast<char*>(code.data()), code.size() * sizeof code[0]);
  }
  return shaders;
}

}  // namespace tenon::vulkan
