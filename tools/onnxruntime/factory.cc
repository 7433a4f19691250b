// What ONNX Runtime loads: a factory, which makes a provider for each session.
#include <algorithm>

#include "claims.h"
#include "fused_node.h"

namespace tenon::provider {
namespace {

constexpr const char* kProviderName = "TenonExecutionProvider";
// The first with providers that compile, and the last whose tables this fills.
constexpr uint32_t kOldestApi = 23;
constexpr uint32_t kNewestApi = 24;

// ONNX Runtime keeps a provider's options among the session's entries.
std::string provider_option(const OrtSessionOptions* options, std::string_view name) {
  const std::string key = fmt::format("ep.tenonexecutionprovider.{}", name);
  int is_given = 0;
  check(ort->HasSessionConfigEntry(options, key.c_str(), &is_given));
  if (is_given == 0) return "";
  size_t size = 0;
  check(ort->GetSessionConfigEntry(options, key.c_str(), nullptr, &size));
  std::vector<char> value(size);
  check(ort->GetSessionConfigEntry(options, key.c_str(), value.data(), &size));
  return value.data();
}

std::set<std::string> results_of(const Nodes& nodes) {
  std::set<std::string> names;
  for (const OrtNode* node : nodes) {
    for (const OrtValueInfo* value : outputs_of(node)) names.insert(name_of(value));
  }
  return names;
}

// Release 1.23 does not tell a subgraph's parent.
bool is_subgraph(const OrtGraph* graph) {
  return get(ort->Graph_GetParentNode, graph) != nullptr ||
         std::ranges::any_of(nodes_of(graph), [](const OrtNode* node) {
           return std::ranges::any_of(all_inputs_of(node), [](const OrtValueInfo* value) {
             return get(ort->ValueInfo_IsFromOuterScope, value);
           });
         });
}

class Provider : public OrtEp {
 public:
  Provider(const OrtSessionOptions* options, const OrtLogger* logger)
      : OrtEp{.ort_version_supported = ort_version},
        programs_(provider_option(options, "config"), provider_option(options, "target")),
        logger_(logger) {
    GetName = [](const OrtEp*) noexcept { return kProviderName; };
    GetCapability = [](OrtEp* self, const OrtGraph* graph,
                       OrtEpGraphSupportInfo* support) noexcept {
      return guarded([&] { static_cast<Provider*>(self)->claim(graph, support); });
    };
    Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, size_t count,
                 OrtNodeComputeInfo** infos, OrtNode**) noexcept {
      return guarded([&] {
        for (size_t i = 0; i < count; ++i)
          infos[i] = static_cast<Provider*>(self)->fuse(graphs[i], fused[i]);
      });
    };
    ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** infos, size_t count) noexcept {
      for (OrtNodeComputeInfo* info : std::span(infos, count)) delete static_cast<FusedNode*>(info);
    };
  }

 private:
  // A subgraph is offered before the node that holds it, and goes with that node or not at all.
  void claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support) {
    // Release 1.23 gives the fused nodes of two offers the same names.
    if (is_subgraph(graph) || (ort_version == kOldestApi && has_claimed_)) return;
    const Log log = [&](OrtLoggingLevel level, const std::string& message) {
      check(ort->Logger_LogMessage(logger_, level, message.c_str(), "tenon", 0, kProviderName));
    };
    const OrtNodeFusionOptions options{ort_version, true};
    for (const auto& [nodes, model] : find_claims(graph, programs_, log)) {
      check(ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(), nodes.size(),
                                                               &options));
      models_.insert_or_assign(results_of(nodes), model);
      has_claimed_ = true;
    }
  }

  FusedNode* fuse(const OrtGraph* graph, const OrtNode* node) {
    auto claimed = models_.extract(results_of(nodes_of(graph)));
    if (!claimed) bug("ONNX Runtime has fused other nodes than Tenon claimed");
    return new FusedNode(std::move(claimed.mapped()), node);
  }

  Programs programs_;
  const OrtLogger* logger_;
  bool has_claimed_ = false;
  // By what their nodes compute.
  std::map<std::set<std::string>, abi::Model> models_;
};

// Its tensors are in host memory whatever the targets are, so to ONNX Runtime it runs on the CPU.
OrtStatus* offer_the_cpu(OrtEpFactory* factory, const OrtHardwareDevice* const* devices,
                         size_t count, OrtEpDevice** offers, size_t most,
                         size_t* offered) noexcept {
  const auto* cpu = std::find_if(devices, devices + count, [](const OrtHardwareDevice* device) {
    return ort->HardwareDevice_Type(device) == OrtHardwareDeviceType_CPU;
  });
  *offered = cpu != devices + count && most > 0 ? 1 : 0;
  return *offered == 0 ? nullptr
                       : ort->GetEpApi()->CreateEpDevice(factory, *cpu, nullptr, nullptr, offers);
}

OrtEpFactory* make_factory() {
  auto* factory = new OrtEpFactory{.ort_version_supported = ort_version};
  factory->GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
  factory->GetVendor = [](const OrtEpFactory*) noexcept { return "Tenon"; };
  factory->GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
  factory->GetVersion = [](const OrtEpFactory*) noexcept { return TENON_VERSION; };
  factory->GetSupportedDevices = offer_the_cpu;
  factory->CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*,
                         const OrtKeyValuePairs* const*, size_t, const OrtSessionOptions* options,
                         const OrtLogger* logger, OrtEp** provider) noexcept {
    return guarded([&] { *provider = new Provider(options, logger); });
  };
  factory->ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
    delete static_cast<Provider*>(provider);
  };
  factory->CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                                OrtAllocator** allocator) noexcept -> OrtStatus* {
    *allocator = nullptr;
    return nullptr;
  };
  factory->ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
  factory->CreateDataTransfer = [](OrtEpFactory*,
                                   OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
    *transfer = nullptr;
    return nullptr;
  };
  factory->IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  return factory;
}

// Asking for a version that ONNX Runtime lacks prints an error, so its own, such as "1.23.2",
// decides.
uint32_t minor_version(const OrtApiBase& base) {
  const std::string_view version = base.GetVersionString();
  return std::strtoul(version.data() + version.find('.') + 1, nullptr, 10);
}

}  // namespace
}  // namespace tenon::provider

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime looks for these names.
TENON_EXPORT OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                          const OrtLogger* /*logger*/, OrtEpFactory** factories,
                                          size_t most, size_t* count) {
  using namespace tenon::provider;
  ort_version = std::min(minor_version(*base), kNewestApi);
  ort = base->GetApi(ort_version);
  return guarded([&] {
    if (ort_version < kOldestApi || most == 0)
      tenon::fail("Tenon needs ONNX Runtime 1.{} or newer", kOldestApi);
    factories[0] = make_factory();
    *count = 1;
  });
}

TENON_EXPORT OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
