// A GPU's language and limits, as hooks that its own target and other plugins' targets build with.
#pragma once

#include "tenon/sdk/gpu/schedule.h"

namespace tenon::sdk::gpu {

struct BackEnd {
  Limits (*limits)(const wire::Target& target);
  // Compiles legal kernels. The result has only a payload, its features and the dumps of its code.
  Program (*emit)(const wire::Target& target, const std::vector<loop::Kernel>& kernels,
                  const wire::BuildOptions& options);

  // Each answers the `codegen.` hook of its name. `limits` takes the target and gives JSON. `emit`
  // takes the target, the kernels' texts and the build options, and gives a program.
  abi::Value answer_claim(const abi::Value& arguments) const;
  abi::Value answer_build(const abi::Value& arguments, const TemplateEdit& edit = {}) const;
  abi::Value answer_candidates(const abi::Value& arguments, const TemplateEdit& edit = {}) const;
  abi::Value answer_limits(const abi::Value& arguments) const;
  abi::Value answer_emit(const abi::Value& arguments) const;
};

// An `emit` for a driver that compiles each kernel from source. The payload is a KernelImages with
// an image for each kernel, whose architecture is the file `extension`. sdk/device_limits.h checks
// the program's features.
Program emit_sources(const std::vector<loop::Kernel>& kernels, const std::string& extension,
                     const std::function<std::string(const loop::Kernel&)>& print,
                     const wire::BuildOptions& options);

// Answers the build hook of a target whose manifest names the installed target `base`: the kernels
// come from the edited templates, and that target's plugin compiles them.
abi::Value build_on(std::string_view base, const abi::Value& arguments,
                    const std::function<void(Templates&, const Limits&)>& edit);

}  // namespace tenon::sdk::gpu
