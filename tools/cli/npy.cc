#include "npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <functional>
#include <optional>
#include <utility>

#include "tenon/abi/error.h"

namespace tenon::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';
constexpr char kForeignOrder = kNativeOrder == '<' ? '>' : '<';
// NumPy's own limit.
constexpr size_t kMostAxes = 64;

struct Header {
  std::string descr;
  bool fortran_order = false;
  std::vector<int64_t> shape;
};

// Reads a Python literal like {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<std::string> descr;
    std::optional<bool> fortran_order;
    std::optional<std::vector<int64_t>> shape;
    expect("{");
    read_items("}", [&] {
      const std::string key = read_string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) fail("it is a structured array; save each field as an array of its own");
        descr = read_string();
      } else if (key == "fortran_order") {
        fortran_order = accept("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape") {
        expect("(");
        shape.emplace();
        read_items(")", [&] { shape->push_back(read_size()); });
      } else {
        damaged();
      }
    });
    if (!descr || !fortran_order || !shape || shape->size() > kMostAxes) damaged();
    return {*descr, *fortran_order, *shape};
  }

 private:
  [[noreturn]] static void damaged() { fail("its header is damaged; save the array again"); }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) damaged();
  }

  void read_items(std::string_view closing, const std::function<void()>& read_item) {
    while (!accept(closing)) {
      read_item();
      if (!accept(",")) return expect(closing);
    }
  }

  std::string read_string() {
    const bool double_quoted = accept("\"");
    if (!double_quoted) expect("'");
    const size_t end = rest_.find(double_quoted ? '"' : '\'');
    if (end == std::string_view::npos) damaged();
    const std::string text(rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
    return text;
  }

  int64_t read_size() {
    skip_space();
    int64_t size = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
    if (error != std::errc() || size < 0) damaged();
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // NumPy on Python 2 wrote this suffix.
    return size;
  }

  std::string_view rest_;
};

// Such as "f4": a descr without its byte order.
std::string type_code(DType dtype) {
  // NumPy has no bfloat16 of its own, and saves that of ml_dtypes as two opaque bytes.
  if (dtype == DType::BF16) return "V2";
  const char kind = is_float(dtype) ? 'f' : is_signed(dtype) ? 'i' : is_unsigned(dtype) ? 'u' : 'b';
  return fmt::format("{}{}", kind, size_of(dtype));
}

DType parse_dtype(std::string_view descr) {
  const std::string_view code =
      descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    if (type_code(static_cast<DType>(i)) == code) return static_cast<DType>(i);
  }
  // The codes of ml_dtypes' numbers of 8 bits or fewer.
  if (code == "V1" || code == "f1") return DType::U8;
  if (code.starts_with('O')) {
    fail(
        "it holds Python objects; save a rectangular array of numbers, such as "
        "np.asarray(array, dtype=np.float32)");
  }
  if (code.starts_with('U') || code.starts_with('S')) {
    fail(
        "it holds strings, but the command takes numbers; tokenise or encode the text first, or "
        "run "
        "a model that takes strings from Python");
  }
  fail(
      "it holds elements of type '{}', but only booleans, integers and floats of 16 to 64 "
      "bits are supported; convert it with array.astype()",
      descr);
}

Array from_fortran_order(const Array& source) {
  const std::vector<int64_t>& shape = source.shape();
  const int64_t width = size_of(source.dtype());
  std::vector<int64_t> strides;
  int64_t stride = width;
  for (const int64_t size : shape) strides.push_back(std::exchange(stride, stride * size));

  const Array result(source.dtype(), shape);
  std::vector<int64_t> index(shape.size());
  int64_t from = 0;
  for (size_t to = 0; to < result.bytes().size(); to += width) {
    std::memcpy(&result.bytes()[to], &source.bytes()[from], width);
    for (size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < shape[axis]) break;
      from -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result;
}

}  // namespace

Array parse_npy(std::string_view file) {
  if (!file.starts_with(kMagic)) fail("it is not a NumPy array; write one with numpy.save");
  size_t position = kMagic.size();
  const auto take = [&](size_t count) {
    if (count > file.size() - position) {
      fail("it is truncated: it has {} bytes, but needs {}; save or copy it again", file.size(),
           position + count);
    }
    return file.substr(std::exchange(position, position + count), count);
  };

  const int version = static_cast<uint8_t>(take(2)[0]);
  if (version < 1 || version > 3) {
    fail("it has version {} of the .npy format, and only 1 to 3 are known", version);
  }
  uint64_t header_size = 0;
  for (int shift = 0; const uint8_t byte : take(version == 1 ? 2 : 4)) {
    header_size |= uint64_t{byte} << std::exchange(shift, shift + 8);
  }
  const Header header = HeaderParser(take(header_size)).parse();

  const DType dtype = parse_dtype(header.descr);
  const std::string_view data = take(byte_count(dtype, header.shape));
  const Array array(dtype, header.shape);
  const std::span<std::byte> bytes = array.bytes();
  std::memcpy(bytes.data(), data.data(), data.size());
  if (header.descr.starts_with(kForeignOrder)) {
    for (size_t at = 0; at < bytes.size(); at += size_of(dtype)) {
      std::ranges::reverse(bytes.subspan(at, size_of(dtype)));
    }
  }
  if (dtype == DType::Bool) {
    // NumPy takes any byte but zero for true; kernels rely on it being one.
    for (std::byte& byte : bytes) byte = std::min(byte, std::byte{1});
  }
  return header.fortran_order ? from_fortran_order(array) : array;
}

std::string npy_header(const Array& array) {
  std::vector<int64_t> shape = array.shape();
  std::string code = type_code(array.dtype());
  if (array.holds_texts()) {
    code = fmt::format("U{}", shape.back());
    shape.pop_back();
  }
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 size_of(array.dtype()) == 1 ? '|' : kNativeOrder, code,
                                 fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  // Version 1.0 and the text's size follow the magic. Spaces and a newline align the data.
  constexpr size_t kPrefixSize = kMagic.size() + 4;
  constexpr size_t kAlignment = 64;
  text.append(kAlignment - 1 - (kPrefixSize + text.size()) % kAlignment, ' ');
  text += '\n';
  const std::string version_and_size{1, 0, static_cast<char>(text.size()),
                                     static_cast<char>(text.size() >> 8)};
  return std::string(kMagic) + version_and_size + text;
}

}  // namespace tenon::cli
