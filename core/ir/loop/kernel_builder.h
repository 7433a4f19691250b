// Writes a kernel a statement at a time.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "tenon/ir/kernel.h"

namespace tenon::loop {

// No value means "always".
using Predicate = std::optional<Value>;

// A value that is already in scope is not computed again, and conditions that the bounds decide are
// folded away, so callers may ask for things freely.
class Builder {
 public:
  using Body = std::function<void(const Dim& variable)>;

  Builder();

  BufferId parameter(Scope scope, DType dtype, const Dim& size);
  BufferId allocate(Scope scope, DType dtype, int64_t size);

  Value literal(DType dtype, Scalar value);
  Value index_value(const Dim& index, DType dtype = DType::I64);
  Value compute(Op op, const std::vector<Value>& operands);
  // `op` is Cast or Bitcast. Casting a widened 16-bit float back gives the original.
  Value convert(Op op, Value value, DType dtype);
  Value less(const Dim& a, const Dim& b);
  // Whether 0 <= index < extent.
  Value within(const Dim& index, const Dim& extent);
  Predicate both(Predicate a, Predicate b);
  // The value, if it is a literal.
  std::optional<Scalar> literal_of(Value value) const;
  // Of a value in scope that is a statement's only result; else null. Good until the next call.
  const Statement* definition_of(Value value) const;

  Value load(BufferId buffer, const Dim& index, Predicate predicate = {});
  void store(BufferId buffer, const Dim& index, Value value, Predicate predicate = {});
  void prefetch(BufferId buffer, const Dim& index);
  Dim bind(const std::string& name, Value value, Interval range);
  void require(Value condition);
  void call(Call call);
  std::vector<Value> intrinsic(std::string name, const std::vector<DType>& results,
                               std::vector<Value> operands, int64_t threads = 1,
                               std::vector<Intrinsic::Place> places = {});

  // A serial or parallel loop that runs at most once leaves no loop behind.
  void loop(LoopKind kind, const std::string& name, const Dim& extent, const Body& body);
  void serial(const std::string& name, const Dim& extent, const Body& body) {
    loop(LoopKind::Serial, name, extent, body);
  }
  // Nested serial loops, the last axis innermost.
  void serial(const std::string& name, const Shape& extents,
              const std::function<void(const Index&)>& body);
  // One vector, whose first `active` lanes run.
  void vector(int64_t lanes, const Dim& active, const Body& body);
  // Covers [0, extent) with whole vectors and then, if need be, a partial one.
  void vectorized(int64_t lanes, const Dim& extent,
                  const std::function<void(const Dim& position, const Dim& lane)>& body);
  void branch(Value condition, const std::function<void()>& then,
              const std::function<void()>& otherwise = {});

  // Makes this a GPU kernel.
  void set_threads(int64_t threads) { kernel_.threads = threads; }
  // It lies in [0, extent).
  Dim coordinate(Level level, int64_t extent);
  void barrier();
  Value shuffle(Value value, int64_t distance);
  std::vector<Value> load_vector(BufferId buffer, const Dim& index, size_t count,
                                 Predicate predicate = {});
  void store_vector(BufferId buffer, const Dim& index, const std::vector<Value>& values,
                    Predicate predicate = {});

  // Drops the values that nothing uses.
  Kernel finish() &&;

 private:
  // What makes a value the same as another.
  struct Key {
    size_t statement_kind = 0;
    DType dtype = DType::F32;
    int64_t detail = 0;
    std::vector<Value> operands;
    Dim index;

    bool operator<(const Key& other) const;
  };
  struct OpenBlock {
    Block statements;
    std::map<Key, Value> values;
    std::map<Value, Dim> bound;
  };

  template <typename Definition>
  Value define(Definition definition, const Key& key, bool reusable = true);
  std::optional<Value> simplify(Op op, const std::vector<Value>& operands);
  std::optional<bool> truth_of(Predicate predicate) const;
  Block nested(const std::function<void()>& body);
  void note_dims(const Dim& dim);

  Kernel kernel_;
  std::vector<OpenBlock> open_;
  std::map<Value, Scalar> literals_;
  // The 16-bit float from which an F32 was cast.
  std::map<Value, Value> narrow_sources_;
  std::set<Symbol> dims_;
};

}  // namespace tenon::loop
