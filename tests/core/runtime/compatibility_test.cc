#include <cstddef>

#include "tenon/runtime/versions.h"
#include "tests/core/runtime/sample_artifact.h"
#include "tests/core/runtime/sandbox.h"

namespace tenon::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(Versions, AnOlderMinorIsAcceptedAndAnyOtherIsRefusedNamingBoth) {
  const auto check = [](unsigned major, unsigned minor) {
    return runtime::check_abi_version({major, minor}, {2, 3});
  };
  for (const unsigned minor : {0, 2, 3}) EXPECT_EQ(check(2, minor), "");
  EXPECT_THAT(check(2, 4), HasSubstr("ABI 2.4, but this Tenon has ABI 2.3; upgrade Tenon"));
  EXPECT_THAT(check(3, 0), HasSubstr("ABI 3.0, but this Tenon has ABI 2.3; upgrade Tenon"));
  EXPECT_THAT(check(1, 3), AllOf(HasSubstr("ABI 1.3, but"), Not(HasSubstr("upgrade"))));

  for (const int version : {1, 2, 3}) EXPECT_EQ(runtime::check_ir_version(version, 3), "");
  EXPECT_THAT(runtime::check_ir_version(4, 3),
              HasSubstr("IR version 4, but this Tenon writes version 3; upgrade Tenon"));
  EXPECT_THAT(runtime::check_ir_version(0, 3), HasSubstr("IR version 0"));
}

// Gives the fake plugin's device the tables that a test has changed.
class Tables : public Sandbox {
 protected:
  // What follows a table in memory.
  template <typename Table>
  struct Padded {
    Table table;
    std::array<void (*)(), 4> later{std::abort, std::abort, std::abort, std::abort};
  };

  Tables() {
    set("TENON_PLUGIN_PATH", TEST_PLUGINS);
    const abi::Context context;
    device_.table = *static_cast<const TenonDeviceApi*>(context.call(kDevice).as_pointer());
    loader_.table = *static_cast<const TenonLoaderApi*>(context.call(kLoader).as_pointer());
  }

  // Profiles y = a + b + hundreds on one element, and returns y.
  float run() {
    const TenonFunction give = [](void* table, const TenonValue*, size_t, TenonResult* result) {
      result->value = abi::Value::pointer(table).raw();
      return TenonStatus{TENON_OK};
    };
    const abi::Context context;
    context.register_function(kDevice, give, &device_);
    context.register_function(kLoader, give, &loader_);
    abi::Session session(abi::Model(context, write("m.tenon", serialize({on_device()}))));

    std::array<float, 3> values{2, 3, 0};
    int64_t count = 1;
    std::array<TenonNamedTensor, 3> tensors{};
    for (size_t i = 0; i < tensors.size(); ++i) {
      tensors[i] = {&"aby" [i], 1, { &values[i], {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, &count }};
    }
    session.profile(std::span(tensors).first(2), std::span(tensors).last(1));
    return values[2];
  }

  std::string fault() {
    return refusal([&] { run(); }, TENON_BUG);
  }

  static constexpr const char* kDevice = "runtime.device.fake";
  static constexpr const char* kLoader = "runtime.load.fake-gpu";
  Padded<TenonDeviceApi> device_{};
  Padded<TenonLoaderApi> loader_{};
};

TEST_F(Tables, WhatTheSizeDoesNotWhollyCoverIsNotCalled) {
  loader_.table.time_launch = [](void*, const TenonLaunch*, int64_t*, TenonResult*) {
    return TenonStatus{TENON_BUG};
  };
  EXPECT_NE(fault(), "(no error)");
  device_.table.size = offsetof(TenonDeviceApi, check_tensor);
  for (const size_t part : {0, 4}) {
    loader_.table.size = offsetof(TenonLoaderApi, time_launch) + part;
    EXPECT_EQ(run(), 5);
  }
}

TEST_F(Tables, LaterMembersAreIgnored) {
  device_.table.size = sizeof device_;
  loader_.table.size = sizeof loader_;
  EXPECT_EQ(run(), 5);
}

TEST_F(Tables, AMemberThatIsNeededAndAbsentIsNamed) {
  device_.table.size = offsetof(TenonDeviceApi, synchronize);
  EXPECT_THAT(fault(), HasSubstr("'runtime.device.fake' lacks 'synchronize'"));
  loader_.table.destroy_state = nullptr;
  EXPECT_THAT(fault(), HasSubstr("'runtime.load.fake-gpu' lacks 'destroy_state'"));
  loader_.table.size = 0;
  EXPECT_THAT(fault(), HasSubstr("lacks 'require'"));
}

TEST_F(Tables, ADeviceThatTakesTensorsNeedsTheMembersForThat) {
  static auto* const kOpen = device_.table.open;
  device_.table.size = offsetof(TenonDeviceApi, check_tensor);
  device_.table.open = [](const char* target, void** opened, TenonDeviceInfo* info,
                          TenonResult* error) {
    info->dlpack_type = kDLExtDev;
    return kOpen(target, opened, info, error);
  };
  EXPECT_THAT(fault(), HasSubstr("lacks 'check_tensor'"));
}

}  // namespace
}  // namespace tenon::test
