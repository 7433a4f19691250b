#include "tenon/sdk/disk_cache.h"

#include <gtest/gtest.h>

#include <chrono>

namespace tenon::sdk {
namespace {

namespace fs = std::filesystem;

// Of one megabyte, which holds two of the entries that `add` writes.
class DiskCache : public testing::Test {
 public:
  DiskCache() { fs::create_directories(folder); }
  ~DiskCache() override { fs::remove_all(root); }

  CacheEntry entry(std::string_view key) const { return {root.string(), "plugin", {key}, 1}; }

  // Then an hour passes.
  void add(std::string_view key) const {
    ASSERT_TRUE(entry(key).write(std::string(400 << 10, 'x')));
    for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
      fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
    }
  }

  const fs::path root = fs::path(testing::TempDir()) / fmt::format("disk-cache-{}", ::getpid());
  const fs::path folder = root / "plugin";
};

TEST_F(DiskCache, EvictsWhatWasUsedLeastRecently) {
  add("first");
  add("second");
  ASSERT_TRUE(entry("first").read());
  add("third");
  EXPECT_TRUE(entry("first").read());
  EXPECT_FALSE(entry("second").read());
  EXPECT_TRUE(entry("third").read());
}

TEST_F(DiskCache, KeepsNoEntryThatExceedsTheBoundByItself) {
  add("small");
  EXPECT_FALSE(entry("large").write(std::string(1 << 20, 'x')));
  EXPECT_TRUE(entry("small").read());
}

TEST_F(DiskCache, DeletesOnlyItsOwnEntries) {
  const std::vector<fs::path> others{folder / "notes.txt", folder / std::string(32, 'a')};
  for (const fs::path& path : others) write_file(path, std::string(2 << 20, 'y'));
  for (const char* key : {"first", "second", "third"}) add(key);
  EXPECT_FALSE(entry("first").read());
  EXPECT_TRUE(entry("second").read());
  for (const fs::path& path : others) EXPECT_EQ(fs::file_size(path), 2 << 20);
}

TEST_F(DiskCache, WritesThroughNoLink) {
  add("first");
  const fs::path link = *fs::directory_iterator(folder);
  write_file(root / "theirs", "kept");
  fs::remove(link);
  fs::create_symlink(root / "theirs", link);
  EXPECT_FALSE(entry("first").write("new"));
  EXPECT_EQ(fs::file_size(root / "theirs"), 4);
}

}  // namespace
}  // namespace tenon::sdk
