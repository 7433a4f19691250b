#include "tenon/sdk/gpu/rows.h"

namespace tenon::sdk::gpu {

RowTeams::RowTeams(const Job& job, Rows rows, const RowTiling& tiling)
    : groups(job, tiling.threads),
      team(groups, tiling.team, rows.contiguous ? 1 : tiling.threads / tiling.team),
      rows_(std::move(rows)),
      tiling_(tiling) {}

Program::Launch& RowTeams::launch(const Dim& parts, const std::function<void(const Dim&)>& body) {
  const int64_t teams = tiling_.threads / tiling_.team;
  return groups.launch({parts, ceil_div(rows_.count, teams * tiling_.rows)},
                       [&](const Index& point) {
                         row_ = (point[1] * teams + team.number()) * tiling_.rows;
                         body(point[0]);
                       });
}

void RowTeams::for_each_element(const Dim& step,
                                const std::function<void(const Dim&, int64_t)>& visit) {
  loop::Builder& b = groups.b;
  const Dim first = (step * tiling_.team + team.member()) * tiling_.width;
  b.branch(b.compute(Op::And, {row_exists(), b.less(first, rows_.length)}), [&] {
    for (int64_t lane = 0; lane < tiling_.width; ++lane) visit(first + lane, lane);
  });
}

RowTeams::Place RowTeams::nearest_place(const Dim& step) {
  const auto nearest = [](const Dim& vector, const Dim& extent, int64_t width) {
    return min(vector, floor_div(extent, width) - 1) * width;
  };
  const Dim vector = step * tiling_.team + team.member();
  return {nearest(floor_div(row_, tiling_.rows), rows_.count, tiling_.rows),
          nearest(vector, rows_.length, tiling_.width),
          groups.b.less(vector * tiling_.width, rows_.length)};
}

}  // namespace tenon::sdk::gpu
