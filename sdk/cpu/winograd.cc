// A 3x3 convolution in three stages: transform tiles of the input; at each point of a transformed
// tile, multiply a matrix of tiles by one of filters; transform back, and run the epilogue.
// A tile whose pixels differ too much in size is then redone directly (winograd_guard.h).
// Where the weights are few and the tiles many, each task takes a block of tiles through all three,
// in its own cache. Otherwise each stage is a kernel.
#include <algorithm>
#include <cmath>

#include "tenon/ir/ops.h"
#include "tenon/sdk/cpu/gemm.h"
#include "tenon/sdk/cpu/scratch.h"
#include "tenon/sdk/cpu/sizes.h"
#include "tenon/sdk/cpu/tasks.h"
#include "tenon/sdk/cpu/templates.h"
#include "tenon/sdk/cpu/winograd_guard.h"
#include "tenon/sdk/cpu/winograd_transforms.h"
#include "tenon/sdk/winograd.h"

namespace tenon::cpu {
namespace {

using sdk::KernelWriter;
using Tile = std::vector<std::vector<loop::Value>>;

loop::Value dot(loop::Builder& b, const std::vector<double>& coefficients,
                const std::vector<loop::Value>& values) {
  // Starting from a coefficient of 1 saves a multiplication.
  const auto one = std::ranges::find(coefficients, 1.0);
  std::optional<loop::Value> sum;
  if (one != coefficients.end()) sum = values[one - coefficients.begin()];
  for (auto at = coefficients.begin(); at != coefficients.end(); ++at) {
    if (*at == 0 || at == one) continue;
    const loop::Value value = values[at - coefficients.begin()];
    const loop::Value coefficient = b.literal(DType::F32, *at);
    sum = sum ? b.compute(Op::MulAdd, {value, coefficient, *sum})
              : b.compute(Op::Mul, {value, coefficient});
  }
  return *sum;
}

// Calls `use` on each element of matrix * tile * transposed matrix, where `element` gives the tile.
void transform(loop::Builder& b, const Matrix& matrix,
               const std::function<loop::Value(int64_t, int64_t)>& element,
               const std::function<void(int64_t, int64_t, loop::Value)>& use) {
  const int64_t size = std::ssize(matrix[0]);
  Tile half(matrix.size());
  for (int64_t x = 0; x < size; ++x) {
    std::vector<loop::Value> column(size);
    for (int64_t y = 0; y < size; ++y) column[y] = element(y, x);
    for (size_t y = 0; y < matrix.size(); ++y) half[y].push_back(dot(b, matrix[y], column));
  }
  for (int64_t y = 0; y < std::ssize(matrix); ++y) {
    for (int64_t x = 0; x < std::ssize(matrix); ++x) use(y, x, dot(b, matrix[x], half[y]));
  }
}

Shape tiles_of(const Node& conv, int64_t outputs) {
  const Shape& shape = conv.type.shape;
  return {shape[0], ceil_div(shape[1], outputs), ceil_div(shape[2], outputs)};
}

class Winograd {
 public:
  Winograd(const Job& job, int64_t outputs)
      : job_(job),
        writer_(job.writer()),
        b_(writer_.builder()),
        outputs_(outputs),
        size_(outputs + 2),
        transforms_(winograd_transforms(outputs)),
        weights_(sdk::value_of_constant_view(job.program.graph(), job.subject().operands[1])),
        filters_(job.program, weights_),
        tiles_(tiles_of(job.subject(), outputs)),
        inputs_{weights_.shape()[2], size_ * size_},
        products_{weights_.shape()[3], size_ * size_} {}

  void write() && {
    if (const int64_t block = tiles_in_a_block()) {
      write_in_blocks(block);
    } else {
      write_in_stages();
    }
  }

 private:
  // [tile, point, channel], with an odd number of cache lines for each point: the points of a tile
  // then do not compete for the same few sets of the cache.
  struct Planes {
    int64_t channels = 0;
    int64_t points = 0;

    Dim position(const Dim& tile, const Dim& point = 0, const Dim& channel = 0) const {
      constexpr int64_t kLine = kCacheLineBytes / size_of(DType::F32);
      return (tile * points + point) * ((parts(channels, kLine) | 1) * kLine) + channel;
    }
  };

