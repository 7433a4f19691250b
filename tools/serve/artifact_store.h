// The server's artifacts, which it puts together from pieces that it has and pieces that it is
// sent.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <string>

#include "tenon/sdk/disk_cache.h"
#include "tenon/serve/artifact_pieces.h"
#include "tenon/serve/channel.h"
#include "tenon/support/memory_file.h"

namespace tenon::serve {

// Artifacts stay in memory for as long as there is room. Their large pieces also go to the cache,
// for later connections. The three functions answer the messages of protocol.h.
class ArtifactStore {
 public:
  explicit ArtifactStore(sdk::CacheSettings cache) : cache_(std::move(cache)) {}

  Value offer(const Value& pieces);
  void add_pieces(const Value& contents);
  std::string complete();

 private:
  struct Artifact {
    MemoryFile file;
    int64_t bytes = 0;
    // By digest.
    std::map<std::string, Piece> pieces;
  };

  std::optional<std::string> find(const Piece& piece) const;
  void make_room();

  sdk::CacheSettings cache_;
  std::list<Artifact> whole_;
  // It holds the one that is being put together, if any.
  std::list<Artifact> offered_;
  std::deque<Piece> lacking_;
};

}  // namespace tenon::serve
