// for each image, and each band of the window's lines, in parallel:
//   the first product, for the lines that the band reads, into scratch
//   the window, into scratch
//   the second product
//
// Neighbouring bands read some of the same lines, and each computes them for itself.
#include "tenon/sdk/cpu/layer_fusion.h"

#include <algorithm>

#include "tenon/ir/ops.h"
#include "tenon/sdk/cpu/sizes.h"
#include "tenon/sdk/cpu/tasks.h"
#include "tenon/sdk/indices.h"

namespace tenon::cpu {
namespace {

// Fewer would share badly among even a few threads.
constexpr int64_t kLeastBands = 12;

bool is_band_product(const Job& job) {
  const Graph& graph = job.program.graph();
  const Node& node = job.subject();
  return node.type.dtype == DType::F32 && sdk::words_of(graph, node) == sdk::Words::None &&
         (node.op == Op::Conv || node.type.shape.size() == 2) &&
         sdk::is_constant_view(graph, node.operands[1]);
}

// Whether the elements of `from`'s subject keep their order, and go to `to`'s first operand alone.
bool feeds_only(const Job& from, const Job& to) {
  const Graph& graph = from.program.graph();
  const Node& root = graph[from.group.root];
  const auto reshapes = [&](NodeId id) { return graph[id].op == Op::Reshape; };
  const Shape& given = from.subject().type.shape;
  const Shape& taken = graph[to.subject().operands[0]].type.shape;
  if (!std::ranges::all_of(from.group.rearrangements, reshapes) || root.type.dtype != DType::F32 ||
      element_count(taken) != element_count(given) || taken.back() != given.back()) {
    return false;
  }
  const auto users = graph.users();
  for (NodeId id = to.subject().operands[0];; id = graph[id].operands[0]) {
    if (users[id].size() != 1 || graph.is_output(id)) return false;
    if (id == from.group.root) return std::ranges::count(to.subject().operands, id) <= 1;
    if (!reshapes(id) || from.program.is_stored(id)) return false;
  }
}

// The sizes of a chain's window, whose images are [batch, lines, width, channels].
class Geometry {
 public:
  explicit Geometry(const Job& window)
      : input(window.program.graph()[window.subject().operands[0]].type.shape),
        output(window.subject().type.shape),
        sliding_(sliding_of(window.program.graph(), window.subject())) {}

  static int64_t line_size(const Shape& image) { return (image[2] * image[3]).constant(); }

  int64_t lines_read(int64_t lines) const {
    const int64_t reach = ((sliding_.sizes[0] - 1) * sliding_.dilations[0]) + 1;
    return std::min(((lines - 1) * sliding_.strides[0]) + reach, input[1].constant());
  }
  // A band at the border reaches further in, so that all have one size.
  Dim first_read(const Dim& first, int64_t lines) const {
    return min(max(first * sliding_.strides[0] - sliding_.low[0], 0), input[1] - lines_read(lines));
  }

  const Shape& input;
  const Shape& output;

