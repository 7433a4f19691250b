#include "tenon/sdk/custom_kernel.h"

#include "tenon/abi/error.h"

namespace tenon::sdk {
namespace {

class FormCopier {
 public:
  FormCopier(KernelWriter& writer, const loop::Kernel& form, const CpuFeatures& features)
      : writer_(writer),
        b_(writer.builder()),
        form_(form),
        features_(features),
        values_(form.value_count),
        buffers_(form.buffers.size()) {
    const Shape& dims = writer.subject().dims("dims");
    for (size_t i = 0; i < dims.size(); ++i) symbols_[form.dims[i]] = dims[i];
  }

  void run(NodeId node, const Dim& group = 0, const Dim& thread = 0) {
    group_ = group;
    thread_ = thread;
    const size_t result = writer_.subject().operands.size();
    buffers_[result] = writer_.output(writer_.program().storage_of(node));
    copy(form_.body);
  }

 private:
  // An operand becomes a parameter only if it is read, since an empty one may have no memory.
  loop::BufferId buffer(loop::BufferId id) {
    if (form_.buffers[id].scope != loop::Scope::Input) return buffers_[id];
    return writer_.input(writer_.operand_storage(id));
  }

  loop::Value value(loop::Value given) const { return values_[given.id]; }
  loop::Predicate value(loop::Predicate given) const {
    return given ? loop::Predicate(value(*given)) : std::nullopt;
  }
  Dim dim(const Dim& given) const {
    return given.substitute([&](const Symbol& symbol) { return symbols_.at(symbol); });
  }

  void copy(const loop::Block& block) {
    for (const loop::Statement& statement : block) {
      std::visit([&](const auto& kind) { copy(kind); }, statement);
    }
  }

  void copy(const loop::Literal& s) { values_[s.result.id] = b_.literal(s.result.dtype, s.value); }
  void copy(const loop::IndexValue& s) {
    values_[s.result.id] = b_.index_value(dim(s.index), s.result.dtype);
  }

  void copy(const loop::Compute& s) {
    std::vector<loop::Value> operands = s.operands;
    for (loop::Value& operand : operands) operand = value(operand);
    values_[s.result.id] = s.op == Op::Cast || s.op == Op::Bitcast
                               ? b_.convert(s.op, operands[0], s.result.dtype)
                               : writer_.compute(s.op, operands);
  }

  void copy(const loop::Load& s) {
    values_[s.result.id] = form_.buffers[s.buffer].size == 0
                               ? b_.literal(s.result.dtype, int64_t{0})
                               : b_.load(buffer(s.buffer), dim(s.index), value(s.predicate));
  }
  void copy(const loop::Store& s) {
    b_.store(buffer(s.buffer), dim(s.index), value(s.value), value(s.predicate));
  }
  void copy(const loop::Bind& s) {
    symbols_[s.symbol] = b_.bind(s.symbol.name, value(s.value), s.symbol.range);
  }
  void copy(const loop::Require& s) { b_.require(value(s.condition)); }
  void copy(const loop::Barrier& /*barrier*/) { b_.barrier(); }

  void copy(const loop::Allocate& s) {
    const loop::Buffer& given = form_.buffers[s.buffer];
    const bool on_stack = given.scope == loop::Scope::Scratch && !features_.has_workers;
    buffers_[s.buffer] = b_.allocate(on_stack ? loop::Scope::Register : given.scope, given.dtype,
                                     given.size.constant());
  }

  void copy(const loop::Coordinate& s) {
    if (s.level > loop::Level::GroupX) fail("a kernel's workgroups must lie along one axis");
    symbols_[s.symbol] = s.level == loop::Level::Thread ? thread_ : group_;
  }

  void copy(const loop::If& s) {
    b_.branch(value(s.condition), [&] { copy(s.then); }, [&] { copy(s.otherwise); });
  }

  void copy(const loop::For& s) {
    const Dim extent = dim(s.extent);
    const auto body = [&](const Dim& variable) {
      symbols_[s.variable] = variable;
      copy(s.body);
    };
    const bool is_vector = s.kind == loop::LoopKind::Vector;
    if (is_vector && !features_.lanes) {
      b_.vector(s.variable.range.max + 1, extent, body);
    } else if (is_vector && *features_.lanes > 1) {
      b_.vectorized(*features_.lanes, max(extent, 0),
                    [&](const Dim& position, const Dim&) { body(position); });
    } else {
      const bool is_serial =
          is_vector || (s.kind == loop::LoopKind::Parallel && !features_.has_workers);
      b_.loop(is_serial ? loop::LoopKind::Serial : s.kind, s.variable.name, extent, body);
    }
  }

  void copy(loop::Call call) {
    if (!features_.write_call) fail("{}", objection_to_calls(writer_.subject()).value_or(""));
    for (loop::Call::Argument& argument : call.arguments) {
      argument.buffer = buffer(argument.buffer);
      argument.index = dim(argument.index);
      for (Dim& stride : argument.strides) stride = dim(stride);
    }
    features_.write_call(b_, call);
  }

  static void copy(const auto& /*other*/) {
    fail("a kernel node may hold no prefetch, shuffle, intrinsic, or vector load or store");
  }

  KernelWriter& writer_;
  loop::Builder& b_;
  const loop::Kernel& form_;
  const CpuFeatures& features_;
  std::vector<loop::Value> values_;
  std::vector<loop::BufferId> buffers_;
  std::map<Symbol, Dim> symbols_;
  Dim group_;
  Dim thread_;
};

}  // namespace

void write_cpu_form(KernelWriter& writer, NodeId node, const CpuFeatures& features) {
  FormCopier(writer, writer.subject().kernel->cpu, features).run(node);
}

void write_gpu_form(KernelWriter& writer, NodeId node, const Dim& group, const Dim& thread) {
  const std::optional<loop::Kernel>& form = writer.subject().kernel->gpu;
  if (!form) fail("{}", objection_to_calls(writer.subject()).value_or(""));
  FormCopier(writer, *form, {}).run(node, group, thread);
}

std::optional<std::string> objection_to_calls(const Node& node) {
  const std::vector<loop::Call> calls = calls_of(node);
  if (calls.empty()) return std::nullopt;
  return fmt::format(
      "the kernel is tensorized with '{}', and the target has no such intrinsic and links no "
      "functions",
      calls.front().function);
}

int64_t private_bytes(const loop::Kernel& kernel) {
  int64_t total = 0;
  for (const loop::Buffer& buffer : kernel.buffers) {
    if (buffer.scope != loop::Scope::Register && buffer.scope != loop::Scope::Scratch) continue;
    total += buffer.size.constant() * size_of(buffer.dtype);
  }
  return total;
}

}  // namespace tenon::sdk
