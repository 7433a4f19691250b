// The times of a program's steps.
#pragma once

#include <functional>

#include "json.h"

namespace tenon::cli {

// The steps that each `run` gives from tenon_session_profile, with their median times and rates.
Json profile(const std::function<std::string()>& run, size_t runs, const Json& peaks);
void print_profile(const Json& steps, const Json& peaks);

}  // namespace tenon::cli
