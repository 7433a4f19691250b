// The primitives that work on one stage's loops.
#include "tenon/ir/te/stage.h"

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/ir/quote.h"

namespace tenon::te {
namespace {

constexpr int64_t kMostFactor = int64_t{1} << 30;
// This intrinsic has one meaning on every target, since a target sees only its blocks' sizes.
constexpr std::string_view kMatmulUpdate = "matmul_update";

// The index of a loop, which must have no annotation yet.
size_t position_of_plain(const StageState& stage, const Axis& loop, std::string_view verb) {
  const size_t position = stage.position_of(loop);
  if (stage.annotation_of(loop).kind != Annotation::Kind::None) {
    fail("cannot {} '{}' of '{}': it is already vectorized, unrolled, parallel or bound", verb,
         loop.name(), stage.name());
  }
  return position;
}

void annotate(StageState& stage, const Axis& loop, Annotation annotation, std::string_view verb) {
  position_of_plain(stage, loop, verb);
  if (loop.reduces() && annotation.kind != Annotation::Kind::Unrolled) {
    fail(
        "cannot {} '{}' of '{}': it reduces, so each iteration needs the result of the one before; "
        "rfactor it, and {} the new axis",
        verb, loop.name(), stage.name(), verb);
  }
  for (const auto& [other, given] : stage.annotations) {
    if (given.kind != annotation.kind) continue;
    if (given.kind == Annotation::Kind::Vectorized ||
        (given.kind == Annotation::Kind::Bound && given.axis == annotation.axis)) {
      fail("cannot {} '{}' of '{}': '{}' has that already; fuse the two loops", verb, loop.name(),
           stage.name(), other.name);
    }
  }
  stage.annotations[loop.symbol()] = annotation;
}

std::pair<Axis, Axis> split_loop(StageState& stage, const Axis& loop, int64_t factor,
                                 bool counts_parts) {
  const size_t position = position_of_plain(stage, loop, "split");
  if (factor < 1 || factor > kMostFactor) {
    fail("cannot split '{}' of '{}' by {}; give 1 to {}", loop.name(), stage.name(), factor,
         kMostFactor);
  }
  const auto [outer_extent, inner_extent] = split_extent(loop.extent(), factor, counts_parts);
  const Axis outer(loop.name() + ".outer", outer_extent, loop.reduces());
  const Axis inner(loop.name() + ".inner", inner_extent, loop.reduces());
  stage.relations.emplace_back(LoopSplit{loop, outer, inner, factor, counts_parts});
  stage.loops[position] = inner;
  stage.loops.insert(stage.loops.begin() + position, outer);
  return {outer, inner};
}

void check_movable(const StageState& stage) {
  if (stage.is_output) {
    fail("'{}' is an output, so all of it must be stored; cache_write it, and move the new stage",
         stage.name());
  }
}

// Whether `read` is matrix[row, column], where the two run over all of the matrix.
bool reads_matrix(const Expr& read, const Tensor& matrix, const Axis& row, const Axis& column) {
  const ExprNode& node = read.node();
  const auto is_at = [&](size_t axis, const Axis& wanted) {
    const ExprNode& subscript = node.operands[axis].node();
    return subscript.kind == ExprNode::Kind::Index && subscript.index == wanted.node().index;
  };
  return node.tensor == matrix && matrix.type().shape == Shape{row.extent(), column.extent()} &&
         is_at(0, row) && is_at(1, column);
}

bool is_matrix_product(const Definition& block, const std::vector<Tensor>& inputs) {
  const ExprNode& term = block.body.node();
  if (block.axes.size() != 2 || block.reduce_axes.size() != 1 || inputs.size() != 2 ||
      block.combiner != Op::Add || term.kind != ExprNode::Kind::Compute || term.op != Op::Mul) {
    return false;
  }
  const auto multiplies = [&](const Expr& left, const Expr& right) {
    return reads_matrix(left, inputs[0], block.axes[0], block.reduce_axes[0]) &&
           reads_matrix(right, inputs[1], block.reduce_axes[0], block.axes[1]);
  };
  return multiplies(term.operands[0], term.operands[1]) ||
         multiplies(term.operands[1], term.operands[0]);
}

// The extent of every loop that the stage has had.
Extents extents_of(const StageState& stage, const Shape& sizes) {
  Extents extents;
  for (size_t i = 0; i < sizes.size(); ++i) extents[stage.definition.axes[i].symbol()] = sizes[i];
  for (const Axis& axis : stage.definition.reduce_axes) extents[axis.symbol()] = axis.extent();
  for (const Relation& relation : stage.relations) {
    if (const auto* split = std::get_if<LoopSplit>(&relation)) {
      const Dim whole = extents.at(split->whole.symbol());
      // A factor above the extent only adds idle iterations, so it is clamped. A tensorized stage
      // keeps its factors, which must match the intrinsic's block.
      const int64_t factor = stage.tensorization
                                 ? split->factor
                                 : std::clamp<int64_t>(whole.bounds().max, 1, split->factor);
      std::tie(extents[split->outer.symbol()], extents[split->inner.symbol()]) =
          split_extent(whole, factor, split->counts_parts);
    } else {
      const auto& [outer, inner, whole] = std::get<LoopFusion>(relation);
      extents[whole.symbol()] = extents.at(outer.symbol()) * extents.at(inner.symbol());
    }
  }
  return extents;
}

}  // namespace

std::pair<Dim, Dim> split_extent(const Dim& whole, int64_t factor, bool counts_parts) {
  const Dim other = ceil_div(whole, factor);
  return counts_parts ? std::pair(Dim(factor), other) : std::pair(other, Dim(factor));
}

Unfolded unfold(const StageState& stage, const Shape& sizes) {
  const Extents extents = extents_of(stage, sizes);
  Unfolded result;
  Bindings& values = result.axes;
  for (const Axis& loop : stage.loops) {
    result.variables.emplace_back(loop.name(), extents.at(loop.symbol()), loop.reduces());
    values[loop.symbol()] = result.variables.back().symbol();
  }
  for (auto relation = stage.relations.rbegin(); relation != stage.relations.rend(); ++relation) {
    if (const auto* split = std::get_if<LoopSplit>(&*relation)) {
      const Symbol& whole = split->whole.symbol();
      const Dim& step = extents.at(split->inner.symbol());
      values[whole] =
          recombine(values.at(split->outer.symbol()) * step + values.at(split->inner.symbol()));
      if (extents.at(split->outer.symbol()) * step == extents.at(whole)) continue;
      (split->whole.reduces() ? result.reduce_guards : result.guards)
          .push_back(extents.at(whole) - 1 - values[whole]);
    } else {
      const auto& [outer, inner, whole] = std::get<LoopFusion>(*relation);
      const Dim step = max(extents.at(inner.symbol()), 1);
      values[outer.symbol()] = floor_div(values.at(whole.symbol()), step);
      values[inner.symbol()] = mod(values.at(whole.symbol()), step);
    }
  }
  return result;
}

StageState::StageState(Tensor computed, Definition elements)
    : tensor(std::move(computed)), definition(std::move(elements)), loops(definition.axes) {
  loops.insert(loops.end(), definition.reduce_axes.begin(), definition.reduce_axes.end());
}

size_t StageState::position_of(const Axis& loop) const {
  const auto found = std::ranges::find(loops, loop);
  if (found != loops.end()) return found - loops.begin();
  std::string names;
  for (const Axis& own : loops) names += (names.empty() ? "" : ", ") + own.name();
  fail(
      "the axis '{}' is no loop of '{}': it is another stage's, or has been split, fused or moved. "
      "The loops are [{}]",
      loop.name(), name(), names);
}

Annotation StageState::annotation_of(const Axis& loop) const {
  const auto found = annotations.find(loop.symbol());
  return found == annotations.end() ? Annotation() : found->second;
}

std::vector<Axis> Stage::axes() const { return state_->definition.axes; }
std::vector<Axis> Stage::reduce_axes() const { return state_->definition.reduce_axes; }

std::pair<Axis, Axis> Stage::split(const Axis& loop, int64_t factor) const {
  return split_loop(*state_, loop, factor, false);
}

std::pair<Axis, Axis> Stage::split_into(const Axis& loop, int64_t parts) const {
  return split_loop(*state_, loop, parts, true);
}

Axis Stage::fuse(const std::vector<Axis>& loops) const {
  if (loops.empty()) fail("there are no loops of '{}' to fuse", state_->name());
  const size_t first = state_->position_of(loops[0]);
  for (size_t i = 0; i < loops.size(); ++i) {
    if (position_of_plain(*state_, loops[i], "fuse") != first + i) {
      fail(
          "cannot fuse '{}' and '{}' of '{}': the second is not directly inside the first; "
          "reorder them",
          loops[i - 1].name(), loops[i].name(), state_->name());
    }
    if (loops[i].reduces() != loops[0].reduces()) {
      fail("cannot fuse '{}' and '{}' of '{}': one of them reduces, and the other does not",
           loops[0].name(), loops[i].name(), state_->name());
    }
  }
  Axis whole = loops[0];
  for (const Axis& inner : std::span(loops).subspan(1)) {
    const Axis outer = whole;
    whole = Axis(outer.name() + '.' + inner.name() + ".fused", outer.extent() * inner.extent(),
                 outer.reduces());
    state_->relations.emplace_back(LoopFusion{outer, inner, whole});
    state_->loops.erase(state_->loops.begin() + first);
    state_->loops[first] = whole;
  }
  return whole;
}

void Stage::reorder(const std::vector<Axis>& loops) const {
  std::vector<size_t> places;
  for (const Axis& loop : loops) {
    if (std::ranges::count(loops, loop) > 1) fail("the loop '{}' is given twice", loop.name());
    places.push_back(state_->position_of(loop));
  }
  std::ranges::sort(places);
  for (size_t i = 0; i < loops.size(); ++i) state_->loops[places[i]] = loops[i];
}

std::array<Axis, 4> Stage::tile(const Axis& x, const Axis& y, int64_t x_factor,
                                int64_t y_factor) const {
  // On a copy, so that a refusal of the second split leaves the stage as it was.
  const Stage trial(std::make_shared<StageState>(*state_));
  const auto [x_outer, x_inner] = trial.split(x, x_factor);
  const auto [y_outer, y_inner] = trial.split(y, y_factor);
  trial.reorder({x_outer, y_outer, x_inner, y_inner});
  *state_ = *trial.state_;
  return {x_outer, y_outer, x_inner, y_inner};
}

void Stage::vectorize(const Axis& loop) const {
  annotate(*state_, loop, {Annotation::Kind::Vectorized}, "vectorize");
}

void Stage::unroll(const Axis& loop) const {
  annotate(*state_, loop, {Annotation::Kind::Unrolled}, "unroll");
}

void Stage::parallel(const Axis& loop) const {
  annotate(*state_, loop, {Annotation::Kind::Parallel}, "parallelize");
}

void Stage::bind(const Axis& loop, ThreadAxis axis) const {
  annotate(*state_, loop, {Annotation::Kind::Bound, axis}, "bind");
}

void Stage::tensorize(const Axis& loop, const Intrinsic& intrinsic) const {
  state_->position_of(loop);
  const std::string& function = intrinsic.function;
  if (state_->tensorization) fail("'{}' is tensorized already", state_->name());
  if (quote_if_needed(function) != function) {
    fail("the function's name {} is no C identifier", quote(function));
  }
  const std::optional<Definition>& block = intrinsic.result.node().definition;
  if (!block) fail("the result of the intrinsic '{}' must be a compute", function);
  const std::vector<Tensor> read = tensors_read_by(block->body);
  if (!std::ranges::is_permutation(read, intrinsic.inputs) ||
      std::ranges::any_of(read, [](const Tensor& x) { return x.node().definition.has_value(); })) {
    fail("the inputs of the intrinsic '{}' must be the placeholders that its result reads",
         function);
  }
  if (function == kMatmulUpdate && !is_matrix_product(*block, intrinsic.inputs)) {
    fail(
        "the intrinsic '{}' computes sum(x[i, k] * y[k, j], k) from the inputs [x, y]; declare "
        "that",
        function);
  }
  state_->tensorization = {loop, intrinsic};
}

void Stage::compute_at(const Stage& parent, const Axis& loop) const {
  check_movable(*state_);
  parent.state_->position_of(loop);
  state_->attachment = {parent.state_->tensor, loop};
  state_->is_inlined = false;
}

void Stage::compute_inline() const {
  check_movable(*state_);
  if (!state_->definition.reduce_axes.empty()) {
    fail("cannot inline '{}', which is a reduction; compute_at it instead", state_->name());
  }
  state_->attachment.reset();
  state_->is_inlined = true;
}

}  // namespace tenon::te
