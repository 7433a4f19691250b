#include "elf_image.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "c_functions.h"
#include "tenon/abi/error.h"

namespace tenon::cpu {
namespace {

// The layouts and numbers are those of the System V ABI, and of its supplements for each processor.
namespace elf {

struct Header {
  std::array<char, 16> identity;
  uint16_t type, machine;
  uint32_t version;
  uint64_t entry, segments_offset, sections_offset;
  uint32_t flags;
  uint16_t header_bytes, segment_bytes, segment_count, section_bytes, section_count, names_section;
};
struct Segment {
  uint32_t type, flags;
  uint64_t offset, address, physical_address, file_bytes, memory_bytes, alignment;
};
struct Section {
  uint32_t name, type;
  uint64_t flags, address, offset, bytes;
  uint32_t link, info;
  uint64_t alignment, entry_bytes;
};
struct Symbol {
  uint32_t name;
  uint8_t info, other;
  uint16_t section;
  uint64_t value, bytes;
};
struct Relocation {
  uint64_t address;
  uint32_t type, symbol;
  uint64_t addend;
};

constexpr std::string_view kIdentity = "\x7f\x45LF\x02\x01";
constexpr uint32_t kLoadSegment = 1;
constexpr uint32_t kThreadLocalSegment = 7;
constexpr uint32_t kExecutable = 1;
constexpr uint32_t kWritable = 2;
constexpr uint32_t kRelocations = 4;
constexpr uint32_t kDynamicSymbols = 11;
constexpr uint32_t kConstructors = 14;
constexpr uint32_t kDestructors = 15;
constexpr uint64_t kInMemory = 2;
constexpr uint8_t kFunction = 2;
constexpr uint8_t kIndirectFunction = 10;
constexpr uint16_t kUndefined = 0;
constexpr uint16_t kAbsolute = 0xfff1;

// Whether the type stores a symbol's address, or the image's, plus the addend.
bool is_plain_relocation(uint16_t machine, uint32_t type) {
  constexpr uint16_t kX86 = 62;
  constexpr uint16_t kAArch64 = 183;
  constexpr uint16_t kRiscV = 243;
  if (machine == kX86) return type == 1 || (type >= 6 && type <= 8);
  if (machine == kAArch64) return type == 257 || (type >= 1025 && type <= 1027);
  return machine == kRiscV && (type == 2 || type == 3 || type == 5);
}

}  // namespace elf

// No sum of two addresses overflows.
constexpr uint64_t kLargestImage = uint64_t{1} << 40;

void require_sound(bool holds) {
  if (!holds) fail("the generated code is damaged; compile the model again");
}

std::string_view part_of(std::string_view whole, uint64_t offset, uint64_t bytes) {
  require_sound(offset <= whole.size() && bytes <= whole.size() - offset);
  return whole.substr(offset, bytes);
}

template <typename Item>
std::vector<Item> table_at(std::string_view file, uint64_t offset, uint64_t count) {
  const std::string_view bytes = part_of(file, offset, count * sizeof(Item));
  std::vector<Item> items(count);
  if (count != 0) std::memcpy(items.data(), bytes.data(), bytes.size());
  return items;
}

template <typename Item>
std::vector<Item> table_in(std::string_view file, const elf::Section& section) {
  return table_at<Item>(file, section.offset, section.bytes / sizeof(Item));
}

void read_segments(std::string_view file, const elf::Header& header, ElfImage& image) {
  for (const auto& each :
       table_at<elf::Segment>(file, header.segments_offset, header.segment_count)) {
    if (each.type == elf::kThreadLocalSegment) image.need = "thread-local variables";
    if (each.type != elf::kLoadSegment) continue;
    require_sound(each.address >= image.bytes && each.file_bytes <= each.memory_bytes &&
                  std::max(each.address, each.memory_bytes) < kLargestImage);
    const bool is_code = (each.flags & elf::kExecutable) != 0;
    const bool is_data = (each.flags & elf::kWritable) != 0;
    if (is_code && is_data) image.need = "code that can be written to";
    using enum platform::Access;
    image.segments.push_back({each.address, each.memory_bytes,
                              part_of(file, each.offset, each.file_bytes),
                              is_code ? Execute : (is_data ? Write : Read)});
    image.bytes = each.address + each.memory_bytes;
  }
}

// Gives what each symbol adds to a relocation.
std::vector<ElfImage::Relocation> read_symbols(std::string_view file,
                                               const std::vector<elf::Section>& sections,
                                               ElfImage& image) {
  const auto table = std::ranges::find(sections, elf::kDynamicSymbols, &elf::Section::type);
  require_sound(table != sections.end() && table->link < sections.size());
  const elf::Section& strings = sections[table->link];
  const std::string_view names = part_of(file, strings.offset, strings.bytes);
  std::vector<ElfImage::Relocation> values;
  for (const auto& symbol : table_in<elf::Symbol>(file, *table)) {
    const std::string_view name =
        part_of(names, symbol.name, names.find('\0', symbol.name) - symbol.name);
    const int kind = symbol.info & 0xf;
    const bool is_import = symbol.section == elf::kUndefined && !values.empty();
    values.push_back({0, is_import ? find_c_function(name) : nullptr, symbol.value});
    if ((is_import && values.back().function == nullptr) || kind == elf::kIndirectFunction ||
        symbol.section == elf::kAbsolute) {
      if (image.need.empty()) image.need = fmt::format("the symbol {}", name);
    } else if (!is_import && kind == elf::kFunction) {
      require_sound(symbol.value < image.bytes);
      image.functions.emplace(name, symbol.value);
    }
  }
  return values;
}

}  // namespace

ElfImage::ElfImage(std::string_view file) {
  require_sound(file.starts_with(elf::kIdentity));
  const elf::Header header = table_at<elf::Header>(file, 0, 1).front();
  read_segments(file, header, *this);
  const auto sections = table_at<elf::Section>(file, header.sections_offset, header.section_count);
  const std::vector<Relocation> symbols = read_symbols(file, sections, *this);
  for (const elf::Section& section : sections) {
    if (section.type == elf::kConstructors || section.type == elf::kDestructors) {
      need = "constructors or destructors";
    }
    if (section.type != elf::kRelocations || (section.flags & elf::kInMemory) == 0) continue;
    for (const auto& each : table_in<elf::Relocation>(file, section)) {
      if (!elf::is_plain_relocation(header.machine, each.type)) {
        if (need.empty()) need = fmt::format("relocations of type {}", each.type);
        continue;
      }
      require_sound(each.symbol < symbols.size() && each.address < bytes &&
                    bytes - each.address >= sizeof each.addend);
      const Relocation& symbol = symbols[each.symbol];
      relocations.push_back({each.address, symbol.function, symbol.addend + each.addend});
    }
  }
}

}  // namespace tenon::cpu
