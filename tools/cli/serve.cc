#include "commands.h"
#include "context.h"
#include "tenon/serve/server.h"

namespace tenon::cli {

void serve_command(const Options& options) {
  serve::serve_standard_streams([&](std::optional<int> threads, bool uses_caches) {
    Options asked = options;
    asked.run.threads = threads;
    asked.uses_caches = uses_caches;
    return open_context(asked);
  });
}

}  // namespace tenon::cli
