#include "tenon/sdk/printer/functions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tenon/sdk/printer/expressions.h"

namespace tenon::sdk {

std::string print_function(const Dialect& dialect, const std::string& name,
                           const std::vector<NamedValue>& values) {
  using fmt::arg;
  std::vector<std::string> parameters;
  std::string body;
  for (const NamedValue& value : values) {
    if (value.expression.empty()) {
      parameters.push_back(fmt::format(fmt::runtime(dialect.parameter), arg("name", value.name),
                                       arg("type", type_in(dialect, value.dtype).name)));
    } else {
      body += "  " + spell_definition(dialect, value.dtype, value.name, value.expression) + '\n';
    }
  }
  body += fmt::format("  return {};\n", values.back().name);
  return fmt::format(fmt::runtime(dialect.function), arg("name", name), arg("body", body),
                     arg("type", type_in(dialect, values.back().dtype).name),
                     arg("parameters", fmt::to_string(fmt::join(parameters, ", "))));
}

}  // namespace tenon::sdk
