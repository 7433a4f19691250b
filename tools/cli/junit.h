// The results of `plugins check` as JUnit's XML, which CI systems read.
#pragma once

#include <string>
#include <vector>

#include "tenon/conformance/kit.h"

namespace tenon::cli {

std::string to_junit(const std::string& plugin,
                     const std::vector<conformance::CaseResult>& results);

}  // namespace tenon::cli
