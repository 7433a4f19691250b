#include "tenon/sdk/printer/printer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <utility>

#include "tenon/abi/error.h"
#include "tenon/sdk/gpu/legal_arithmetic.h"
#include "tenon/sdk/gpu/usage.h"
#include "tenon/sdk/gpu/words.h"
#include "tenon/sdk/printer/expressions.h"

namespace tenon::sdk {
namespace printing {
namespace {

using namespace loop;
using fmt::arg;
using loop::Value;

constexpr std::string_view kFaultFlag = "fault";
constexpr std::string_view kComponents = "xyzw";

template <typename... Fields>
std::string fill(const std::string& pattern, Fields... fields) {
  return fmt::format(fmt::runtime(pattern), std::move(fields)...);
}

std::string buffer_name(BufferId id) { return fmt::format("b{}", id); }

bool has_serial_loop(const Block& block) {
  bool found = false;
  for_each_statement(block, [&](const Statement& statement) {
    const auto* nest = std::get_if<For>(&statement);
    found |= nest != nullptr && nest->kind != LoopKind::Unrolled;
  });
  return found;
}

// What stands around a kernel's body.
struct Frame {
  std::string globals;
  std::vector<std::string> parameters;
  std::string locals;

  template <typename... Fields>
  void add(const Dialect::Declaration& declaration, const Fields&... fields) {
    if (!declaration.global.empty()) globals += fill(declaration.global, fields...) + '\n';
    if (!declaration.parameter.empty())
      parameters.push_back(fill(declaration.parameter, fields...));
    if (!declaration.local.empty()) locals += "  " + fill(declaration.local, fields...) + '\n';
  }
};

class Printer {
 public:
  Printer(const Kernel& kernel, const Dialect& dialect)
      : kernel_(kernel), dialect_(dialect), values_(kernel.value_count) {
    for (BufferId id = 0; !dialect.atomic_element.empty() && id < kernel.buffers.size(); ++id) {
      if (gpu::is_written_atomically(kernel, id)) atomics_.insert(id);
    }
  }

  std::string print(std::string_view name) {
    for (const Symbol& dim : kernel_.dims) name_symbol(dim, 'd', DType::I32);
    print(kernel_.body);

    Frame frame;
    declare_buffers(frame);
    declare_dims(frame);
    return fill(dialect_.kernel, arg("name", name), arg("threads", kernel_.threads),
                arg("globals", frame.globals),
                arg("parameters", fmt::to_string(fmt::join(frame.parameters, ", "))),
                arg("locals", frame.locals), arg("body", body_));
  }

 private:
  struct Variable {
    std::string name;
    DType dtype = DType::I32;
  };

  void declare_buffers(Frame& frame) const {
    size_t slot = 0;
    int64_t offset = 0;
    for (BufferId id = 0; id < kernel_.buffers.size(); ++id) {
      const Buffer& buffer = kernel_.buffers[id];
      const std::string name = buffer_name(id);
      if (buffer.scope == Scope::Shared) {
        frame.add(dialect_.shared, arg("name", name), arg("type", type(buffer.dtype)),
                  arg("size", array_size(buffer)), arg("offset", offset));
        offset += gpu::aligned_bytes(buffer);
      }
      if (!buffer.is_parameter()) continue;
      const bool is_input = buffer.scope == Scope::Input;
      const auto& output = atomics_.contains(id) ? dialect_.atomic_output : dialect_.output;
      frame.add(is_input ? dialect_.input : output, arg("name", name),
                arg("type", type(buffer.dtype)), arg("slot", slot));
      for (const auto& [viewed, count] : vector_views_) {
        if (viewed != id) continue;
        frame.add(dialect_.vector_view, arg("name", name), arg("type", vector_type(id, count)),
                  arg("slot", slot), arg("count", count),
                  arg("access", is_input ? dialect_.input_access : dialect_.output_access));
      }
      ++slot;
    }
    if (!sets_fault_) return;
    frame.add(dialect_.fault_flag, arg("name", kFaultFlag), arg("type", type(DType::U32)),
              arg("slot", slot));
  }

