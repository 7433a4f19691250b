// A run is a series of statements that vary among the lanes, and share one loop over them. A value
// that a later run needs waits in a Register buffer, with an element for each lane.
#include "tenon/sdk/cpu/lane_loops.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <utility>

#include "tenon/abi/error.h"

namespace tenon::cpu {
namespace {

using Statements = std::vector<const loop::Statement*>;

template <typename Kind, typename Use>
void for_each_use(Kind& s, const Use& use) {
  if constexpr (requires { s.operands; }) std::ranges::for_each(s.operands, use);
  if constexpr (requires { s.condition; }) use(s.condition);
  if constexpr (requires { s.value.id; }) use(s.value);
  if constexpr (requires { s.predicate; }) {
    if (s.predicate) use(*s.predicate);
  }
}

struct LaneRun {
  // Definitions in earlier runs, each after those that it needs.
  Statements borrowed;
  Statements own;
};

// Divides the bodies of a kernel's vector loops into runs.
class LanePlan {
 public:
  explicit LanePlan(const loop::Kernel& kernel) : kernel_(kernel) {
    for_each_statement(kernel.body, [&](const loop::Statement& statement) {
      const auto* vector = std::get_if<loop::For>(&statement);
      if (vector == nullptr || vector->kind != loop::LoopKind::Vector) return;
      lane_ = vector->variable;
      written_.clear();
      for_each_statement(vector->body, [&](const loop::Statement& inner) {
        if (const auto* store = std::get_if<loop::Store>(&inner)) written_.insert(store->buffer);
      });
      divide(vector->body);
    });
  }

  bool is_per_lane(loop::BufferId buffer) const { return per_lane_.contains(buffer); }
  bool varies(const loop::Statement& statement) const { return varying_.contains(&statement); }
  // Whether later runs read the value from memory, rather than compute it again.
  bool is_kept(const loop::Statement& definition) const { return kept_.contains(&definition); }
  const LaneRun* run_ending_with(const loop::Statement& statement) const {
    const auto found = runs_.find(&statement);
    return found == runs_.end() ? nullptr : &found->second;
  }

 private:
  struct Access {
    loop::BufferId buffer = 0;
    Dim index;
    bool writes = false;
  };

  struct Varying {
    // The varying definitions that it uses.
    Statements inputs;
    // It follows from the lane's number and uniform values alone.
    bool is_formula = false;
    // A formula, or a load at one from a buffer that the vector loop does not write. A stored copy
    // would hide the stride of an index from a compiler, and GCC turns a copy into a memcpy.
    bool is_repeatable = false;
  };

  static std::optional<Access> access_of(const loop::Statement& statement) {
    if (const auto* s = std::get_if<loop::Load>(&statement)) return {{s->buffer, s->index, false}};
    if (const auto* s = std::get_if<loop::Store>(&statement)) return {{s->buffer, s->index, true}};
    return std::nullopt;
  }

  void divide(const loop::Block& block) {
    for (const loop::Statement& statement : block) {
      if (const auto* inner = std::get_if<loop::For>(&statement)) {
        end_run();
        divide(inner->body);
      } else if (const auto* branch = std::get_if<loop::If>(&statement)) {
        end_run();
        divide(branch->then);
        divide(branch->otherwise);
      } else if (const auto* allocate = std::get_if<loop::Allocate>(&statement)) {
        if (kernel_.buffers[allocate->buffer].scope == loop::Scope::Register)
          per_lane_.insert(allocate->buffer);
      } else if (!std::holds_alternative<loop::Prefetch>(statement)) {
        place(statement);
      }
    }
    end_run();
  }

  void place(const loop::Statement& statement) {
    const std::optional<Access> access = access_of(statement);
    std::optional<Varying> varying = variation_of(statement);
    if (!varying) {
      // A uniform statement moves before the open run. Beside keeping memory in order, ending the
      // run here keeps a compiler from loading all of a tile's scalars into registers at once.
      if (access && (access->writes || has_store_)) end_run();
      return;
    }
    if (access && std::ranges::any_of(accesses_, [&](const Access& earlier) {
          return may_cross_lanes(earlier, *access);
        })) {
      end_run();
    }
    for (const loop::Statement* input : varying->inputs) borrow(input);
    if (access && written_.contains(access->buffer) && !is_per_lane(access->buffer))
      accesses_.push_back(*access);
    has_store_ |= access && access->writes;
    open_.own.push_back(&statement);
    in_open_run_.insert(&statement);
    varying_.emplace(&statement, std::move(*varying));
    std::visit([&](const auto& s) { note_definition(s, statement); }, statement);
  }