  // Zero if the stages are better apart. Each block reads all the weights from the last cache, so
  // the more there are, the more tiles must share them.
  int64_t tiles_in_a_block() const {
    constexpr int64_t kRegisterRows = 6;
    constexpr int64_t kLeastBlocks = 16;
    const int64_t tiles = typical_count(element_count(tiles_));
    const int64_t bytes =
        inputs_.points * inputs_.channels * products_.channels * size_of(DType::F32);
    int64_t most_bytes = 2 * job_.machine.layout_model().l2_bytes;
    for (int64_t block = kRegisterRows; block <= 4 * kRegisterRows; block *= 2, most_bytes *= 4) {
      const bool can_grow = block == kRegisterRows && tiles >= 2 * block * kWantedTasks;
      if (bytes <= most_bytes && !can_grow) return tiles >= kLeastBlocks * block ? block : 0;
    }
    return 0;
  }

  void write_in_blocks(int64_t block) {
    const Dim all = element_count(tiles_);
    b_.loop(loop::LoopKind::Parallel, "task", ceil_div(all, block), [&](const Dim& task) {
      const auto allocate = [&](const Planes& planes) {
        return b_.allocate(loop::Scope::Scratch, DType::F32, planes.position(block).constant());
      };
      const loop::BufferId inputs = allocate(inputs_);
      const loop::BufferId products = allocate(products_);
      const Dim count = min(all - task * block, block);
      const auto tile_at = [&](const Dim& slot) {
        return unflatten_index(task * block + slot, tiles_);
      };
      // The last block is filled up with its last tile.
      b_.serial("tile", block, [&](const Dim& slot) {
        transform_input(tile_at(min(slot, count - 1)), inputs, slot);
      });
      multiply(block, inputs, products, true);
      b_.serial("tile", count,
                [&](const Dim& slot) { transform_output(tile_at(slot), products, slot); });
    });
    Program::Launch& step = launch(std::move(writer_));
    describe(step, "winograd_" + step.label, flops());
  }

  void write_in_stages() {
    const Dim all = element_count(tiles_);
    const sdk::Storage inputs = job_.program.add_temporary(DType::F32, inputs_.position(all));
    const sdk::Storage products = job_.program.add_temporary(DType::F32, products_.position(all));
    for_each_tile(inputs_, [&](const Index& tile) {
      transform_input(tile, writer_.output(inputs), flatten_index(tile, tiles_));
    });
    describe(launch(writer_.take()), "winograd_input", 0);
    multiply(all, writer_.input(inputs), writer_.output(products), false);
    describe(launch(writer_.take()), "winograd_product", flops());
    for_each_tile(products_, [&](const Index& tile) {
      transform_output(tile, writer_.input(products), flatten_index(tile, tiles_));
    });
    launch(std::move(writer_)).flops = 0;
  }

  void for_each_tile(const Planes& planes, const std::function<void(const Index&)>& body) {
    for_each_point(b_, tiles_, parts(planes.channels, lanes()) * planes.points * 4, body);
  }

  void transform_input(const Index& tile, loop::BufferId to, const Dim& slot) {
    b_.vectorized(lanes(), inputs_.channels, [&](const Dim& channel, const Dim&) {
      const auto pixel = [&](int64_t y, int64_t x) {
        return read_padded_input(
            writer_, {tile[0], tile[1] * outputs_ + y, tile[2] * outputs_ + x, channel});
      };
      transform(b_, transforms_.input, pixel, [&](int64_t y, int64_t x, loop::Value value) {
        b_.store(to, inputs_.position(slot, (y * size_) + x, channel), value);
      });
    });
  }

  void multiply(const Dim& tiles, loop::BufferId from, loop::BufferId to, bool is_within_task) {
    const GemmShape shape{
        DType::F32, {inputs_.points}, tiles, products_.channels, {inputs_.channels}};
    GemmOperands operands{shape.batch, shape.batch};
    operands.left = [&](const Index& point, const Dim& tile, const Index& k) {
      return b_.load(from, inputs_.position(tile, point[0], k[0]));
    };
    operands.weights = {transform_filters(weights_, transforms_.filter),
                        inputs_.channels * products_.channels, products_.channels};
    operands.result = [&](const Index& point, const Dim& tile, const Dim& filter, loop::Value sum,
                          loop::Predicate predicate) {
      writer_.store(to, products_.position(tile, point[0], filter), sum, predicate);
    };
    operands.is_within_task = is_within_task;
    GemmTiling tiling = job_.tiling(shape);
    // The planes need no packing, and a task's own are in its cache.
    tiling.pack_left = false;
    if (is_within_task) tiling.prefetch_results = false;
    write_gemm(writer_, shape, tiling, operands);
  }

