// Dispatch costs more than arithmetic. So each instruction works on many lanes or on one, as its
// operands demand, and one without effects moves out to the block that defines its operands.
#include "codegen/assembler.h"

#include <algorithm>
#include <bit>
#include <map>

namespace tenon::vm {
namespace {

Opcode opcode_of(Op op) {
#define TENON_SAME(name) {Op::name, Opcode::name}
  static const std::map<Op, Opcode> kOpcodes{
      TENON_SAME(Neg),   TENON_SAME(Abs),       TENON_SAME(Sqrt),       TENON_SAME(Floor),
      TENON_SAME(Ceil),  TENON_SAME(Round),     TENON_SAME(Exp),        TENON_SAME(Log),
      TENON_SAME(Tanh),  TENON_SAME(Erf),       TENON_SAME(Sin),        TENON_SAME(Cos),
      TENON_SAME(Not),   TENON_SAME(Add),       TENON_SAME(Sub),        TENON_SAME(Mul),
      TENON_SAME(Div),   TENON_SAME(Rem),       TENON_SAME(Pow),        TENON_SAME(Min),
      TENON_SAME(Max),   TENON_SAME(And),       TENON_SAME(Or),         TENON_SAME(Xor),
      TENON_SAME(Equal), TENON_SAME(ShiftLeft), TENON_SAME(ShiftRight), TENON_SAME(Less),
      TENON_SAME(Cast),  TENON_SAME(LessEqual), TENON_SAME(MulAdd),     TENON_SAME(Select)};
#undef TENON_SAME
  return kOpcodes.at(op);
}

bool is_word(DType dtype) { return dtype == DType::I32 || dtype == DType::U32; }

class Assembler {
 public:
  explicit Assembler(const loop::Kernel& kernel)
      : kernel_(kernel), values_(kernel.value_count), arrays_(kernel.buffers.size()), open_(1) {}

  Bytecode run(const std::vector<Symbol>& dims) && {
    for (loop::BufferId id = 0; id < arrays_.size(); ++id) {
      if (kernel_.buffers[id].is_parameter()) arrays_[id].number = result_.buffers++;
    }
    for (const Symbol& dim : dims) {
      const Register held = symbols_[dim] = allocate(DType::I32, Form::Uniform, 0);
      emit(0, {.opcode = Opcode::Scalar, .result = held.offset, .a = narrow(result_.scalars++)});
    }
    write(kernel_.body);
    result_.code = std::move(open_[0]);
    // Until now, a jump gave its distance.
    for (uint32_t at = 0; at < result_.code.size(); ++at) {
      if (result_.code[at].opcode >= Opcode::Jump) result_.code[at].c += at;
    }
    return std::move(result_);
  }

 private:
  // A Ramp is a 32-bit integer that steps by 1 from lane to lane. Only its first is held.
  enum class Form : uint8_t { Uniform, Ramp, Wide };
  struct Register {
    uint32_t offset = 0;
    DType dtype = DType::I32;
    Form form = Form::Uniform;
    // Of the block that sets it.
    size_t depth = 0;
  };
  struct Array {
    uint32_t number = 0;
    // Each element is a vector: the array was allocated inside a vector loop.
    bool is_per_lane = false;
  };
  using Code = std::vector<Instruction>;

  static uint32_t narrow(uint64_t number) { return static_cast<uint32_t>(number); }
  size_t here() const { return open_.size() - 1; }
  void emit(size_t depth, const Instruction& instruction) { open_[depth].push_back(instruction); }

  uint32_t reserve(uint64_t bytes, uint64_t alignment) {
    const uint64_t offset = (result_.frame_bytes + alignment - 1) / alignment * alignment;
    result_.frame_bytes = offset + bytes;
    if (result_.frame_bytes > kLargestFrame)
      fail("a kernel needs more than the vm's {} MiB of registers", kLargestFrame >> 20);
    return narrow(offset);
  }

  Register allocate(DType dtype, Form form, size_t depth) {
    const uint64_t size = size_of(dtype);
    return {form == Form::Wide ? reserve(kLanes * size, kLanes) : reserve(size, size), dtype, form,
            depth};
  }

