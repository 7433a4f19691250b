// A 3x3 convolution as three kernels: transform tiles of the input; at each point of a transformed
// tile, multiply a matrix of tiles by one of filters; transform back, and run the epilogue.
#include <algorithm>
#include <cmath>

#include "schedule/gemm.h"
#include "schedule/tasks.h"
#include "schedule/templates.h"
#include "schedule/winograd_transforms.h"
#include "scratch.h"
#include "tenon/ir/ops.h"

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
        outputs_(outputs),
        size_(outputs + 2),
        transforms_(winograd_transforms(outputs)),
        weights_(sdk::value_of_constant_view(job.program.graph(), job.subject().operands[1])),
        tiles_(tiles_of(job.subject(), outputs)),
        inputs_(make_planes(weights_.shape()[2])),
        products_(make_planes(weights_.shape()[3])) {}

  void write() const {
    transform_input();
    multiply();
    transform_output();
  }

 private:
  // [tile, point, channel], with an odd number of cache lines for each point: the points of a tile
  // then do not compete for the same few sets of the cache.
  struct Planes {
    sdk::Storage storage;
    int64_t channels = 0;
    int64_t stride = 0;
  };

  Planes make_planes(int64_t channels) const {
    constexpr int64_t kLine = kCacheLineBytes / size_of(DType::F32);
    const int64_t stride = (ceil_div(channels, kLine).constant() | 1) * kLine;
    return {job_.program.add_temporary(DType::F32, element_count(tiles_) * size_ * size_ * stride),
            channels, stride};
  }

  Dim position(const Planes& planes, const Dim& tile, const Dim& point, const Dim& channel) const {
    return (tile * size_ * size_ + point) * planes.stride + channel;
  }

  void for_each_tile(loop::Builder& b, int64_t channels,
                     const std::function<void(const Index&, const Dim& channel)>& body) const {
    const int64_t lanes = job_.machine.lanes(DType::F32);
    const Dim vectors = ceil_div(channels, lanes);
    for_each_point(b, tiles_, vectors.constant() * size_ * size_ * 4, [&](const Index& tile) {
      b.vectorized(lanes, channels, [&](const Dim& channel, const Dim&) { body(tile, channel); });
    });
  }

  void transform_input() const {
    KernelWriter writer = job_.writer();
    loop::Builder& b = writer.builder();
    const Shape& image = writer.operand_type(0).shape;
    const Shape& low = job_.subject().dims("low");
    for_each_tile(b, inputs_.channels, [&](const Index& tile, const Dim& channel) {
      const auto pixel = [&](int64_t y, int64_t x) {
        const Index at{tile[0], tile[1] * outputs_ + y - low[0], tile[2] * outputs_ + x - low[1],
                       channel};
        const loop::Value row_exists = b.within(at[1], image[1]);
        return writer.read_stored_operand(0, flatten_index(at, image),
                                          b.both(row_exists, b.within(at[2], image[2])));
      };
      transform(b, transforms_.input, pixel, [&](int64_t y, int64_t x, loop::Value value) {
        b.store(writer.output(inputs_.storage),
                position(inputs_, flatten_index(tile, tiles_), (y * size_) + x, channel), value);
      });
    });
    describe(launch(std::move(writer)), "winograd_input", 0);
  }

  void multiply() const {
    KernelWriter writer = job_.writer();
    loop::Builder& b = writer.builder();
    const GemmShape shape{
        DType::F32, {size_ * size_}, element_count(tiles_), products_.channels, {inputs_.channels}};
    GemmOperands operands{shape.batch, shape.batch};
    operands.left = [&](const Index& point, const Dim& tile, const Index& k) {
      return b.load(writer.input(inputs_.storage), position(inputs_, tile, point[0], k[0]));
    };
    operands.weights = {transform_filters(weights_, transforms_.filter),
                        inputs_.channels * products_.channels, products_.channels};
    operands.result = [&](const Index& point, const Dim& tile, const Dim& filter, loop::Value sum,
                          loop::Predicate predicate) {
      writer.store(writer.output(products_.storage), position(products_, tile, point[0], filter),
                   sum, predicate);
    };
    write_gemm(writer, shape, choose_tiling(shape, job_.machine), operands);
    describe(launch(std::move(writer)), "winograd_product",
             2 * shape.batch[0] * shape.rows * shape.columns * shape.depth[0]);
  }

  void transform_output() const {
    KernelWriter writer = job_.writer();
    loop::Builder& b = writer.builder();
    const Shape& image = job_.subject().type.shape;
    for_each_tile(b, products_.channels, [&](const Index& tile, const Dim& filter) {
      const auto product = [&](int64_t y, int64_t x) {
        return b.load(writer.input(products_.storage),
                      position(products_, flatten_index(tile, tiles_), (y * size_) + x, filter));
      };
      transform(b, transforms_.output, product, [&](int64_t y, int64_t x, loop::Value value) {
        const Index at{tile[0], tile[1] * outputs_ + y, tile[2] * outputs_ + x, filter};
        const loop::Value row_exists = b.less(at[1], image[1]);
        b.branch(b.compute(Op::And, {row_exists, b.less(at[2], image[2])}),
                 [&] { writer.write_result(at, value); });
      });
    });
    launch(std::move(writer)).flops = 0;
  }

  static void describe(Program::Launch& step, std::string label, const Dim& flops) {
    step.label = std::move(label);
    step.flops = flops;
  }

  const Job& job_;
  int64_t outputs_;
  int64_t size_;
  WinogradTransforms transforms_;
  Tensor weights_;
  Shape tiles_;
  Planes inputs_;
  Planes products_;
};

}  // namespace

int64_t choose_winograd_tile(const Graph& graph, const Node& conv, const Machine& machine) {
  const Sliding sliding = sliding_of(graph, conv);
  if (conv.type.dtype != DType::F32 || conv.integer("groups") != 1 || sliding.sizes != Ints{3, 3} ||
      sliding.strides != Ints{1, 1} || sliding.dilations != Ints{1, 1} ||
      !sdk::is_constant_view(graph, conv.operands[1])) {
    return 0;
  }
  const Ints weights = to_ints(graph[conv.operands[1]].type.shape);
  const auto pairs = static_cast<double>(weights[2] * weights[3]);
  const auto lanes = static_cast<double>(machine.lanes(DType::F32));
  // The weights grow with the tile, and memory delivers about one of them a cycle to each core.
  const auto product_cycles = [&](double points, const Dim& rows) {
    return points * pairs * std::max(static_cast<double>(rows.bounds().max) / (2 * lanes), 1.0);
  };
  // A small gain is not worth the larger artifact.
  constexpr double kLeastGain = 1.25;
  constexpr double kTransformCyclesPerVector = 6;
  double best = product_cycles(9, element_count(tiles_of(conv, 1))) / kLeastGain;
  int64_t choice = 0;
  for (const int64_t outputs : {2, 4}) {
    const Dim tiles = element_count(tiles_of(conv, outputs));
    const auto points = static_cast<double>((outputs + 2) * (outputs + 2));
    const double vectors = points * static_cast<double>(tiles.bounds().max) *
                           (std::ceil(static_cast<double>(weights[2]) / lanes) +
                            std::ceil(static_cast<double>(weights[3]) / lanes));
    const double cycles = product_cycles(points, tiles) + (kTransformCyclesPerVector * vectors);
    if (cycles < best) {
      best = cycles;
      choice = outputs;
    }
  }
  return choice;
}

void write_winograd(const Job& job, int64_t outputs) { Winograd(job, outputs).write(); }

}  // namespace tenon::cpu
