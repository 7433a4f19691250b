// kernel version 1 dims(n in 1..8)
// @0: input f32[n]
// @1: output f32[n]
// vector $0 in 0..7 until n {
//   %0: f32 = load @0[$0]
//   %1: f32 = mul(%0, %0)
//   store @1[$0] = %1
// }
#include <array>
#include <iterator>
#include <unordered_map>
#include <utility>

#include "tenon/abi/error.h"
#include "tenon/ir/lexer.h"
#include "tenon/ir/quote.h"
#include "tenon/ir/text.h"

namespace tenon {
namespace loop {
namespace {

using text::Lexer;

// In the order of the enumerations.
constexpr std::array<std::string_view, 5> kScopes{"input", "output", "scratch", "register",
                                                  "shared"};
constexpr std::array<std::string_view, 4> kLevels{"thread", "group_x", "group_y", "group_z"};
constexpr std::array<std::string_view, 4> kLoopKinds{"serial", "unrolled", "parallel", "vector"};

class Printer {
 public:
  std::string print(const Kernel& kernel) && {
    if (kernel.threads != 0) write("threads {}\n", kernel.threads);
    for (BufferId id = 0; id < kernel.buffers.size(); ++id) {
      const Buffer& buffer = kernel.buffers[id];
      write("@{}: {} {}[{}]\n", id, kScopes[static_cast<size_t>(buffer.scope)],
            info(buffer.dtype).name, spell(buffer.size));
    }
    print(kernel.body);
    return text::spell_header("kernel", version_, kernel.dims) + out_;
  }

 private:
  template <typename... Args>
  void write(fmt::format_string<const Args&...> format, const Args&... args) {
    fmt::format_to(std::back_inserter(out_), format, args...);
  }

  size_t number(Value value) { return values_.try_emplace(value.id, values_.size()).first->second; }

  std::string spell(const Symbol& symbol) {
    if (symbol.serial == 0) return quote_if_needed(symbol.name);
    return '$' +
           std::to_string(variables_.try_emplace(symbol.serial, variables_.size()).first->second);
  }

  std::string spell(const Dim& dim) {
    return to_string(dim, [this](const Symbol& symbol) { return spell(symbol); });
  }

  std::string spell(const Shape& dims) {
    std::string list;
    for (const Dim& dim : dims) list += (list.empty() ? "" : ", ") + spell(dim);
    return '[' + list + ']';
  }

  void print(const Block& block) {
    for (const Statement& statement : block) {
      out_.append(indent_, ' ');
      std::visit(
          [&](const auto& kind) {
            if constexpr (requires { kind.result; }) {
              write("%{}: {} = ", number(kind.result), info(kind.result.dtype).name);
            }
            print(kind);
            if constexpr (requires { kind.predicate; }) {
              if (kind.predicate) write(" when %{}", number(*kind.predicate));
            }
          },
          statement);
      out_ += '\n';
    }
  }

  void print_in_braces(const Block& block) {
    out_ += " {\n";
    indent_ += 2;
    print(block);
    indent_ -= 2;
    out_.append(indent_, ' ') += '}';
  }

  void print(const Literal& literal) {
    write("literal {}",
          text::spell_element(Tensor::scalar(literal.result.dtype, literal.value), 0));
  }

  void print(const std::vector<Value>& values) {
    out_ += '(';
    for (size_t i = 0; i < values.size(); ++i)
      write("{}%{}", i == 0 ? "" : ", ", number(values[i]));
    out_ += ')';
  }

  void print(const Compute& compute) {
    out_ += name_of(compute.op);
    print(compute.operands);
  }

  void print(const IndexValue& value) { write("index {}", spell(value.index)); }
  void print(const Load& load) { write("load @{}[{}]", load.buffer, spell(load.index)); }
  void print(const Store& store) {
    write("store @{}[{}] = %{}", store.buffer, spell(store.index), number(store.value));
  }
  void print(const Prefetch& hint) { write("prefetch @{}[{}]", hint.buffer, spell(hint.index)); }
  void print(const Bind& bind) {
    write("bind {} {} = %{}", spell(bind.symbol), text::spell_range(bind.symbol.range),
          number(bind.value));
  }
  void print(const Require& require) { write("require %{}", number(require.condition)); }
  void print(const Allocate& allocate) { write("allocate @{}", allocate.buffer); }

