// What an importer does about sizes that it cannot prove to agree: it has the run check them, and
// goes on as if they did.
//
// Before a node, the importer calls `enter`, and passes its inputs through `conform`. If the node
// then throws a SizeConflict that `equate` settles, it is imported again. After the whole model,
// `teach` may restate the inputs' shapes, and a second import then needs fewer checks and views.
#pragma once

#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "tenon/ir/size_conflict.h"
#include "tenon/sdk/frontend/inputs.h"
#include "tenon/sdk/frontend/run_time_dims.h"

namespace tenon::frontend {

// What one import of a model passes on to the next.
struct SizeLessons {
  // A node, and an axis of its result from the last.
  using Place = std::pair<const void*, size_t>;

  std::vector<Input> inputs;
  // As wire::Imported::shape_reasons.
  std::map<std::string, std::string> reasons;
  // Where sizes broadcast: the size that a later node needs of the result, or the operand with
  // that.
  std::map<Place, std::variant<size_t, Dim>> leaders;
};

class Sizes {
 public:
  Sizes(Graph& graph, RunTimeDims& dims, SizeLessons lessons);

  // A node of the model. Its address is the same in every import.
  struct Site {
    const void* address = nullptr;
    std::string type;
    std::vector<Shape> shapes;  // Of its inputs.
  };
  void enter(Site site) { site_ = std::move(site); }

  // In the terms that the checks so far allow.
  Dim canonical(Dim dim);
  Value conform(Value x);

  // False if the two cannot be equal, or if this has been tried.
  bool equate(const SizeConflict& conflict);
  // While it lives, `conform` also writes a node's axes as the node has turned out to need.
  class Spellings {
   public:
    explicit Spellings(Sizes& sizes) : all_(sizes.spellings_), count_(all_.size()) {}
    Spellings(const Spellings&) = delete;
    Spellings& operator=(const Spellings&) = delete;
    ~Spellings() { all_.resize(count_); }

   private:
    std::vector<std::pair<Dim, Dim>>& all_;
    size_t count_;
  };
  bool has_equated(const SizeConflict& conflict) const;
  // Ends a run in which `holds` is not positive. `rule` has "{}" for each of `shown`.
  void require(const Dim& holds, const std::string& rule, const Shape& shown = {});
  // The same, where the model has other ranks then. The message gives the flags for that case.
  void assume(const Dim& holds, const std::string& otherwise);
  void require_sizes(const Shape& shape);

  // By NumPy's rule, for sizes that may turn out to be 1. The last `skipped` axes are left out.
  Shape broadcast(const std::vector<Shape>& shapes, size_t skipped = 0);
  // The values, with sizes that need no more than the IR's own broadcasting.
  std::vector<Value> stretch_together(std::vector<Value> values, size_t skipped = 0);

  // The same for one value, which alone may be repeated to fit `shape`.
  Value stretch_to(Value x, const Shape& shape);

  // With their formulas in place of the names that the innermost loop or arm has defined.
  Dim spelled_out(const Dim& size) const;

  // For a division that the caller will require to leave no remainder.
  Dim whole_quotient(const Dim& dividend, const Dim& divisor);
  // A short name for a size. A negative one is an error.
  Dim define(const Dim& size, const Dim& most);
  Dim define(const Dim& size) { return define(size, size); }

  // Whether there is anything new.
  bool teach(SizeLessons& next) const;

 private:
  // The opening marker of a loop or an arm; none outside all.
  using Scope = std::optional<NodeId>;

  struct Equality {
    // A symbol, wherever it appears, or else a whole size.
    Dim from;
    Dim to;
    Scope scope;
    std::string reason;
  };
  // The result of broadcasting sizes that may each be 1.
  struct Joint {
    SizeLessons::Place place;
    Shape operands;
    // What they are made of, in the end.
    std::set<Dim, DimOrder> leaves;
    Scope scope;
  };

  Scope scope() const;
  bool is_in_force(Scope scope) const;
  // Of a difference that is 0: a symbol and its value, if there is one that is never negative.
  std::optional<Equality> isolate(const Dim& gap) const;
  // Values of symbols that make the two equal.
  std::vector<Equality> solve(Dim a, Dim b);
  std::vector<Equality> unstretch(const Dim& gap, const Dim& side,
                                  std::vector<Equality> chosen = {});
  // Of one of the node's inputs.
  bool is_axis(const Dim& size) const;
  // For sizes that are known to be equal, but differ in their formulas.
  bool respell(Dim axis, Dim needed);
  Equality alias(Dim a, Dim b) const;
  bool find_leaders(const Dim& joint, const Dim& size, bool is_outermost = true);
  std::set<Dim, DimOrder> leaves_of(const Dim& size) const;
  Dim join_sizes(const Shape& operands, size_t axis);
  Dim define_as(const std::string& source, const Dim& size, Interval range, int64_t typical);
  void find_causes(const Dim& dim, std::set<Symbol>& causes) const;

  Graph& graph_;
  RunTimeDims& dims_;
  SizeLessons lessons_;
  Site site_;
  // Each input dim's position among them, and how --dim names its axis.
  std::map<Symbol, std::pair<size_t, std::string>> input_dims_;
  std::vector<Equality> equalities_;
  std::vector<std::pair<Dim, Dim>> spellings_;
  std::set<std::pair<Scope, std::string>> conflicts_;
  std::vector<std::tuple<Dim, Dim, Scope>> quotients_;
  std::map<Dim, Joint, DimOrder> joints_;
  std::map<Dim, std::pair<Dim, Scope>, DimOrder> definitions_;
  std::map<Symbol, Dim> formulas_;
  std::map<Dim, Scope, DimOrder> required_;
};

}  // namespace tenon::frontend
