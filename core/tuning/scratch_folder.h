// A temporary folder for the candidates' artifacts, and for what child processes hand back.
#pragma once

#include <string>

#include "tenon/abi/call.h"
#include "tenon/driver/scratch_artifact.h"

namespace tenon::tuning {

// Only the user can enter it. It is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::string path(const std::string& name) const { return name_.path() + '/' + name; }

  // Pass lists and bytes between processes. Taking a value removes it.
  void put(const std::string& name, const abi::Value& value) const;
  abi::Value take(const std::string& name) const;

 private:
  driver::ScratchArtifact name_;
};

}  // namespace tenon::tuning
