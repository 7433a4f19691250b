// The JSON documents about artifacts that runtime.h describes.
#pragma once

#include <span>

#include "tenon/runtime/json.h"
#include "tenon/runtime/session.h"

namespace tenon::runtime {

Json attributes_of(const artifact::TargetT& target);

Json describe(const ArtifactFile& file);
Json describe(const Model& model);
// `costs` has an entry for each step.
Json describe_profile(const artifact::ProgramT& program, std::span<const StepCost> costs);

}  // namespace tenon::runtime
