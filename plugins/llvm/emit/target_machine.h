// What LLVM knows about a target's attributes.
#pragma once

#include <memory>

#include "tenon/ir/wire.h"
#include "tenon/sdk/cpu/machine.h"

namespace llvm {
class TargetMachine;
}

namespace tenon::cpu {

// An unknown triple, CPU or feature is an error.
Machine describe_machine(const wire::Target& target);

// Its code is still ELF, in the calling convention of Linux.
bool is_for_windows(const Machine& machine);

// Its code is a WebAssembly module, which the scripts of the folder `web` load.
bool is_for_the_web(const Machine& machine);

std::unique_ptr<llvm::TargetMachine> create_target_machine(const Machine& machine);

}  // namespace tenon::cpu