  void transform_output(const Index& tile, loop::BufferId from, const Dim& slot) {
    const Shape& image = job_.subject().type.shape;
    const Index corner{tile[0], tile[1] * outputs_, tile[2] * outputs_};
    const TileGuard guard(writer_, filters_, lanes(), outputs_, corner);
    b_.vectorized(lanes(), products_.channels, [&](const Dim& filter, const Dim& lane) {
      const auto product = [&](int64_t y, int64_t x) {
        return b_.load(from, products_.position(slot, (y * size_) + x, filter));
      };
      transform(b_, transforms_.output, product, [&](int64_t y, int64_t x, loop::Value value) {
        const Index at{corner[0], corner[1] + y, corner[2] + x, filter};
        const loop::Value row_exists = b_.less(at[1], image[1]);
        b_.branch(b_.compute(Op::And, {row_exists, b_.less(at[2], image[2])}), [&] {
          guard.weigh(y, x, filter, lane, value);
          writer_.write_result(at, value);
        });
      });
    });
    guard.redo_if_spoiled();
  }

  int64_t lanes() const { return job_.machine.lanes(DType::F32); }
  Dim flops() const {
    return 2 * element_count(tiles_) * inputs_.points * inputs_.channels * products_.channels;
  }
  static void describe(Program::Launch& step, std::string label, const Dim& flops) {
    step.label = std::move(label);
    step.flops = flops;
  }

  const Job& job_;
  KernelWriter writer_;
  loop::Builder& b_;
  int64_t outputs_;
  int64_t size_;
  WinogradTransforms transforms_;
  Tensor weights_;
  TileGuard::Filters filters_;
  Shape tiles_;
  Planes inputs_;
  Planes products_;
};

}  // namespace

bool suits_winograd(const Graph& graph, const Node& conv) {
  const Sliding sliding = sliding_of(graph, conv);
  return conv.type.dtype == DType::F32 && conv.integer("groups") == 1 &&
         sliding.sizes == Ints{3, 3} && sliding.strides == Ints{1, 1} &&
         sliding.dilations == Ints{1, 1} && sdk::is_constant_view(graph, conv.operands[1]) &&
         sdk::has_trained_filters(sdk::value_of_constant_view(graph, conv.operands[1]));
}

int64_t choose_winograd_tile(const Graph& graph, const Node& conv, const Machine& machine) {
  const Ints weights = to_ints(graph[conv.operands[1]].type.shape);
  const auto pairs = static_cast<double>(weights[2] * weights[3]);
  const auto lanes = static_cast<double>(machine.layout_model().lanes(DType::F32));
  // The weights grow with the tile, and memory delivers about one of them a cycle to each core.
  const auto product_cycles = [&](double points, const Dim& rows) {
    return points * pairs * std::max(static_cast<double>(typical_count(rows)) / (2 * lanes), 1.0);
  };
  // A small gain is not worth the larger artifact.
  constexpr double kLeastGain = 1.25;
  constexpr double kMostWeightBytes = 64 << 20;
  constexpr double kTransformCyclesPerVector = 6;
  double best = product_cycles(9, element_count(tiles_of(conv, 1))) / kLeastGain;
  int64_t choice = 0;
  for (const int64_t outputs : {2, 4}) {
    const Dim tiles = element_count(tiles_of(conv, outputs));
    const auto points = static_cast<double>((outputs + 2) * (outputs + 2));
    const double vectors = points * static_cast<double>(typical_count(tiles)) *
                           (std::ceil(static_cast<double>(weights[2]) / lanes) +
                            std::ceil(static_cast<double>(weights[3]) / lanes));
    const double cycles = product_cycles(points, tiles) + (kTransformCyclesPerVector * vectors);
    if (cycles < best && points * pairs * sizeof(float) <= kMostWeightBytes) {
      best = cycles;
      choice = outputs;
    }
  }
  return choice;
}

void write_winograd(const Job& job, int64_t outputs) { Winograd(job, outputs).write(); }

}  // namespace tenon::cpu
