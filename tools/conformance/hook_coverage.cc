#include "tenon/conformance/hook_coverage.h"

#include <sys/mman.h>

#include <atomic>
#include <new>
#include <nlohmann/json.hpp>

namespace tenon::conformance {
namespace {

abi::Context with_the_same_plugins(const abi::Context& context) {
  const nlohmann::json settings = nlohmann::json::parse(context.config()).at("settings");
  nlohmann::json options{{"config", "/dev/null"}};
  options["settings"]["plugins"] = settings.value("plugins", nlohmann::json::object());
  return abi::Context(options.dump());
}

std::shared_ptr<bool> shared_flag() {
  void* page =
      ::mmap(nullptr, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw std::bad_alloc();
  return {static_cast<bool*>(page), [](bool* flag) { ::munmap(flag, sizeof(bool)); }};
}

}  // namespace

HookCoverage::HookCoverage(const abi::Context& context, const nlohmann::json& plugin)
    : unhidden_(with_the_same_plugins(context)) {
  for (const auto& [name, hook] : plugin.at("hooks").items()) {
    if (hook.at("available") == false) continue;
    hooks_.push_back({name, unhidden_, shared_flag()});
    context.register_function(name, forward, &hooks_.back());
  }
}

TenonStatus HookCoverage::forward(void* hook, const TenonValue* arguments, size_t count,
                                  TenonResult* result) {
  const auto& [name, unhidden, is_reached] = *static_cast<const Hook*>(hook);
  const TenonStatus status =
      tenon_function_call(unhidden.get(), name.c_str(), arguments, count, result);
  if (status == TENON_OK) std::atomic_ref(*is_reached).store(true);
  return status;
}

std::vector<std::string> HookCoverage::unreached() const {
  std::vector<std::string> names;
  for (const Hook& hook : hooks_) {
    if (!*hook.is_reached) names.push_back(hook.name);
  }
  return names;
}

}  // namespace tenon::conformance
