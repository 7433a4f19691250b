// A region's calls, made ready to run. It shows nothing of the library, and so can be read as
// C++20.
#pragma once

#include <memory>

#include "tenon/sdk/library/calls.h"

namespace tenon::compute_library {

// The library's functions hold their own state, packed weights included, so sessions share nothing.
struct Model {
  const std::vector<sdk::LibraryCall>& calls;
};

class Session {
 public:
  Session(const Model& model, const TenonThreadPool& pool);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  void launch(const TenonLaunch& launch);

 private:
  struct Steps;
  std::unique_ptr<Steps> steps_;
};

}  // namespace tenon::compute_library
