// The result of an export hook or of a script hook.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tenon/abi/call.h"

namespace tenon::sdk {

// `files` has the contents by name. A script hook names the file that must come `first`.
inline abi::Value answer_files(std::map<std::string, std::string> files,
                               std::string_view first = {}) {
  std::vector<abi::Value> list;
  for (auto& [name, contents] : files) {
    list.insert(name == first ? list.begin() : list.end(),
                abi::Value::list({abi::Value::text(name), abi::Value::text(std::move(contents))}));
  }
  return abi::Value::list(std::move(list));
}

}  // namespace tenon::sdk
