#include "tenon/compile/web_export.h"

#include <fmt/format.h>

#include <cctype>
#include <nlohmann/json.hpp>

#include "tenon/driver/pipeline.h"

namespace tenon::compiler {

// The files of the folder `web`, by name.
std::map<std::string, std::string> web_runtime();

namespace {

// Fields: the imports, the scripts by kind, and the artifact's address.
constexpr std::string_view kEntryModule = R"(// A model, compiled by Tenon.
import {{ loadModel }} from "./tenon-model.mjs";
{}
export function load(options = {{}}) {{
  const scripts = {{ {}}};
  return loadModel(new URL("./{}", import.meta.url), scripts, options);
}}
)";

// Fields: the members for the inputs, and for the outputs.
constexpr std::string_view kEntryTypes =
    R"(import type {{ LoadOptions, Model, Tensor }} from "./tenon-model.mjs";

export interface Inputs {{
{}}}

export interface Outputs {{
{}}}

/** Rejects with a NotSupportedError if no variant can run here. */
export function load(options?: LoadOptions): Promise<Model<Inputs, Outputs>>;
)";

// Only ASCII, so that nothing in it ends a line.
std::string string_literal(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

std::string percent_encoded(std::string_view name) {
  std::string encoded;
  for (const unsigned char c : name) {
    const bool is_plain = (c <= '~' && std::isalnum(c) != 0) || c == '-' || c == '_' || c == '.';
    encoded += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return encoded;
}

std::string typed_array(DType dtype) {
  const int64_t bits = 8 * size_of(dtype);
  if (is_float(dtype) && bits > 16) return fmt::format("Float{}Array", bits);
  return fmt::format("{}{}{}Array", bits == 64 ? "Big" : "", is_signed(dtype) ? "Int" : "Uint",
                     bits);
}

std::string port_members(const std::vector<driver::LinkedProgram::Port>& ports, bool are_inputs) {
  std::string members;
  std::set<std::string> names;
  for (const driver::LinkedProgram::Port& port : ports) {
    if (!names.insert(port.name).second) continue;
    const bool takes_pixels = are_inputs && port.type.dtype == DType::U8;
    members += fmt::format("  {}: Tensor<{}{}>; // {}\n", string_literal(port.name),
                           typed_array(port.type.dtype), takes_pixels ? " | Uint8ClampedArray" : "",
                           string_literal(to_string(port.type)));
  }
  return members;
}

// A list of [name, text], of which the first has the target's `open` as its default export.
abi::Value target_scripts(const Environment& environment, const Target& target) {
  return environment.context.call(script_hook(target.kind), {wire::encode(target)});
}

}  // namespace

std::string script_hook(const std::string& kind) { return "codegen.script." + kind; }

std::optional<std::string> why_not_for_the_web(const Environment& environment,
                                               const Target& target) {
  if (!environment.functions.contains(script_hook(target.kind))) return "it has no JavaScript";
  try {
    target_scripts(environment, target);
  } catch (const Error& error) {
    if (error.status() != TENON_DECLINED) throw;
    return error.what();
  }
  return std::nullopt;
}

ExportedFiles web_scripts(const Environment& environment, const driver::LinkedProgram& program,
                          const std::vector<std::vector<Target>>& variants,
                          const std::string& name) {
  ExportedFiles files = web_runtime();
  std::string imports;
  std::string by_kind;
  std::set<std::string> kinds;
  for (const std::vector<Target>& targets : variants) {
    for (const Target& target : targets) {
      if (!kinds.insert(target.kind).second) continue;
      const abi::Value scripts = target_scripts(environment, target);
      files.merge(files_of(target, scripts));
      imports += fmt::format("import open{} from \"./{}\";\n", kinds.size(),
                             percent_encoded(scripts[0][0].as_bytes()));
      by_kind += fmt::format("{}: open{}, ", string_literal(target.kind), kinds.size());
    }
  }
  if (files.contains(name + ".mjs"))
    fail("the export has a {}.mjs of its own; give the artifact another name with -o", name);
  files[name + ".mjs"] =
      fmt::format(kEntryModule, imports, by_kind, percent_encoded(name + ".tenon"));
  files[name + ".d.mts"] = fmt::format(kEntryTypes, port_members(program.inputs, true),
                                       port_members(program.outputs, false));
  return files;
}

}  // namespace tenon::compiler
