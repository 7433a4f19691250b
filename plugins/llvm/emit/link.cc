#include "emit/link.h"

#include <lld/Common/Driver.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/raw_ostream.h>

#include <array>
#include <mutex>

#include "emit/address_space.h"
#include "emit/llvm_releases.h"
#include "emit/target_machine.h"
#include "tenon/abi/cancellation.h"
#include "tenon/sdk/external_tool.h"
#include "tenon/support/fork_guard.h"

LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(wasm)

namespace tenon::cpu {
namespace {

// The first argument names the flavour of linker.
void run_lld(const std::vector<std::string>& arguments, size_t input_bytes) {
  // Generous bounds on the memory that lld takes.
  constexpr size_t kLeastBytes = size_t{8} << 20;
  constexpr size_t kBytesForAByteOfInput = 8;
  require_room_for(kLeastBytes + (input_bytes * kBytesForAByteOfInput));
  std::vector<const char*> command;
  for (const std::string& argument : arguments) command.push_back(argument.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  // lld keeps its state in globals.
  static std::mutex mutex;
  const ForkGuard no_fork;
  const std::scoped_lock lock(mutex);
  // It installs handlers for fifteen signals, which belong to the application.
  const auto restore_signals = at_scope_exit(llvm::sys::unregisterHandlers);
  const std::array<lld::DriverDef, 2> drivers{
      {{lld::Gnu, &lld::elf::link}, {lld::Wasm, &lld::wasm::link}}};
  if (lld::lldMain(command, stream, stream, drivers).retCode != 0) {
    fail("cannot link the generated code: {}", messages);
  }
}

std::vector<std::string> start_elf_link(const sdk::ToolFolder& folder, const Machine& machine) {
  // Once an object has named this symbol, lld 19 writes to that one's freed memory in each later
  // link that does not.
  std::vector<std::string> command{"ld.lld", "-shared", "--threads=1",
                                   "--undefined=_GLOBAL_OFFSET_TABLE_",
                                   folder.write("empty.o", empty_object(machine))};
  // Kernels may call C's math library. An empty library of its name records that need without the
  // target's own files, and the dynamic loader finds the functions in the real one.
  std::vector<std::string> for_libm = command;
  for_libm.insert(for_libm.end(), {"-soname", "libm.so.6", "-o", folder.path("libm.so")});
  run_lld(for_libm, 0);
  command.push_back(folder.path("libm.so"));
  return command;
}

// All modules of a model share one memory, which must have a maximum to be shared by threads. The
// math functions are imported.
std::vector<std::string> start_webassembly_link(const sdk::ToolFolder& folder,
                                                const Machine& machine) {
  return {"wasm-ld",
          "-shared",
          "-Bsymbolic",
          "--threads=1",
          "--experimental-pic",
          "--import-undefined",
          "--strip-all",
          "--compress-relocations",
          "--max-memory=4294967296",
          folder.write("empty.o", empty_object(machine))};
}

}  // namespace

std::string link_library(const std::vector<ObjectCode>& codes, const Machine& machine,
                         const std::vector<std::string>& files) {
  const sdk::ToolFolder folder;
  std::vector<std::string> arguments = is_for_the_web(machine)
                                           ? start_webassembly_link(folder, machine)
                                           : start_elf_link(folder, machine);
  arguments.insert(arguments.end(), {"-o", folder.path("kernels.so")});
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