  void print(const Call& call) {
    write("call {}(", quote_if_needed(call.function));
    for (const Call::Argument& argument : call.arguments) {
      const std::string index = spell(argument.index);
      write("{}@{}[{}] as {} strides {}", &argument == call.arguments.data() ? "" : ", ",
            argument.buffer, index, to_string(TensorType{argument.dtype, to_dims(argument.sizes)}),
            spell(argument.strides));
    }
    out_ += ')';
  }

  void print(const Coordinate& place) {
    write("{} {} {}", kLevels[static_cast<size_t>(place.level)], spell(place.symbol),
          text::spell_range(place.symbol.range));
  }
  void print(const Barrier& /*barrier*/) { out_ += "barrier"; }
  void print(const Shuffle& shuffle) {
    write("shuffle %{} by {}", number(shuffle.value), shuffle.distance);
  }
  void print(const Intrinsic& intrinsic) {
    version_ = 2;
    write("intrinsic {}", quote_if_needed(intrinsic.name));
    print(intrinsic.operands);
    write(" by {}", intrinsic.threads);
    for (const auto& [buffer, index] : intrinsic.places) write(" at @{}[{}]", buffer, spell(index));
    for (const Value result : intrinsic.results)
      write(" into {} %{}", info(result.dtype).name, number(result));
  }
  void print(const VectorLoad& load) {
    write("load_vector @{}[{}] into ", load.buffer, spell(load.index));
    print(load.results);
  }
  void print(const VectorStore& store) {
    write("store_vector @{}[{}] from ", store.buffer, spell(store.index));
    print(store.operands);
  }

  void print(const For& loop) {
    write("{} {} {}", kLoopKinds[static_cast<size_t>(loop.kind)], spell(loop.variable),
          text::spell_range(loop.variable.range));
    write(" until {}", spell(loop.extent));
    print_in_braces(loop.body);
  }

  void print(const If& branch) {
    write("if %{}", number(branch.condition));
    print_in_braces(branch.then);
    if (branch.otherwise.empty()) return;
    out_ += " else";
    print_in_braces(branch.otherwise);
  }

  std::string out_;
  int version_ = 1;
  size_t indent_ = 0;
  std::unordered_map<uint32_t, size_t> values_;
  std::unordered_map<uint64_t, size_t> variables_;
};

// Leaves scopes and types to the verifier.
class Parser {
 public:
  explicit Parser(Lexer& lexer) : lexer_(lexer) {}

  Kernel parse() && {
    kernel_.dims = lexer_.header("kernel");
    if (lexer_.accept("threads")) kernel_.threads = lexer_.dim().constant();
    while (lexer_.next_is("@")) declare_buffer();
    while (!lexer_.at_end() && !lexer_.next_is("}")) kernel_.body.push_back(statement());
    kernel_.value_count = values_.size();
    return std::move(kernel_);
  }

 private:
  template <typename Enumeration>
  std::optional<Enumeration> accept(std::span<const std::string_view> names) {
    for (size_t i = 0; i < names.size(); ++i) {
      if (lexer_.accept(names[i])) return static_cast<Enumeration>(i);
    }
    return std::nullopt;
  }

  void declare_buffer() {
    lexer_.expect_numbered("@", kernel_.buffers.size());
    lexer_.expect(":");
    const auto scope = accept<Scope>(kScopes);
    if (!scope) lexer_.expected("input, output, scratch, register or shared");
    kernel_.buffers.push_back({*scope, lexer_.dtype(), subscript()});
  }

  // Loops that follow one another may share a variable.
  Symbol declare_variable() {
    std::vector<Symbol>& variables = lexer_.variables;
    const size_t number = lexer_.numbered("$", variables.size() + 1);
    const Interval range = lexer_.range();
    if (number == variables.size()) {
      variables.push_back(Symbol::fresh(fmt::format("${}", number), range));
    }
    if (variables[number].range != range) fail("${} already has another range", number);
    return variables[number];
  }

  BufferId buffer() { return lexer_.numbered("@", kernel_.buffers.size()); }
  Value value() { return values_[lexer_.numbered("%", values_.size())]; }

  std::vector<Value> operands() {
    std::vector<Value> listed;
    lexer_.list("(", ")", [&] { listed.push_back(value()); });
    return listed;
  }

  Value assigned_value() {
    lexer_.expect("=");
    return value();
  }

  std::optional<Value> predicate() {
    return lexer_.accept("when") ? std::optional(value()) : std::nullopt;
  }

  Dim subscript() {
    lexer_.expect("[");
    Dim index = lexer_.dim();
    lexer_.expect("]");
    return index;
  }

  Block block() {
    Block statements;
    lexer_.expect("{");
    lexer_.nested([&] {
      while (!lexer_.accept("}")) statements.push_back(statement());
    });
    return statements;
  }

