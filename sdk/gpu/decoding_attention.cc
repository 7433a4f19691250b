// A workgroup takes one part of the keys, a key for each thread, for the heads that share them. A
// second launch merges the parts. The grids cover the whole cache, and a buffer tells which parts
// are in reach, so the launches are the same for every token.
#include "tenon/sdk/gpu/decoding_attention.h"

#include <bit>
#include <numeric>

#include "tenon/ir/composite.h"
#include "tenon/ir/ops.h"
#include "tenon/ir/rewrite.h"
#include "tenon/sdk/attention_problem.h"
#include "tenon/sdk/frontend/transformers.h"
#include "tenon/sdk/gpu/team.h"

namespace tenon::sdk::gpu {
namespace {

// A workgroup is alone on its compute unit, so its time goes to waiting for loads.
constexpr int64_t kLoadsInFlight = 16;

struct DecodingTile {
  DecodingTile(const AttentionProblem& problem, const Limits& limits)
      : keys(static_cast<int64_t>(std::bit_floor<uint64_t>(
            std::min<int64_t>(problem.value_size <= 64 ? 64 : 128, limits.max_threads)))),
        rows(problem.sharing_up_to(8)) {}

  int64_t keys;
  // The heads that it takes.
  int64_t rows;
};

bool can_decode(const Graph& graph, const Node& node, const Limits& limits) {
  // The weights, and two rounds of each of two reductions.
  constexpr int64_t kSharedRows = 5;
  if (!node.composite || !AttentionProblem::describes(graph, node)) return false;
  const AttentionProblem problem(graph, node);
  const DecodingTile tile(problem, limits);
  return 4 * tile.rows * (problem.key_size + (kSharedRows * tile.keys)) <= limits.max_shared_bytes;
}

class DecodingWriter {
 public:
  explicit DecodingWriter(const Job& job)
      : job_(job),
        problem_(job.graph(), job.subject()),
        tile_(problem_, job.limits),
        parts_(ceil_div(problem_.keys, tile_.keys)),
        queries_(extended(problem_.batch, {problem_.rows()})),
        partials_(job.program.add_temporary(
            DType::F32, element_count(queries_) * parts_ * (problem_.value_size + 2))) {}

  void write() const {
    Workgroups groups(job_, tile_.keys);
    const Shape grid =
        extended(problem_.batch, {problem_.tokens * (problem_.sharing / tile_.rows), parts_});
    Program::Launch& first = groups.launch(grid, [&](const Index& at) {
      const Part part{leading(at, 2), second_last(at) * tile_.rows, at.back()};
      const AttentionProblem::Range keys =
          within(problem_.reach(groups.writer, part.batch, part.first_row, 1), part.number);
      groups.b.branch(groups.b.less(keys.first, keys.end),
                      [&] { add_values(groups, part, keys, weigh(groups, part, keys)); });
    });
    first.label = "attention_parts";
    first.flops = problem_.flops();
    merge();
  }

 private:
  struct Part {
    Index batch;
    Dim first_row;
    Dim number;
  };

  // The keys of a part that are in reach, counted from its first.
  AttentionProblem::Range within(const AttentionProblem::Range& reach, const Dim& part) const {
    const Dim start = part * tile_.keys;
    return {max(reach.first - start, 0), min(reach.end - start, tile_.keys)};
  }

