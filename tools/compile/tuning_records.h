// What reading a tuning file and changing it share.
#pragma once

#include "tenon/compile/tuning_file.h"
#include "tenon/support/read_toml.h"

namespace tenon::compiler {

inline constexpr const char* kTuningVersionKey = "tenon-tuning";
inline constexpr int64_t kTuningVersion = 1;

// One for each record of `file`, which was parsed from `path`, in order.
std::vector<TuningEntry> read_tuning_records(const std::string& path, const toml::table& file);

}  // namespace tenon::compiler
