// A kernel that gives each row to a team of threads.
#pragma once

#include "tenon/sdk/gpu/team.h"
#include "tenon/sdk/gpu/tiling.h"

namespace tenon::sdk::gpu {

class RowTeams {
 public:
  RowTeams(const Job& job, Rows rows, const RowTiling& tiling);

  // Runs `body` with one team for each part of each row, and with some teams that have no row.
  Program::Launch& launch(const Dim& parts, const std::function<void(const Dim& part)>& body);

  // The rest are for the body.
  const Dim& row() const { return row_; }
  loop::Value row_exists() { return groups.b.less(row_, rows_.count); }
  // Visits those of the thread's elements at one step that exist.
  void for_each_element(const Dim& step,
                        const std::function<void(const Dim& position, int64_t lane)>& visit);
  // Where the thread's elements at one step begin. Those that do not exist are replaced by the last
  // that do, which can be read without a branch.
  struct Place {
    Dim row;
    Dim first;
    loop::Value is_in_row;
  };
  Place nearest_place(const Dim& step);

  Workgroups groups;
  const Team team;

 private:
  Rows rows_;
  RowTiling tiling_;
  Dim row_;
};

}  // namespace tenon::sdk::gpu
