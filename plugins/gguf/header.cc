#include "header.h"

#include <bit>

#include "tenon/ir/quote.h"
#include "tenon/support/foreign_files.h"

namespace tenon::gguf {
namespace {

// The largest vocabularies take a tenth of these.
constexpr uint64_t kMostHeaderBytes = uint64_t{128} << 20;
constexpr uint64_t kMostValues = uint64_t{1} << 23;
constexpr uint64_t kMostEntries = uint64_t{1} << 16;
constexpr uint64_t kMostElements = uint64_t{1} << 40;

enum class ValueType : uint8_t {
  U8,
  I8,
  U16,
  I16,
  U32,
  I32,
  F32,
  Bool,
  String,
  Array,
  U64,
  I64,
  F64
};

class HeaderReader {
 public:
  explicit HeaderReader(const std::shared_ptr<const RegularFile>& file) : file_(file) {}

  Header read() {
    check_kind();
    const uint64_t tensors = count("tensors", kMostEntries);
    const uint64_t keys = count("keys", kMostEntries);
    Header header;
    for (uint64_t i = 0; i < keys; ++i) {
      std::string name = text();
      if (!header.keys.try_emplace(name, value(number<uint32_t>())).second)
        damaged(fmt::format("it has the key {} twice", quote(name)));
    }
    for (uint64_t i = 0; i < tensors; ++i) {
      std::string name = text();
      if (!header.tensors.try_emplace(name, tensor(name)).second)
        damaged(fmt::format("it has the tensor {} twice", quote(name)));
    }
    const uint64_t start = data_start(header);
    for (auto& [name, record] : header.tensors) {
      if (start > file_->size() || record.offset > file_->size() - start)
        damaged(fmt::format("it ends before the tensor {}", quote(name)));
      record.offset += start;
    }
    return header;
  }

 private:
  void check_kind() {
    constexpr uint64_t kBytesToTellTheKind = 512;
    std::string start(std::min(file_->size(), kBytesToTellTheKind), '\0');
    file_->read(0, start.data(), start.size());
    refuse_lfs_pointer(file_->path(), start);
    if (start.empty()) damaged("it is empty");
    if (!start.starts_with("GGUF")) {
      fail(
          "{} is not a GGUF file, which starts with \"GGUF\"; download it again, or convert the "
          "model with llama.cpp's convert_hf_to_gguf.py",
          file_->path());
    }
    take(4);
    const auto version = number<uint32_t>();
    if (version != 0 && (version & 0xffff) == 0)
      fail("{} is big-endian; convert it with gguf-convert-endian", file_->path());
    if (version != 2 && version != 3) {
      fail("{} has GGUF version {}, but Tenon reads 2 and 3; convert the model again",
           file_->path(), version);
    }
  }

  uint64_t data_start(const Header& header) const {
    const auto given = header.keys.find("general.alignment");
    const Json alignment = given == header.keys.end() ? Json(32U) : given->second;
    if (!alignment.is_number_integer() || alignment > kMostHeaderBytes ||
        !std::has_single_bit(alignment.get<uint64_t>())) {
      damaged("its alignment is no power of two");
    }
    return position_ + (-position_ % alignment.get<uint64_t>());
  }

  TensorRecord tensor(const std::string& name) {
    constexpr uint32_t kMostAxes = 4;
    const auto rank = number<uint32_t>();
    if (rank < 1 || rank > kMostAxes)
      damaged(fmt::format("the tensor {} has {} axes", quote(name), rank));
    TensorRecord record{.file = file_};
    uint64_t elements = 1;
    for (uint32_t axis = 0; axis < rank; ++axis) {
      const auto size = number<uint64_t>();
      if (size == 0 || size > kMostElements / elements)
        damaged(fmt::format("the tensor {} has an axis of size {}", quote(name), size));
      elements *= size;
      record.shape.insert(record.shape.begin(), static_cast<int64_t>(size));
    }
    record.type = number<uint32_t>();
    record.offset = number<uint64_t>();
    return record;
  }

  Json value(uint32_t type) {
    if (type != static_cast<uint32_t>(ValueType::Array)) return scalar(type);
    const auto items_type = number<uint32_t>();
    const uint64_t size = count("values in a list", kMostValues - values_);
    values_ += size;
    Json items = Json::array();
    for (uint64_t i = 0; i < size; ++i) items.push_back(scalar(items_type));
    return items;
  }

  Json scalar(uint32_t type) {
    switch (static_cast<ValueType>(std::min<uint32_t>(type, UINT8_MAX))) {
      case ValueType::U8: return number<uint8_t>();
      case ValueType::I8: return number<int8_t>();
      case ValueType::U16: return number<uint16_t>();
      case ValueType::I16: return number<int16_t>();
      case ValueType::U32: return number<uint32_t>();
      case ValueType::I32: return number<int32_t>();
      case ValueType::U64: return number<uint64_t>();
      case ValueType::I64: return number<int64_t>();
      case ValueType::F32: return number<float>();
      case ValueType::F64: return number<double>();
      case ValueType::Bool: return number<uint8_t>() != 0;
      case ValueType::String: return text();
      default: damaged(fmt::format("a value has the unknown type {}", type));
    }
  }

  uint64_t count(std::string_view what, uint64_t most) {
    const auto given = number<uint64_t>();
    if (given > most)
      damaged(fmt::format("it claims {} {}, and the limit is {}", given, what, most));
    return given;
  }

  std::string text() { return std::string(take(number<uint64_t>())); }

  template <typename Number>
  Number number() {
    Number result{};
    take(sizeof result).copy(reinterpret_cast<char*>(&result), sizeof result);
    return result;
  }

  // Good until the next call.
  std::string_view take(uint64_t bytes) {
    constexpr uint64_t kWindowBytes = uint64_t{1} << 16;
    if (bytes > file_->size() - position_) damaged("it ends within its header");
    if (bytes > kMostHeaderBytes - position_)
      damaged(fmt::format("its header is over the limit of {} MiB", kMostHeaderBytes >> 20));
    if (position_ + bytes > window_start_ + window_.size()) {
      window_start_ = position_;
      window_.resize(std::min(std::max(bytes, kWindowBytes), file_->size() - position_));
      file_->read(position_, window_.data(), window_.size());
    }
    return std::string_view(window_).substr(
        std::exchange(position_, position_ + bytes) - window_start_, bytes);
  }

  [[noreturn]] void damaged(std::string_view how) const { refuse_damaged(*file_, how); }

  const std::shared_ptr<const RegularFile>& file_;
  uint64_t position_ = 0;
  uint64_t values_ = 0;
  std::string window_;
  uint64_t window_start_ = 0;
};

}  // namespace

Header read_header(const std::shared_ptr<const RegularFile>& file) {
  return HeaderReader(file).read();
}

void refuse_damaged(const RegularFile& file, std::string_view how) {
  fail("{} is damaged or incomplete ({}); download it again", file.path(), how);
}

}  // namespace tenon::gguf