 private:
  Sliding sliding_;
};

// For an element of a product's result, with its epilogue.
double cycles_to_compute(const Job& job, const Machine& model) {
  const Shape& shape = job.subject().type.shape;
  const Symbol column = variable_over(shape.back());
  const auto epilogue = job.writer().probe(column, [&](sdk::KernelWriter& trial) {
    Index index(shape.size());
    index.back() = column;
    trial.write_result(index, trial.builder().literal(DType::F32, 0.0));
  });
  const Shape& weights = job.program.graph()[job.subject().operands[1]].type.shape;
  const int64_t depth = element_count(sdk::leading(weights, 1)).constant();
  return static_cast<double>(depth + epilogue.operations) /
         static_cast<double>(2 * model.lanes(DType::F32));
}

// What an element of the tensor loses by a trip through the outer caches, or through memory.
double cycles_to_pass(const Shape& shape, const Machine& model) {
  constexpr int64_t kLastCacheBytes = int64_t{12} << 20;
  const int64_t bytes = typical_count(element_count(shape)) * size_of(DType::F32);
  if (bytes <= model.l2_bytes) return 0;
  return bytes <= kLastCacheBytes ? 0.3 : 0.8;
}

}  // namespace

std::optional<LayerChain> plan_chain(LayerChain offered) {
  const Job& window = offered.window;
  const Geometry sizes(window);
  if (sizes.output.size() != 4 || window.subject().type.dtype != DType::F32 ||
      !is_constant(Shape(sizes.input.begin() + 1, sizes.input.end())) ||
      !is_constant(Shape(sizes.output.begin() + 1, sizes.output.end()))) {
    return std::nullopt;
  }
  // The choice shapes the packed weights.
  const Machine model = window.machine.layout_model();
  const double input_gain = cycles_to_pass(sizes.input, model);
  const double output_gain = cycles_to_pass(sizes.output, model);
  const bool may_start = offered.before && input_gain > 0 && is_band_product(*offered.before) &&
                         feeds_only(*offered.before, window);
  const bool may_end = offered.after && offered.after->subject().op == Op::MatMul &&
                       (may_start || output_gain > 0) && is_band_product(*offered.after) &&
                       feeds_only(window, *offered.after);
  const double input_cost = may_start ? cycles_to_compute(*offered.before, model) : 0;

  const int64_t height = sizes.output[1].constant();
  const int64_t input_line = Geometry::line_size(sizes.input);
  const int64_t output_line = Geometry::line_size(sizes.output);
  std::optional<LayerChain> best;
  double most_gain = 0;
  for (int64_t lines = 1; typical_count(sizes.output[0]) * (height / lines) >= kLeastBands;
       ++lines) {
    if (height % lines != 0) continue;
    const int64_t bands = height / lines;
    const auto elements = static_cast<double>(sizes.input[1].constant() * input_line);
    const auto repeated =
        static_cast<double>(bands * sizes.lines_read(lines) * input_line) - elements;
    const double first_gain = (elements * input_gain) - (repeated * input_cost);
    const int64_t room = model.l2_bytes / 2 / size_of(DType::F32);
    const int64_t output_room = may_end ? lines * output_line : 0;
    const bool starts =
        may_start && first_gain > 0 && (sizes.lines_read(lines) * input_line) + output_room <= room;
    const double gain = (starts ? first_gain : 0) +
                        (may_end ? static_cast<double>(height * output_line) * output_gain : 0);
    if (output_room > room || gain <= most_gain) continue;
    most_gain = gain;
    best.emplace(LayerChain{starts ? offered.before : std::nullopt, window,
                            may_end ? offered.after : std::nullopt, lines});
  }
  return best;
}

void write_chain(const LayerChain& chain) {
  const Geometry sizes(chain.window);
  sdk::KernelWriter writer = chain.before.value_or(chain.window).writer();
  loop::Builder& b = writer.builder();
  // Some lines of an image, as a product's rows.
  const auto pixels = [&](const Shape& shape, const Dim& image, const Dim& first, int64_t lines) {
    return Band{writer, (image * shape[1] + first) * shape[2], lines * shape[2].constant()};
  };
  const auto keep = [&](const Band& band, const Shape& shape) {
    writer.keep_root_in(
        b.allocate(loop::Scope::Scratch, DType::F32, band.count * shape[3].constant()),
        band.first * shape[3]);
  };
  const Shape bands{sizes.output[0], floor_div(sizes.output[1], chain.lines)};
  b.loop(loop::LoopKind::Parallel, "task", element_count(bands), [&](const Dim& task) {
    const Index at = unflatten_index(task, bands);
    const Dim first = at[1] * chain.lines;
    if (chain.before) {
      const Band read = pixels(sizes.input, at[0], sizes.first_read(first, chain.lines),
                               sizes.lines_read(chain.lines));
      keep(read, sizes.input);
      write_product_band(*chain.before, read);
      writer.continue_with(chain.window.group);
    }
    const Band written = pixels(sizes.output, at[0], first, chain.lines);
    if (chain.after) keep(written, sizes.output);
    write_sliding_band(chain.window, at[0], {writer, first, chain.lines});
    if (chain.after) {
      writer.continue_with(chain.after->group);
      write_product_band(*chain.after, written);
    }
  });
  launch(std::move(writer));
}

}  // namespace tenon::cpu
