// The page of --report: one HTML file that needs no other.
#pragma once

#include <string>
#include <string_view>

#include "tenon/support/atomic_file.h"

namespace tenon::report {

// All but the file are JSON. The page shows what it can without the last two, which may be empty.
struct Page {
  // The model or the artifact, whose name is the title; empty for a graph without a file.
  std::string file;
  // Of tenon_artifact_describe or tenon_model_describe.
  std::string artifact;
  // {"operators": {node: the model's name for its operator}, "warnings": [text...],
  //  "layers": [{"name", "form", "reason", "error"}],              if any were quantised
  //  "variants": [{"targets": [canonical form...],
  //                "refusals": [{"target", "reason", "nodes": [name...]}],
  //                "regions": [[{"name", "text"}...]...],         the files of code of each
  //                "steps": [{"region", "entry", "grid", "operations": [{"op", "origin", "type"}]}
  //                          or null for a step that is no launch...]}]}
  std::string compilation;
  // What `tenon bench --json` prints.
  std::string bench;
};

// Commits the file.
void write_page(const Page& page, AtomicFile& file);

// The text around the data, which the build makes from the folder `page`.
extern const std::string_view kBeforeData;
extern const std::string_view kAfterData;

}  // namespace tenon::report
