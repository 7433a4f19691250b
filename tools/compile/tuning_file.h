// The file that `tenon tune` writes and --tuning reads. docs/users/tuning.md gives its format.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tenon/ir/wire.h"

namespace tenon::compiler {

// What is known of one problem on one device.
struct TuningEntry {
  struct Key {
    std::string kind;  // Of the target.
    std::string machine;
    std::string device;
    std::string problem;

    auto operator<=>(const Key&) const = default;
  };

  Key key;
  // The record. Absent while nothing has beaten the default.
  std::optional<wire::Parameters> parameters;
  // The default's time over the record's.
  double speedup = 1;
  // With which it was measured; 0 on a device that is not the host.
  int64_t threads = 0;
  // The fingerprints of the candidates that need no other try.
  std::set<std::string> tried;
  // "FILE:LINE:COLUMN", if it was read.
  std::string origin;
};

std::string fingerprint(const wire::Parameters& parameters);

// Each key once: a later entry replaces an earlier one. Faults of form are errors; whether the
// values make sense is for the targets to say.
std::vector<TuningEntry> read_tuning_file(const std::string& path);
// Adds `entries`, or changes the records that have their keys, whole or not at all. The rest of the
// file stays as it is written, with its comments and unknown keys. An absent file is made.
void update_tuning_file(const std::string& path, const std::vector<TuningEntry>& entries);

}  // namespace tenon::compiler
