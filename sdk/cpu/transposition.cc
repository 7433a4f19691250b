#include "tenon/sdk/cpu/transposition.h"

#include <algorithm>

#include "tenon/sdk/cpu/tasks.h"

namespace tenon::cpu {
namespace {

// The vectors of a square, two to a register buffer. A load of one's lanes in any order is a
// shuffle.
class Square {
 public:
  Square(loop::Builder& b, DType dtype, int64_t lanes, int64_t distance)
      : b_(b), lanes_(lanes), distance_(distance), pairs_(lanes) {
    for (int64_t i = 0; i < lanes; ++i) {
      pairs_[i] =
          is_second(i) ? pairs_[i - distance] : b.allocate(loop::Scope::Register, dtype, 2 * lanes);
    }
  }

  void set(int64_t vector, const Dim& lane, loop::Value value) const {
    b_.store(pairs_[vector], (is_second(vector) ? lanes_ : 0) + lane, value);
  }

  // Of two vectors `distance` apart, the first gives its odd runs of `distance` lanes for the even
  // ones of the second. Doing so at every distance transposes the square.
  loop::Value exchanged(int64_t vector, const Dim& lane) const {
    const Dim is_odd = mod(floor_div(lane, distance_), 2);
    const int64_t run = is_second(vector) ? distance_ : 0;
    return b_.load(pairs_[vector], lane + is_odd * (lanes_ - distance_) + run);
  }

 private:
  bool is_second(int64_t vector) const { return (vector & distance_) != 0; }

  loop::Builder& b_;
  int64_t lanes_;
  int64_t distance_;
  std::vector<loop::BufferId> pairs_;
};

void turn_square(loop::Builder& b, DType dtype, int64_t lanes, const Dim& rows, const Dim& columns,
                 const ReadCell& read, const WriteCell& write) {
  std::vector<Square> stages;
  for (int64_t distance = lanes / 2; distance > 0; distance /= 2) {
    stages.emplace_back(b, dtype, lanes, distance);
  }
  const auto for_each_vector = [&](const std::function<void(int64_t, const Dim& lane)>& body) {
    b.vector(lanes, lanes, [&](const Dim& lane) {
      for (int64_t i = 0; i < lanes; ++i) body(i, lane);
    });
  };
  // Columns past the last repeat it, which needs no test.
  for_each_vector([&](int64_t i, const Dim& lane) {
    stages.front().set(i, lane, read(lane, min(i, columns - 1), b.less(lane, rows)));
  });
  for (size_t next = 1; next < stages.size(); ++next) {
    for_each_vector([&](int64_t i, const Dim& lane) {
      stages[next].set(i, lane, stages[next - 1].exchanged(i, lane));
    });
  }
  for_each_vector([&](int64_t i, const Dim& lane) {
    b.branch(b.less(i, rows),
             [&] { write(i, lane, stages.back().exchanged(i, lane), b.less(lane, columns)); });
  });
}

}  // namespace

void copy_matrix(loop::Builder& b, int64_t lanes, const MatrixSource& source,
                 const WriteCell& write) {
  if (!source.is_transposed) {
    b.serial("row", source.rows, [&](const Dim& row) {
      b.vectorized(lanes, source.columns, [&](const Dim& column, const Dim&) {
        write(row, column, source.read(row, column, {}), {});
      });
    });
    return;
  }
  const auto for_each_part = [&](const Dim& extent,
                                 const std::function<void(const Dim&, const Dim&)>& body) {
    b.serial("square", ceil_div(extent, lanes), [&](const Dim& part) {
      with_tile_size(b, part, lanes, extent, [&](const Dim& size) { body(part * lanes, size); });
    });
  };
  for_each_part(source.columns, [&](const Dim& left, const Dim& width) {
    for_each_part(source.rows, [&](const Dim& top, const Dim& height) {
      turn_square(
          b, source.dtype, lanes, height, width,
          [&](const Dim& row, const Dim& column, loop::Predicate inside) {
            return source.read(top + row, left + column, inside);
          },
          [&](const Dim& row, const Dim& column, loop::Value value, loop::Predicate inside) {
            write(top + row, left + column, value, inside);
          });
    });
  });
}

Symbol variable_over(const Dim& extent) {
  return Symbol::fresh("i", {0, std::max<int64_t>(extent.bounds().max - 1, 0)});
}

sdk::KernelWriter::Accesses accesses_along(
    const sdk::KernelWriter& writer, const Shape& shape, size_t axis,
    const std::function<loop::Value(sdk::KernelWriter&, const Index&)>& compute) {
  std::vector<Symbol> variables;
  for (const Dim& extent : shape) variables.push_back(variable_over(extent));
  return writer.probe(variables[axis], [&](sdk::KernelWriter& trial) {
    loop::Builder& b = trial.builder();
    const loop::Value element = compute(trial, {variables.begin(), variables.end()});
    b.store(b.allocate(loop::Scope::Register, element.dtype, 1), 0, element);
  });
}

sdk::KernelWriter::Accesses accesses_along(const sdk::KernelWriter& writer, size_t operand,
                                           int64_t axis) {
  const Shape& shape = writer.operand_type(operand).shape;
  return accesses_along(writer, shape, shape.size() + axis,
                        [&](sdk::KernelWriter& trial, const Index& index) {
                          return trial.read_operand(operand, index);
                        });
}

bool is_transposed(const sdk::KernelWriter& writer, size_t operand, int64_t down, int64_t across) {
  return !accesses_along(writer, operand, across).contiguous &&
         accesses_along(writer, operand, down).contiguous;
}

}  // namespace tenon::cpu
