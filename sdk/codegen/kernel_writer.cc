#include "tenon/sdk/kernel_writer.h"

#include <algorithm>
#include <utility>

#include "tenon/ir/composite.h"
#include "tenon/ir/semantics.h"
#include "tenon/sdk/indices.h"
#include "tenon/sdk/math.h"
#include "tenon/sdk/usual_math.h"

namespace tenon::sdk {

using loop::Predicate;
using loop::Scope;

namespace {

// Of the Dim written out, in which a shared part counts each time that it appears.
struct DimExtent {
  int64_t factors = 0;
  bool has_huge_coefficient = false;

  void add(const Dim& dim) {
    for (const Dim::Term& term : dim.terms()) {
      has_huge_coefficient |= !std::in_range<int32_t>(term.coefficient);
      factors += std::ssize(term.factors);
      for (const auto& factor : term.factors) {
        add(factor->left);
        add(factor->right);
      }
    }
  }
};

// A reshape repeats its index in each axis of the result, and multiplies it by strides. So along a
// chain of reshapes and transposes, both the length and the coefficients of an index would grow
// exponentially. This gives a symbol to each axis that has grown unwieldy.
Index abbreviated(loop::Builder& builder, Index index, const Shape& shape) {
  constexpr int64_t kMostFactors = 1024;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    DimExtent extent;
    extent.add(index[axis]);
    if (extent.factors <= kMostFactors && !extent.has_huge_coefficient) continue;
    // Where a predicate is false the index may be anything, but a symbol must keep to its range.
    const int64_t last = std::max<int64_t>(shape[axis].bounds().max - 1, 0);
    index[axis] =
        builder.bind("at", builder.index_value(min(max(index[axis], 0), last)), {0, last});
  }
  return index;
}

// A named composite goes by its name, without the domain.
std::string_view label_of(const Node& node) {
  if (!node.composite) return name_of(node.op);
  const std::string_view name = node.composite->name;
  return name.substr(name.rfind('.') + 1);
}

}  // namespace

loop::BufferId KernelWriter::parameter(Scope scope, const Storage& storage) {
  const std::pair key(storage.buffer, storage.dtype);
  if (const auto found = parameters_.find(key); found != parameters_.end()) return found->second;
  buffers_.push_back(storage.buffer);
  return parameters_[key] = builder_.parameter(scope, storage.dtype, storage.size);
}

KernelWriter::Place KernelWriter::place_of(Scope scope, NodeId node, const Dim& position) {
  if (const auto found = kept_.find(node); found != kept_.end())
    return {found->second.buffer, found->second.position + position};
  const TensorType& type = graph()[node].type;
  const Storage storage =
      probing_ ? Storage{node, type.dtype, element_count(type.shape)} : program_.storage_of(node);
  return {parameter(scope, storage), position};
}

void KernelWriter::keep_root_in(loop::BufferId buffer, const Dim& start) {
  kept_.emplace(group_->root, Place{buffer, -start});
}

void KernelWriter::continue_with(const Group& group) {
  earlier_subjects_.push_back(group_->subject());
  group_ = &group;
}

loop::Value KernelWriter::read(NodeId id, const Index& index, Predicate predicate,
                               Elements& known) {
  const auto [first, last] = known.equal_range(id);
  for (auto entry = first; entry != last; ++entry) {
    const Element& element = entry->second;
    if (element.index == index && element.predicate == predicate) return element.value;
  }
  const Node& node = graph()[id];
  loop::Value value;
  if (node.type.bytes() == 0) {
    value = builder_.literal(node.type.dtype, int64_t{0});
  } else if (node.op == Op::Constant && node.tensor.size() == 1) {
    value = builder_.literal(node.type.dtype, node.tensor.at(0));
  } else if (id != group_->root && program_.is_stored(id)) {
    const auto [buffer, position] =
        place_of(Scope::Input, id, flatten_index(index, node.type.shape));
    if (prefetching_ &&
        provably_at_most(element_count(subject().type.shape), element_count(node.type.shape))) {
      builder_.prefetch(buffer, position);
    }
    value = builder_.load(buffer, position, predicate);
  } else {
    value = evaluate(id, index, predicate, known);
  }
  known.emplace(id, Element{index, predicate, value});
  return value;
}

