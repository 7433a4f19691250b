#include "tenon/sdk/gpu/workgroups.h"

#include <algorithm>

#include "tenon/abi/error.h"
#include "tenon/ir/verify.h"
#include "tenon/sdk/gpu/legalize.h"
#include "tenon/sdk/gpu/tiling.h"
#include "tenon/sdk/gpu/usage.h"
#include "tenon/sdk/gpu/vectorize.h"
#include "tenon/sdk/gpu/words.h"
#include "tenon/sdk/short_floats.h"

namespace tenon::sdk::gpu {

using loop::Level;

KernelWriter::Accesses Job::probe(
    const Shape& shape, size_t axis,
    const std::function<loop::Value(KernelWriter&, const Index&)>& read) const {
  std::vector<Symbol> variables;
  for (const Dim& extent : shape) variables.push_back(Symbol::fresh("i", {0, most(extent) - 1}));
  return writer().probe(variables[axis], [&](KernelWriter& trial) {
    loop::Builder& b = trial.builder();
    const loop::Value element = read(trial, {variables.begin(), variables.end()});
    b.store(b.allocate(loop::Scope::Register, element.dtype, 1), 0, element);
  });
}

Workgroups::Workgroups(ProgramBuilder& program, const Group& group, const Limits& device,
                       int64_t size)
    : limits(device),
      writer(program, group, math_of(device)),
      b(writer.builder()),
      threads(size),
      thread(b.coordinate(Level::Thread, size)) {
  b.set_threads(size);
}

Program::Launch& Workgroups::launch(const Shape& extents,
                                    const std::function<void(const Index&)>& body) {
  // What does not fit along one axis of the grid is folded into the next.
  const Dim count = element_count(extents);
  Shape grid;
  Dim position = 0;
  int64_t covered = 1;
  for (const Level level : {Level::GroupX, Level::GroupY, Level::GroupZ}) {
    const Dim rest = ceil_div(count, covered);
    if (!grid.empty() && most(rest) == 1) break;
    const int64_t room = std::min(limits.max_grid[grid.size()], kMaxIndex);
    const int64_t size = even_share(most(rest), room);
    grid.push_back(min(rest, size));
    position = position + b.coordinate(level, size) * covered;
    covered *= size;
  }

  const auto write = [&] {
    Index point = unflatten_index(position, extents);
    // A name for each coordinate keeps addresses short, and their bounds tight.
    for (size_t i = 0; i < point.size(); ++i) {
      if (point[i].is_constant() || point[i].as_symbol() != nullptr) continue;
      point[i] = b.bind("tile", b.index_value(point[i]), {0, most(extents[i]) - 1});
    }
    body(point);
  };
  if (grid.size() == 1) {
    write();
  } else {
    b.branch(b.less(position, count), write);
  }

  std::optional<std::string> problem;
  Dim iterations;
  Program::Launch& step = std::move(writer).launch([&](loop::Kernel kernel) {
    if (has_open_dims(kernel)) iterations = loop_iterations_by_dims(kernel);
    vectorize(kernel, limits.max_vector_elements);
    spell_out_conversions(kernel, limits.converts_float16,
                          limits.matrix_unit.takes(DType::BF16) ? narrow_pair(DType::BF16) : "");
    kernel = legalize(kernel);
    if (limits.has_only_words) kernel = in_words(kernel);
    verify(kernel);
    problem = excess_of(kernel, limits);
    return kernel;
  });
  if (covered < most(count)) {
    problem = fmt::format("it needs {} workgroups, more than a grid holds", most(count));
  }
  if (problem) {
    fail("the kernel for {} of node '{}' does not fit the device: {}", step.label, step.origin,
         *problem);
  }
  step.grid = std::move(grid);
  writer.program().note_reach(count);
  if (limits.max_loop_iterations < kUnlimited && iterations != 0) {
    step.limits.push_back(
        {iterations, limits.max_loop_iterations, "loop iterations in one thread"});
  }
  return step;
}

Program::Launch& Workgroups::launch_threads(const Dim& count,
                                            const std::function<void(const Dim&)>& body) {
  return launch({ceil_div(count, threads)}, [&](const Index& group) {
    const Dim position = group[0] * threads + thread;
    b.branch(b.less(position, count),
             [&] { body(b.bind("position", b.index_value(position), {0, most(count) - 1})); });
  });
}

void for_each_in_batches(loop::Builder& builder, const Dim& count, int64_t batch,
                         const std::function<void(const Dim&, loop::Value)>& body) {
  const auto run = [&](const Dim& step) { body(min(step, count - 1), builder.less(step, count)); };
  if (batch == 1) return builder.serial("step", count, run);
  builder.serial("batch", ceil_div(count, batch), [&](const Dim& outer) {
    builder.loop(loop::LoopKind::Unrolled, "step", batch,
                 [&](const Dim& inner) { run(outer * batch + inner); });
  });
}

Registers::Registers(loop::Builder& builder, DType dtype, int64_t count, Scalar initial)
    : Registers(builder, std::vector(count, builder.literal(dtype, initial))) {}

Registers::Registers(loop::Builder& builder, const std::vector<loop::Value>& initial)
    : b_(builder),
      count_(std::ssize(initial)),
      buffer_(b_.allocate(loop::Scope::Register, initial.at(0).dtype, count_)) {
  set_all(initial);
}

std::vector<loop::Value> Registers::all() const {
  std::vector<loop::Value> values(count_);
  for (int64_t i = 0; i < count_; ++i) values[i] = (*this)[i];
  return values;
}

void Registers::set_all(const std::vector<loop::Value>& values) const {
  for (int64_t i = 0; i < count_; ++i) set(i, values[i]);
}

}  // namespace tenon::sdk::gpu
