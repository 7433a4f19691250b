#include "tenon/sdk/cpu/custom_kernel.h"

#include <fmt/format.h>

#include <algorithm>

#include "tenon/sdk/cpu/tasks.h"
#include "tenon/sdk/custom_kernel.h"

namespace tenon::cpu {
namespace {

constexpr std::string_view kMatmulIntrinsic = "matmul_update";

bool fits_matmul_intrinsic(const loop::Call& call) {
  const auto& arguments = call.arguments;
  const DType dtype = arguments[0].dtype;
  const auto is_matrix = [&](const loop::Call::Argument& argument) {
    return argument.sizes.size() == 2 && argument.dtype == dtype;
  };
  if (arguments.size() != 3 || !std::ranges::all_of(arguments, is_matrix)) return false;
  const Ints& left = arguments[1].sizes;
  const Ints& right = arguments[2].sizes;
  return dtype != DType::Bool && !is_short_float(dtype) && left[1] == right[0] &&
         arguments[0].sizes == Ints{left[0], right[1]};
}

// Adds the product of the second and third blocks to the first, in tiles that fill the registers.
void write_matmul_intrinsic(loop::Builder& b, const loop::Call& call, const Machine& machine) {
  const loop::Call::Argument& sums = call.arguments[0];
  const DType dtype = sums.dtype;
  const int64_t lanes = 2 * machine.lanes(dtype);
  const int64_t height = (machine.vector_registers - 4) / 2;
  const auto at = [](const loop::Call::Argument& block, const Dim& row, const Dim& column) {
    return block.index + row * block.strides[0] + column;
  };
  const auto write_tile = [&](const Dim& top, int64_t rows, const Dim& column) {
    const loop::BufferId tile = b.allocate(loop::Scope::Register, dtype, rows);
    for (int64_t r = 0; r < rows; ++r) {
      b.store(tile, r, b.load(sums.buffer, at(sums, top + r, column)));
    }
    b.serial("k", call.arguments[1].sizes[1], [&](const Dim& k) {
      const loop::Value right = b.load(call.arguments[2].buffer, at(call.arguments[2], k, column));
      for (int64_t r = 0; r < rows; ++r) {
        const loop::Value left =
            b.load(call.arguments[1].buffer, at(call.arguments[1], top + r, k));
        b.store(tile, r, b.compute(Op::MulAdd, {left, right, b.load(tile, r)}));
      }
    });
    for (int64_t r = 0; r < rows; ++r) {
      b.store(sums.buffer, at(sums, top + r, column), b.load(tile, r));
    }
  };
  b.vectorized(lanes, sums.sizes[1], [&](const Dim& column, const Dim&) {
    b.serial("tile", ceil_div(sums.sizes[0], height), [&](const Dim& tile) {
      with_tile_size(b, tile, height, sums.sizes[0],
                     [&](const Dim& rows) { write_tile(tile * height, rows.constant(), column); });
    });
  });
}

}  // namespace

std::optional<std::string> objection_to_kernel(const Node& node, bool links_files,
                                               std::string_view kernel_prefix) {
  for (const loop::Call& call : calls_of(node)) {
    if (call.function == kMatmulIntrinsic) {
      if (fits_matmul_intrinsic(call)) continue;
      return fmt::format(
          "the intrinsic '{}' adds the product of [m, k] and [k, n] to [m, n], all of one type",
          kMatmulIntrinsic);
    }
    if (call.function.starts_with(kernel_prefix)) {
      return fmt::format("an external function's name may not start with '{}'", kernel_prefix);
    }
    if (!links_files) {
      return fmt::format(
          "the kernel is tensorized with '{}', which is no intrinsic of the target; give the "
          "object file that defines it with -link=FILE",
          call.function);
    }
  }
  return std::nullopt;
}

bool calls_external_function(const Node& node) {
  return std::ranges::any_of(
      calls_of(node), [](const loop::Call& call) { return call.function != kMatmulIntrinsic; });
}

void write_custom_kernel(const Job& job) {
  sdk::KernelWriter writer = job.writer();
  const auto write_call = [&](loop::Builder& b, const loop::Call& call) {
    if (call.function == kMatmulIntrinsic) {
      write_matmul_intrinsic(b, call, job.machine);
    } else {
      b.call(call);
    }
  };
  sdk::write_cpu_form(writer, job.group.root, {.write_call = write_call});
  launch(std::move(writer));
}

}  // namespace tenon::cpu
