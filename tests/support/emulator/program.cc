#include "program.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>
#include <fstream>

#include <cstdlib>
#include <set>

#include "rejection.h"
#include "tenon/sdk/disk_cache.h"

namespace tenon::emulator {
namespace {

// A misaligned access or an index outside a shared or private array traps.
constexpr std::string_view kOptions =
    "-std=c++20 -Og -pipe -shared -fPIC -nostdinc -nostdlib -fvisibility=hidden -fno-exceptions "
    "-fno-strict-aliasing -fno-math-errno -fsigned-char -Wno-attributes "
    "-fsanitize=alignment,bounds -fsanitize-undefined-trap-on-error";

// Has no name in any folder, so nothing is left behind. Child processes can open its path.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view contents = "") {
    std::ofstream(path(), std::ios::binary) << contents;
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  std::string path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

 private:
  int descriptor_ = memfd_create("emulator", 0);
};

std::string device_headers() {
  const std::filesystem::directory_iterator folder(EMULATOR_DEVICE_FOLDER);
  std::string text;
  for (const auto& path : std::set<std::filesystem::path>(begin(folder), end(folder))) {
    text += read_file(path);
  }
  return text;
}

std::string build_library(const std::string& unit) {
  static const std::string headers = device_headers();
  const sdk::CacheEntry cached(setting("CACHE", EMULATOR_BUILD_FOLDER), "kernels",
                               {unit, headers, kOptions, EMULATOR_COMPILER});
  if (auto library = cached.read()) return *std::move(library);

  log_call("compile");
  const MemoryFile input(unit), output, messages;
  const std::string command =
      fmt::format("'{}' {} -I'{}' -x c++ {} -o {} -lm -lgcc 2>{}", EMULATOR_COMPILER, kOptions,
                  EMULATOR_DEVICE_FOLDER, input.path(), output.path(), messages.path());
  const bool succeeded = std::system(command.c_str()) == 0;
  require(succeeded, Status::InvalidImage, "the source does not compile:\n{}",
          read_file(messages.path()));
  std::string library = read_file(output.path());
  cached.write(library);
  return library;
}

std::shared_ptr<void> load_library(std::string_view bytes) {
  // The loader knows a library by its path, so the file stays open for as long as it is loaded.
  const auto file = std::make_shared<MemoryFile>(bytes);
  void* handle = dlopen(file->path().c_str(), RTLD_NOW);
  if (handle == nullptr) throw Rejection(Status::InvalidImage, dlerror());
  return {handle, [file](void* library) { dlclose(library); }};
}

Program find_kernels(std::string_view source, std::string_view marker) {
  Program program;
  const std::string word = fmt::format("{} ", marker);
  for (size_t at = source.find(word); at != std::string::npos; at = source.find(word, at + 1)) {
    const size_t body = source.find_first_of("{;", at);
    const size_t type = source.find("void ", at);
    const std::string_view line = source.substr(0, at).substr(source.rfind('\n', at) + 1);
    const bool is_code = line.find_first_of("#/") == std::string::npos;
    if (!is_code || body == std::string::npos || source[body] != '{' || type > body) continue;
    // Attributes may stand before the name, whose parentheses are the last.
    size_t open = source.rfind(')', body);
    for (int depth = 1; depth > 0 && --open > at;) {
      depth += (source[open] == ')') - (source[open] == '(');
    }
    const size_t name = source.find_last_of(" \n", open) + 1;
    const size_t start = source.find_last_of("};", at) + 1;
    Kernel kernel{.name = std::string(source.substr(name, open - name)),
                  .declaration = std::string(source.substr(start, body - start))};
    program[kernel.name] = kernel;
  }
  return program;
}

// The static variables of the function, by the library's symbol table.
std::vector<std::span<std::byte>> find_shared_arrays(const std::string& elf, const Kernel& kernel) {
  Dl_info loaded;
  dladdr(kernel.entry, &loaded);
  const std::string scope = fmt::format("{}{}", kernel.name.size(), kernel.name);
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(elf.data());
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(&elf[header->e_shoff]),
                           header->e_shnum);
  std::vector<std::span<std::byte>> arrays;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_SYMTAB) continue;
    const char* names = &elf[sections[section.sh_link].sh_offset];
    const std::span symbols(reinterpret_cast<const Elf64_Sym*>(&elf[section.sh_offset]),
                            section.sh_size / sizeof(Elf64_Sym));
    for (const Elf64_Sym& symbol : symbols) {
      const std::string_view name = names + symbol.st_name;
      if (!name.starts_with("_ZZ") || name.find(scope) == std::string::npos) continue;
      arrays.emplace_back(static_cast<std::byte*>(loaded.dli_fbase) + symbol.st_value,
                          symbol.st_size);
    }
  }
  return arrays;
}

}  // namespace

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream stream;
  stream << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(stream).str();
}

size_t Kernel::shared_bytes() const {
  size_t total = 0;
  for (const auto array : shared_arrays) total += array.size();
  return total;
}

unsigned Kernel::max_threads() const {
  for (const char* attribute :
       {"__launch_bounds__", "amdgpu_flat_work_group_size", "max_total_threads_per_threadgroup"}) {
    const size_t at = declaration.find(attribute);
    if (at == std::string::npos) continue;
    // AMD's gives the least number first.
    const bool is_second = std::string_view(attribute).starts_with("amdgpu");
    return std::stoul(declaration.substr(declaration.find(is_second ? ',' : '(', at) + 1));
  }
  return kMaxThreads;
}

Program compile(std::string_view source, const Language& language) {
  Program program = find_kernels(source, language.kernel_marker);
  std::string unit =
      fmt::format("#include \"{}\"\n#line 1 \"source\"\n{}\n", language.header, source);
  for (const auto& [name, kernel] : program) unit += fmt::format("EMULATOR_EXPORT({})\n", name);

  const std::string elf = build_library(unit);
  const std::shared_ptr<void> library = load_library(elf);
  for (auto& [name, kernel] : program) {
    kernel.library = library;
    kernel.entry = static_cast<const Entry*>(dlsym(library.get(), ("entry_" + name).c_str()));
    kernel.shared_arrays = find_shared_arrays(elf, kernel);
  }
  return program;
}

}  // namespace tenon::emulator
