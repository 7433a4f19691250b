// The runtime half: the device's memory, its queues, and the launching of kernels. All three are
// simulated here; put calls to your driver in their place.
#include <tenon/ir/interpret.h>
#include <tenon/ir/text.h>
#include <tenon/sdk/device_tables.h>

#include <algorithm>
#include <sstream>

#include "payload.h"

namespace {

using namespace tenon;

// Tenon holds a pointer to this as an opaque handle, and puts several buffers in one.
using Allocation = std::vector<std::byte>;

std::span<std::byte> bytes_of(TenonSlice slice) {
  return std::span(*static_cast<Allocation*>(slice.memory)).subspan(slice.offset, slice.bytes);
}

// Opened once for each model. If there is no device, call unavailable() with the reason.
class Device {
 public:
  // `target` is JSON, which holds the attributes.
  explicit Device(const char* /*target*/) {}

  const std::string& description() const { return description_; }
  uint64_t largest_allocation() const { return uint64_t{1} << 32; }
  void* allocate(uint64_t bytes) { return new Allocation(bytes); }
  void deallocate(void* memory) { delete static_cast<Allocation*>(memory); }

 private:
  std::string description_ = "my-plugin (simulated)";
};

// Each session has one. Its work must happen in order, but may wait until synchronize().
class Queue {
 public:
  explicit Queue(Device& /*device*/) {}

  void write(TenonSlice to, const std::byte* from) {
    std::copy_n(from, to.bytes, bytes_of(to).begin());
  }
  void read(std::byte* to, TenonSlice from) { std::ranges::copy(bytes_of(from), to); }
  void copy(TenonSlice to, TenonSlice from) { write(to, bytes_of(from).data()); }
  void synchronize() {}
};

// A loaded payload. Sessions share it, and launch from their own threads.
class Module {
 public:
  Module(Device& /*device*/, std::string_view payload) {
    if (!payload.starts_with(kPayloadFormat)) {
      unavailable("this my-plugin plugin does not read the artifact's code; compile it again");
    }
    payload.remove_prefix(kPayloadFormat.size());
    std::istringstream code{std::string(payload)};
    for (std::string text; std::getline(code, text, '\0');) kernels_.push_back(parse_kernel(text));
  }

  void launch(Queue& /*queue*/, const TenonLaunch& step) const {
    const loop::Kernel& kernel = kernels_.at(step.entry);
    std::vector<std::span<const std::byte>> inputs;
    std::vector<std::span<std::byte>> outputs;
    const TenonSlice* argument = step.buffers;
    for (const loop::Buffer& buffer : kernel.buffers) {
      if (buffer.scope == loop::Scope::Input) inputs.push_back(bytes_of(*argument++));
      if (buffer.scope == loop::Scope::Output) outputs.push_back(bytes_of(*argument++));
    }
    loop::interpret(kernel, inputs, outputs, {step.scalars, step.scalars + step.scalar_count});
  }

 private:
  std::vector<loop::Kernel> kernels_;
};

// The C tables of tenon/abi/execution.h, over these classes.
using Tables = sdk::DeviceTables<Device, Queue, Module>;

}  // namespace

TENON_HOOK(my_plugin_device) { return tenon::abi::Value::pointer(&Tables::kDevice); }
TENON_HOOK(my_plugin_load) { return tenon::abi::Value::pointer(&Tables::kLoader); }
