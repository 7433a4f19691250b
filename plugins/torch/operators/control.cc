// Branches, loops, checks, and numbers that are read from tensors.
#include "tenon/sdk/frontend/control.h"

#include "operators/operators.h"
#include "tenon/sdk/frontend/indexing.h"

namespace tenon::torch {
namespace {

Results joined_lists(Results first, const Results& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Results branched(Call& call) {
  const Dim condition = call.condition(0);
  const Results operands = call.operands(3);
  if (condition.is_constant()) {
    call.ignore({1, 2});
    return call.run(condition == 0 ? 2 : 1, operands);
  }
  return branch(
      call.graph(), condition, [&] { return call.run(1, operands); },
      [&] { return call.run(2, operands); });
}

Results like_initial(Results next, const Results& initial) {
  require_count("the body's results", next.size(), initial.size());
  for (size_t i = 0; i < next.size(); ++i) next[i] = respelled(next[i], initial[i].shape());
  return next;
}

Results repeated_while(Call& call) {
  const Results initial = call.operands(2);
  const Results others = call.operands(3);
  const auto proceeds = [&](const Results& carried) {
    return as_condition(cast(call.run(0, joined_lists(carried, others)).at(0), DType::Bool));
  };
  const auto pass = [&](const Dim&, const Results& carried) {
    const Results next = like_initial(call.run(1, joined_lists(carried, others)), initial);
    return LoopPass{.next = next, .proceed = proceeds(next)};
  };
  return repeat(call.graph(), {.count = proceeds(initial) * kMostPasses, .initial = initial}, pass)
      .last;
}

// The body gets what is carried, a row of each sequence, and the others. It gives what is carried
// next, and then rows to stack.
Results over_rows(Call& call, const Results& initial, const Results& sequences,
                  const Results& others) {
  if (sequences.empty()) fail("it needs a tensor to go through");
  const auto pass = [&](const Dim& index, const Results& carried) {
    Results arguments = carried;
    for (const Value all : sequences) arguments.push_back(row_at(all, 0, index));
    const Results results = call.run(0, joined_lists(arguments, others));
    const auto first_kept = results.begin() + std::min(std::ssize(initial), std::ssize(results));
    return LoopPass{like_initial({results.begin(), first_kept}, initial),
                    {first_kept, results.end()}};
  };
  const LoopResults loop =
      repeat(call.graph(),
             {.count = require_rank(sequences[0], 1).shape().at(0), .initial = initial}, pass);
  return joined_lists(loop.last, loop.stacked);
}

Results check(Call& call, const Dim& holds, std::string text) {
  std::erase_if(text, [](char c) { return c == '{' || c == '}'; });
  require(call.graph(), holds, "fails a check: " + text);
  return {};
}

// The types and the ranges that these speak of are declared.
Results nothing(Call& call) {
  for (int i = 0; i < std::ssize(call.node().arguments); ++i) call.ignore({i});
  return {};
}

}  // namespace

Operators control_operators() {
  return {
      {"higher_order::cond", branched},
      {"higher_order::while_loop", repeated_while},
      {"higher_order::scan",
       [](Call& call) {
         return over_rows(call, call.operands(1), call.operands(2), call.operands(3));
       }},
      {"higher_order::map_impl",
       [](Call& call) { return over_rows(call, {}, call.operands(1), call.operands(2)); }},
      {"item _local_scalar_dense", [](Call& call) { return call.tensor(0); }},
      {"is_nonzero", [](Call& call) { return call.operand(0, DType::Bool); }},
      {"_assert_scalar _assert_async",
       [](Call& call) { return check(call, call.condition(0), call.text(1)); }},

      {"_assert_tensor_metadata sym_constrain_range sym_constrain_range_for_size", nothing},
  };
}

}  // namespace tenon::torch
