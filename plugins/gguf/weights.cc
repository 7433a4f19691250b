#include "weights.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>

#include "tenon/ir/quote.h"
#include "tenon/sdk/frontend/block_formats.h"

namespace tenon::gguf {
namespace {

using frontend::BlockFormat;

std::optional<DType> float_type(uint32_t type) {
  switch (type) {
    case 0: return DType::F32;
    case 1: return DType::F16;
    case 30: return DType::BF16;
    default: return std::nullopt;
  }
}

const BlockFormat* block_format(uint32_t type) {
  const auto all = frontend::block_formats();
  const auto found = std::ranges::find(all, type, &BlockFormat::gguf_type);
  return found == all.end() ? nullptr : &*found;
}

int64_t row_bytes(const TensorRecord& record) {
  if (const auto dtype = float_type(record.type)) return record.shape.back() * size_of(*dtype);
  const BlockFormat& format = *block_format(record.type);
  return record.shape.back() / format.values() * format.bytes;
}

int64_t row_count(const TensorRecord& record) {
  return element_count(to_dims(record.shape)).constant() / record.shape.back();
}

void check_record(const std::string& name, const TensorRecord& record) {
  if (!is_supported(record.type)) {
    fail(
        "the tensor {} has the type {}, which is not supported; use a file of another type, such "
        "as Q4_K_M, Q4_0 or Q8_0",
        quote(name), type_name(record.type));
  }
  const BlockFormat* format = block_format(record.type);
  if (format != nullptr && record.shape.back() % format->values() != 0)
    refuse_damaged(*record.file, fmt::format("the rows of {} do not fill its blocks", quote(name)));
  if (std::cmp_greater(row_count(record) * row_bytes(record), record.file->size() - record.offset))
    refuse_damaged(*record.file, fmt::format("it ends within the tensor {}", quote(name)));
}

// Tensors that shared their bytes would let a small file fill all memory.
void refuse_overlaps(const Header& header) {
  std::multimap<std::pair<const RegularFile*, uint64_t>, uint64_t> ends;
  for (const auto& [name, record] : header.tensors)
    ends.emplace(std::pair(record.file.get(), record.offset),
                 record.offset + (row_count(record) * row_bytes(record)));
  std::pair<const RegularFile*, uint64_t> last;
  for (const auto& [start, end] : ends) {
    if (start.first == last.first && start.second < last.second)
      refuse_damaged(*start.first, "two tensors overlap");
    last = {start.first, end};
  }
}

}  // namespace

bool is_supported(uint32_t type) { return float_type(type) || block_format(type) != nullptr; }

std::string type_name(uint32_t type) {
  static const std::map<uint32_t, std::string> kOthers{
      {16, "IQ2_XXS"}, {17, "IQ2_XS"}, {18, "IQ3_XXS"},  {19, "IQ1_S"},    {21, "IQ3_S"},
      {22, "IQ2_S"},   {24, "I8"},     {25, "I16"},      {26, "I32"},      {27, "I64"},
      {28, "F64"},     {29, "IQ1_M"},  {31, "Q4_0_4_4"}, {32, "Q4_0_4_8"}, {33, "Q4_0_8_8"},
      {34, "TQ1_0"},   {40, "NVFP4"},  {43, "F8_E4M3"}};
  if (!is_supported(type)) return kOthers.contains(type) ? kOthers.at(type) : std::to_string(type);
  const std::optional<DType> dtype = float_type(type);
  std::string name(dtype ? info(*dtype).name : block_format(type)->name);
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::toupper(c); });
  return name;
}

Weights::Weights(const Model& model, Graph& graph) : model_(model), graph_(graph) {
  for (const auto& [name, record] : model.header().tensors) check_record(name, record);
  refuse_overlaps(model.header());
}

std::vector<double> Weights::numbers(const std::string& name, int64_t size) {
  const TensorRecord& record = take(name, {size});
  const std::optional<DType> dtype = float_type(record.type);
  if (!dtype)
    fail("the vector '{}' is quantised; convert the model again, which leaves it in floats", name);
  const Tensor tensor = Tensor::make(*dtype, {size}, [&](void* memory) {
    record.file->read(record.offset, memory, row_bytes(record));
  });
  std::vector<double> all(size);
  for (int64_t i = 0; i < size; ++i) all[i] = std::get<double>(tensor.at(i));
  return all;
}

frontend::PackedWeights Weights::matrix(const std::string& name, int64_t rows, int64_t depth) {
  const TensorRecord& record = take(name, {rows, depth});
  if (depth % sdk::kBlockValues != 0) {
    fail(
        "the rows of '{}' have {} weights; only multiples of {} are supported, so export this "
        "model to ONNX",
        name, depth, sdk::kBlockValues);
  }
  // A panel at a time, so that the weights are in memory only once.
  const int64_t bytes = row_bytes(record);
  std::vector<uint8_t> panel;
  const auto read_row = [&](int64_t row) {
    if (row % sdk::kPanelRows == 0) {
      panel.resize(std::min(rows - row, sdk::kPanelRows) * bytes);
      record.file->read(record.offset + (row * bytes), panel.data(), panel.size());
    }
    return panel.data() + (row % sdk::kPanelRows * bytes);
  };
  const std::optional<DType> dtype = float_type(record.type);
  return {graph_, dtype ? frontend::pack_floats(*dtype, rows, depth, read_row)
                        : frontend::pack_blocks(*block_format(record.type), rows, depth, read_row)};
}

void Weights::refuse_unused() const {
  for (const auto& [name, record] : model_.header().tensors) {
    if (taken_.contains(name)) continue;
    fail(
        "the tensor {} has no place in a {} model as Tenon knows it, so this variant is not "
        "supported; export the model to ONNX",
        quote(name), model_.text("general.architecture"));
  }
}

const TensorRecord& Weights::find(const std::string& name) const {
  if (!has(name))
    fail("{} lacks the tensor '{}'; convert the model again", model_.paths()[0], name);
  return model_.header().tensors.at(name);
}

const TensorRecord& Weights::take(const std::string& name, const Ints& shape) {
  const TensorRecord& record = find(name);
  if (record.shape != shape) {
    refuse_damaged(*record.file,
                   fmt::format("the tensor '{}' is [{}], but its keys make that [{}]", name,
                               fmt::join(record.shape, ", "), fmt::join(shape, ", ")));
  }
  taken_.insert(name);
  return record;
}

}  // namespace tenon::gguf