loop::Value KernelWriter::evaluate(NodeId id, const Index& index, Predicate predicate,
                                   Elements& known) {
  computed_.insert(id);
  const Node& node = graph()[id];
  if ((math_ == Math::Polynomial || math_ == Math::Usual) && is_exp_plus_one(id)) {
    const Node& exp = graph()[node.operands[0]];
    computed_.insert(node.operands[0]);
    const loop::Value x = read(exp.operands[0], index, predicate, known);
    return builder_.compute(
        Op::Add, {exp_without_subnormals(builder_, x), builder_.literal(DType::F32, 1.0)});
  }
  if (spells_out(node.op, node.type.dtype)) {
    std::vector<loop::Value> operands;
    for (const NodeId operand : node.operands) {
      const Index at = broadcast_index(index, graph()[operand].type.shape);
      operands.push_back(read(operand, at, predicate, known));
    }
    return compute(node.op, operands);
  }
  const Index place =
      node.op == Op::Reshape ? abbreviated(builder_, index, node.type.shape) : index;
  const bool has_loops =
      class_of(node.op) == OpClass::Reduction || class_of(node.op) == OpClass::Search;
  return compute_element(builder_, graph(), node, place, predicate,
                         [&](NodeId operand, const Index& at, Predicate where) {
                           // What is computed inside a loop is out of scope after it.
                           Elements inner;
                           return read(operand, at, where, has_loops ? inner : known);
                         });
}

loop::Value KernelWriter::read_operand(size_t operand, const Index& index, Predicate predicate) {
  Elements known;
  return read(subject().operands[operand], index, predicate, known);
}

NodeId KernelWriter::stored_operand(size_t operand) const {
  NodeId id = subject().operands[operand];
  // What lies between keeps positions.
  while (!program_.is_stored(id)) id = graph()[id].operands[0];
  return id;
}

Storage KernelWriter::operand_storage(size_t operand) {
  return program_.storage_of(stored_operand(operand));
}

loop::Value KernelWriter::read_stored_operand(size_t operand, const Dim& position,
                                              Predicate predicate) {
  const Place place = place_of(Scope::Input, stored_operand(operand), position);
  return builder_.load(place.buffer, place.position, predicate);
}

loop::Value KernelWriter::compute_subject(const Index& index, Predicate predicate) {
  Elements known;
  return evaluate(group_->subject(), index, predicate, known);
}

void KernelWriter::write_result(Index index, loop::Value value, Predicate predicate) {
  predicate = builder_.both(predicate, {});
  NodeId from = group_->subject();
  computed_.insert(from);
  const auto advance_to = [&](NodeId to) {
    // Elementwise operations read an axis of size 1 at 0, whatever expression stands for that.
    index = broadcast_index(index, graph()[from].type.shape);
    Elements known{{from, {index, predicate, value}}};
    value = read(to, index, predicate, known);
  };
  for (const NodeId id : group_->rearrangements) {
    const Node& node = graph()[id];
    const NodeId operand = node.operands[node.op == Op::Concat ? group_->part : 0];
    advance_to(operand);
    if (node.op == Op::Concat) {
      const int64_t axis = node.integer("axis");
      index[axis] = index[axis] + group_->part_start;
    } else if (node.op == Op::Pad) {
      for (size_t axis = 0; axis < index.size(); ++axis) {
        index[axis] = node.dims("low")[axis] + index[axis];
      }
    } else if (node.op == Op::Transpose) {
      index = permute(index, node.ints("permutation"));
    } else {
      const Shape& shape = graph()[operand].type.shape;
      index = reshape_index(abbreviated(builder_, index, shape), shape, node.type.shape);
    }
    from = id;
    computed_.insert(id);
  }
  advance_to(group_->root);
  const Place place =
      place_of(Scope::Output, group_->root, flatten_index(index, graph()[group_->root].type.shape));
  store(place.buffer, place.position, value, predicate);
}

void KernelWriter::prefetch_instead(const std::function<void()>& write) {
  prefetching_ = true;
  write();
  prefetching_ = false;
}

void KernelWriter::store(loop::BufferId buffer, const Dim& index, loop::Value value,
                         Predicate predicate) {
  if (prefetching_) {
    builder_.prefetch(buffer, index);
  } else {
    builder_.store(buffer, index, value, predicate);
  }
}

KernelWriter KernelWriter::take() {
  KernelWriter taken(program_, *group_, math_);
  std::swap(taken.builder_, builder_);
  std::swap(taken.buffers_, buffers_);
  std::swap(taken.parameters_, parameters_);
  std::swap(taken.computed_, computed_);
  return taken;
}

