// What the tools read from the labels of a program's steps.
#pragma once

namespace tenon {

// These end the label of a kernel that rounds its activations, which the model did not spell out.
inline constexpr const char* kInt8Activations = " (int8 activations)";
inline constexpr const char* kBFloat16Activations = " (bfloat16 activations)";
// And of a product whose operands the user has asked to round.
inline constexpr const char* kBFloat16Operands = " (bfloat16 operands)";
inline constexpr const char* kFloat16Operands = " (float16 operands)";

}  // namespace tenon
