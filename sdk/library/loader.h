// The loader of a library's target, for its runtime half. It needs no library.
//
//   Model     Model(calls): what the sessions of a model share. `calls` outlives it.
//   Session   Session(model, pool), launch(launch): `launch.entry` is the call's index
#pragma once

#include "tenon/abi/call.h"
#include "tenon/sdk/library/calls.h"

namespace tenon::sdk {

template <typename Model, typename Session>
class LibraryLoader {
  struct Module {
    std::vector<LibraryCall> calls;
    Model model{calls};
  };

  struct State {
    const std::vector<LibraryCall>& calls;
    Session session;

    void launch(const TenonLaunch& step) {
      if (step.entry >= calls.size()) fail("there is no call {}", step.entry);
      const std::vector<LibraryCall::Operand>& operands = calls[step.entry].operands;
      const auto fits = [](const LibraryCall::Operand& operand, const TenonSlice& buffer) {
        return std::cmp_equal(operand.size() * size_of(operand.dtype), buffer.bytes);
      };
      if (!std::ranges::equal(operands, std::span(step.buffers, step.buffer_count), fits)) {
        fail("call {} was not given the buffers that it takes", step.entry);
      }
      session.launch(step);
    }
  };

 public:
  static constexpr TenonLoaderApi kLoader{
      .size = sizeof(TenonLoaderApi),
      .require =
          [](void*, const char* feature, TenonResult* error) {
            return abi::guard(error, [&] { unavailable("this plugin lacks {}", feature); });
          },
      .load =
          [](void*, const void* payload, size_t bytes, void** module, TenonResult* error) {
            return abi::guard(error, [&] {
              *module = new Module{decode_calls({static_cast<const char*>(payload), bytes})};
            });
          },
      .unload = [](void* module) { delete static_cast<Module*>(module); },
      .create_state =
          [](void* module, void* pool, void** state, TenonResult* error) {
            return abi::guard(error, [&] {
              auto& [calls, model] = *static_cast<Module*>(module);
              *state = new State{calls, Session(model, *static_cast<const TenonThreadPool*>(pool))};
            });
          },
      .destroy_state = [](void* state) { delete static_cast<State*>(state); },
      .launch =
          [](void* state, const TenonLaunch* launch, TenonResult* error) {
            return abi::guard(error, [&] { static_cast<State*>(state)->launch(*launch); });
          },
  };
};

}  // namespace tenon::sdk