loop::Value KernelWriter::compute(Op op, const std::vector<loop::Value>& operands) {
  if (math_ == Math::Usual && has_usual_form(op, operands[0].dtype))
    return usual_form(builder_, op, operands);
  return spells_out(op, operands[0].dtype) ? spell_out(builder_, op, operands)
                                           : builder_.compute(op, operands);
}

bool KernelWriter::is_exp_plus_one(NodeId id) const {
  const Node& sum = graph()[id];
  if (sum.op != Op::Add || sum.type.dtype != DType::F32) return false;
  const Node& exp = graph()[sum.operands[0]];
  const Node& one = graph()[sum.operands[1]];
  return exp.op == Op::Exp && !program_.is_stored(sum.operands[0]) && exp.type == sum.type &&
         one.op == Op::Constant && one.tensor.size() == 1 && one.tensor.at(0) == Scalar(1.0);
}

bool KernelWriter::spells_out(Op op, DType dtype) const {
  if (math_ == Math::Usual) return has_polynomial(op, dtype) || has_usual_form(op, dtype);
  if (math_ == Math::Polynomial) return has_polynomial(op, dtype);
  return math_ == Math::SpelledOut && can_spell_out(op, dtype);
}

KernelWriter::Accesses KernelWriter::probe(const Symbol& variable,
                                           const std::function<void(KernelWriter&)>& write) const {
  KernelWriter trial(program_, *group_, math_);
  trial.probing_ = true;
  write(trial);
  Accesses accesses;
  const auto note = [&](const Dim& index) {
    const std::optional<Dim> stride = stride_of(index, variable);
    if (stride != Dim(0) && stride != Dim(1)) accesses.contiguous = false;
  };
  for_each_statement(std::move(trial.builder_).finish().body,
                     [&](const loop::Statement& statement) {
                       if (const auto* load = std::get_if<loop::Load>(&statement))
                         note(load->index);
                       if (const auto* store = std::get_if<loop::Store>(&statement))
                         note(store->index);
                       if (std::holds_alternative<loop::Compute>(statement)) ++accesses.operations;
                     });
  return accesses;
}

Program::Launch& KernelWriter::launch(const std::function<loop::Kernel(loop::Kernel)>& lower) && {
  Program::Launch& step = program_.add_launch(lower(std::move(builder_).finish()), buffers_);
  std::vector<Op> listed;
  for (const NodeId id : computed_) {
    step.operations.push_back(Program::Operation::of(graph()[id]));
    const Op op = graph()[id].op;
    // A window's elements are never counted through.
    if (op != Op::Window) program_.note_reach(element_count(graph()[id].type.shape));
    if (op == Op::DimValue) {
      const Dim& value = graph()[id].dims("value")[0];
      program_.note_reach(max(value, -value));
    }
    if (op == Op::Reshape || std::ranges::find(listed, op) != listed.end()) continue;
    step.label += listed.empty() ? "" : "+";
    step.label += label_of(graph()[id]);
    listed.push_back(op);
  }
  if (step.label.empty()) step.label = label_of(subject());
  step.origin = subject().origin;
  step.flops = count_flops(graph(), subject());
  for (const NodeId id : earlier_subjects_)
    step.flops = step.flops + count_flops(graph(), graph()[id]);
  return step;
}

Dim count_flops(const Graph& graph, const Node& node) {
  Dim results = element_count(node.type.shape);
  const auto operand = [&](size_t i) -> const Shape& { return graph[node.operands[i]].type.shape; };
  switch (node.op) {
    case Op::MatMul: return 2 * results * operand(0).back();
    case Op::Conv:
      return 2 * results * element_count(std::span(operand(1)).first(operand(1).size() - 1));
    case Op::Attention:
      return 2 * element_count(leading(node.type.shape, 1)) * second_last(operand(1)) *
             (operand(1).back() + operand(2).back());
    case Op::Kernel: return node.dims("flops")[0];
    case Op::UpdateSlice: return 0;
    case Op::Composite: {
      const Graph& body = node.composite->body;
      Dim total;
      for (NodeId id = 0; id < body.size(); ++id) total = total + count_flops(body, body[id]);
      return total;
    }
    case Op::MaxPool:
    case Op::SumPool: return results * element_count(node.dims("sizes"));
    default: break;
  }
  switch (class_of(node.op)) {
    case OpClass::Source:
    case OpClass::Movement: return 0;
    case OpClass::Elementwise: return results;
    default: return element_count(operand(0));
  }
}

}  // namespace tenon::sdk
