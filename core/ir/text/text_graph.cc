// graph version 1 dims(n in 1..8)
// %0: f32[n, 2] = input "x"
// %1: f32[2] = constant [0.5, -inf]
// %2: f32[2, 300] = constant #0
// %3: f32[n, 2] = add(%0, %1) from "/bias/Add"
// %4: f32[2, n] = transpose(%3, permutation=[1, 0])
// output "y" = %4
#include <limits>

#include "tenon/abi/error.h"
#include "tenon/ir/custom_kernel.h"
#include "tenon/ir/lexer.h"
#include "tenon/ir/quote.h"
#include "tenon/ir/text.h"

namespace tenon {
namespace {

using ConstantSource = std::function<Tensor(size_t, const TensorType&)>;
using text::Lexer;

constexpr int64_t kMostElementsSpelled = 16;

void append_item(std::string& list, std::string_view item) {
  if (!list.empty()) list += ", ";
  list += item;
}

std::string spell_elements(const Tensor& tensor) {
  std::string list;
  for (int64_t i = 0; i < tensor.size(); ++i) append_item(list, text::spell_element(tensor, i));
  return '[' + list + ']';
}

std::string spell_arguments(const Node& node) {
  std::string list;
  for (const NodeId operand : node.operands) append_item(list, fmt::format("%{}", operand));
  for (const auto& [name, dims] : node.attributes) {
    append_item(list, quote_if_needed(name) + '=' + to_string(dims));
  }
  return '(' + list + ')';
}

// Indented, so that no line of it looks like a node's.
std::string spell_form(std::string_view name, const loop::Kernel& form) {
  std::string out = fmt::format(" {} {{\n", name);
  for (const char c : to_text(form)) {
    if (out.back() == '\n') out += "  ";
    out += c;
  }
  return out + '}';
}

std::shared_ptr<const CustomKernel> parse_forms(Lexer& lexer) {
  const auto form = [&](std::string_view name) {
    lexer.expect(name);
    lexer.expect("{");
    loop::Kernel kernel = text::read_kernel(lexer);
    lexer.expect("}");
    return kernel;
  };
  CustomKernel kernel{form("definition"), form("cpu")};
  if (lexer.next_is("gpu")) kernel.gpu = form("gpu");
  verify(kernel);
  return std::make_shared<const CustomKernel>(std::move(kernel));
}

Tensor parse_constant(Lexer& lexer, const TensorType& type, const ConstantSource& source) {
  if (lexer.next_is("#")) {
    const size_t number = lexer.numbered("#", source ? std::numeric_limits<size_t>::max() : 0);
    return source(number, type);
  }
  std::string bytes;
  lexer.list("[", "]", [&] { lexer.element(type.dtype, bytes); });
  return text::tensor_of_bytes(type.dtype, to_ints(type.shape), bytes);
}

void parse_arguments(Lexer& lexer, const Graph& graph, Node& node) {
  lexer.list("(", ")", [&] {
    if (lexer.next_is("%")) {
      node.operands.push_back(lexer.numbered("%", graph.size()));
      return;
    }
    const std::string name = lexer.name();
    if (node.attributes.contains(name)) fail("the attribute '{}' is given twice", name);
    lexer.expect("=");
    node.attributes[name] = lexer.dims();
  });
}

void parse_node(Lexer& lexer, Graph& graph, const ConstantSource& source) {
  const size_t start = lexer.position();
  lexer.expect_numbered("%", graph.size());
  lexer.expect(":");
  const TensorType type{lexer.dtype(), lexer.dims()};
  lexer.expect("=");
  const std::string_view spelled = lexer.word();
  const std::optional<Op> op = find_op(spelled);
  if (!op) fail("there is no operation '{}'", spelled);

  Node node{.op = *op, .type = type};
  std::string input_name;
  if (op == Op::Input) {
    input_name = lexer.name();
  } else if (op == Op::Constant) {
    node.tensor = parse_constant(lexer, type, source);
  } else {
    parse_arguments(lexer, graph, node);
    if (op == Op::Kernel) node.kernel = parse_forms(lexer);
  }
  graph.set_origin(lexer.accept("from") ? lexer.name() : "");
  lexer.at(start, [&] {
    const Value value =
        op == Op::Input ? graph.add_input(input_name, type) : graph.add(std::move(node));
    if (value.type() != type) {
      fail("{} gives {}, not {}", spelled, to_string(value.type()), to_string(type));
    }
  });
  graph.set_origin("");
}

}  // namespace

std::string to_text(const CustomKernel& kernel) {
  return spell_form("definition", kernel.definition) + spell_form("cpu", kernel.cpu) +
         (kernel.gpu ? spell_form("gpu", *kernel.gpu) : "");
}

std::string to_text(const Graph& graph, std::vector<Tensor>* constants) {
  std::string out = text::spell_header("graph", graph.symbols());
  size_t next_constant = constants != nullptr ? constants->size() : 0;
  auto next_input = graph.inputs().begin();
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    out += fmt::format("%{}: {} = {}", id, to_string(node.type), name_of(node.op));
    std::string_view implied_origin;
    if (node.op == Op::Input) {
      implied_origin = next_input++->name;
      out += ' ' + quote(implied_origin);
    } else if (node.op != Op::Constant) {
      out += spell_arguments(node);
      if (node.kernel) out += to_text(*node.kernel);
    } else if (node.tensor.size() <= kMostElementsSpelled) {
      out += ' ' + spell_elements(node.tensor);
    } else {
      out += fmt::format(" #{}", next_constant++);
      if (constants != nullptr) constants->push_back(node.tensor);
    }
    if (node.origin != implied_origin) out += " from " + quote(node.origin);
    out += '\n';
  }
  for (const Graph::Port& output : graph.outputs()) {
    out += fmt::format("output {} = %{}\n", quote(output.name), output.node);
  }
  return out;
}

Graph parse_graph(std::string_view text, const ConstantSource& constant) {
  Graph graph;
  Lexer::read(text, [&](Lexer& lexer) {
    lexer.header("graph");
    while (lexer.next_is("%")) parse_node(lexer, graph, constant);
    while (lexer.accept("output")) {
      std::string name = lexer.name();
      lexer.expect("=");
      graph.add_output(std::move(name), lexer.numbered("%", graph.size()));
    }
  });
  return graph;
}

}  // namespace tenon
