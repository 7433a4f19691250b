#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>

#include "tenon/abi/error.h"

namespace tenon {

// The message of the Error that `action` throws.
inline std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(accepted)";
}

#define EXPECT_REFUSED(action, message) \
  EXPECT_THAT(refusal_of([&] { (void)(action); }), testing::HasSubstr(message))

}  // namespace tenon
