#include "option_values.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <memory>

#include "command_line.h"
#include "tenon/support/paths.h"

namespace tenon::cli {
namespace {

constexpr size_t kNotFound = std::string_view::npos;

// One use of an option that takes NAME=VALUE.
struct Assignment {
  std::string_view option;
  std::string_view form;
  std::string_view text;
  size_t equals;

  [[noreturn]] void reject() const {
    throw UsageError(fmt::format("{} takes {}, not '{}'", option, form, text));
  }

  std::string_view value() const {
    if (equals == kNotFound) reject();
    return text.substr(equals + 1);
  }

  int64_t size(std::string_view digits) const {
    int64_t size = 0;
    const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), size);
    if (error != std::errc() || stop != std::to_address(digits.end()) || size < 0) reject();
    return size;
  }

  template <typename Value>
  void store(std::map<std::string, Value>& values, const Value& value) const {
    const std::string_view name = text.substr(0, equals);
    if (values.emplace(name, value).first->second != value) {
      throw UsageError(fmt::format("{} gives '{}' two values; keep one", option, name));
    }
  }
};

bool exists(std::string_view path) {
  return ::access(expand_home(std::string(path)).c_str(), F_OK) == 0;
}

// Names and paths may both hold '=', so the split is where a file's path follows.
size_t equals_before_path(std::string_view text) {
  for (size_t at = text.find('='); at != kNotFound; at = text.find('=', at + 1)) {
    if (exists(text.substr(at + 1))) return at;
  }
  return text.rfind('=');
}

}  // namespace

void expand_paths(Options& options) {
  std::vector<std::string*> paths{&options.file,
                                  &options.report,
                                  &options.depfile,
                                  &options.export_folder,
                                  &options.compile.tuning,
                                  &options.compile.recipe,
                                  &options.quantize.saved_recipe,
                                  &options.compile.dump_ir,
                                  &options.compile.dump_code,
                                  &options.check.junit};
  if (options.output) paths.push_back(&*options.output);
  for (InputFile& input : options.run.inputs) paths.push_back(&input.path);
  for (auto& [name, path] : options.compile.bindings) paths.push_back(&path);
  for (std::string& path : options.quantize.samples) paths.push_back(&path);
  for (std::string& path : options.check.models) paths.push_back(&path);
  for (std::string* path : paths) *path = expand_home(*path);
}

void add_shape(std::string_view text, CompileFlags& flags) {
  const Assignment shape{"--shape", "NAME=SIZES, such as image=1x3x224x224", text, text.rfind('=')};
  const std::string_view value = shape.value();
  std::vector<int64_t> sizes;
  for (size_t start = 0; !value.empty() && start <= value.size();) {
    const size_t end = std::min(value.find('x', start), value.size());
    const std::string_view size = value.substr(start, end - start);
    sizes.push_back(size == "?" ? -1 : shape.size(size));
    start = end + 1;
  }
  shape.store(flags.shapes, sizes);
}

void add_dim(std::string_view text, CompileFlags& flags) {
  const Assignment dim{"--dim", "NAME=SIZE or NAME=LEAST..GREATEST, such as seq=128 or seq=1..512",
                       text, text.rfind('=')};
  const std::string_view value = dim.value();
  const size_t dots = value.find("..");
  const int64_t least = dim.size(value.substr(0, dots));
  const int64_t greatest = dots == kNotFound ? least : dim.size(value.substr(dots + 2));
  if (least > greatest) dim.reject();
  dim.store(flags.dims, std::pair(least, greatest));
}

void add_binding(std::string_view text, CompileFlags& flags) {
  const Assignment binding{"--bind", "NAME=FILE.npy", text, equals_before_path(text)};
  binding.store(flags.bindings, std::string(binding.value()));
}

void add_state(std::string_view text, CompileFlags& flags) {
  const Assignment pair{"--state", "INPUT=OUTPUT", text, text.find('=')};
  if (pair.value().empty() || pair.equals == 0) pair.reject();
  flags.state.emplace_back(text.substr(0, pair.equals), pair.value());
}

void add_input(std::string_view text, RunFlags& flags) {
  const size_t equals = exists(text) ? kNotFound : equals_before_path(text);
  if (equals == kNotFound) {
    flags.inputs.push_back({std::nullopt, std::string(text)});
  } else {
    flags.inputs.push_back(
        {std::string(text.substr(0, equals)), std::string(text.substr(equals + 1))});
  }
}

void add_device(std::string_view text, RunFlags& flags) {
  const Assignment device{"--device", "TARGET=DEVICE, such as gpu=1", text, text.find('=')};
  device.store(flags.devices, std::string(device.value()));
}

double parse_duration(std::string_view option, std::string_view text) {
  using Unit = std::pair<std::string_view, double>;
  constexpr auto kUnits =
      std::to_array<Unit>({{"ms", 1e-3}, {"s", 1}, {"min", 60}, {"m", 60}, {"h", 3600}, {"", 1}});
  double seconds = 0;
  std::string_view rest = text;
  while (!rest.empty()) {
    double count = 0;
    const auto [stop, error] = std::from_chars(rest.data(), rest.data() + rest.size(), count);
    if (error != std::errc() || count < 0) break;
    const std::string_view after = rest.substr(stop - rest.data());
    const auto& [name, size] = *std::ranges::find_if(
        kUnits, [&](const Unit& unit) { return after.starts_with(unit.first); });
    // A number without a unit must stand alone: 1h30 would be a guess.
    if (name.empty() && (!after.empty() || rest != text)) break;
    seconds += count * size;
    rest = after.substr(name.size());
  }
  if (rest.empty() && seconds > 0 && std::isfinite(seconds)) return seconds;
  throw UsageError(fmt::format("{} takes a time such as 90s, 5m or 1h30m, not '{}'", option, text));
}

}  // namespace tenon::cli