  void declare_dims(Frame& frame) const {
    if (kernel_.dims.empty()) return;
    const std::string before = std::exchange(frame.globals, "");
    for (size_t slot = 0; slot < kernel_.dims.size(); ++slot) {
      frame.add(dialect_.dim, arg("name", symbols_.at(kernel_.dims[slot]).name),
                arg("type", type(DType::I32)), arg("slot", slot));
    }
    frame.globals = before + fill(dialect_.dim_block, arg("members", frame.globals));
  }

  void print(const Block& block) {
    ++depth_;
    for (const Statement& statement : block) {
      std::visit([&](const auto& kind) { print(kind); }, statement);
    }
    --depth_;
  }

  void print(const Literal& literal) {
    values_[literal.result.id] = spell_literal(dialect_, literal.result.dtype, literal.value);
    if (is_float(literal.result.dtype)) float_literals_.insert(literal.result);
    if (dialect_.names_literals) define(literal.result, std::string(spell(literal.result)));
  }

  void print(const IndexValue& value) {
    const DType dtype = value.result.dtype;
    if (value.index.is_constant()) return print(Literal{value.result, value.index.constant()});
    const Variable& variable = variable_of(value.index);
    if (variable.dtype == dtype) return define(value.result, spell(value.index));
    // The sum is taken in the wider type.
    define(value.result,
           dtype == DType::I64
               ? plus({spell_cast(dialect_, dtype, variable.name), dtype}, value.index.offset())
               : spell_cast(dialect_, dtype, fmt::format("({})", spell(value.index))));
  }

  void print(const Compute& compute) {
    std::vector<std::string> operands = spell(compute.operands);
    const bool orders = compute.op == Op::Less || compute.op == Op::LessEqual;
    for (size_t i = 0; orders && i < operands.size(); ++i) {
      if (dialect_.compared_literal.empty() || !float_literals_.contains(compute.operands[i]))
        continue;
      operands[i] = fmt::format(fmt::runtime(dialect_.compared_literal), operands[i]);
    }
    define(compute.result, spell_operation(dialect_, compute.op, operands,
                                           compute.operands.back().dtype, compute.result.dtype));
  }

  void print(const Load& load) {
    const DType dtype = load.result.dtype;
    std::string loaded = atomics_.contains(load.buffer)
                             ? element(load.buffer, load.index, dialect_.atomic_element)
                             : element(load.buffer, load.index, dialect_.element);
    if (gpu::widened(dtype) != dtype) loaded = spell_cast(dialect_, gpu::widened(dtype), loaded);
    define(load.result, choose(load.predicate, loaded, zero(dtype)));
  }

  void print(const Store& store) {
    const DType dtype = store.value.dtype;
    std::string stored = spell(store.value);
    if (gpu::widened(dtype) != dtype) stored = spell_cast(dialect_, dtype, stored);
    assign(store.predicate, element(store.buffer, store.index, dialect_.element), stored);
  }

  void print(const VectorLoad& load) {
    const size_t count = load.results.size();
    const std::string source = vector(load.buffer, load.index, count);
    if (source.empty()) {
      for (size_t i = 0; i < count; ++i) {
        print(Load{load.results[i], load.buffer, load.index + i, load.predicate});
      }
      return;
    }
    const std::string name = name_components(load.results, count > kComponents.size());
    const std::string zeros = make_vector(load.buffer, {count, zero(load.results[0].dtype)});
    line("{} {} = {};", vector_type(load.buffer, count), name,
         choose(load.predicate, source, zeros));
  }

  void print(const VectorStore& store) {
    const std::string destination = vector(store.buffer, store.index, store.operands.size());
    if (destination.empty()) {
      for (size_t i = 0; i < store.operands.size(); ++i) {
        print(Store{store.buffer, store.index + i, store.operands[i], store.predicate});
      }
      return;
    }
    assign(store.predicate, destination, make_vector(store.buffer, spell(store.operands)));
  }

