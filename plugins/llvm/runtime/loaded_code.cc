#include "runtime/loaded_code.h"

#include <cstring>

#include "elf_image.h"

namespace tenon::cpu {
namespace {

// Empty if it cannot be done here.
Mapping place(const ElfImage& image) {
  if (!image.need.empty()) return {};
  Mapping pages = Mapping::of_zeros(image.bytes, Mapping::Use::Partial);
  for (const ElfImage::Segment& segment : image.segments) {
    std::memcpy(pages.data() + segment.address, segment.contents.data(), segment.contents.size());
  }
  for (const auto& [address, function, addend] : image.relocations) {
    const void* base = function != nullptr ? function : pages.data();
    const uint64_t value = reinterpret_cast<uintptr_t>(base) + addend;
    std::memcpy(pages.data() + address, &value, sizeof value);
  }
  uint64_t protected_end = 0;
  for (const ElfImage::Segment& segment : image.segments) {
    const uint64_t start = segment.address - (segment.address % platform::page_bytes());
    const uint64_t end = segment.address + segment.bytes;
    if (start < protected_end) return {};
    if (!platform::protect(pages.data() + start, end - start, segment.access)) return {};
    protected_end = end;
  }
  return pages;
}

}  // namespace

LoadedCode::LoadedCode(std::string_view elf_file, size_t kernel_count) {
  const ElfImage image(elf_file);
  pages_ = place(image);
  if (pages_.data() == nullptr) library_.emplace(elf_file);
  for (size_t entry = 0; entry < kernel_count; ++entry) {
    const std::string name = kKernelPrefix + std::to_string(entry);
    const auto found = image.functions.find(name);
    if (found == image.functions.end()) fail("the generated code lacks {}", name);
    kernels_.push_back(library_ ? library_->function<KernelFunction>(name)
                                : reinterpret_cast<KernelFunction>(pages_.data() + found->second));
  }
}

}  // namespace tenon::cpu
