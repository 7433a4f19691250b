#include "npz.h"

#include <zip.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <deque>

#include "npy.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

constexpr std::string_view kSuffix = ".npy";
constexpr size_t kChunkBytes = size_t{1} << 16;

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Source memory_source(std::string_view bytes) {
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

// Null if `source` holds no archive.
Archive open_archive(const Source& source, int flags) {
  Archive archive(zip_open_from_source(source.get(), flags, nullptr), zip_discard);
  // The archive takes over one reference.
  if (archive) zip_source_keep(source.get());
  return archive;
}

// Reading to the end is what makes libzip compare the checksum.
std::string read_member(zip_t* archive, zip_uint64_t index) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
      zip_fopen_index(archive, index, 0), zip_fclose);
  if (!member) fail("{}; save the arrays again with numpy.savez", zip_strerror(archive));
  std::string contents;
  std::array<char, kChunkBytes> chunk;
  while (const zip_int64_t count = zip_fread(member.get(), chunk.data(), chunk.size())) {
    if (count < 0) {
      fail("it is damaged ({}); save or copy it again", zip_file_strerror(member.get()));
    }
    contents.append(chunk.data(), count);
  }
  return contents;
}

// The archive reads `header` and the array when it is closed.
bool add_member(zip_t* archive, const NamedArray& named, std::string& header) {
  if (named.name.find('\0') != std::string::npos) {
    zip_error_set(zip_get_error(archive), ZIP_ER_INVAL, 0);
    return false;
  }
  const std::span<std::byte> data = named.array.bytes();
  const std::array<zip_buffer_fragment_t, 2> fragments{{
      {reinterpret_cast<zip_uint8_t*>(header.data()), header.size()},
      {reinterpret_cast<zip_uint8_t*>(data.data()), data.size()},
  }};
  zip_source_t* source = zip_source_buffer_fragment(archive, fragments.data(), fragments.size(), 0);
  if (source == nullptr) return false;
  const std::string name = named.name + std::string(kSuffix);
  // Left to guess, libzip would label some UTF-8 as code page 437, which garbles the key.
  const bool ascii = std::ranges::all_of(name, [](unsigned char c) { return c < 0x80; });
  const zip_int64_t index =
      zip_file_add(archive, name.c_str(), source, ascii ? ZIP_FL_ENC_GUESS : ZIP_FL_ENC_UTF_8);
  if (index < 0) {
    zip_source_free(source);
    return false;
  }
  // The first day that a zip file can name, in local time as libzip takes it.
  std::tm first_day{.tm_mday = 1, .tm_year = 80, .tm_isdst = -1};
  return zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
         zip_file_set_mtime(archive, index, std::mktime(&first_day), 0) == 0;
}

}  // namespace

bool is_npz(std::string_view file) { return file.starts_with("PK"); }

NamedArrays parse_npz(std::string_view file) {
  const Archive archive = open_archive(memory_source(file), ZIP_RDONLY);
  if (!archive) fail("it is a truncated or damaged .npz archive; save or copy it again");
  NamedArrays arrays;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    std::string_view key = zip_get_name(archive.get(), i, ZIP_FL_ENC_RAW);
    if (key.ends_with(kSuffix)) key.remove_suffix(kSuffix.size());
    try {
      arrays.push_back({std::string(key), parse_npy(read_member(archive.get(), i))});
    } catch (const Error& error) {
      fail("entry '{}': {}", key, error.what());
    }
  }
  return arrays;
}

void write_npz(const NamedArrays& arrays, const AtomicFile& file) {
  const Source source = memory_source({});
  Archive archive = open_archive(source, ZIP_TRUNCATE);
  if (!archive) throw std::bad_alloc();
  std::deque<std::string> headers;
  for (const NamedArray& named : arrays) {
    if (!add_member(archive.get(), named, headers.emplace_back(npy_header(named.array)))) {
      fail("cannot make '{}' a key of a .npz archive ({}); rename the output",
           printable(named.name), zip_strerror(archive.get()));
    }
  }
  if (zip_close(archive.get()) != 0) {
    fail("cannot make a .npz archive: {}", zip_strerror(archive.get()));
  }
  // Closing has freed it.
  static_cast<void>(archive.release());

  const auto check = [&](bool succeeded) {
    if (succeeded) return;
    fail("cannot make a .npz archive: {}", zip_error_strerror(zip_source_error(source.get())));
  };
  check(zip_source_open(source.get()) == 0);
  std::array<char, kChunkBytes> chunk;
  while (const zip_int64_t count = zip_source_read(source.get(), chunk.data(), chunk.size())) {
    check(count > 0);
    file.write(chunk.data(), count);
  }
}

}  // namespace tenon::cli
