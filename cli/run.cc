#include "array_file.h"
#include "array_summary.h"
#include "commands.h"
#include "files.h"
#include "runner.h"

namespace tenon::cli {

void run_command(const Options& options) {
  if (options.output) {
    std::vector<std::string> sources{options.file};
    for (const InputFile& input : options.run.inputs) sources.push_back(input.path);
    for (const auto& [name, path] : options.compile.bindings) sources.push_back(path);
    check_output(*options.output, sources);
  }
  Runner runner(options, AbsentInputs::Refuse);
  runner.run();
  if (options.output) return save_arrays(runner.results(), *options.output);
  for (const NamedArray& output : runner.results()) print_summary(output);
}

}  // namespace tenon::cli