  static void print(const Prefetch& /*prefetch*/) { bug("a legal kernel has no prefetch"); }
  static void print(const Call& /*call*/) { bug("a legal kernel has no call"); }

  void print(const Bind& bind) {
    const DType dtype = bind.value.dtype;
    const std::string name = name_symbol(bind.symbol, 's', dtype);
    line("{}", spell_definition(dialect_, dtype, name, spell(bind.value)));
    if (dialect_.marks_variables_used) line("(void){};", name);
  }

  void print(const Require& require) {
    sets_fault_ = true;
    guard('!' + spell(require.condition), fill(dialect_.set_fault, arg("name", kFaultFlag)));
  }

  void print(const Allocate& allocate) {
    const Buffer& buffer = kernel_.buffers[allocate.buffer];
    if (buffer.scope == Scope::Shared) return;
    line("{}", fill(dialect_.local_array, arg("type", qualified_type(buffer.dtype)),
                    arg("name", buffer_name(allocate.buffer)), arg("size", array_size(buffer))));
    if (dialect_.marks_variables_used) line("(void){};", buffer_name(allocate.buffer));
  }

  void print(const For& loop) {
    const bool unrolls = loop.kind == LoopKind::Unrolled;
    if (unrolls && !dialect_.unroll.empty()) line("{}", dialect_.unroll);
    line("{}", fill(dialect_.loop, arg("type", type(DType::I32)), arg("extent", spell(loop.extent)),
                    arg("name", name_symbol(loop.variable, 'i', DType::I32))));
    const std::string& first = unrolls ? dialect_.unrolled_body : dialect_.innermost_body;
    if (!first.empty() && (unrolls || !has_serial_loop(loop.body))) line("  {}", first);
    print(loop.body);
    line("}}");
  }

  void print(const If& branch) {
    line("if ({}) {{", spell(branch.condition));
    print_arm(branch.then);
    if (!branch.otherwise.empty()) line("}} else {{");
    print_arm(branch.otherwise);
    line("}}");
  }

  void print_arm(const loop::Block& arm) {
    print(arm);
    if (!dialect_.ends_arms_with_barriers) return;
    bool has_barrier = false;
    loop::for_each_statement(arm, [&](const loop::Statement& statement) {
      has_barrier |= std::holds_alternative<Barrier>(statement);
    });
    if (has_barrier) print(Barrier());
  }

  void print(const Coordinate& place) {
    const std::string& given = dialect_.coordinates[static_cast<size_t>(place.level)];
    line("{}", spell_definition(dialect_, DType::I32, name_symbol(place.symbol, 'c', DType::I32),
                                spell_cast(dialect_, DType::I32, given)));
  }

  void print(const Barrier& /*barrier*/) { line("{}", dialect_.barrier); }

  void print(const Shuffle& shuffle) {
    define(shuffle.result,
           fill(dialect_.shuffle, arg("value", spell(shuffle.value)),
                arg("distance", spell_literal(dialect_, DType::U32, shuffle.distance))));
  }