  Register literal(DType dtype, Scalar value) {
    auto bits = std::visit([](auto held) { return std::bit_cast<uint64_t>(held); }, value);
    if (dtype == DType::F32)
      bits = std::bit_cast<uint32_t>(static_cast<float>(std::get<double>(value)));
    const auto [known, is_new] = literals_.try_emplace({dtype, bits});
    if (!is_new) return known->second;
    known->second = allocate(dtype, Form::Uniform, 0);
    emit(0, {Opcode::Literal, dtype, dtype, 0, known->second.offset, narrow(bits),
             narrow(bits >> 32)});
    return known->second;
  }

  Register widened(Register x) {
    if (x.form == Form::Wide) return x;
    const auto [known, is_new] = widened_.try_emplace({x.offset, x.form});
    if (is_new) {
      known->second = allocate(x.dtype, Form::Wide, std::max(x.depth, vector_depth_));
      const bool ramps = x.form == Form::Ramp;
      const DType dtype = ramps ? DType::I32 : x.dtype;
      emit(known->second.depth, {ramps ? Opcode::Ramp : Opcode::Broadcast, dtype, dtype, 1,
                                 known->second.offset, x.offset});
    }
    return {known->second.offset, x.dtype, Form::Wide, known->second.depth};
  }

  Register compute(Op op, DType dtype, std::vector<Register> operands) {
    const DType from = operands.back().dtype;
    if (op == Op::Bitcast || (op == Op::Cast && is_word(from) && is_word(dtype)))
      return {operands[0].offset, dtype, operands[0].form, operands[0].depth};
    Form form = std::ranges::max(operands, {}, &Register::form).form;
    const bool still_ramps = op == Op::Add && operands[0].form != operands[1].form;
    if (form == Form::Ramp && !still_ramps) form = Form::Wide;
    if (form == Form::Wide) {
      for (Register& operand : operands) operand = widened(operand);
    }
    const Register result =
        allocate(dtype, form, std::ranges::max(operands, {}, &Register::depth).depth);
    operands.resize(3);
    emit(result.depth, {opcode_of(op), op == Op::Cast ? dtype : from, from, form == Form::Wide,
                        result.offset, operands[0].offset, operands[1].offset, operands[2].offset});
    return result;
  }

  Register index(const Dim& dim) {
    const Register offset = literal(DType::I32, dim.offset());
    if (dim.is_constant()) return offset;
    const Register base = symbols_.at(*(dim - dim.offset()).as_symbol());
    return dim.offset() == 0 ? base : compute(Op::Add, DType::I32, {base, offset});
  }

  // A Load or a Store of `value`, or else a Gather or a Scatter. A load has no register yet.
  Register access(loop::BufferId buffer, const Dim& at, const std::optional<loop::Value>& predicate,
                  std::optional<Register> value) {
    Register place = index(at);
    if (arrays_[buffer].is_per_lane) {
      place = compute(Op::Mul, DType::I32, {place, literal(DType::I32, int64_t{kLanes})});
      place.form = Form::Ramp;
    }
    Register enabled = predicate ? values_[predicate->id] : literal(DType::Bool, int64_t{1});
    const bool stores = value.has_value();
    const bool is_scattered =
        enabled.form != Form::Uniform || place.form == Form::Wide ||
        (place.form == Form::Uniform && stores && value->form != Form::Uniform);
    const bool is_wide = is_scattered || place.form == Form::Ramp;
    if (is_scattered) {
      place = widened(place);
      enabled = widened(enabled);
    }
    const DType dtype = kernel_.buffers[buffer].dtype;
    if (!stores) value = allocate(dtype, is_wide ? Form::Wide : Form::Uniform, here());
    if (is_wide) value = widened(*value);
    Opcode opcode = stores ? Opcode::Store : Opcode::Load;
    if (is_scattered) opcode = stores ? Opcode::Scatter : Opcode::Gather;
    emit(here(), {opcode, dtype, dtype, is_wide, value->offset, place.offset,
                  arrays_[buffer].number, enabled.offset});
    return *value;
  }

  void write(const loop::Block& block) {
    for (const loop::Statement& statement : block) {
      std::visit([&](const auto& kind) { write(kind); }, statement);
    }
  }

  Code nested(const loop::Block& block, Code start = {}) {
    open_.push_back(std::move(start));
    write(block);
    Code code = std::move(open_.back());
    open_.pop_back();
    return code;
  }

