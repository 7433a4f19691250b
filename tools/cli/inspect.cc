#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "compiler.h"
#include "context.h"
#include "files.h"
#include "ports.h"
#include "tenon/support/labels.h"
#include "terminal.h"

namespace tenon::cli {
namespace {

void print_section(std::string_view title, const Table& table) {
  const std::string rows = table.text();
  if (rows.empty()) return;
  print_line();
  print_line(title);
  print_lines(rows);
}

void print_ports(std::string_view title, const Json& ports) {
  Table table("<<<", "  ");
  for (const Port& port : parse_ports(ports)) table.add({port.name, port.dtype, port.shape});
  print_section(title, table);
}

void print_model(const std::string& path, const Json& model) {
  // The commonest first.
  std::multimap<int64_t, std::string, std::greater<>> operators;
  int64_t nodes = 0;
  for (const auto& item : model.at("operators").items()) {
    nodes += operators.emplace(item.value().get<int64_t>(), item.key())->first;
  }

  const int64_t subgraphs = model.value("subgraphs", 0);
  print_line(
      fmt::format("{}: a model of {}{}", path, format_count(nodes, "node"),
                  subgraphs == 0 ? "" : ", with its " + format_count(subgraphs, "subgraph")));
  print_ports("Inputs", model.at("inputs"));
  print_ports("Outputs", model.at("outputs"));
  const std::vector<std::string> unsupported = model.value("unsupported", Json::array());
  Table table("<><", "  ");
  for (const auto& [count, name] : operators) {
    table.add({name, std::to_string(count),
               std::ranges::count(unsupported, name) != 0 ? "unsupported" : ""});
  }
  print_section("Operators", table);
}

void print_dims(const Json& symbols) {
  Table table("<<", "  ");
  for (const Json& symbol : symbols) {
    const std::string range =
        fmt::format("{}..{}", symbol.at("min").get<int64_t>(), symbol.at("max").get<int64_t>());
    table.add({symbol.at("name"), symbol.at("open") ? "open" : range});
  }
  print_section("Dims", table);
}

void print_placement(const Json& program) {
  Table table("<>", "  ");
  for (const auto& item : program.at("placement").items()) {
    table.add({item.key(), format_count(item.value(), "kernel")});
  }
  const int64_t copies = program.at("copies");
  if (copies > 0) table.add({"copies", std::to_string(copies)});
  print_section("Placement", table);
}

// A target says so in the labels of its kernels.
void print_precision(const Json& program) {
  constexpr auto kRoundings = std::to_array<std::pair<std::string_view, std::string_view>>({
      {kInt8Activations, "-activations=float"},
      {kBFloat16Activations, "-activations=float"},
      {kBFloat16Operands, "-products=float32"},
      {kFloat16Operands, "-products=float32"},
  });
  Table table("<<", "  ");
  bool rounds = false;
  for (const auto& [suffix, remedy] : kRoundings) {
    std::map<std::string, int64_t> kernels;
    for (const Json& step : program.at("steps")) {
      if (step.at("label").get<std::string>().ends_with(suffix)) ++kernels[step.at("target")];
    }
    const std::string_view what = suffix.substr(2, suffix.size() - 3);
    for (const auto& [target, count] : kernels) {
      table.add({target, fmt::format("{} in {}; {} turns that off", what,
                                     format_count(count, "kernel"), remedy)});
      rounds = true;
    }
  }
  if (rounds) print_section("Precision", table);
}

void print_memory(const Json& program) {
  Table table("<><", "  ");
  table.add({"constants", format_bytes(program.at("constant_bytes"))});
  if (program.at("state_bytes") != 0) table.add({"state", format_bytes(program.at("state_bytes"))});
  const auto grows = [](const Json& allocation) { return allocation.at("grows").get<bool>(); };
  table.add({"workspace", format_bytes(program.at("workspace_bytes")),
             std::ranges::any_of(program.at("allocations"), grows)
                 ? "(at typical sizes; it grows with the inputs)"
                 : fmt::format("(lower bound {})",
                               format_bytes(program.at("workspace_lower_bound_bytes")))});
  print_section("Memory", table);
}

void print_requirements(const Json& program) {
  const auto list = [](const std::vector<std::string>& names) {
    return fmt::format("{}", fmt::join(names, ", "));
  };
  const Json& required = program.at("requires");
  Table table("<<", "  ");
  table.add({"host", program.at("host")});
  if (!required.at("plugins").empty()) table.add({"plugins", list(required.at("plugins"))});
  for (const auto& item : required.at("features").items()) {
    if (!item.value().empty()) table.add({item.key() + " features", list(item.value())});
  }
  print_section("Requires", table);
}

void print_artifact(const std::string& path, const Json& artifact) {
  print_line(fmt::format("{}: an artifact of {}, made by {}", path,
                         format_bytes(artifact.at("file_bytes")),
                         artifact.at("producer").get<std::string>()));
  print_ports("Inputs", artifact.at("inputs"));
  print_ports("Outputs", artifact.at("outputs"));
  print_ports("State", artifact.at("states"));
  print_dims(artifact.at("symbols"));
  const Json& variants = artifact.at("variants");
  for (size_t i = 0; i < variants.size(); ++i) {
    if (variants.size() > 1) print_lines(fmt::format("\n== Variant {} ==", i));
    print_placement(variants[i]);
    print_precision(variants[i]);
    print_memory(variants[i]);
    print_requirements(variants[i]);
  }
}

}  // namespace

void inspect_command(const Options& options) {
  const abi::Context context = open_context(options);
  const bool compiled = is_artifact(options.file);
  const Json description = parse_json(compiled ? abi::describe_artifact(options.file)
                                               : describe_model(context, options.file));
  if (options.json) return print_json(description);
  if (compiled) return print_artifact(options.file, description);
  print_model(options.file, description);
}

}  // namespace tenon::cli
