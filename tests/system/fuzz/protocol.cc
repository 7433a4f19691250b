// The stream that `tenon serve` and its client read. A message that is taken must be written back
// as it came, and each of its parts then goes to whatever reads such a part.
#include "tenon/serve/array.h"
#include "tenon/serve/artifact_store.h"
#include "tests/system/fuzz/harness.h"

namespace {

namespace serve = tenon::serve;

void take_apart(const serve::Value& message, serve::ArtifactStore& store) {
  const std::string_view name = serve::name_of(message);
  if (name == "offer") store.offer(message[1]);
  if (name == "pieces") store.add_pieces(message[1]);
  if (name == "complete") store.complete();
  if (name != "ask" && name != "answer") return;
  const serve::Value arrays = name == "ask" ? message[2][2] : message[1];
  const std::string once = serve::encode(serve::encode_arrays(serve::decode_arrays(arrays)));
  tenon::fuzz::expect_equal(
      serve::encode(serve::encode_arrays(serve::decode_arrays(serve::decode(once)))), once);
}

}  // namespace

TENON_FUZZ() {
  using namespace tenon;
  constexpr size_t kMarkerAndLength = 12;
  const MemoryFile file;
  file.write_at(0, input);
  const int stream = platform::open_to_read(file.path());
  const serve::Channel channel(stream, stream);
  serve::ArtifactStore store({});
  fuzz::accepts([&] {
    while (const std::optional<serve::Value> message = channel.receive()) {
      const std::string bytes = serve::encode(*message);
      fuzz::expect_equal(input.substr(kMarkerAndLength, bytes.size()), bytes);
      input.remove_prefix(kMarkerAndLength + bytes.size());
      fuzz::accepts([&] { take_apart(*message, store); });
    }
  });
}
