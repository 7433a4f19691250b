#include "tenon/sdk/gpu/tile_copy.h"

#include <algorithm>
#include <cmath>

#include "tenon/sdk/gpu/async_copies.h"

namespace tenon::sdk::gpu {
namespace {

template <typename Kind>
std::optional<Kind> defined_by(const loop::Builder& b, loop::Value value) {
  const auto* kind = std::get_if<Kind>(b.definition_of(value));
  return kind != nullptr ? std::optional(*kind) : std::nullopt;
}

bool has_no_bits(const loop::Builder& b, loop::Value value) {
  const std::optional<Scalar> known = b.literal_of(value);
  return known && std::visit([](auto x) { return x == 0 && !std::signbit(x); }, *known);
}

// The element as a `dtype` where `inside` holds, and else zero. If it was only loaded, widened and
// padded with zeros, the result is one load: the thread then need not wait for it here.
loop::Value zero_outside(loop::Builder& b, loop::Value element, loop::Value inside, DType dtype) {
  loop::Predicate where = inside;
  loop::Value source = element;
  while (const auto step = defined_by<loop::Compute>(b, source)) {
    if (step->op == Op::Select && has_no_bits(b, step->operands[2])) {
      where = b.both(where, step->operands[0]);
      source = step->operands[1];
    } else if (step->op == Op::Cast && step->operands[0].dtype == dtype) {
      source = step->operands[0];
    } else {
      break;
    }
  }
  if (const auto load = defined_by<loop::Load>(b, source); load && source.dtype == dtype) {
    return b.load(load->buffer, load->index,
                  where == load->predicate ? where : b.both(where, load->predicate));
  }
  return b.convert(Op::Cast,
                   b.compute(Op::Select, {inside, element, b.literal(element.dtype, 0.0)}), dtype);
}

// The first's load, if they are all one aligned vector in memory.
std::optional<loop::Load> as_one_load(const loop::Builder& b,
                                      const std::vector<loop::Value>& elements) {
  auto first = defined_by<loop::Load>(b, elements[0]);
  if (!first || mod(first->index, std::ssize(elements)) != 0) return std::nullopt;
  for (int64_t i = 1; i < std::ssize(elements); ++i) {
    const auto load = defined_by<loop::Load>(b, elements[i]);
    if (!load || load->buffer != first->buffer || load->predicate != first->predicate ||
        load->index != first->index + i) {
      return std::nullopt;
    }
  }
  return first;
}

int64_t piece_words(const Matrix& matrix, const SharedTile& tile) {
  const Dim& extent = tile.along_depth ? matrix.depth : matrix.lines;
  const int64_t packing = tile.along_depth ? tile.word_depths : tile.word_lines;
  return mod(extent, 4 * packing) == 0 ? vector_width(tile.row_words()) : 1;
}

}  // namespace

TileCopy::TileCopy(Workgroups& groups, Matrix matrix, const SharedTile& tile)
    : groups_(groups),
      matrix_(std::move(matrix)),
      tile_(tile),
      width_(piece_words(matrix_, tile)),
      pieces_(parts(tile.rows() * tile.row_words(), width_ * groups.threads)) {}

TileCopy::Piece TileCopy::piece(int64_t number) const {
  const Dim first = (number * groups_.threads + groups_.thread) * width_;
  return {floor_div(first, tile_.row_words()), mod(first, tile_.row_words()),
          groups_.b.less(first, tile_.rows() * tile_.row_words())};
}

std::vector<loop::Value> TileCopy::elements_of(const Piece& piece, const Origin& origin) const {
  loop::Builder& b = groups_.b;
  const Index first = tile_.element_at(piece.row, piece.word);
  const int64_t lines = tile_.word_lines * (tile_.along_depth ? 1 : width_);
  const int64_t depths = tile_.word_depths * (tile_.along_depth ? width_ : 1);
  // Elements that cannot straddle an edge share a condition.
  const auto before = [&](const Dim& start, int64_t i, int64_t count, const Dim& extent) {
    return b.less(mod(extent, count) == 0 ? start : start + i, extent);
  };
  const Dim line = origin.line + first[0];
  const Dim k = origin.k + first[1];
  std::vector<loop::Value> elements;
  for (int64_t i = 0; i < lines; ++i) {
    for (int64_t j = 0; j < depths; ++j) {
      const loop::Value inside = b.compute(
          Op::And, {b.compute(Op::And, {piece.exists, before(line, i, lines, matrix_.lines)}),
                    b.compute(Op::And, {origin.wanted.value_or(b.less(0, 1)),
                                        before(k, j, depths, matrix_.depth)})});
      const loop::Value element = matrix_.read(groups_.writer, line + i, k + j, b.both(inside, {}));
      elements.push_back(zero_outside(b, element, inside, tile_.dtype));
    }
  }
  return elements;
}

TileCopy::Words TileCopy::words_of(const std::vector<loop::Value>& elements) const {
  if (tile_.word_lines * tile_.word_depths == 1) return elements;
  loop::Builder& b = groups_.b;
  const auto bits = [&](size_t i) {
    return b.convert(Op::Cast, b.convert(Op::Bitcast, elements[i], DType::U16), DType::U32);
  };
  Words words;
  for (size_t i = 0; i < elements.size(); i += 2) {
    const loop::Value high =
        b.compute(Op::ShiftLeft, {bits(i + 1), b.literal(DType::U32, int64_t{16})});
    words.push_back(b.convert(Op::Bitcast, b.compute(Op::Or, {bits(i), high}), DType::F32));
  }
  return words;
}

TileCopy::Words TileCopy::fetch(const Origin& origin) const {
  Words words;
  for (int64_t number = 0; number < pieces_; ++number) {
    std::ranges::copy(words_of(elements_of(piece(number), origin)), std::back_inserter(words));
  }
  return words;
}

TileCopy::Words TileCopy::start(const Origin& origin, const Dim& shift) const {
  loop::Builder& b = groups_.b;
  const int64_t word_bytes = size_of(tile_.dtype) * tile_.word_lines * tile_.word_depths;
  if (!groups_.limits.copies_asynchronously || word_bytes != 4) return fetch(origin);
  // A piece that is known to lie outside has no load.
  std::vector<std::optional<loop::Load>> loads;
  for (int64_t number = 0; number < pieces_; ++number) {
    const std::vector<loop::Value> elements = elements_of(piece(number), origin);
    loads.push_back(as_one_load(b, elements));
    const auto is_zero = [&](loop::Value element) { return has_no_bits(b, element); };
    if (!loads.back() && !std::ranges::all_of(elements, is_zero)) return fetch(origin);
  }
  for (int64_t number = 0; number < pieces_; ++number) {
    const Piece part = piece(number);
    const Dim position = shift + tile_.position_in_row(b, part.row, part.word);
    b.branch(part.exists, [&] {
      if (const std::optional<loop::Load>& load = loads[number]) {
        b.intrinsic(width_ == 1 ? kCopy4Bytes : kCopy16Bytes, {},
                    {load->predicate.value_or(b.less(0, 1))}, 1,
                    {{tile_.buffer, position}, {load->buffer, load->index}});
        return;
      }
      const loop::Value zero = b.literal(groups_.writer.subject().type.dtype, 0.0);
      for (int64_t word = 0; word < width_; ++word) b.store(tile_.buffer, position + word, zero);
    });
  }
  return {};
}

void TileCopy::finish(const Words& words, const Dim& shift) const {
  for (int64_t number = 0; number < std::ssize(words) / width_; ++number) {
    const Piece part = piece(number);
    const Dim position = shift + tile_.position_in_row(groups_.b, part.row, part.word);
    for (int64_t word = 0; word < width_; ++word) {
      groups_.b.store(tile_.buffer, position + word, words[(number * width_) + word], part.exists);
    }
  }
}

void end_copy_group(Workgroups& groups) {
  if (groups.limits.copies_asynchronously) groups.b.intrinsic(kGroupCopies, {}, {});
}

void await_copies(Workgroups& groups, int64_t newest) {
  if (!groups.limits.copies_asynchronously) return;
  groups.b.intrinsic(kAwaitCopies, {}, {groups.b.literal(DType::I32, newest)});
}

}  // namespace tenon::sdk::gpu
