// A way around a fault in LLVM's gathers for x86.
#pragma once

namespace llvm {
class Function;
}

namespace tenon::cpu {

// LLVM leaves an address undefined in a lane that is known to be off, and in those that it adds to
// reach a power of two. If that is all of an instruction's lanes, LLVM 19 may give it one register
// for both indices and result, which is illegal. So this gives such lanes a null address. It must
// come after the optimiser, which would undo it.
void define_gathered_addresses(llvm::Function& function);

}  // namespace tenon::cpu