  void emit_if(Register condition, const Code& code) {
    if (condition.form != Form::Uniform) bug("the lanes of a vector would branch apart");
    emit(here(),
         {.opcode = Opcode::JumpUnless, .a = condition.offset, .c = narrow(code.size() + 1)});
    open_.back().insert(open_.back().end(), code.begin(), code.end());
  }

  void write(const loop::Literal& s) { values_[s.result.id] = literal(s.result.dtype, s.value); }

  void write(const loop::IndexValue& s) {
    values_[s.result.id] = compute(Op::Cast, s.result.dtype, {index(s.index)});
  }

  void write(const loop::Compute& s) {
    std::vector<Register> operands;
    for (const loop::Value operand : s.operands) operands.push_back(values_[operand.id]);
    values_[s.result.id] = compute(s.op, s.result.dtype, operands);
  }

  void write(const loop::Load& s) {
    values_[s.result.id] = access(s.buffer, s.index, s.predicate, std::nullopt);
  }
  void write(const loop::Store& s) { access(s.buffer, s.index, s.predicate, values_[s.value.id]); }

  void write(const loop::Bind& s) {
    symbols_[s.symbol] = compute(Op::Cast, DType::I32, {values_[s.value.id]});
  }

  void write(const loop::Require& s) {
    const Register holds = values_[s.condition.id];
    emit(here(),
         {.opcode = Opcode::Require, .is_wide = holds.form == Form::Wide, .a = holds.offset});
  }

  void write(const loop::Allocate& s) {
    const loop::Buffer& buffer = kernel_.buffers[s.buffer];
    const bool is_per_lane = vector_depth_ > 0;
    arrays_[s.buffer] = {narrow(result_.buffers + result_.locals.size()), is_per_lane};
    const uint64_t bytes =
        buffer.size.constant() * size_of(buffer.dtype) * (is_per_lane ? kLanes : 1);
    result_.locals.push_back({reserve(bytes, kLanes), bytes});
  }

  void write(const loop::For& s) {
    const Register extent = index(s.extent);
    const Register zero = literal(DType::I32, int64_t{0});
    const Register runs = compute(Op::Less, DType::Bool, {zero, extent});
    if (s.kind == loop::LoopKind::Vector) {
      vector_depth_ = here() + 1;
      symbols_[s.variable] = {zero.offset, DType::I32, Form::Ramp, 0};
      emit_if(runs, nested(s.body, {{.opcode = Opcode::SetLanes, .a = extent.offset}}));
      vector_depth_ = 0;
      widened_.clear();
      return;
    }
    const Register counter = symbols_[s.variable] = allocate(DType::I32, Form::Uniform, here() + 1);
    emit(here(), {.opcode = Opcode::Literal, .result = counter.offset});
    Code body = nested(s.body);
    body.push_back({.opcode = Opcode::Repeat,
                    .result = counter.offset,
                    .a = extent.offset,
                    .c = narrow(-body.size())});
    emit_if(runs, body);
  }

  void write(const loop::If& s) {
    Code then = nested(s.then);
    const Code otherwise = nested(s.otherwise);
    if (!otherwise.empty())
      then.push_back({.opcode = Opcode::Jump, .c = narrow(otherwise.size() + 1)});
    emit_if(values_[s.condition.id], then);
    open_.back().insert(open_.back().end(), otherwise.begin(), otherwise.end());
  }

  static void write(const auto& /*statement*/) {
    bug("a plain, legal kernel has no such statement");
  }

  const loop::Kernel& kernel_;
  std::vector<Register> values_;
  std::map<Symbol, Register> symbols_;
  std::vector<Array> arrays_;
  std::map<std::pair<DType, uint64_t>, Register> literals_;
  // Inside a vector loop: the depth of its body, and the values that have been spread over lanes.
  size_t vector_depth_ = 0;
  std::map<std::pair<uint32_t, Form>, Register> widened_;
  // The blocks that are being written, the outermost first.
  std::vector<Code> open_;
  Bytecode result_;
};

}  // namespace

Bytecode assemble(const loop::Kernel& kernel, const std::vector<Symbol>& dims) {
  return Assembler(kernel).run(dims);
}

}  // namespace tenon::vm