  void print(const Intrinsic& intrinsic) {
    const auto pattern = dialect_.intrinsics.find(intrinsic.name);
    const std::vector<Value>& results = intrinsic.results;
    const bool has_subscripts = !dialect_.intrinsic_results.empty();
    if (pattern == dialect_.intrinsics.end() ||
        (results.size() > kComponents.size() && !has_subscripts)) {
      bug("the dialect has no intrinsic '{}' with {} results", intrinsic.name, results.size());
    }
    std::vector<std::string> operands;
    int64_t offset = 0;
    for (const auto& [buffer, index] : intrinsic.places) {
      if (is_split(buffer)) offset = index.offset() * size_of(kernel_.buffers[buffer].dtype);
      operands.push_back(place(buffer, index));
    }
    for (const Value operand : intrinsic.operands) operands.push_back(spell(operand));
    const std::string all = fmt::to_string(fmt::join(operands, ", "));
    operands.resize(4);
    const std::string call = fill(pattern->second, operands[0], operands[1], operands[2],
                                  operands[3], arg("offset", offset), arg("operands", all));
    if (results.empty()) return line("{};", call);
    if (results.size() == 1) return define(results[0], call);
    const Dialect::Type& element_type = type_in(dialect_, results[0].dtype);
    if (!has_subscripts) {
      return line("{}{} {} = {};", element_type.vector_prefix, results.size(),
                  name_components(results), call);
    }
    line("{} w{} = {};",
         fill(dialect_.intrinsic_results, arg("type", element_type.name),
              arg("count", results.size())),
         results[0].id, call);
    for (size_t i = 0; i < results.size(); ++i) {
      values_[results[i].id] = fmt::format("w{}[{}]", results[0].id, i);
    }
  }

  // Returns the name of the vector that is to hold the values.
  std::string name_components(const std::vector<Value>& values, bool in_pairs = false) {
    std::string name = fmt::format("w{}", values[0].id);
    for (size_t i = 0; i < values.size(); ++i) {
      values_[values[i].id] = in_pairs ? fmt::format("({}.{} {})", name, kComponents[i / 2],
                                                     i % 2 == 0 ? "& 65535u" : ">> 16")
                                       : fmt::format("{}.{}", name, kComponents[i]);
    }
    return name;
  }

  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    body_.append(2 * depth_, ' ');
    body_ += fmt::format(format, std::forward<Args>(args)...);
    body_ += '\n';
  }

  void define(Value value, const std::string& expression) {
    values_[value.id] = fmt::format("v{}", value.id);
    line("{}", spell_definition(dialect_, gpu::widened(value.dtype), spell(value), expression));
  }

  void assign(std::optional<Value> predicate, const std::string& place, const std::string& value) {
    const std::string statement = fmt::format("{} = {};", place, value);
    predicate ? guard(spell(*predicate), statement) : line("{}", statement);
  }

  void guard(const std::string& condition, const std::string& statement) {
    line("{}", fill(dialect_.guarded_statement, arg("condition", condition),
                    arg("statement", statement)));
  }

  std::string choose(std::optional<Value> predicate, const std::string& value,
                     const std::string& otherwise) const {
    if (!predicate) return value;
    return fill(dialect_.guarded_load, arg("condition", spell(*predicate)), arg("value", value),
                arg("zero", otherwise));
  }

  const std::string& name_symbol(const Symbol& symbol, char letter, DType dtype) {
    Variable& variable = symbols_[symbol];
    variable = {fmt::format("{}{}", letter, symbol_count_++), dtype};
    return variable.name;
  }

  const std::string& spell(Value value) const { return values_[value.id]; }

  std::vector<std::string> spell(const std::vector<Value>& values) const {
    std::vector<std::string> spelled;
    for (const Value value : values) spelled.push_back(spell(value));
    return spelled;
  }

  std::string spell(const Dim& index) const {
    if (index.is_constant()) return integer(DType::I32, index.constant());
    return plus(variable_of(index), index.offset());
  }

  const Variable& variable_of(const Dim& index) const {
    const Dim base = index - index.offset();
    if (base.as_symbol() == nullptr) bug("the index {} is not legal", to_string(index));
    return symbols_.at(*base.as_symbol());
  }

  std::string plus(const Variable& variable, int64_t offset) const {
    if (offset == 0) return variable.name;
    return fmt::format("{} + {}", variable.name, integer(variable.dtype, offset));
  }

  // Of the type `least`, unless it needs 64 bits.
  std::string integer(DType least, int64_t value) const {
    return spell_literal(dialect_, std::in_range<int32_t>(value) ? least : DType::I64, value);
  }

  std::string zero(DType dtype) const {
    return spell_literal(dialect_, dtype, convert(int64_t{0}, dtype));
  }

