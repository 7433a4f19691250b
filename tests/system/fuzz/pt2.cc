// The importer of PyTorch's programs. The input is the archive's JSON, since a changed archive
// would only fail its checksums. Whatever graph the importer returns must be valid.
#include <zip.h>

#include "tenon/abi/runtime_api.h"
#include "tenon/ir/verify.h"
#include "tenon/ir/wire.h"
#include "tests/system/fuzz/harness.h"

static std::string as_archive(std::string_view program) {
  constexpr std::string_view kNoWeights = R"({"config": {}})";
  const std::string path = "input.pt2";
  zip_t* archive = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  for (const auto& [name, contents] : {std::pair("m/archive_format", std::string_view("pt2")),
                                       {"m/data/weights/model_weights_config.json", kNoWeights},
                                       {"m/data/constants/model_constants_config.json", kNoWeights},
                                       {"m/models/model.json", program}}) {
    const zip_int64_t index = zip_file_add(
        archive, name, zip_source_buffer(archive, contents.data(), contents.size(), 0), 0);
    zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive) != 0) tenon::bug("cannot write {}", path);
  return path;
}

TENON_FUZZ() {
  using namespace tenon;
  static const abi::Context kContext;
  wire::ImportRequest request{.path = as_archive(input), .describe = true};
  const auto import = [&] { return kContext.call("import.torch", {wire::encode(request)}); };
  if (!fuzz::accepts(import)) return;

  request.describe = false;
  abi::Value imported;
  if (fuzz::accepts([&] { imported = import(); })) verify(wire::decode_imported(imported).graph);
}