  // Gives the weights, as [row, key].
  loop::BufferId weigh(Workgroups& groups, const Part& part,
                       const AttentionProblem::Range& keys) const {
    loop::Builder& b = groups.b;
    KernelWriter& writer = groups.writer;
    const int64_t size = problem_.key_size;
    const loop::BufferId staged = b.allocate(loop::Scope::Shared, DType::F32, tile_.rows * size);
    for_each_below(groups, tile_.rows * size, [&](const Dim& i) {
      const Dim row = part.first_row + floor_div(i, size);
      b.store(staged, i,
              problem_.read(writer, AttentionProblem::Queries, part.batch, row, mod(i, size)));
    });
    b.barrier();

    const Dim key = part.number * tile_.keys + groups.thread;
    const loop::Value exists = b.within(groups.thread - keys.first, keys.end - keys.first);
    const Registers sums(b, DType::F32, tile_.rows, 0.0);
    const int64_t run = std::gcd(size, 8);
    b.branch(exists, [&] {
      const int64_t batch = std::gcd(size / run, kLoadsInFlight / 2);
      for_each_in_batches(b, size / run, batch, [&](const Dim& step, loop::Value) {
        for (int64_t i = 0; i < run; ++i) {
          const Dim k = step * run + i;
          const loop::Value element =
              problem_.read(writer, AttentionProblem::Keys, part.batch, key, k);
          for (int64_t row = 0; row < tile_.rows; ++row)
            sums.set(row,
                     b.compute(Op::MulAdd, {b.load(staged, row * size + k), element, sums[row]}));
        }
      });
    });
    std::vector<loop::Value> scores = sums.all();
    for (int64_t row = 0; row < tile_.rows; ++row)
      scores[row] =
          problem_.score(writer, part.batch, part.first_row + row, key, scores[row], exists);

    const Team team(groups, tile_.keys, 1);
    const std::vector<loop::Value> largest = team.reduce(Op::Max, scores);
    const loop::BufferId weights =
        b.allocate(loop::Scope::Shared, DType::F32, tile_.rows * tile_.keys);
    for (int64_t row = 0; row < tile_.rows; ++row) {
      scores[row] = writer.compute(Op::Exp, {b.compute(Op::Sub, {scores[row], largest[row]})});
      b.store(weights, row * tile_.keys + groups.thread, scores[row]);
    }
    const std::vector<loop::Value> totals = team.reduce(Op::Add, scores);
    b.branch(b.less(groups.thread, 1), [&] {
      for (int64_t row = 0; row < tile_.rows; ++row) {
        store(writer, part, row, largest_column(), largest[row]);
        store(writer, part, row, total_column(), totals[row]);
      }
    });
    b.barrier();
    return weights;
  }

  void add_values(Workgroups& groups, const Part& part, const AttentionProblem::Range& keys,
                  loop::BufferId weights) const {
    loop::Builder& b = groups.b;
    for_each_below(groups, problem_.value_size, [&](const Dim& column) {
      const Registers sums(b, DType::F32, tile_.rows, 0.0);
      const auto add = [&](const Dim& step, loop::Value is_real) {
        const Dim key = keys.first + step;
        const loop::Value value = problem_.read(groups.writer, AttentionProblem::Contents,
                                                part.batch, part.number * tile_.keys + key, column);
        for (int64_t row = 0; row < tile_.rows; ++row) {
          const loop::Value sum =
              b.compute(Op::MulAdd, {b.load(weights, row * tile_.keys + key), value, sums[row]});
          sums.set(row, b.compute(Op::Select, {is_real, sum, sums[row]}));
        }
      };
      for_each_in_batches(b, keys.end - keys.first, kLoadsInFlight, add);
      for (int64_t row = 0; row < tile_.rows; ++row)
        store(groups.writer, part, row, column, sums[row]);
    });
  }

