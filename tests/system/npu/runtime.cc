// The runtime half, with the vendor's driver and the chip simulated inside it.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstring>
#include <nlohmann/json.hpp>
#include <span>

#include "blob.h"
#include "tenon/sdk/device_tables.h"

namespace npu {
namespace {

using Memory = std::vector<std::byte>;

Memory& memory_of(TenonSlice slice) {
  if (slice.offset != 0) tenon::fail("the NPU's memory cannot be sliced");
  return *static_cast<Memory*>(slice.memory);
}

struct Device {
  explicit Device(const char* target)
      : fault(nlohmann::json::parse(target).at("attributes").at("fault")) {}

  const std::string& description() const { return name; }
  static uint64_t largest_allocation() { return 1 << 20; }
  static void* allocate(uint64_t bytes) { return new Memory(bytes); }
  static void deallocate(void* memory) { delete static_cast<Memory*>(memory); }

  std::string name = "Example NPU";
  std::string fault;
};

struct Queue {
  explicit Queue(const Device& opened) : device(opened) {}

  void write(TenonSlice to, const std::byte* from) const {
    if (device.fault == "long-write") std::ranges::fill(memory_of(to), std::byte{});
    std::copy_n(from, to.bytes, memory_of(to).begin());
  }
  static void read(std::byte* to, TenonSlice from) {
    std::copy_n(memory_of(from).begin(), from.bytes, to);
  }
  static void synchronize() {}

  const Device& device;
};

struct Network {
  Network(const Device&, std::string_view blob) {
    const auto take = [&](void* to, size_t bytes) {
      if (blob.size() < bytes) tenon::fail("the NPU's blob is truncated");
      blob.remove_prefix(blob.copy(static_cast<char*>(to), bytes));
    };
    take(&header, sizeof header);
    if (header.magic != Header().magic) tenon::unavailable("the blob is for another NPU");
    code.resize(header.instructions);
    take(code.data(), code.size() * sizeof(Instruction));
    weights.resize(blob.size() / sizeof(float));
    take(weights.data(), blob.size());
  }

  Header header;
  std::vector<Instruction> code;
  std::vector<float> weights;
};

// A session's hold on the chip.
class Execution {
 public:
  Execution(const Network& network, const Queue& queue)
      : network_(network), fault_(queue.device.fault), scratch_(network.header.scratch) {}

  void launch(const TenonLaunch& launch) {
    for (const Instruction& step : network_.code) {
      const size_t count = size_t{step.rows} * step.columns;
      if (step.opcode == Opcode::Load) {
        const Memory& from = memory_of(launch.buffers[step.source]);
        std::memcpy(&scratch_[step.result], from.data(), count * sizeof(float));
      } else if (step.opcode == Opcode::Store) {
        Memory& to = memory_of(launch.buffers[step.result]);
        std::memcpy(to.data(), &scratch_[step.source], count * sizeof(float));
      } else {
        for (size_t i = 0; i < count; ++i) scratch_[step.result + i] = compute(step, i);
        if (step.opcode == Opcode::Bias) plant_fault(step, launch);
      }
    }
  }

 private:
  float compute(const Instruction& step, size_t i) const {
    const float* x = &scratch_[step.source];
    const float* weights = network_.weights.data() + step.weights;
    const size_t column = i % step.columns;
    if (step.opcode == Opcode::Bias) return x[i] + weights[column];
    if (step.opcode == Opcode::Relu) return x[i] < 0 ? 0 : x[i];
    if (step.opcode == Opcode::Squash) {
      // The fault is right for the attribute's default.
      return x[i] / (std::abs(x[i]) + (fault_ == "softness" ? 1 : weights[0]));
    }
    float sum = 0;
    for (size_t k = 0; k < step.width; ++k) {
      sum += x[(i / step.columns * step.width) + k] * weights[(k * step.columns) + column];
    }
    return sum;
  }

  void plant_fault(const Instruction& step, const TenonLaunch& launch) {
    const TenonSlice last = launch.buffers[launch.buffer_count - 1];
    if (fault_ == "wrong-result") scratch_[step.result + 1] += 0.01F;
    if (fault_ == "overrun") memory_of(last).at(last.bytes) = {};
    if (fault_ == "spoilt-input") memory_of(launch.buffers[0])[0] ^= std::byte{1};
    if (fault_ == "crash") std::raise(SIGSEGV);
    while (fault_ == "hang") pause();
  }

  const Network& network_;
  std::string fault_;
  std::vector<float> scratch_;
};

using Tables = tenon::sdk::DeviceTables<Device, Queue, Network, Execution>;

}  // namespace
}  // namespace npu

TENON_HOOK(npu_device) { return tenon::abi::Value::pointer(&npu::Tables::kDevice); }
TENON_HOOK(npu_load) { return tenon::abi::Value::pointer(&npu::Tables::kLoader); }
