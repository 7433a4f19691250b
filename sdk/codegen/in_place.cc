#include "tenon/sdk/in_place.h"

#include "tenon/ir/semantics.h"

namespace tenon::sdk {

void start_as_first_operand(ProgramBuilder& program, const Group& group) {
  const Storage source = KernelWriter(program, group, Math::Native).operand_storage(0);
  program.start_as(program.storage_of(group.root), source);
}

Template update_slice_template(const wire::BuildOptions& options,
                               std::function<void(ProgramBuilder&, const Group&)> write_updates) {
  return {
      .name = "update-slice",
      .matches =
          [is_on = runs_pass(options, kUpdateInPlace, 0)](const Graph& graph, const Node& node) {
            return is_on && node.op == Op::UpdateSlice && graph[node.operands[2]].type.bytes() != 0;
          },
      .write =
          [write = std::move(write_updates)](ProgramBuilder& program, const Group& group) {
            start_as_first_operand(program, group);
            write(program, group);
          },
      .operand_use =
          [](const Graph&, const Node&, size_t operand) {
            constexpr std::array kUses{OperandUse::Stored, OperandUse::Repeated, OperandUse::Once};
            return kUses.at(operand);
          },
  };
}

void write_update(KernelWriter& writer, Index index) {
  loop::Builder& b = writer.builder();
  const Node& node = writer.subject();
  const int64_t axis = node.integer("axis");
  const Dim& extent = node.type.shape[axis];
  const loop::Value element = writer.read_operand(2, index);
  const loop::Value start =
      writer.read_operand(1, broadcast_index(index, writer.operand_type(1).shape));
  loop::Value target =
      b.compute(Op::Add, {b.convert(Op::Cast, start, DType::I64), b.index_value(index[axis])});
  if (node.integer("wraps") != 0) target = b.compute(Op::Rem, {target, b.index_value(extent)});
  const loop::Value exists =
      b.compute(Op::And, {b.compute(Op::LessEqual, {b.index_value(0 - extent), target}),
                          b.compute(Op::Less, {target, b.index_value(extent)})});
  index[axis] = checked_position(b, target, extent);
  writer.write_result(index, element, exists);
}

}  // namespace tenon::sdk