  bool is_split(BufferId id) const {
    return dialect_.splits_shared_indices && kernel_.buffers[id].scope == Scope::Shared;
  }

  // These two together name an element.
  std::string array(BufferId id, const Dim& index) const {
    if (!is_split(id) || index.is_constant()) return buffer_name(id);
    return fmt::format("({} + {})", buffer_name(id), variable_of(index).name);
  }
  std::string subscript(BufferId id, const Dim& index) const {
    return spell(is_split(id) ? index.offset() : index);
  }

  std::string element(BufferId id, const Dim& index, const std::string& pattern) const {
    return fill(pattern, arg("name", array(id, index)), arg("index", subscript(id, index)));
  }

  std::string place(BufferId id, const Dim& index) const {
    if (dialect_.intrinsic_place.empty()) {
      return is_split(id) ? array(id, index) : '&' + element(id, index, dialect_.element);
    }
    return fill(dialect_.intrinsic_place, arg("name", buffer_name(id)), arg("index", spell(index)));
  }

  // Empty if the elements must move one by one.
  std::string vector(BufferId id, const Dim& index, size_t count) {
    const Buffer& buffer = kernel_.buffers[id];
    const std::string& pattern =
        buffer.is_parameter() ? dialect_.parameter_vector : dialect_.shared_vector;
    const bool has_vectors = !type_in(dialect_, buffer.dtype).vector_prefix.empty();
    if (buffer.scope == Scope::Register || pattern.empty() || !has_vectors) return "";
    vector_views_.emplace(id, count);
    return fill(pattern, arg("name", array(id, index)), arg("index", subscript(id, index)),
                arg("type", vector_type(id, count)), arg("count", count));
  }

  std::string make_vector(BufferId id, std::vector<std::string> elements) const {
    const size_t count = elements.size();
    if (const DType dtype = kernel_.buffers[id].dtype; gpu::widened(dtype) != dtype) {
      for (std::string& element : elements) element = spell_cast(dialect_, dtype, element);
    }
    if (count > kComponents.size()) {
      for (size_t i = 0; i < count / 2; ++i) {
        elements[i] = fmt::format("{} | {} << 16", elements[2 * i],
                                  spell_cast(dialect_, DType::U32, elements[(2 * i) + 1]));
      }
      elements.resize(count / 2);
    }
    return fill(dialect_.make_vector, arg("type", vector_type(id, count)),
                arg("elements", fmt::to_string(fmt::join(elements, ", "))));
  }

  std::string vector_type(BufferId id, size_t count) const {
    if (count > kComponents.size()) return type_in(dialect_, DType::U32).vector_prefix + '4';
    return type_in(dialect_, kernel_.buffers[id].dtype).vector_prefix + std::to_string(count);
  }

  const std::string& type(DType dtype) const { return type_in(dialect_, dtype).name; }

  std::string qualified_type(DType dtype) const {
    return (is_float(dtype) ? dialect_.float_qualifier : "") + type(dtype);
  }

  // No dialect has empty arrays.
  static int64_t array_size(const Buffer& buffer) {
    return std::max<int64_t>(buffer.size.constant(), 1);
  }

  const Kernel& kernel_;
  const Dialect& dialect_;
  // How each is spelled: a variable, a vector's component, or a literal.
  std::vector<std::string> values_;
  std::map<Symbol, Variable> symbols_;
  size_t symbol_count_ = 0;
  std::set<std::pair<BufferId, size_t>> vector_views_;
  std::set<BufferId> atomics_;
  std::set<loop::Value> float_literals_;
  bool sets_fault_ = false;
  std::string body_;
  size_t depth_ = 0;
};

}  // namespace
}  // namespace printing

std::string print_kernel(const loop::Kernel& kernel, std::string_view name,
                         const Dialect& dialect) {
  return printing::Printer(kernel, dialect).print(name);
}

}  // namespace tenon::sdk
