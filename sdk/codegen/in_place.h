// Kernels that change a part of a tensor, and leave the rest where it is.
#pragma once

#include "tenon/sdk/kernel_writer.h"
#include "tenon/sdk/scheduler.h"

namespace tenon::sdk {

// Among the disabled passes, it keeps Program::Buffer::starts_as out of the program.
inline constexpr std::string_view kUpdateInPlace = "update-in-place";

// The group's result starts as the subject's first operand, whose use must be Stored.
void start_as_first_operand(ProgramBuilder& program, const Group& group);

// The template "update-slice". `write_updates` adds a launch that calls write_update once for each
// index of the third operand, in any order.
Template update_slice_template(const wire::BuildOptions& options,
                               std::function<void(ProgramBuilder&, const Group&)> write_updates);
// An index out of range fails the run, and changes nothing.
void write_update(KernelWriter& writer, Index index);

}  // namespace tenon::sdk
