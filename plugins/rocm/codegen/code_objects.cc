#include "codegen/code_objects.h"

#include <cstdlib>
#include <vector>

#include "tenon/sdk/external_tool.h"

namespace tenon::rocm {
namespace {

constexpr const char* kPackages = "clang-19 and lld-19";
constexpr int kOldestClang = 19;
constexpr int kNewestNamedClang = 30;

sdk::Tool tool_of(std::string program) {
  return {{std::move(program)},
          "compiles for AMD GPUs",
          fmt::format("install the packages {}", kPackages)};
}

// 0 if it does not run.
int version_of(const sdk::ToolFolder& folder, const sdk::Tool& clang) {
  try {
    return std::atoi(folder.run(clang, {"-dumpversion"}).printed.c_str());
  } catch (const Error& error) {
    if (error.status() != TENON_UNAVAILABLE) throw;
    return 0;
  }
}

// The oldest on the PATH, which is the one that is tested; else ROCm's own.
sdk::Tool find_compiler(const sdk::ToolFolder& folder) {
  std::vector<std::string> programs;
  for (int version = kOldestClang; version <= kNewestNamedClang; ++version) {
    programs.push_back(fmt::format("clang++-{}", version));
  }
  const char* rocm = secure_getenv("ROCM_PATH");
  programs.insert(programs.end(),
                  {"amdclang++", "clang++",
                   fmt::format("{}/llvm/bin/clang++", rocm != nullptr ? rocm : "/opt/rocm")});
  for (const std::string& program : programs) {
    if (sdk::Tool tool = tool_of(program); version_of(folder, tool) >= kOldestClang) return tool;
  }
  unavailable(
      "compiling for AMD GPUs needs clang {} or newer, and there is none on the PATH or in "
      "ROCM_PATH; "
      "install the packages {}, or ROCm 6.4 or newer",
      kOldestClang, kPackages);
}

}  // namespace

void require_compiler() { find_compiler(sdk::ToolFolder()); }

std::string compile_code_object(const std::string& source, const std::string& arch) {
  const sdk::ToolFolder folder;
  const sdk::Tool compiler = find_compiler(folder);
  const std::string input = folder.write("kernels.hip", source);
  const std::string output = folder.path("kernels.hsaco");
  // Without -fuse-cuid=none, the output holds a hash of the temporary path.
  // Only marked loops are unrolled: given a whole short product, LLVM sinks its arithmetic to the
  // guarded stores at the end, and spills every tile that it has read.
  // RDNA 3's factors leave no registers for addresses that are hoisted late.
  const std::string no_late_hoisting = arch.starts_with("gfx11") ? "true" : "false";
  const auto [compiled, printed] = folder.run(
      compiler, {"-mllvm", "-disable-machine-licm=" + no_late_hoisting, "-x", "hip", "-std=c++17",
                 "-O3", "-w", "-ffp-contract=off", "-fno-strict-aliasing", "-fno-unroll-loops",
                 "-nogpuinc", "-nogpulib", "-fuse-cuid=none", "--offload-device-only",
                 "--no-gpu-bundle-output", "--offload-arch=" + arch, "-o", output, input});
  if (!compiled) {
    fail("{} cannot compile for {}; check the attribute 'arch', and that {} are installed:\n{}",
         compiler.command[0], arch, kPackages, printed);
  }
  return folder.read("kernels.hsaco");
}

// The layout is in clang's "Clang Offload Bundler". Its first entry, the host's, is empty.
std::string bundle(const std::map<std::string, std::string>& code_objects) {
  constexpr size_t kAlignment = 4096;
  std::vector<std::pair<std::string, std::string_view>> entries{
      {"host-x86_64-unknown-linux-gnu-", ""}};
  for (const auto& [arch, code] : code_objects) {
    entries.emplace_back("hipv4-amdgcn-amd-amdhsa--" + arch, code);
  }

  std::string header = "__CLANG_OFFLOAD_BUNDLE__";
  const auto append = [&](uint64_t number) {
    header.append(reinterpret_cast<const char*>(&number), sizeof number);
  };
  append(entries.size());
  size_t header_bytes = header.size();
  for (const auto& entry : entries) header_bytes += 3 * sizeof(uint64_t) + entry.first.size();

  std::string image(header_bytes, '\0');
  for (const auto& [id, code] : entries) {
    image.resize((image.size() + kAlignment - 1) / kAlignment * kAlignment);
    append(image.size());
    append(code.size());
    append(id.size());
    header += id;
    image += code;
  }
  return image.replace(0, header_bytes, header);
}

}  // namespace tenon::rocm
