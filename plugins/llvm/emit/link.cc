#include "emit/link.h"

#include <lld/Common/Driver.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/raw_ostream.h>

#include <mutex>

#include "emit/address_space.h"
#include "emit/llvm_releases.h"
#include "tenon/abi/cancellation.h"
#include "tenon/sdk/external_tool.h"
#include "tenon/support/fork_guard.h"

LLD_HAS_DRIVER(elf)

namespace tenon::cpu {
namespace {

void run_lld(const std::vector<std::string>& arguments, size_t input_bytes) {
  // Generous bounds on the memory that lld takes.
  constexpr size_t kLeastBytes = size_t{8} << 20;
  constexpr size_t kBytesForAByteOfInput = 8;
  require_room_for(kLeastBytes + (input_bytes * kBytesForAByteOfInput));
  // Once an object has named this symbol, lld 19 writes to that one's freed memory in each later
  // link that does not.
  std::vector<const char*> command{"ld.lld", "-shared", "--threads=1",
                                   "--undefined=_GLOBAL_OFFSET_TABLE_"};
  for (const std::string& argument : arguments) command.push_back(argument.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  // lld keeps its state in globals.
  static std::mutex mutex;
  const ForkGuard no_fork;
  const std::scoped_lock lock(mutex);
  // It installs handlers for fifteen signals, which belong to the application.
  const auto restore_signals = at_scope_exit(llvm::sys::unregisterHandlers);
  if (lld::lldMain(command, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
    fail("cannot link the generated code: {}", messages);
  }
}

}  // namespace

std::string link_library(const std::vector<ObjectCode>& codes, const Machine& machine,
                         const std::vector<std::string>& files) {
  const sdk::ToolFolder folder;

  // Kernels may call C's math library. An empty library of its name records that need without the
  // target's own files, and the dynamic loader finds the functions in the real one.
  run_lld({"-soname", "libm.so.6", "-o", folder.path("libm.so"),
           folder.write("empty.o", empty_object(machine))},
          0);
  std::vector<std::string> arguments{"-o", folder.path("kernels.so"), folder.path("libm.so"),
                                     folder.path("empty.o")};
  size_t object_bytes = 0;
  for (size_t i = 0; i < codes.size(); ++i) {
    check_cancellation();
    arguments.push_back(folder.write(fmt::format("{}.o", i), codes[i].object));
    object_bytes += codes[i].object.size();
  }
  // lld would take a name that starts with - or @ for options.
  for (const std::string& file : files)
    arguments.push_back(file.starts_with('/') ? file : "./" + file);
  run_lld(arguments, object_bytes);

  return folder.read("kernels.so");
}

}  // namespace tenon::cpu
