// The text forms of both IRs. What parses and verifies must print as text that reads back the same.
#include "tenon/ir/text.h"
#include "tenon/ir/verify.h"
#include "tests/system/fuzz/harness.h"

namespace {

template <typename Parse>
void round_trip(std::string_view input, const Parse& parse) {
  decltype(parse(input)) parsed;
  if (!tenon::fuzz::accepts([&] { tenon::verify(parsed = parse(input)); })) return;
  const std::string text = tenon::to_text(parsed);
  tenon::fuzz::expect_equal(tenon::to_text(parse(text)), text);
}

tenon::Tensor stand_in(size_t /*number*/, const tenon::TensorType& type) {
  static const std::vector<int64_t> kZeros(1 << 16);
  if (type.bytes().constant() > std::ssize(kZeros)) tenon::fail("too large a constant");
  return {type.dtype, tenon::to_ints(type.shape), kZeros.data(), nullptr};
}

}  // namespace

TENON_FUZZ() {
  round_trip(input, [](std::string_view text) { return tenon::parse_graph(text, stand_in); });
  round_trip(input, tenon::parse_kernel);
}
