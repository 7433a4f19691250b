#include "tenon/driver/import.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "tenon/driver/data_files.h"

namespace tenon::driver {
namespace {

bool has_extension(std::string_view path, std::string_view extension) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  return path.size() >= extension.size() &&
         std::ranges::equal(path.substr(path.size() - extension.size()), extension, {}, lower,
                            lower);
}

// The value of the longest extension that the path has.
std::optional<std::string> by_extension(const std::map<std::string, std::string>& table,
                                        const std::string& path) {
  std::string_view longest;
  std::optional<std::string> found;
  for (const auto& [extension, value] : table) {
    if (extension.size() <= longest.size() || !has_extension(path, extension)) continue;
    longest = extension;
    found = value;
  }
  return found;
}

// A descriptor, such as /dev/fd/3, goes by the name of its file, which may be in memory alone.
std::optional<std::string> format_by_name(const Environment& environment, const std::string& path) {
  if (auto format = by_extension(environment.formats, path)) return format;
  constexpr std::string_view kNameless = " (deleted)";
  std::error_code no_link;
  std::string name = std::filesystem::read_symlink(path, no_link);
  if (name.ends_with(kNameless)) name.resize(name.size() - kNameless.size());
  return by_extension(environment.formats, name);
}

std::string format_of(const Environment& environment, const std::string& path) {
  if (auto format = format_by_name(environment, path)) return *format;
  if (has_extension(path, ".tenon"))
    fail("'{}' is compiled already; load it, or pass the model that it came from", path);
  if (const auto package = by_extension(read_packages(environment).by_extension, path)) {
    unavailable("cannot read '{}': no installed plugin reads its format; the package {} does", path,
                *package);
  }
  if (environment.formats.empty())
    unavailable("cannot read '{}': no installed plugin reads models", path);
  std::string refusals;
  for (const auto& [extension, format] : environment.formats) {
    try {
      environment.context.call("import." + format,
                               {wire::encode(wire::ImportRequest{.path = path, .describe = true})});
      return format;
    } catch (const Error& error) {
      if (error.status() == TENON_CANCELLED) throw;
      refusals += fmt::format("\n  as {}: {}", extension, error.what());
    }
  }
  fail("cannot tell the format of '{}':{}", path, refusals);
}

// The `op.*` hooks, as an importer calls them. A library is opened only if its operator is met.
class OperatorHooks {
 public:
  explicit OperatorHooks(const Environment& environment) {
    std::set<std::string> names = environment.functions;
    // Calling one of these gives its reason.
    for (const auto& [name, reason] : environment.unavailable_functions) names.insert(name);
    for (const std::string& name : names) {
      if (name.starts_with(kOperatorPrefix)) hooks_.push_back({environment.context.get(), name});
    }
  }

  abi::Value list() const {
    std::vector<abi::Value> items;
    for (const Hook& hook : hooks_) {
      items.push_back(abi::Value::list({abi::Value::text(hook.name.substr(kOperatorPrefix.size())),
                                        abi::Value::pointer(reinterpret_cast<void*>(&forward)),
                                        abi::Value::pointer(&hook)}));
    }
    return abi::Value::list(std::move(items));
  }

 private:
  struct Hook {
    const TenonContext* context;
    std::string name;
  };

  static TenonStatus forward(void* closure, const TenonValue* arguments, size_t count,
                             TenonResult* result) {
    const auto& [context, name] = *static_cast<const Hook*>(closure);
    return tenon_function_call(context, name.c_str(), arguments, count, result);
  }

  std::vector<Hook> hooks_;
};

}  // namespace

abi::Value call_importer(const Environment& environment, const wire::ImportRequest& request) {
  const std::string function = "import." + format_of(environment, request.path);
  if (const auto reason = environment.why_unavailable(function))
    unavailable("cannot read '{}': {}", request.path, *reason);
  const OperatorHooks operators(environment);
  return environment.context.call(function, {wire::encode(request), operators.list()});
}

}  // namespace tenon::driver
