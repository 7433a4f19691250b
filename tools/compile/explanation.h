// What the page of --report shows beyond what an artifact records.
#pragma once

#include <map>
#include <span>
#include <string>

#include "tenon/compile/summary.h"
#include "tenon/driver/artifact_writer.h"

namespace tenon::compiler {

// A region's only step does all of its work, whether or not the target says so.
void list_operations_of_lone_step(const Graph& region, Program& program);

// The JSON of report::Page::compilation. `operators` are those of wire::Imported.
std::string explain(std::span<const driver::Variant> variants, const Summary& summary,
                    const std::map<std::string, std::string>& operators);

}  // namespace tenon::compiler
