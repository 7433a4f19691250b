// LibraryLoader, driven through its C table by a library that only records what it is asked.
#include "tenon/sdk/library/loader.h"

#include <gmock/gmock.h>

namespace tenon::sdk {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// The size of each Model that was made, and the most that were alive at once.
std::vector<int64_t> prepared;
int alive = 0;
int most_alive = 0;

struct Weights {};

struct CountedModel {
  explicit CountedModel(const std::vector<LibraryCall>& calls) {
    EXPECT_EQ(calls[0].number("length"), calls[0].operand("result").size());
    prepared.push_back(calls[0].operand("result").size());
    most_alive = std::max(most_alive, ++alive);
  }
  CountedModel(const std::vector<LibraryCall>& calls, Weights&) : CountedModel(calls) {}
  CountedModel(const CountedModel&) = delete;
  ~CountedModel() { --alive; }
};

struct DeviceSession {
  explicit DeviceSession(const CountedModel&) {}
  void launch(const TenonLaunch&) {}
};

struct HostSession : DeviceSession {
  HostSession(const CountedModel& model, const TenonThreadPool&) : DeviceSession(model) {}
};

// Loads a call of open length on a device, and launches it at each length. Returns any error.
std::string run_on_device(const TenonLoaderApi& api, const std::vector<int64_t>& lengths) {
  prepared.clear();
  most_alive = 0;
  const std::string payload = encode_calls({{.function = "fill",
                                             .operands = {{"result", DType::U8, {1}}},
                                             .attributes = {{"length", {1}}},
                                             .open_sizes = {{0}, {.attribute = "length"}}}});
  int device = 0;
  void* module = nullptr;
  void* state = nullptr;
  try {
    abi::perform(api.load, &device, payload.data(), payload.size(), &module);
  } catch (const Error& error) {
    return error.what();
  }
  abi::perform(api.create_state, module, nullptr, &state);
  for (const int64_t& length : lengths) {
    const TenonSlice result{.bytes = static_cast<uint64_t>(length)};
    const TenonLaunch launch{sizeof launch, 0, &result, 1, &length, 1};
    abi::perform(api.launch, state, &launch);
  }
  api.destroy_state(state);
  api.unload(module);
  EXPECT_EQ(alive, 0);
  return "";
}

TEST(LibraryLoader, KeepsOnlyTheLatestSizesIfNothingIsShared) {
  EXPECT_EQ(run_on_device(LibraryLoader<CountedModel, DeviceSession>::kLoader, {5, 5, 6, 5}), "");
  // The first is the one that loading makes.
  EXPECT_THAT(prepared, ElementsAre(1, 5, 6, 5));
  EXPECT_EQ(most_alive, 2);
}

TEST(LibraryLoader, DropsTheLeastRecentlyUsedOfEightSizes) {
  const auto& api = LibraryLoader<CountedModel, DeviceSession, Weights>::kLoader;
  EXPECT_EQ(run_on_device(api, {2, 3, 4, 5, 6, 7, 8, 9, 2, 10, 2, 4, 3}), "");
  EXPECT_THAT(prepared, ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 3));
  EXPECT_EQ(most_alive, 9);
}

TEST(LibraryLoader, RefusesASessionThatNeedsAPoolOnADevice) {
  EXPECT_THAT(run_on_device(LibraryLoader<CountedModel, HostSession>::kLoader, {}),
              HasSubstr("from the Model alone"));
}

}  // namespace
}  // namespace tenon::sdk
