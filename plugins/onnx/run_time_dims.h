// The dims that data decide, such as a number of detections or of a loop's passes.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "tenon/ir/graph.h"

namespace tenon::onnx {

// Each is named after a node or a tensor, and `--dim` may give it a range under that name.
class RunTimeDims {
 public:
  RunTimeDims(Graph& graph, std::map<std::string, Interval> given)
      : graph_(graph), given_(std::move(given)) {}

  // A dim's name without the "#N" that tells apart those of one node.
  static std::string source_of(const std::string& name);

  bool has_range(const std::string& source) const { return given_.contains(source); }
  // A source that has a range, and no dim.
  std::optional<std::string> unused_range() const;
  // The user's range if there is one, and else `otherwise`. It has more than one value.
  Symbol symbol(const std::string& source, Interval otherwise);
  // The value of a one-element tensor, which cannot lie outside `possible`. Tensors that are
  // computed in the same way give the same dim, so two selections by one mask agree in size.
  Dim read(const std::string& source, Value size, Interval possible);

  // While it lives, the dims that are read belong to a loop or a branch.
  class Scope {
   public:
    explicit Scope(RunTimeDims& dims) : dims_(dims), outer_(dims.read_) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { dims_.read_ = std::move(outer_); }

   private:
    RunTimeDims& dims_;
    std::map<NodeId, Dim> outer_;
  };

 private:
  // The first node that is computed as `value` is.
  NodeId representative(Value value);
  Symbol add_symbol(const std::string& source, Interval range);

  Graph& graph_;
  std::map<std::string, Interval> given_;
  std::map<std::string, int64_t> uses_;
  std::map<NodeId, Dim> read_;
  std::vector<NodeId> representatives_;
  std::map<std::string, NodeId> by_recipe_;
};

}  // namespace tenon::onnx