  Statement statement() {
    if (lexer_.next_is("%")) {
      lexer_.expect_numbered("%", values_.size());
      lexer_.expect(":");
      const Value result{static_cast<uint32_t>(values_.size()), lexer_.dtype()};
      lexer_.expect("=");
      Statement defined = definition(result);
      values_.push_back(result);
      return defined;
    }
    if (lexer_.accept("store")) return Store{buffer(), subscript(), assigned_value(), predicate()};
    if (lexer_.accept("prefetch")) return Prefetch{buffer(), subscript()};
    if (lexer_.accept("bind")) return Bind{declare_variable(), assigned_value()};
    if (lexer_.accept("require")) return Require{value()};
    if (lexer_.accept("allocate")) return Allocate{buffer()};
    if (lexer_.accept("call")) return call();
    if (const auto level = accept<Level>(kLevels)) return Coordinate{declare_variable(), *level};
    if (lexer_.accept("barrier")) return Barrier{};
    if (lexer_.accept("intrinsic")) return intrinsic();
    if (lexer_.accept("load_vector")) return vector_load();
    if (lexer_.accept("store_vector")) {
      return VectorStore{buffer(), subscript(), (lexer_.expect("from"), operands()), predicate()};
    }
    if (lexer_.accept("if")) {
      If branch{value(), block()};
      if (lexer_.accept("else")) branch.otherwise = block();
      return branch;
    }
    const auto kind = accept<LoopKind>(kLoopKinds);
    if (!kind) lexer_.expected("a statement");
    Symbol variable = declare_variable();
    lexer_.expect("until");
    return For{*kind, std::move(variable), lexer_.dim(), block()};
  }

  Call call() {
    Call call{lexer_.name()};
    lexer_.list("(", ")", [&] {
      call.arguments.push_back({buffer(), subscript(), (lexer_.expect("as"), lexer_.dtype()),
                                to_ints(lexer_.dims()), (lexer_.expect("strides"), lexer_.dims())});
    });
    return call;
  }

  Value new_value(DType dtype) {
    lexer_.expect_numbered("%", values_.size());
    return values_.emplace_back(Value{static_cast<uint32_t>(values_.size()), dtype});
  }

  Intrinsic intrinsic() {
    Intrinsic parsed{lexer_.name(), {}, operands(), (lexer_.expect("by"), lexer_.integer())};
    while (lexer_.accept("at")) parsed.places.push_back({buffer(), subscript()});
    while (lexer_.accept("into")) parsed.results.push_back(new_value(lexer_.dtype()));
    return parsed;
  }

  VectorLoad vector_load() {
    VectorLoad load{{}, buffer(), subscript()};
    lexer_.expect("into");
    lexer_.list("(", ")",
                [&] { load.results.push_back(new_value(kernel_.buffers[load.buffer].dtype)); });
    load.predicate = predicate();
    return load;
  }

  Statement definition(Value result) {
    if (lexer_.accept("shuffle")) {
      return Shuffle{result, value(), (lexer_.expect("by"), lexer_.dim().constant())};
    }
    if (lexer_.accept("index")) return IndexValue{result, lexer_.dim()};
    if (lexer_.accept("load")) return Load{result, buffer(), subscript(), predicate()};
    if (lexer_.accept("literal")) {
      std::string bytes;
      lexer_.element(result.dtype, bytes);
      return Literal{result, text::tensor_of_bytes(result.dtype, {}, bytes).at(0)};
    }
    const std::string_view spelled = lexer_.word();
    const std::optional<Op> op = find_op(spelled);
    if (!op) fail("there is no operation '{}'", spelled);
    return Compute{result, *op, operands()};
  }

  Lexer& lexer_;
  Kernel kernel_;
  std::vector<Value> values_;
};

}  // namespace
}  // namespace loop

std::string to_text(const loop::Kernel& kernel) { return loop::Printer().print(kernel); }

loop::Kernel text::read_kernel(Lexer& lexer) {
  // It declares its own dims.
  std::map<std::string, Symbol> named = std::exchange(lexer.named, {});
  loop::Kernel kernel = loop::Parser(lexer).parse();
  lexer.named = std::move(named);
  lexer.variables.clear();
  return kernel;
}

loop::Kernel parse_kernel(std::string_view text) {
  loop::Kernel kernel;
  text::Lexer::read(text, [&](text::Lexer& lexer) { kernel = text::read_kernel(lexer); });
  return kernel;
}

}  // namespace tenon
