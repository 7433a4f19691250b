#include "tenon/runtime/model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "tenon/abi/error.h"
#include "tenon/runtime/architecture.h"
#include "tenon/runtime/describe.h"
#include "tenon/runtime/program.h"
#include "tenon/runtime/queue.h"
#include "tenon/support/suggest.h"

namespace tenon::runtime {
namespace {

using artifact::AllocationKind;
using artifact::ProgramT;

// Runs `body` for each target that the program uses, and names the target in any error.
template <typename Body>
void for_each_target(const ProgramT& program, const Body& body) {
  for (size_t index = 0; index < program.targets.size(); ++index) {
    try {
      if (uses_target(program, index)) body(index);
    } catch (const Error& error) {
      throw Error(error.status(),
                  fmt::format("target {}: {}", program.targets[index]->name, error.what()));
    }
  }
}

std::set<uint32_t> blobs_to_keep(const ProgramT& program) {
  std::set<uint32_t> kept;
  for (const auto& module : program.modules) kept.insert(module->payload);
  for (const auto& allocation : program.allocations) {
    if (allocation->kind != AllocationKind::Constant || allocation->target != kHost) continue;
    kept.insert(allocation->index);
  }
  return kept;
}

}  // namespace

Model::Model(std::shared_ptr<const Context> context, std::string path, const Options& options)
    : context_(std::move(context)),
      file_(std::move(path), options.mmap),
      is_trusted_(options.native_code) {
  check_options(options);
  for (; variant_ < file_.metadata().programs.size(); ++variant_) {
    if (options.variant && std::cmp_not_equal(*options.variant, variant_)) continue;
    try {
      loaded_ = load(program(), options);
      file_.close();
      if (program().seed != -1)
        seed_ = options.seed.value_or(std::random_device()() & kGreatestSeed);
      return;
    } catch (const Error& error) {
      // Any other failure, such as a full device, must not quietly move the work elsewhere.
      if (error.status() != TENON_UNAVAILABLE) throw;
      skipped_[variant_] = error.what();
    }
  }
  refuse();
}

void Model::check_options(const Options& options) const {
  const auto& programs = file_.metadata().programs;
  if (options.variant && (*options.variant < 0 || *options.variant >= std::ssize(programs))) {
    fail("the model has no variant {}; its variants are numbered from 0 to {}", *options.variant,
         programs.size() - 1);
  }
  if (options.seed && (*options.seed < 0 || *options.seed > kGreatestSeed))
    fail("the seed must be from 0 to {}, not {}", kGreatestSeed, *options.seed);
  std::set<std::string> names;
  for (const auto& variant : programs) {
    for (const auto& target : variant->targets) names.insert(target->name);
  }
  for (const auto& [name, device] : options.devices) {
    if (names.contains(name)) continue;
    fail("--device {}={}: the model has no target '{}', only {}{}", name, device, name,
         fmt::join(names, ", "), did_you_mean(name, names));
  }
}

// The installed manifest decides, and not the artifact.
bool Model::is_bytecode(const artifact::TargetT& target) const {
  const Plugin* plugin = context_->registry().declarer(target.kind);
  return plugin != nullptr && plugin->targets.at(target.kind).at("bytecode") == true;
}

Model::Loaded Model::load(const ProgramT& program, const Options& options) const {
  bool is_portable = std::ranges::any_of(program.targets,
                                         [&](const auto& target) { return is_bytecode(*target); });
  for_each_target(program, [&](size_t index) {
    if (is_bytecode(*program.targets[index])) return;
    is_portable = false;
    if (is_trusted_) return;
    unavailable(
        "native code is not allowed, and no installed plugin says that this target has only "
        "bytecode; compile for one that has, or allow native code if you trust the file");
  });
  if (!is_portable && (!is_this_architecture(program.host) || !is_this_system(program.host))) {
    unavailable(
        "it was compiled for {0}, but this machine is {1}; compile it again with --host {2}",
        program.host, is_this_system(program.host) ? kArchitecture : TENON_MACHINE_TRIPLE,
        TENON_MACHINE_TRIPLE);
  }
  Loaded loaded;
  loaded.backends.resize(program.targets.size());
  loaded.modules.resize(program.modules.size());
  loaded.uploads.resize(program.allocations.size());
  for (const bool is_guest : {false, true}) {
    for_each_target(program, [&](size_t index) {
      const int32_t owner = program.targets[index]->shares;
      if (is_guest != (owner != -1)) return;
      loaded.backends[index] =
          open_target(program, index, options, is_guest ? loaded.backends[owner].get() : nullptr);
    });
  }
  loaded.blobs = file_.read_blobs(blobs_to_keep(program));
  for_each_target(program, [&](size_t index) { load_target(program, index, loaded); });
  return loaded;
}

std::unique_ptr<const Backend> Model::open_target(const ProgramT& program, size_t index,
                                                  const Options& options,
                                                  const Backend* owner) const {
  const artifact::TargetT& target = *program.targets[index];
  if (context_->registry().provider("runtime.load." + target.kind) == nullptr &&
      context_->registry().declarer(target.kind) == nullptr) {
    unavailable("it needs the plugin '{}'; install that, or add its folder to TENON_PLUGIN_PATH",
                target.plugin);
  }
  const auto device = options.devices.find(target.name);
  auto backend = std::make_unique<const Backend>(
      *context_,
      Json{{"kind", target.kind},
           {"name", target.name},
           {"host", program.host},
           {"attributes", attributes_of(target)}},
      device == options.devices.end() ? std::nullopt : std::optional(device->second), owner);
  if ((backend->device() == nullptr) != (target.device == TENON_HOST_DEVICE)) {
    unavailable("it was compiled for the device '{}', which the installed plugin does not use",
                target.device);
  }

  std::set<std::string> checked;
  for (const auto& module : program.modules) {
    if (module->target != index) continue;
    for (const std::string& feature : module->features) {
      if (checked.insert(feature).second) backend->require_feature(feature);
    }
  }
  for (const auto& allocation : program.allocations) {
    if (std::cmp_equal(allocation->target, index) && !allocation->grows)
      backend->device()->require_allocation(allocation->bytes);
  }
  return backend;
}

void Model::load_target(const ProgramT& program, size_t index, Loaded& loaded) const {
  const Backend& backend = *loaded.backends[index];
  for (size_t i = 0; i < program.modules.size(); ++i) {
    const artifact::ModuleT& module = *program.modules[i];
    if (module.target == index) {
      loaded.modules[i] = backend.load(loaded.blobs.by_index.at(module.payload));
    }
  }
  if (backend.device() == nullptr || program.targets[index]->shares != -1) return;

  Queue queue(*backend.device());
  for (size_t i = 0; i < program.allocations.size(); ++i) {
    const artifact::AllocationT& allocation = *program.allocations[i];
    if (allocation.kind != AllocationKind::Constant || std::cmp_not_equal(allocation.target, index))
      continue;
    const Blobs contents = file_.read_blobs({allocation.index});
    loaded.uploads[i] = backend.device()->allocate(allocation.bytes);
    if (allocation.bytes == 0) continue;
    queue.write({loaded.uploads[i].get(), 0, allocation.bytes},
                contents.by_index.at(allocation.index).data());
  }
  queue.finish();
}

// It names no file, since that is often a temporary one which the user never saw.
void Model::refuse() const {
  if (file_.metadata().programs.size() == 1) {
    unavailable("the model cannot run on this machine: {}", skipped_.begin()->second);
  }
  std::string reasons;
  for (const auto& [variant, reason] : skipped_) {
    reasons += fmt::format("\n  variant {}: {}", variant, reason);
  }
  unavailable("the model cannot run on this machine:{}", reasons);
}

int64_t Model::count_run() const { return runs_++ & kGreatestSeed; }

void* Model::constant(size_t allocation) const {
  const artifact::AllocationT& constant = *program().allocations[allocation];
  if (constant.target != kHost) return loaded_.uploads[allocation].get();
  return const_cast<std::byte*>(loaded_.blobs.by_index.at(constant.index).data());
}

void Model::require_devices() const {
  for (const auto& backend : loaded_.backends) {
    if (backend && backend->device() != nullptr) backend->device()->require_usable();
  }
}

const Device* Model::device(int32_t target) const {
  return target == kHost || backend(target) == nullptr ? nullptr : backend(target)->device();
}

int32_t Model::first_device(const char* name) const {
  for (int32_t target = 0; target < std::ssize(program().targets); ++target) {
    if (name != nullptr && program().targets[target]->name != name) continue;
    if (device(target) != nullptr) return memory_of(program(), target);
  }
  return kHost;
}

DLDevice Model::dlpack_device(int32_t target) const {
  const TenonDeviceInfo& info = device(target)->info();
  if (info.dlpack_type == 0) return {kDLExtDev, target};
  return {static_cast<DLDeviceType>(info.dlpack_type), info.dlpack_id};
}

}  // namespace tenon::runtime
