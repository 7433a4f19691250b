// The loader of a library's target, for its runtime half. It needs no library.
//
//   Model     Model(calls), or Model(calls, shared) if there is a Shared. Both outlive it.
//   Session   Session(model, pool) on the host, or Session(model) on the host or a device.
//             launch(launch): `launch.entry` is the call's index
//   Shared    Optional: what holds for any size, such as reordered weights. Threads share it.
//
// The calls always have concrete sizes. If those are fixed, all sessions share one Model. If some
// are open, a session makes a Model and a Session when a run brings new sizes, and destroys the
// least recently used; a Session on a device must then outlast, or wait for, its queued work.
#pragma once

#include <list>
#include <optional>
#include <span>
#include <utility>
#include <variant>

#include "tenon/abi/call.h"
#include "tenon/sdk/library/calls.h"

namespace tenon::sdk {

template <typename Model, typename Session, typename Shared = std::monostate>
class LibraryLoader {
  static constexpr bool kShares = !std::is_same_v<Shared, std::monostate>;
  static constexpr bool kTakesPool =
      std::is_constructible_v<Session, Model&, const TenonThreadPool&>;
  // Without a Shared, each Model or Session that is kept may hold a copy of the weights.
  static constexpr size_t kMostSpecializations = kShares ? 8 : 1;

  static Model make_model(std::vector<LibraryCall>& calls, [[maybe_unused]] Shared& shared) {
    if constexpr (kShares) {
      return Model{calls, shared};
    } else {
      return Model{calls};
    }
  }

  static Session make_session(Model& model, [[maybe_unused]] void* queue) {
    if constexpr (kTakesPool) {
      return Session(model, *static_cast<const TenonThreadPool*>(queue));
    } else {
      return Session(model);
    }
  }

  // Its Model is made even if sizes are open, so that a missing function fails the load.
  struct Module {
    explicit Module(std::string_view payload) : calls(decode_calls(payload)) {}

    std::vector<LibraryCall> calls;
    Shared shared{};
    Model model = make_model(calls, shared);
  };

  struct Specialization {
    Specialization(Module& module, std::span<const int64_t> sizes, void* queue)
        : scalars(sizes.begin(), sizes.end()),
          calls(with_sizes(module.calls, scalars)),
          model(make_model(calls, module.shared)),
          session(make_session(model, queue)) {}

    std::vector<int64_t> scalars;
    std::vector<LibraryCall> calls;
    Model model;
    Session session;
  };

  class State {
   public:
    State(Module& module, void* queue) : module_(module), queue_(queue) {
      if (!has_open_sizes(module.calls)) fixed_.emplace(module.model, queue);
    }

    void launch(const TenonLaunch& step) {
      if (fixed_) return launch(module_.calls, fixed_->session, step);
      Specialization& sized = specialize({step.scalars, step.scalar_count});
      launch(sized.calls, sized.session, step);
    }

   private:
    // Lets a Session that cannot be moved be made in place.
    struct Fixed {
      Fixed(Model& model, void* queue) : session(make_session(model, queue)) {}
      Session session;
    };

    Specialization& specialize(std::span<const int64_t> sizes) {
      const auto found = std::ranges::find_if(recent_, [&](const Specialization& each) {
        return std::ranges::equal(each.scalars, sizes);
      });
      if (found != recent_.end()) {
        recent_.splice(recent_.begin(), recent_, found);
        return *found;
      }
      if (recent_.size() == kMostSpecializations) recent_.pop_back();
      return recent_.emplace_front(module_, sizes, queue_);
    }

    static void launch(const std::vector<LibraryCall>& calls, Session& session,
                       const TenonLaunch& step) {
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

    Module& module_;
    // On the host, the session's thread pool.
    void* queue_;
    std::optional<Fixed> fixed_;
    // The most recently used comes first.
    std::list<Specialization> recent_;
  };

 public:
  static constexpr TenonLoaderApi kLoader{
      .size = sizeof(TenonLoaderApi),
      .require =
          [](void*, const char* feature, TenonResult* error) {
            return abi::guard(error, [&] { unavailable("this plugin lacks {}", feature); });
          },
      .load =
          [](void* device, const void* payload, size_t bytes, void** module, TenonResult* error) {
            return abi::guard(error, [&] {
              if (kTakesPool && device != nullptr) {
                fail(
                    "a target on a device has no thread pool; construct its plugin's Session from "
                    "the Model alone");
              }
              *module = new Module({static_cast<const char*>(payload), bytes});
            });
          },
      .unload = [](void* module) { delete static_cast<Module*>(module); },
      .create_state =
          [](void* module, void* queue, void** state, TenonResult* error) {
            return abi::guard(error,
                              [&] { *state = new State(*static_cast<Module*>(module), queue); });
          },
      .destroy_state = [](void* state) { delete static_cast<State*>(state); },
      .launch =
          [](void* state, const TenonLaunch* launch, TenonResult* error) {
            return abi::guard(error, [&] { static_cast<State*>(state)->launch(*launch); });
          },
  };
};

}  // namespace tenon::sdk
