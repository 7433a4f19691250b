// graph version 1 dims(n in 1..8)
// %0: f32[n, 2] = input "x"
// %1: f32[2] = constant [0.5, -inf]
// %2: f32[2, 300] = constant #0
// %3: f32[n, 2] = add(%0, %1) from "/bias/Add"
// %4: f32[2, n] = transpose(%3, permutation=[1, 0])
// %5: f32[n, 2] = composite(%3, result=[0]) "acme.Halves"(gain=f64[] [2], mode="wide") {
//   graph version 1 dims(n in 1..8) ... }
// %6: f32[n, 2] = composite(%3, result=[1]) as %5
// output "y" = %4
#include <algorithm>
#include <limits>
#include <utility>

#include "tenon/abi/error.h"
#include "tenon/ir/composite.h"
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

std::string spell_tensor(const Tensor& tensor, std::vector<Tensor>& constants) {
  if (tensor.size() > kMostElementsSpelled) {
    constants.push_back(tensor);
    return fmt::format("#{}", constants.size() - 1);
  }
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
std::string in_braces(std::string_view lines) {
  std::string out = " {\n";
  for (const char c : lines) {
    if (out.back() == '\n') out += "  ";
    out += c;
  }
  return out + '}';
}

std::string spell_composite(const Composite& composite, std::vector<Tensor>& constants) {
  std::string list;
  for (const auto& [name, attribute] : composite.attributes) {
    append_item(list, quote_if_needed(name) + '=');
    if (const auto* tensor = std::get_if<Tensor>(&attribute)) {
      list += to_string(tensor->type()) + ' ' + spell_tensor(*tensor, constants);
    } else if (const auto* text = std::get_if<std::string>(&attribute)) {
      list += quote(*text);
    } else {
      std::string texts;
      for (const std::string& each : composite.texts(name)) append_item(texts, quote(each));
      list += '[' + texts + ']';
    }
  }
  return ' ' + quote(composite.name) + '(' + list + ')' +
         in_braces(to_text(composite.body, &constants));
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

Graph read_graph(Lexer& lexer, const ConstantSource& source);

std::shared_ptr<const Composite> parse_composite(Lexer& lexer, const Graph& graph,
                                                 const ConstantSource& source) {
  if (lexer.accept("as")) return graph[lexer.numbered("%", graph.size())].composite;
  Composite composite{lexer.name()};
  lexer.list("(", ")", [&] {
    Composite::Attribute& attribute = composite.attributes[lexer.name()];
    lexer.expect("=");
    if (lexer.next_is("\"")) {
      attribute = lexer.name();
    } else if (lexer.next_is("[")) {
      auto& texts = attribute.emplace<std::vector<std::string>>();
      lexer.list("[", "]", [&] { texts.push_back(lexer.name()); });
    } else {
      attribute = parse_constant(lexer, {lexer.dtype(), lexer.dims()}, source);
    }
  });
  lexer.expect("{");
  // It declares its own dims.
  std::map<std::string, Symbol> named = std::exchange(lexer.named, {});
  lexer.nested([&] { composite.body = read_graph(lexer, source); });
  lexer.named = std::move(named);
  lexer.expect("}");
  return std::make_shared<const Composite>(std::move(composite));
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
    if (op == Op::Require) node.message = lexer.name();
    if (op == Op::Kernel) node.kernel = parse_forms(lexer);
    if (op == Op::Composite) node.composite = parse_composite(lexer, graph, source);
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

Graph read_graph(Lexer& lexer, const ConstantSource& source) {
  Graph graph;
  lexer.header("graph");
  while (lexer.next_is("%")) parse_node(lexer, graph, source);
  while (lexer.accept("output")) {
    std::string name = lexer.name();
    lexer.expect("=");
    graph.add_output(std::move(name), lexer.numbered("%", graph.size()));
  }
  return graph;
}

}  // namespace

std::string to_text(const CustomKernel& kernel) {
  return " definition" + in_braces(to_text(kernel.definition)) + " cpu" +
         in_braces(to_text(kernel.cpu)) +
         (kernel.gpu ? " gpu" + in_braces(to_text(*kernel.gpu)) : "");
}

std::string to_text(const Graph& graph, std::vector<Tensor>* constants) {
  std::vector<Tensor> unwanted;
  std::vector<Tensor>& numbered = constants != nullptr ? *constants : unwanted;
  std::map<const Composite*, NodeId> first_results;
  std::string out = text::spell_header("graph", version_of(graph), graph.symbols());
  auto next_input = graph.inputs().begin();
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    out += fmt::format("%{}: {} = {}", id, to_string(node.type), name_of(node.op));
    std::string_view implied_origin;
    if (node.op == Op::Input) {
      implied_origin = next_input++->name;
      out += ' ' + quote(implied_origin);
    } else if (node.op == Op::Constant) {
      out += ' ' + spell_tensor(node.tensor, numbered);
    } else {
      out += spell_arguments(node);
    }
    if (node.op == Op::Require) out += ' ' + quote(node.message);
    if (node.kernel) out += to_text(*node.kernel);
    if (node.composite) {
      const NodeId first = first_results.emplace(node.composite.get(), id).first->second;
      out +=
          first == id ? spell_composite(*node.composite, numbered) : fmt::format(" as %{}", first);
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
  Lexer::read(text, [&](Lexer& lexer) { graph = read_graph(lexer, constant); });
  return graph;
}

}  // namespace tenon
