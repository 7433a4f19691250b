// The ONNX importer. Whatever graph it returns must be valid.
#include "tenon/abi/runtime_api.h"
#include "tenon/ir/verify.h"
#include "tenon/ir/wire.h"
#include "tests/system/fuzz/harness.h"

TENON_FUZZ() {
  using namespace tenon;
  static const abi::Context kContext;
  wire::ImportRequest request{.path = fuzz::as_file("input.onnx", input), .describe = true};
  const auto import = [&] { return kContext.call("import.onnx", {wire::encode(request)}); };
  if (!fuzz::accepts(import)) return;

  request.describe = false;
  // The seeds' open dims have this name, and it is an error to name a dim that a model lacks.
  if (input.find("open_dim") != std::string_view::npos) request.dims["open_dim"] = {1, 9};
  abi::Value imported;
  if (!fuzz::accepts([&] { imported = import(); })) return;
  verify(wire::decode_imported(imported).graph);
}
