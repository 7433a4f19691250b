// Kernels to machine code.
#pragma once

#include <string>
#include <vector>

#include "tenon/ir/kernel.h"
#include "tenon/ir/wire.h"
#include "tenon/sdk/cpu/machine.h"

namespace tenon::cpu {

struct ObjectCode {
  std::string object;
  // Only where asked for.
  std::string llvm_ir;
  std::string assembly;
};

// One object for each kernel, made on the options' threads. The bytes do not depend on how many
// there are.
std::vector<ObjectCode> compile_kernels(const std::vector<loop::Kernel>& kernels,
                                        const Machine& machine, const wire::BuildOptions& options);

// An object that defines nothing.
std::string empty_object(const Machine& machine);

}  // namespace tenon::cpu
