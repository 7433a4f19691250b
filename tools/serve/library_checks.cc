#include "tenon/serve/library_checks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <span>
#include <vector>

#include "tenon/abi/error.h"
#include "tenon/support/platform.h"

namespace tenon::serve {
namespace {

using Json = nlohmann::json;
using Names = std::set<std::string>;

Names hook_symbols(const std::string& listing, const std::string& role) {
  const Json plugin = Json::parse(listing);
  Names symbols;
  for (const Json& hook : plugin.at("hooks")) {
    if (hook.at("library") == role) symbols.insert(hook.at("symbol").get<std::string>());
  }
  return symbols;
}

std::string library_path(const std::string& plugin, const std::string& role) {
  return Json::parse(plugin).at("libraries").at(role).at("path");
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

void check_symbols(const std::string& plugin, const std::string& role) {
  const std::string path = library_path(plugin, role);
  std::string cause;
  void* library = platform::open_library(path, cause);
  if (library == nullptr) fail("the library does not load: {}", cause);
  Names missing = hook_symbols(plugin, role);
  std::erase_if(missing, [&](const std::string& name) {
    return platform::find_symbol(library, name.c_str()) != nullptr;
  });
  if (missing.empty()) return;
  fail("missing symbol: {} does not export {}; define a hook with TENON_HOOK or TENON_EXPORT", path,
       fmt::join(missing, ", "));
}

void check_exports(const std::string& plugin, const std::string& role) {
  constexpr size_t kMostNamed = 5;
  Names harmless = hook_symbols(plugin, role);
  // Some linkers add these to every library.
  harmless.insert({"_init", "_fini", "_edata", "_end", "__bss_start"});
  std::vector<std::string> others;
  std::ranges::set_difference(exported_symbols(library_path(plugin, role)), harmless,
                              std::back_inserter(others));
  if (others.empty()) return;
  fail(
      "beside its hooks it exports {}{}; hide them with a version script, as tenon_add_plugin does",
      fmt::join(std::span(others).first(std::min(others.size(), kMostNamed)), ", "),
      others.size() > kMostNamed ? fmt::format(" and {} more", others.size() - kMostNamed) : "");
}

}  // namespace tenon::serve
