// How a C-family language spells what a legal GPU kernel (gpu/legalize.h) holds.
//
// Patterns are fmt's, so a brace of the language itself is written twice. Whatever replaces a field
// that stands for an expression needs no parentheses, but for {index}. Defaults are C's.
#pragma once

#include <array>
#include <map>
#include <string>

#include "tenon/ir/op.h"

namespace tenon::sdk {

struct Dialect {
  struct Type {
    std::string name;
    std::string literal_suffix;
    // A vector's type is this and then its number of elements. For 32-bit types, and for U16
    // unless its elements are to move one by one.
    std::string vector_prefix;
    // Gives {0}'s bits this type. For F32, U32, F64 and U64.
    std::string bitcast;
  };
  // Those of 8 and 16 bits appear only in parameters and in the casts before stores to them.
  std::map<DType, Type> types;
  std::string cast = "({type}){value}";
  // Between an F32 and the bits of an F16 in a U32, rounding to even, over {0}. They are needed
  // where Limits::converts_float16 is set.
  std::string widen_float16;
  std::string narrow_float16;
  // Stands before the type of each float value and register, such as "precise ".
  std::string float_qualifier;
  // If not empty, the F32 that stands for each literal +0.0. It must need no parentheses.
  std::string float_zero;
  // If not empty, what stands for the float literal {0} where Less or LessEqual compares it.
  std::string compared_literal;

  // Over the operands {0}, {1} and {2}, whose literals have the {suffix}. These come before C's
  // operators, and before a function of the operation's own name (sqrt, floor, min, exp...).
  std::map<Op, std::string> float_operations;
  std::map<Op, std::string> integer_operations;
  // For operands of I64, these come before all others.
  std::map<Op, std::string> int64_operations;
  // The same for F32.
  std::map<Op, std::string> float32_operations;
  // The same for Bool.
  std::map<Op, std::string> bool_operations;

  // What one thing adds to the kernel's {globals}, {parameters} and {locals}; any may be empty.
  // Fields: {name}, {type}, and {slot}, its position among the buffer parameters, which the fault
  // flag follows, or among the dims. Instead of {slot}, a shared buffer has {size}, and {offset},
  // its first byte if the kernel's shared buffers lie in one block.
  struct Declaration {
    std::string global;
    std::string parameter;
    std::string local;
  };
  Declaration input;
  Declaration output;
  // For an output that gpu/words.h writes atomically, if that differs from `output`.
  Declaration atomic_output;
  Declaration fault_flag;
  Declaration dim;
  Declaration shared;
  // Surrounds the dims' globals, {members}, if the kernel has dims.
  std::string dim_block = "{members}";

  // Fields: {name}, {threads}, {globals}, {parameters} (buffers, the fault flag, then dims, between
  // commas), {locals} and {body}. Globals, locals and the body are whole lines.
  std::string kernel;

  // An element of the buffer {name}.
  std::string element = "{name}[{index}]";
  // The same, to be read from an `atomic_output`.
  std::string atomic_element;
  // Whether a shared buffer's {name} is a pointer to which all of the index but its constant has
  // been added. A compiler then makes that part of the instruction, and spares a register. The
  // address of an intrinsic's shared place lacks the constant, which is {offset} bytes.
  bool splits_shared_indices = false;
  // The {count} elements from {index} as one assignable {type}. If empty, they move one by one.
  // Eight of 16 bits, where Limits::max_vector_elements allows them, are a vector of four U32.
  std::string parameter_vector;
  std::string shared_vector;
  // Added once for each parameter and {count} that `parameter_vector` is used with. Its {type} is
  // the vector's, and {access} is one of the next two.
  Declaration vector_view;
  std::string input_access;
  std::string output_access;
  std::string make_vector = "{type}({elements})";

  // By loop::Level. Any integer type will do.
  std::array<std::string, 4> coordinates;
  // The line before a loop that is to be unrolled, if any.
  std::string unroll = "#pragma unroll";
  // The first line, if any, inside such a loop, and inside a serial loop that holds no other.
  std::string unrolled_body;
  std::string innermost_body;
  std::string barrier;
  // Whether an arm of an `if` that has a barrier gets another at its end.
  bool ends_arms_with_barriers = false;
  std::string shuffle;    // {value} and {distance}, which is a U32.
  std::string set_fault;  // A statement that atomically sets the fault flag {name}.
  // By name: a loop::Intrinsic's result, or its results as one vector, or else a statement without
  // its semicolon. The {operands} stand between commas, after the addresses of its places. The
  // first four are also {0} to {3}.
  std::map<std::string, std::string> intrinsics;
  // If not empty, what stands for a place instead of its address, over {name} and {index}.
  std::string intrinsic_place;
  // If not empty, the type of those results, with the {type} and {count} of its elements, which
  // subscripts select. Otherwise there are at most four, in a vector as above.
  std::string intrinsic_results;
  // Casts local arrays and bound symbols to void, since a C compiler warns if nothing reads one.
  bool marks_variables_used = false;

  // Statements, for a language that is further from C. A `definition` is never assigned again.
  std::string definition = "{type} {name} = {value};";
  std::string local_array = "{type} {name}[{size}];";
  std::string loop = "for ({type} {name} = 0; {name} < {extent}; ++{name}) {{";
  std::string guarded_statement = "if ({condition}) {statement}";
  // It may read an element out of bounds only where the language makes that harmless.
  std::string guarded_load = "{condition} ? {value} : {zero}";
  // For the helpers of functions.h.
  std::string function = "{type} {name}({parameters}) {{\n{body}}}\n";
  std::string parameter = "{type} {name}";
  // Makes each literal a variable, for a language that refuses constant expressions that wrap.
  bool names_literals = false;
};

}  // namespace tenon::sdk
