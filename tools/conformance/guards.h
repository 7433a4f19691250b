// Catches a launch that writes where it may not, on the host or on any device.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tenon/conformance/sample.h"
#include "tenon/driver/artifact_writer.h"

namespace tenon::conformance {

// Moves each buffer but the constants into the middle of an allocation of its own, an envelope. The
// program first fills each envelope with a pattern, and last copies it to a further output. So a
// result that is not written differs too, and the plugin sees nothing but ordinary steps.
class Guards {
 public:
  // The program must have one target.
  explicit Guards(driver::Variant& variant);

  // Says what was overwritten, if anything. `outputs` are all of the changed program's.
  std::optional<std::string> breach(const Inputs& inputs, std::span<const Tensor> outputs) const;

 private:
  struct Envelope {
    // The model's node that the buffer belongs to.
    std::string origin;
    std::byte pattern{};
    int64_t offset = 0;
    int64_t bytes = 0;
    // The model's input that the buffer holds, if any.
    std::optional<std::string> input;
  };

  std::vector<Envelope> envelopes_;
};

}  // namespace tenon::conformance