  template <typename Kind>
  void note_definition(const Kind& s, const loop::Statement& statement) {
    if constexpr (requires { s.result; }) values_[s.result] = &statement;
    if constexpr (std::is_same_v<Kind, loop::Bind>) symbols_[s.symbol] = &statement;
  }

  std::optional<Varying> variation_of(const loop::Statement& statement) const {
    Statements inputs;
    bool has_lane = false;
    std::visit(
        [&](const auto& s) {
          for_each_use(s, [&](loop::Value value) {
            if (values_.contains(value)) inputs.push_back(values_.at(value));
          });
          if constexpr (requires { s.buffer; }) has_lane = is_per_lane(s.buffer);
          if constexpr (requires { s.index.symbols(); }) {
            for (const Symbol& symbol : s.index.symbols()) {
              has_lane |= symbol == lane_;
              if (symbols_.contains(symbol)) inputs.push_back(symbols_.at(symbol));
            }
          }
        },
        statement);
    if (!has_lane && inputs.empty()) return std::nullopt;
    const bool uses_formulas = std::ranges::all_of(
        inputs, [&](const loop::Statement* input) { return varying_.at(input).is_formula; });
    const std::optional<Access> access = access_of(statement);
    return Varying{std::move(inputs), uses_formulas && !access,
                   uses_formulas && !(access && written_.contains(access->buffer))};
  }

  void borrow(const loop::Statement* definition) {
    if (!in_open_run_.insert(definition).second) return;
    const Varying& varying = varying_.at(definition);
    if (varying.is_repeatable || std::holds_alternative<loop::Bind>(*definition)) {
      for (const loop::Statement* input : varying.inputs) borrow(input);
    } else {
      kept_.insert(definition);
    }
    open_.borrowed.push_back(definition);
  }

  // Whether one lane may write the element that another lane reads or writes.
  bool may_cross_lanes(const Access& a, const Access& b) const {
    if (a.buffer != b.buffer || (!a.writes && !b.writes)) return false;
    const Dim distance = a.index - b.index;
    const auto is_bound_per_lane = [&](const Symbol& symbol) { return symbols_.contains(symbol); };
    if (!distance.is_constant() || stride_of(a.index, lane_) != Dim(1) ||
        std::ranges::any_of(a.index.symbols(), is_bound_per_lane)) {
      return true;
    }
    return distance != 0 && std::abs(distance.constant()) <= lane_.range.max;
  }

  void end_run() {
    if (open_.own.empty()) return;
    const loop::Statement* last = open_.own.back();
    runs_[last] = std::exchange(open_, {});
    in_open_run_.clear();
    accesses_.clear();
    has_store_ = false;
  }

  const loop::Kernel& kernel_;
  std::set<loop::BufferId> per_lane_;
  std::map<const loop::Statement*, Varying> varying_;
  std::set<const loop::Statement*> kept_;
  // By their last statements.
  std::map<const loop::Statement*, LaneRun> runs_;
  // The definitions of those that vary.
  std::map<loop::Value, const loop::Statement*> values_;
  std::map<Symbol, const loop::Statement*> symbols_;

  // Of the vector loop that is being divided.
  Symbol lane_;
  std::set<loop::BufferId> written_;

  LaneRun open_;
  std::set<const loop::Statement*> in_open_run_;
  std::vector<Access> accesses_;
  bool has_store_ = false;
};

class LaneLoopWriter {
 public:
  LaneLoopWriter(const loop::Kernel& kernel, loop::LoopKind kind)
      : given_(kernel),
        kind_(kind),
        plan_(kernel),
        kernel_{.buffers = kernel.buffers, .dims = kernel.dims, .value_count = kernel.value_count} {
  }

  loop::Kernel run() && {
    kernel_.body = written(given_.body);
    return std::move(kernel_);
  }

 private:
  loop::Block written(const loop::Block& block) {
    loop::Block out;
    for (const loop::Statement& statement : block) write(statement, out);
    return out;
  }

  void write(const loop::Statement& statement, loop::Block& out) {
    if (const auto* nest = std::get_if<loop::For>(&statement)) {
      if (nest->kind == loop::LoopKind::Vector) return write_vector(*nest, out);
      out.emplace_back(loop::For{nest->kind, nest->variable, nest->extent, written(nest->body)});
    } else if (const auto* branch = std::get_if<loop::If>(&statement)) {
      out.emplace_back(
          loop::If{branch->condition, written(branch->then), written(branch->otherwise)});
    } else if (const LaneRun* run = plan_.run_ending_with(statement)) {
      write_run(*run, out);
    } else if (!plan_.varies(statement) && !std::holds_alternative<loop::Prefetch>(statement)) {
      const auto* allocate = std::get_if<loop::Allocate>(&statement);
      if (allocate != nullptr && plan_.is_per_lane(allocate->buffer))
        kernel_.buffers[allocate->buffer].size = given_.buffers[allocate->buffer].size * lanes();
      out.push_back(statement);
    }
  }

