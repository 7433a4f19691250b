// Bytecode that has been verified. Nothing in it is trusted: registers, arrays' numbers and jumps
// are checked once, and indices as they are used.
#pragma once

#include "runtime/machine.h"

namespace tenon::vm {

class Kernel {
 public:
  explicit Kernel(Bytecode bytecode);

  void run(const TenonLaunch& launch) const;

 private:
  struct Step {
    decltype(Handler::run) run;
    Instruction instruction;
  };

  Step verify(const Instruction& instruction);
  void check_arguments(const TenonLaunch& launch) const;

  Bytecode bytecode_;
  std::vector<Step> steps_;
  // The numbers of the launch's buffers that it stores to.
  std::vector<uint32_t> written_;
};

}  // namespace tenon::vm
