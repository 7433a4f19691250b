// Copies the loops of a Kernel node (ir/custom_kernel.h) into a target's own kernel.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "tenon/ir/custom_kernel.h"
#include "tenon/sdk/kernel_writer.h"

namespace tenon::sdk {

// Writes what stands for a Call: the target's intrinsic as loop IR, or the Call itself if its
// emitter takes that.
using CallWriter = std::function<void(loop::Builder&, const loop::Call&)>;

struct CpuFeatures {
  // Whether there are parallel loops and Scratch. Else those become serial loops and Registers.
  bool has_workers = true;
  // If given, each vector loop is cut into vectors of this many lanes; with 1 it is serial.
  std::optional<int64_t> lanes;
  // Without it, a Call is an error.
  CallWriter write_call;
};

// `node` is the writer's subject, a Kernel.
void write_cpu_form(KernelWriter& writer, NodeId node, const CpuFeatures& features);
void write_gpu_form(KernelWriter& writer, NodeId node, const Dim& group, const Dim& thread);

// Why a target without intrinsics or external functions cannot take the node, if it cannot.
std::optional<std::string> objection_to_calls(const Node& node);

// Of the buffers that one thread has to itself.
int64_t private_bytes(const loop::Kernel& kernel);

}  // namespace tenon::sdk
