#include "tenon/runtime/config_schema.h"

#include <fmt/format.h>

#include <limits>

namespace tenon::runtime {
namespace {

constexpr int64_t kMostThreads = 1024;

void check_range(const Document& layer, const Pointer& where, int64_t most) {
  const Json* value = layer.find(where, Type::Integer);
  if (value != nullptr && (value->get<int64_t>() < 0 || value->get<int64_t>() > most)) {
    layer.reject(where, fmt::format("must be from 0 to {}, not {}", most, to_text(*value)));
  }
}

void check_target_list(Document& layer, const Pointer& where) {
  Json& list = layer.root.at(where);
  if (list.is_string()) {
    list = Json::array({list});
    layer.origins[(where / 0).to_string()] = layer.origin(where);
  }
  if (layer.require(where, Type::Array).empty()) layer.reject(where, "must list a target");
  for (size_t i = 0; i < list.size(); ++i) {
    if (!list[i].is_string() && !list[i].is_object()) {
      layer.reject(where / i, "must be a string or a table, not " + to_text(list[i]));
    }
  }
}

void check_targets(Document& layer) {
  const Pointer targets("/targets");
  const Pointer variants("/variants");
  if (layer.root.contains(targets)) check_target_list(layer, targets);
  if (const Json* lists = layer.find(variants, Type::Array)) {
    if (layer.root.contains(targets)) layer.reject(variants, "replaces 'targets'; keep only one");
    if (lists->empty()) layer.reject(variants, "must hold a list of targets");
    for (size_t i = 0; i < lists->size(); ++i) check_target_list(layer, variants / i);
  }

  const Pointer named("/target");
  if (layer.root.contains(named) && !layer.root.at(named).is_object()) {
    layer.reject(named, "holds tables such as [target.NAME]; did you mean 'targets'?");
  }
  for (const Pointer& target : layer.members(named)) {
    layer.require(target, Type::Table);
    layer.find(target / "kind", Type::String);
  }
}

void check_pins(const Document& layer) {
  const Pointer where("/pin");
  if (!layer.root.contains(where)) return;
  if (layer.root.at(where).is_object()) layer.reject(where, "is a list; write [[pin]]");
  const size_t count = layer.require(where, Type::Array).size();
  for (size_t i = 0; i < count; ++i) {
    const Pointer pin = where / i;
    layer.check_keys(pin, {"nodes", "ops", "target"});
    layer.require(pin / "target", Type::String);
    const Json* nodes = layer.find(pin / "nodes", Type::String);
    const Json* ops = layer.find(pin / "ops", Type::Strings);
    if (nodes == nullptr && ops == nullptr) layer.reject(pin, "needs 'nodes' or 'ops'");
  }
}

}  // namespace

void check_config(Document& layer) {
  layer.check_keys(Pointer(), {"targets", "variants", "host", "cache-dir", "cache-megabytes",
                               "target", "pin", "runtime", "passes", "plugins"});
  layer.check_keys(Pointer("/runtime"), {"threads"});
  layer.check_keys(Pointer("/passes"), {"opt-level", "enable", "disable"});
  layer.check_keys(Pointer("/plugins"), {"path", "disable"});

  check_targets(layer);
  check_pins(layer);
  check_range(layer, Pointer("/runtime/threads"), kMostThreads);
  check_range(layer, Pointer("/cache-megabytes"), std::numeric_limits<int32_t>::max());
  check_range(layer, Pointer("/passes/opt-level"), 3);
  for (const char* key : {"/host", "/cache-dir"}) layer.find(Pointer(key), Type::String);
  for (const char* key :
       {"/passes/enable", "/passes/disable", "/plugins/path", "/plugins/disable"}) {
    layer.find(Pointer(key), Type::Strings);
  }
}

}  // namespace tenon::runtime
