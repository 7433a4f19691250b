// The codegen half: a table of the patterns that the library computes, and the call for each.
// tenon/sdk/library/pattern.h is the language, and layers.h has ready-made convolutions and pools.
#include <tenon/sdk/library/layers.h>

namespace {

using namespace tenon;

std::vector<sdk::Rule> rules() {
  // x times constant weights, then perhaps a bias, then perhaps a ReLU or other bounds. is_float32
  // admits open dims; is_fixed_float32 would leave those to the next target.
  const sdk::Pattern dense = sdk::clamped(sdk::dense({.condition = sdk::is_float32}));
  // The weights are put in the library's order, [out, in], once and while compiling.
  const auto call_dense = [](const sdk::Match& match) { return sdk::dense_call(match, {1, 0}); };

  // A pattern of your own names what its call needs. What a condition objects to goes to the next
  // listed target, and the user is told the reason.
  const sdk::Pattern tanh = sdk::is(Op::Tanh, {sdk::any("x")}).where(sdk::is_float32);
  const auto call_tanh = [](const sdk::Match& match) {
    return sdk::CallRequest{
        .function = "tanh", .operands = {{"x", match["x"]}}, .result_shape = match.root.shape()};
  };

  return {{dense, call_dense}, {tanh, call_tanh}};
}

}  // namespace

TENON_HOOK(my_plugin_claim) {
  return wire::encode(sdk::claim_by_rules(wire::decode_graph(arguments[1]), rules()));
}

TENON_HOOK(my_plugin_build) {
  return wire::encode(sdk::build_by_rules(wire::decode_graph(arguments[1]), rules(),
                                          wire::decode_build_options(arguments[2])));
}
