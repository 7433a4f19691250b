// The zip archive that torch.export.save writes.
#pragma once

#include <zip.h>

#include <memory>
#include <string>

#include "tenon/ir/tensor.h"

namespace tenon::torch {

// Members are named without the one folder that holds them all.
class Archive {
 public:
  explicit Archive(const std::string& path);

  bool has(const std::string& name) const;
  std::string text(const std::string& name) const;
  // All of a member, as a vector.
  Tensor elements(const std::string& name, DType dtype) const;

 private:
  zip_stat_t find(const std::string& name) const;
  void read(const zip_stat_t& member, void* to) const;

  std::unique_ptr<zip_t, decltype(&zip_discard)> zip_;
  uint64_t file_bytes_ = 0;
  std::string root_;
};

}  // namespace tenon::torch
