// The runtime half's hook.
#include "tenon/sdk/library/loader.h"

#include "runtime/session.h"

TENON_HOOK(compute_library_load) {
  namespace plugin = tenon::compute_library;
  return tenon::abi::Value::pointer(
      &tenon::sdk::LibraryLoader<plugin::Model, plugin::Session>::kLoader);
}
