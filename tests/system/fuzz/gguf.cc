// The GGUF importer. Whatever graph it returns must be valid.
#include "tenon/abi/runtime_api.h"
#include "tenon/ir/verify.h"
#include "tenon/ir/wire.h"
#include "tests/system/fuzz/harness.h"

TENON_FUZZ() {
  using namespace tenon;
  static const abi::Context kContext;
  wire::ImportRequest request{.path = fuzz::as_file("input.gguf", input), .describe = true};
  const auto import = [&] { return kContext.call("import.gguf", {wire::encode(request)}); };
  if (!fuzz::accepts(import)) return;

  request.describe = false;
  abi::Value imported;
  if (!fuzz::accepts([&] { imported = import(); })) return;

  // A session gives the cache's length its value. With none here, an input's axis does.
  wire::Imported model = wire::decode_imported(imported);
  model.graph.add_input("cached", {DType::U8, {model.state.length}});
  verify(model.graph);
}
