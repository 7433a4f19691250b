// One of a plugin's shared libraries.
#pragma once

#include <atomic>
#include <string>

#include "tenon/abi/function.h"

namespace tenon::runtime {

// Opened on first use, with local scope, and never unloaded. Threads may share one.
class Library {
 public:
  // `architecture` is the only one for which it exists, or is empty.
  Library(std::string path, std::string package, std::string architecture)
      : path_(std::move(path)),
        package_(std::move(package)),
        architecture_(std::move(architecture)) {}

  const std::string& path() const { return path_; }
  // Empty if there is none to install on this machine.
  std::string package() const { return is_for_this_machine() ? package_ : ""; }
  bool is_loaded() const { return handle_ != nullptr; }
  // What to tell the user if the file is missing; else empty.
  std::string why_missing() const;

  TenonFunction resolve(const std::string& symbol) const;

 private:
  bool is_for_this_machine() const;
  void* open() const;

  std::string path_;
  std::string package_;
  std::string architecture_;
  mutable std::atomic<void*> handle_ = nullptr;
};

}  // namespace tenon::runtime
