// An artifact, loaded on this machine.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tenon/runtime/artifact_file.h"
#include "tenon/runtime/backend.h"

namespace tenon::runtime {

// Threads may share one.
class Model {
 public:
  struct Options {
    std::optional<int64_t> variant;
    std::map<std::string, std::string> devices;
    bool mmap = false;
    std::optional<int64_t> seed;
    bool native_code = true;
  };

  Model(std::shared_ptr<const Context> context, std::string path, const Options& options);

  const Context& context() const { return *context_; }
  const ArtifactFile& file() const { return file_; }
  size_t variant() const { return variant_; }
  // Why each variant that was tried first cannot run.
  const std::map<size_t, std::string>& skipped() const { return skipped_; }
  const artifact::ProgramT& program() const { return *file_.metadata().programs[variant_]; }

  // Null for a target that the program does not use.
  const Backend* backend(size_t target) const { return loaded_.backends[target].get(); }
  // Null for a target on the host, and for kHost.
  const Device* device(int32_t target) const;
  // The first target that opened a device, of those of this name unless it is null; else kHost.
  int32_t first_device(const char* name = nullptr) const;
  // How DLPack names the device that a target opened.
  DLDevice dlpack_device(int32_t target) const;
  void* module(size_t index) const { return loaded_.modules[index].get(); }
  // The memory of a constant allocation.
  void* constant(size_t allocation) const;
  // Fails in the child of a fork, if the model has a device.
  void require_devices() const;

  // Whether it was loaded with native code allowed. If not, nothing that it says is relied on.
  bool is_trusted() const { return is_trusted_; }
  int64_t seed() const { return seed_; }
  // Gives the number of earlier calls.
  int64_t count_run() const;

 private:
  struct Loaded {
    // The payloads, and the constants on the host.
    Blobs blobs;
    std::vector<std::unique_ptr<const Backend>> backends;
    std::vector<Handle> modules;
    // By allocation; null but for the constants on devices.
    std::vector<Handle> uploads;
  };

  void check_options(const Options& options) const;
  bool is_bytecode(const artifact::TargetT& target) const;
  Loaded load(const artifact::ProgramT& program, const Options& options) const;
  std::unique_ptr<const Backend> open_target(const artifact::ProgramT& program, size_t index,
                                             const Options& options, const Backend* owner) const;
  void load_target(const artifact::ProgramT& program, size_t index, Loaded& loaded) const;
  [[noreturn]] void refuse() const;

  std::shared_ptr<const Context> context_;
  ArtifactFile file_;
  bool is_trusted_;
  size_t variant_ = 0;
  std::map<size_t, std::string> skipped_;
  Loaded loaded_;
  int64_t seed_ = 0;
  mutable std::atomic<int64_t> runs_ = 0;
};

}  // namespace tenon::runtime
