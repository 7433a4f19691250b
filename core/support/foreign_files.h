// Recognises the files that users give by mistake, so that a message can say what they are.
#pragma once

#include <string_view>

#include "tenon/abi/error.h"

namespace tenon {

// Refuses the small text file that Git leaves in place of a large one. `file` starts the message.
inline void refuse_lfs_pointer(std::string_view file, std::string_view contents) {
  if (contents.starts_with("version https://git-lfs")) {
    fail("{} is a Git LFS pointer, not the file itself; fetch that with `git lfs pull`", file);
  }
}

// What torch.save writes: a zip archive that starts with a pickle, or in its older format, a pickle
// that starts with a number of its own.
inline bool is_pytorch_file(std::string_view contents) {
  constexpr size_t kFirstNameEnd = 512;
  return contents.starts_with("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46") ||
         (contents.starts_with("PK") &&
          contents.substr(0, kFirstNameEnd).find("/data.pkl") != std::string_view::npos);
}

}  // namespace tenon
