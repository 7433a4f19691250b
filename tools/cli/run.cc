#include "array_file.h"
#include "array_summary.h"
#include "commands.h"
#include "runner.h"

namespace tenon::cli {

void run_command(const Options& options) {
  Runner runner(options, AbsentInputs::Refuse);
  runner.run();
  if (options.output) return save_arrays(runner.results(), *options.output);
  for (const NamedArray& output : runner.results()) print_summary(output);
}

}  // namespace tenon::cli
