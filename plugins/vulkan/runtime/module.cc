#include "runtime/module.h"

#include "runtime/shader_modes.h"

namespace tenon::vulkan {
namespace {

using PipelineCache = Owned<VkPipelineCache, vkDestroyPipelineCache>;

// Drivers should refuse another's data by themselves, but some crash on it.
sdk::CacheEntry cache_entry(const Device& device, std::string_view payload) {
  const VkPhysicalDeviceProperties& properties = device.physical().properties;
  const std::string_view uuid(reinterpret_cast<const char*>(properties.pipelineCacheUUID),
                              VK_UUID_SIZE);
  const std::string driver =
      fmt::format("{} {} {}", properties.vendorID, properties.deviceID, properties.driverVersion);
  return device.cache().entry("vulkan", {driver, uuid, payload, kShaderModesVersion});
}

PipelineCache create_cache(VkDevice device, std::string_view contents) {
  const VkPipelineCacheCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                       .initialDataSize = contents.size(),
                                       .pInitialData = contents.data()};
  return {device, vkCreatePipelineCache, info, "create a pipeline cache"};
}

std::string contents_of(VkDevice device, VkPipelineCache cache) {
  size_t size = 0;
  check(vkGetPipelineCacheData(device, cache, &size, nullptr), "read the pipeline cache");
  std::string contents(size, '\0');
  check(vkGetPipelineCacheData(device, cache, &size, contents.data()), "read the pipeline cache");
  contents.resize(size);
  return contents;
}

void create_layouts(VkDevice device, Pipeline& pipeline) {
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (uint32_t i = 0; i < pipeline.signature.binding_count(); ++i) {
    bindings.push_back({i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT});
  }
  const VkDescriptorSetLayoutCreateInfo set_info{
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = pipeline.signature.binding_count(),
      .pBindings = bindings.data()};
  pipeline.set_layout = {device, vkCreateDescriptorSetLayout, set_info,
                         "lay out a kernel's buffers"};

  VkDescriptorSetLayout set_layout = pipeline.set_layout.get();
  const VkPushConstantRange dims{
      VK_SHADER_STAGE_COMPUTE_BIT, 0,
      static_cast<uint32_t>(pipeline.signature.dim_count * sizeof(int32_t))};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .setLayoutCount = 1,
                                        .pSetLayouts = &set_layout,
                                        .pushConstantRangeCount = dims.size == 0 ? 0U : 1U,
                                        .pPushConstantRanges = &dims};
  pipeline.layout = {device, vkCreatePipelineLayout, info, "lay out a kernel's arguments"};
}

void check_subgroup_count(const PhysicalDevice& device, const Signature& signature) {
  const uint64_t most =
      uint64_t{device.subgroup_sizes.maxComputeWorkgroupSubgroups} * signature.subgroup_size;
  if (signature.threads <= most) return;
  unavailable(
      "with subgroups of {1}, {0} allows {2} threads in a workgroup; compile with -max-threads={2}",
      device.name(), signature.subgroup_size, most);
}

Pipeline create_pipeline(const Device& device, VkPipelineCache cache, const Shader& shader) {
  Pipeline pipeline{shader.signature};
  create_layouts(device.handle(), pipeline);

  const Spirv words = code_for(device.physical(), shader);
  const VkShaderModuleCreateInfo code{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = words.size() * sizeof(uint32_t),
                                      .pCode = words.data()};
  const Owned<VkShaderModule, vkDestroyShaderModule> module(device.handle(), vkCreateShaderModule,
                                                            code, "load a kernel");
  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = "main"},
      .layout = pipeline.layout.get()};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfoEXT subgroups{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO_EXT,
      .requiredSubgroupSize = shader.signature.subgroup_size};
  if (subgroups.requiredSubgroupSize != 0) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT;
    // A shader of SPIR-V 1.5 gets the device's usual size unless it asks for another.
    if (subgroups.requiredSubgroupSize != device.physical().properties11.subgroupSize) {
      check_subgroup_count(device.physical(), shader.signature);
      info.stage.pNext = &subgroups;
    }
  }
  const auto create = [&](VkDevice owner, auto* one, auto allocator, VkPipeline* made) {
    return vkCreateComputePipelines(owner, cache, 1, one, allocator, made);
  };
  pipeline.handle = {device.handle(), create, info, "compile a kernel"};
  return pipeline;
}

}  // namespace

Module::Module(const Device& device, std::string_view payload) {
  const sdk::CacheEntry entry = cache_entry(device, payload);
  const std::optional<std::string> kept = entry.read();
  const PipelineCache cache = create_cache(device.handle(), kept.value_or(""));
  for (const Shader& shader : decode_payload(payload)) {
    pipelines_.push_back(create_pipeline(device, cache.get(), shader));
  }
  if (!kept) entry.write(contents_of(device.handle(), cache.get()));
}

const Pipeline& Module::pipeline(uint32_t entry) const {
  if (entry >= pipelines_.size()) fail("there is no kernel {}", entry);
  return pipelines_[entry];
}

}  // namespace tenon::vulkan
