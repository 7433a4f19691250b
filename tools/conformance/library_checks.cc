#include "tenon/conformance/library_checks.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "tenon/abi/error.h"
#include "tenon/abi/execution.h"
#include "tenon/support/suggest.h"

namespace tenon::conformance {
namespace {

using Json = nlohmann::json;
using Names = std::set<std::string>;

// The hooks that the manifest's tables call for, and those that they merely allow.
std::pair<Names, Names> declared_hooks(const Json& plugin) {
  Names needed;
  Names allowed;
  for (const auto& [kind, target] : plugin.at("targets").items()) {
    needed.insert("codegen.build." + kind);
    (target.at("base") == "" ? needed : allowed)
        .insert({"codegen.claim." + kind, "runtime.load." + kind});
    // Another plugin may provide the device.
    const std::string device = target.at("device");
    if (device != TENON_HOST_DEVICE) allowed.insert("runtime.device." + device);
    allowed.insert({"codegen.candidates." + kind, "codegen.export." + kind,
                    "codegen.limits." + kind, "codegen.emit." + kind});
  }
  for (const auto& format : plugin.at("imports").items()) needed.insert("import." + format.key());
  allowed.insert(needed.begin(), needed.end());
  return {needed, allowed};
}

Names hook_symbols(const Json& plugin, const std::string& role) {
  Names symbols;
  for (const Json& hook : plugin.at("hooks")) {
    if (hook.at("library") == role) symbols.insert(hook.at("symbol").get<std::string>());
  }
  return symbols;
}

std::string library_path(const Json& plugin, const std::string& role) {
  return plugin.at("libraries").at(role).at("path");
}

// What the dynamic symbol table defines for other libraries.
Names exported_symbols(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const auto read = [&]<typename Item>(uint64_t offset, Item& item) {
    file.seekg(static_cast<std::streamoff>(offset));
    if (!file.read(reinterpret_cast<char*>(&item), sizeof item)) fail("cannot read {}", path);
  };
  ElfW(Ehdr) header{};
  read(0, header);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) fail("{} is no shared library", path);
  std::vector<ElfW(Shdr)> sections(header.e_shnum);
  for (size_t i = 0; i < sections.size(); ++i) {
    read(header.e_shoff + (i * sizeof sections[i]), sections[i]);
  }
  const auto table = std::ranges::find(sections, SHT_DYNSYM, &ElfW(Shdr)::sh_type);
  if (table == sections.end()) fail("{} has no section of dynamic symbols", path);

  Names names;
  ElfW(Sym) symbol{};
  for (uint64_t offset = 0; offset < table->sh_size; offset += sizeof symbol) {
    read(table->sh_offset + offset, symbol);
    const bool is_defined = symbol.st_shndx != SHN_UNDEF && symbol.st_shndx != SHN_ABS;
    if (!is_defined || ELF64_ST_BIND(symbol.st_info) == STB_LOCAL) continue;
    file.seekg(static_cast<std::streamoff>(sections.at(table->sh_link).sh_offset + symbol.st_name));
    std::string name;
    std::getline(file, name, '\0');
    names.insert(name);
  }
  return names;
}

}  // namespace

Outcome check_manifest(const Json& plugin) {
  if (plugin.at("available") == false) fail("{}", plugin.at("reason").get<std::string>());
  const Json& hooks = plugin.at("hooks");
  const auto [needed, allowed] = declared_hooks(plugin);
  Names faults;
  if (hooks.empty()) faults.insert("it has no hooks");
  for (const std::string& name : needed) {
    if (!hooks.contains(name)) faults.insert(fmt::format("it lacks the hook '{}'", name));
  }
  for (const auto& [name, hook] : hooks.items()) {
    if (hook.at("available") == false) faults.insert(hook.at("reason").get<std::string>());
    const bool is_reserved = name.starts_with("codegen.") || name.starts_with("runtime.load.") ||
                             name.starts_with("import.");
    if (!is_reserved || allowed.contains(name)) continue;
    faults.insert(fmt::format("the hook '{}' belongs to no target or format of this manifest{}",
                              name, did_you_mean(name, allowed)));
  }
  if (!faults.empty()) fail("{}", fmt::join(faults, "\n"));
  return {Verdict::Passed, fmt::format("ABI {}, IR {}", plugin.at("abi").get<std::string>(),
                                       plugin.at("ir").get<int64_t>())};
}

Outcome check_symbols(const Json& plugin, const std::string& role, const Announce& announce) {
  announce("loading the library");
  const std::string path = library_path(plugin, role);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail("the library does not load: {}", dlerror());
  Names missing = hook_symbols(plugin, role);
  std::erase_if(missing,
                [&](const std::string& name) { return dlsym(library, name.c_str()) != nullptr; });
  if (missing.empty()) return {};
  fail("missing symbol: {} does not export {}; define a hook with TENON_HOOK or TENON_EXPORT", path,
       fmt::join(missing, ", "));
}

Outcome check_exports(const Json& plugin, const std::string& role) {
  constexpr size_t kMostNamed = 5;
  Names harmless = hook_symbols(plugin, role);
  // Some linkers add these to every library.
  harmless.insert({"_init", "_fini", "_edata", "_end", "__bss_start"});
  std::vector<std::string> others;
  std::ranges::set_difference(exported_symbols(library_path(plugin, role)), harmless,
                              std::back_inserter(others));
  if (others.empty()) return {};
  fail(
      "beside its hooks it exports {}{}; hide them with a version script, as tenon_add_plugin does",
      fmt::join(std::span(others).first(std::min(others.size(), kMostNamed)), ", "),
      others.size() > kMostNamed ? fmt::format(" and {} more", others.size() - kMostNamed) : "");
}

}  // namespace tenon::conformance