  // With no active lane, even a uniform load may be out of bounds.
  void write_vector(const loop::For& vector, loop::Block& out) {
    vector_ = &vector;
    if (vector.extent.bounds().min > 0) {
      for (const loop::Statement& statement : vector.body) write(statement, out);
      return;
    }
    const loop::Value zero = new_value(DType::I64);
    const loop::Value active = new_value(DType::I64);
    const loop::Value is_any = new_value(DType::Bool);
    out.emplace_back(loop::IndexValue{zero, 0});
    out.emplace_back(loop::IndexValue{active, vector.extent});
    out.emplace_back(loop::Compute{is_any, Op::Less, {zero, active}});
    out.emplace_back(loop::If{is_any, written(vector.body), {}});
  }

  void write_run(const LaneRun& run, loop::Block& out) {
    const Symbol lane = Symbol::fresh("lane", vector_->variable.range);
    symbols_ = {{vector_->variable, lane}};
    values_.clear();
    loop::Block body;
    for (const loop::Statement* statement : run.borrowed) {
      if (plan_.is_kept(*statement)) {
        body.emplace_back(loop::Load{redefine(result_of(*statement)), kept_.at(statement), lane});
      } else {
        body.push_back(in_this_loop(*statement));
      }
    }
    for (const loop::Statement* statement : run.own) {
      body.push_back(in_this_loop(*statement));
      if (!plan_.is_kept(*statement)) continue;
      const loop::Value result = result_of(body.back());
      const auto buffer = kept_[statement] = static_cast<loop::BufferId>(kernel_.buffers.size());
      kernel_.buffers.push_back({loop::Scope::Register, result.dtype, lanes()});
      out.emplace_back(loop::Allocate{buffer});
      body.emplace_back(loop::Store{buffer, lane, result});
    }
    out.emplace_back(loop::For{kind_, lane, vector_->extent, std::move(body)});
  }

  // Each loop has names of its own for the values and symbols that vary.
  loop::Statement in_this_loop(loop::Statement statement) {
    std::visit(
        [&]<typename Kind>(Kind& s) {
          for_each_use(s, [&](loop::Value& value) {
            if (values_.contains(value)) value = values_.at(value);
          });
          if constexpr (std::is_same_v<Kind, loop::Load> || std::is_same_v<Kind, loop::Store>) {
            if (plan_.is_per_lane(s.buffer)) s.index = s.index * lanes() + vector_->variable;
          }
          if constexpr (requires { s.index.symbols(); }) s.index = in_this_loop(s.index);
          if constexpr (requires { s.result; }) s.result = redefine(s.result);
          if constexpr (std::is_same_v<Kind, loop::Bind>) {
            const Symbol given = s.symbol;
            symbols_[given] = s.symbol = Symbol::fresh(given.name, given.range);
          }
        },
        statement);
    return statement;
  }

  Dim in_this_loop(const Dim& index) const {
    return index.substitute([&](const Symbol& symbol) {
      return symbols_.contains(symbol) ? std::optional<Dim>(symbols_.at(symbol)) : std::nullopt;
    });
  }

  static loop::Value result_of(const loop::Statement& definition) {
    return std::visit(
        [](const auto& s) -> loop::Value {
          if constexpr (requires { s.result; }) return s.result;
          bug("the statement defines no value");
        },
        definition);
  }

  loop::Value new_value(DType dtype) { return {kernel_.value_count++, dtype}; }
  loop::Value redefine(loop::Value value) { return values_[value] = new_value(value.dtype); }
  int64_t lanes() const { return vector_->variable.range.max + 1; }

  const loop::Kernel& given_;
  loop::LoopKind kind_;
  const LanePlan plan_;
  loop::Kernel kernel_;
  const loop::For* vector_ = nullptr;
  std::map<const loop::Statement*, loop::BufferId> kept_;
  std::map<loop::Value, loop::Value> values_;
  std::map<Symbol, Symbol> symbols_;
};

}  // namespace

loop::Kernel with_lane_loops(const loop::Kernel& kernel, loop::LoopKind kind) {
  return LaneLoopWriter(kernel, kind).run();
}

}  // namespace tenon::cpu