  void merge() const {
    Workgroups groups(job_, tile_.keys);
    loop::Builder& b = groups.b;
    KernelWriter& writer = groups.writer;
    const Shape results = extended(queries_, {problem_.value_size});
    groups
        .launch_threads(
            element_count(results),
            [&](const Dim& position) {
              const Index at = unflatten_index(position, results);
              const Index batch = leading(at, 2);
              const AttentionProblem::Range reach =
                  problem_.reach(writer, batch, second_last(at), 1);
              const auto read = [&](const Dim& part, const Dim& column) {
                return b.load(writer.input(partials_),
                              position_of({batch, second_last(at), part}, 0, column));
              };
              // A loop's extent must follow from the dims, where a device limits iterations.
              const auto for_each_part = [&](const loop::Builder::Body& body) {
                b.serial("part", parts_, [&](const Dim& part) {
                  const AttentionProblem::Range keys = within(reach, part);
                  b.branch(b.less(keys.first, keys.end), [&] { body(part); });
                });
              };
              const Registers largest(b, DType::F32, 1, lowest(DType::F32));
              for_each_part([&](const Dim& part) {
                largest.combine(0, Op::Max, read(part, largest_column()));
              });
              const Registers sums(b, DType::F32, 2, 0.0);
              for_each_part([&](const Dim& part) {
                const loop::Value share = writer.compute(
                    Op::Exp, {b.compute(Op::Sub, {read(part, largest_column()), largest[0]})});
                sums.set(0, b.compute(Op::MulAdd, {read(part, at.back()), share, sums[0]}));
                sums.set(1, b.compute(Op::MulAdd, {read(part, total_column()), share, sums[1]}));
              });
              const loop::Value scale = problem_.normalizer(b, sums[1]);
              writer.write_result(problem_.result_index(batch, second_last(at), at.back()),
                                  b.compute(Op::Mul, {sums[0], scale}));
            })
        .flops = element_count(results);
  }

  // Shares out [0, count) among the threads.
  static void for_each_below(Workgroups& groups, int64_t count, const loop::Builder::Body& body) {
    groups.b.serial("i", ceil_div(count - groups.thread, groups.threads),
                    [&](const Dim& step) { body(step * groups.threads + groups.thread); });
  }

  // A part's weighted values are followed by its largest score and the total of its weights.
  int64_t largest_column() const { return problem_.value_size; }
  int64_t total_column() const { return problem_.value_size + 1; }
  Dim position_of(const Part& part, int64_t row, const Dim& column) const {
    const Dim query = flatten_index(extended(part.batch, {part.first_row + row}), queries_);
    return (query * parts_ + part.number) * (problem_.value_size + 2) + column;
  }
  void store(KernelWriter& writer, const Part& part, int64_t row, const Dim& column,
             loop::Value value) const {
    writer.builder().store(writer.output(partials_), position_of(part, row, column), value);
  }

  const Job& job_;
  AttentionProblem problem_;
  DecodingTile tile_;
  Dim parts_;
  Shape queries_;
  Storage partials_;
};

}  // namespace

Graph split_off_decoding(const Graph& graph, const Limits& limits) {
  return rewrite(graph, [&](Value value, NodeId) {
    if (!can_decode(value.graph(), value.node(), limits)) return value;
    const AttentionProblem problem(value.graph(), value.node());
    const Dim has_few = problem.has_few_tokens();
    if (has_few.is_constant()) return value;
    const auto of_first = [&](const Dim& tokens, const Dim& keys) {
      const Value q = slice_axis(value.operand(0), 2, 0, tokens);
      const Value k = slice_axis(value.operand(1), 2, 0, keys);
      const Value v = slice_axis(value.operand(2), 2, 0, keys);
      return frontend::causal_attention(q, k, v, value.operand(3), value.operand(4),
                                        value.node().composite->integer("window"));
    };
    const Dim few = min(problem.tokens, AttentionProblem::kFewTokens) * has_few;
    const Value decoded = of_first(few, problem.keys);
    const Value tiled = of_first(problem.tokens - few, problem.keys * (1 - has_few));
    return reshape(concat({decoded, tiled}, 2), value.shape());
  });
}

bool is_decoding_attention(const Graph& graph, const Node& node, const Limits& limits) {
  return can_decode(graph, node, limits) && AttentionProblem(graph, node).has_few_tokens() == 1;
}

void write_decoding_attention(const Job& job) { DecodingWriter(job).write(); }

}  // namespace tenon::sdk::gpu
