// Compiles the parts of a model for the configured targets, or takes them from the disk cache.
#pragma once

#include <set>

#include "model_writer.h"
#include "tenon/abi/runtime_api.h"
#include "tenon/sdk/disk_cache.h"

namespace tenon::provider {

class Programs {
 public:
  // Either may be empty. They are as --config and --target.
  Programs(const std::string& config, std::string target);

  // The operators of the model that no importer knows, with their domains.
  std::set<std::string> unsupported_operators(const WrittenModel& model) const;
  // The weights of a model that is not `cacheable` never reach a disk.
  abi::Model load(const WrittenModel& model, bool is_cacheable,
                  std::vector<std::string>& warnings) const;

 private:
  sdk::CacheEntry entry_of(const WrittenModel& model) const;

  abi::Context context_;
  std::string target_;
};

}  // namespace tenon::provider
