// Lists of targets. One that resolves must print as text that resolves to the same targets.
#include "tenon/compile/target_resolver.h"
#include "tenon/driver/target.h"
#include "tests/system/fuzz/harness.h"

TENON_FUZZ() {
  using namespace tenon;
  static const driver::Environment kEnvironment{abi::Context()};
  static compiler::TargetResolver resolver(kEnvironment);
  std::vector<driver::Target> targets;
  if (!fuzz::accepts([&] { targets = resolver.resolve({{std::string(input)}}); })) return;
  const std::string text = to_string(targets);
  if (resolver.resolve({{text}}) != targets) bug("{} resolves to other targets", text);
}
