// A fixture that keeps a test away from the user's settings and plugins.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "tenon/abi/runtime_api.h"

namespace tenon::test {

using Json = nlohmann::json;

// Works in an empty folder, `root()`/work, with `root()`/home as the user's.
class Sandbox : public testing::Test {
 protected:
  Sandbox() : previous_(std::filesystem::current_path()) {
    std::string pattern = testing::TempDir() + "tenon-XXXXXX";
    root_ = std::filesystem::canonical(mkdtemp(pattern.data()));
    std::filesystem::create_directory(root_ + "/work");
    std::filesystem::current_path(root_ + "/work");
    for (const char* name : {"TENON_CONFIG", "TENON_TARGET", "TENON_CACHE_DIR", "TENON_PLUGIN_PATH",
                             "XDG_CONFIG_HOME", "XDG_DATA_HOME"}) {
      unsetenv(name);
    }
    set("HOME", root_ + "/home");
  }
  ~Sandbox() override {
    std::filesystem::current_path(previous_);
    std::filesystem::remove_all(root_);
  }

  const std::string& root() const { return root_; }
  static void set(const char* variable, const std::string& value) {
    setenv(variable, value.c_str(), 1);
  }
  // Returns the file's absolute path.
  std::string write(const std::string& relative, std::string_view contents) const {
    const std::filesystem::path path = root_ + "/" + relative;
    std::filesystem::create_directories(path.parent_path());
    std::filesystem::remove(path);
    std::ofstream(path, std::ios::binary) << contents;
    return path;
  }

 private:
  std::filesystem::path previous_;
  std::string root_;
};

// The message of the error that `body` throws, which must have this status.
inline std::string refusal(const std::function<void()>& body, TenonStatus status = TENON_FAILED) {
  try {
    body();
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), status) << error.what();
    return error.what();
  }
  return "(no error)";
}

}  // namespace tenon::test
