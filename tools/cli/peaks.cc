#include "peaks.h"

#include <map>
#include <nlohmann/json.hpp>

#include "tenon/serve/model.h"

namespace tenon::cli {
namespace {

// Null if no plugin can measure the device.
Json measure_device(const abi::Context& context, const std::string& device, const std::string& name,
                    int64_t threads) {
  try {
    const abi::Value rates =
        serve::ask(context, serve::message("peaks", {serve::text(device), serve::text(name),
                                                     abi::Value::integer(threads)}));
    return {{"gflop_per_s", static_cast<double>(rates[0].as_integer()) * 1e-9},
            {"gb_per_s", static_cast<double>(rates[1].as_integer()) * 1e-9}};
  } catch (const Error& error) {
    if (error.status() != TENON_UNAVAILABLE) throw;
    return nullptr;
  }
}

}  // namespace

Json measure_peaks(const abi::Context& context, const Json& program) {
  Json peaks = Json::object();
  // Targets that share a device share its figures.
  std::map<std::pair<std::string, std::string>, Json> measured;
  const Json& opened = program.at("devices");
  for (const Json& target : program.at("targets")) {
    const std::string name = target.at("name");
    if (!opened.contains(name)) continue;
    const auto [entry, is_new] = measured.try_emplace({target.at("device"), opened.at(name)});
    auto& [device, rates] = *entry;
    if (is_new) rates = measure_device(context, device.first, device.second, program.at("threads"));
    if (!rates.is_null()) peaks[name] = rates;
  }
  return peaks;
}

}  // namespace tenon::cli
