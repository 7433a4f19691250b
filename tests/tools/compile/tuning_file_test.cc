#include "tenon/compile/tuning_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tenon/sdk/external_tool.h"
#include "tenon/support/read_file.h"

namespace tenon::compiler {
namespace {

using namespace driver;

constexpr std::string_view kStart = R"(# For the café's camera.
tenon-tuning = 1

# Measured in May.
[[record]]
target = "t"
device = "d"
problem = "p"  # The slow layer.
)";

const TuningEntry kFaster{{"t", "", "d", "p"}, wire::Parameters{{"tile", 4}}, 1.5, 2, {"aa", "bb"}};

std::string updated(std::string_view findings, const TuningEntry& entry) {
  const sdk::ToolFolder folder;
  const std::string path = folder.write("records", std::string(kStart).append(findings));
  update_tuning_file(path, {entry});
  const std::vector<TuningEntry> entries = read_tuning_file(path);
  EXPECT_EQ(entries.back().parameters, entry.parameters);
  EXPECT_EQ(entries.back().tried, entry.tried);
  const std::string text = read_to_end(path);
  EXPECT_TRUE(text.starts_with(kStart));
  return text.substr(kStart.size());
}

TEST(TuningFile, OnlyTheValuesThatChangeAreRewritten) {
  EXPECT_EQ(updated(R"(parameters = {"é" = 2}# Mine.
owner = "me"
  threads=2
tried = """
aa"""  # So far.
# The end.)",
                    kFaster),
            R"(parameters = { tile = 4 }# Mine.
speedup = 1.50
owner = "me"
  threads=2
tried = "aa bb"  # So far.
# The end.
)");
}

TEST(TuningFile, AWithdrawnRecordLeavesItsComments) {
  EXPECT_EQ(updated("parameters = { tile = 2 }  # Why 2.\nspeedup = 1.1\n# More.\n",
                    {.key = kFaster.key, .threads = 1}),
            "# Why 2.\nthreads = 1\n# More.\n");
}

TEST(TuningFile, WhatCannotBeChangedInPlaceIsReplacedByALaterRecord) {
  for (const char* findings :
       {"parameters.tile = 2  # Mine.\n", "[record.parameters]\ntile = 2\n"}) {
    EXPECT_THAT(updated(findings, kFaster), testing::StartsWith(findings + std::string("\n[[")));
  }
}

TEST(TuningFile, NewLinesEndAsTheFilesDo) {
  EXPECT_THAT(updated("threads = 1\r\n", {.key = {"t", "", "d", "other"}}),
              testing::EndsWith("\r\nproblem = \"other\"\r\n"));
}

}  // namespace
}  // namespace tenon::compiler
