// The dims that data decide, such as a number of detections or of a loop's passes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tenon/ir/graph.h"

namespace tenon::frontend {

// For an open size of which nothing is known.
inline constexpr int64_t kTypicalSize = 128;

// Each is named after a node or a tensor, and `--dim` may give it a range under that name.
class RunTimeDims {
 public:
  RunTimeDims(Graph& graph, std::map<std::string, Interval> given)
      : graph_(graph), given_(std::move(given)), read_(1) {}

  // A dim's name without the "#N" that tells apart those of one node.
  static std::string source_of(const std::string& name);

  // Keeps later dims from taking the names of these, which the inputs give.
  void reserve(const std::vector<Symbol>& symbols);
  // Those and the dims made so far, by name: all that `--dim` can narrow.
  const std::map<std::string, Symbol>& symbols() const { return symbols_; }

  bool has_range(const std::string& source) const { return given_.contains(source); }
  // A source that has a range, and no dim.
  std::optional<std::string> unused_range() const;
  // The user's range if there is one, and else `otherwise`, which is open if `typical` is positive.
  // It has more than one value.
  Symbol symbol(const std::string& source, Interval otherwise, int64_t typical = 0);
  // The value of a one-element tensor, which cannot lie outside `possible`. Tensors that are
  // computed in the same way give the same dim, so two selections by one mask agree in size.
  Dim read(const std::string& source, Value size, Interval possible, int64_t typical = 0);
  // The same, for one from 0 to `most`.
  Dim read_up_to(const std::string& source, Value size, const Dim& most);
  // The run checks the ranges that the user gave to the symbols of `size`, used or not.
  void keep_given_ranges_checked(const Dim& size) const;

  // While it lives, the dims that are read belong to a loop or a branch.
  class Scope {
   public:
    explicit Scope(RunTimeDims& dims) : dims_(dims) { dims_.read_.emplace_back(); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { dims_.read_.pop_back(); }

   private:
    RunTimeDims& dims_;
  };

 private:
  // The first node that is computed as `value` is.
  NodeId representative(Value value);
  Symbol add_symbol(const std::string& source, Interval range, int64_t typical);

  Graph& graph_;
  std::map<std::string, Interval> given_;
  std::map<std::string, int64_t> uses_;
  std::map<std::string, Symbol> symbols_;
  // For each open scope, the innermost last.
  std::vector<std::map<NodeId, Dim>> read_;
  std::vector<NodeId> representatives_;
  std::map<std::string, NodeId> by_recipe_;
};

}  // namespace tenon::frontend
