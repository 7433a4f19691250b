// An artifact with the JavaScript that runs it, for browsers and Node.
#pragma once

#include "tenon/compile/source_export.h"
#include "tenon/driver/link.h"

namespace tenon::compiler {

// The runtime half of a target, in JavaScript.
std::string script_hook(const std::string& kind);

// Why the target's code does not run in JavaScript, if it does not.
std::optional<std::string> why_not_for_the_web(const Environment& environment,
                                               const Target& target);

// The ES module `name`.mjs, its types, and all that it imports. It loads `name`.tenon.
ExportedFiles web_scripts(const Environment& environment, const driver::LinkedProgram& program,
                          const std::vector<std::vector<Target>>& variants,
                          const std::string& name);

}  // namespace tenon::compiler
