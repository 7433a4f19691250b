#include "tenon/sdk/frontend/loop_variables.h"

#include "tenon/ir/ops.h"
#include "tenon/sdk/frontend/tensor_ops.h"

namespace tenon::frontend {
namespace {

// Of a small constant, by which an index cannot overflow.
std::optional<int64_t> small_integer(Value x) {
  constexpr int64_t kLargest = 1 << 20;
  if (x.op() != Op::Constant || element_count(x.shape()) != 1 ||
      (x.dtype() != DType::I32 && x.dtype() != DType::I64)) {
    return std::nullopt;
  }
  const Tensor& tensor = x.node().tensor;
  const int64_t number =
      x.dtype() == DType::I32 ? tensor.elements<int32_t>()[0] : tensor.elements<int64_t>()[0];
  return number >= 0 && number <= kLargest ? std::optional(number) : std::nullopt;
}

bool counts_up(Value before, Value after) {
  if (after.op() != Op::Add || after.type() != before.type()) return false;
  const bool is_first = after.operand(0).id() == before.id();
  return (is_first || after.operand(1).id() == before.id()) &&
         small_integer(after.operand(is_first ? 1 : 0)) == 1;
}

class LoopVariables {
 public:
  explicit LoopVariables(const ModelLoop& loop) : loop_(loop), kinds_(loop.initial.size()) {}

  struct Learned {};

  ModelLoop reduced() {
    ModelLoop rest{loop_.count, {}, {}, std::bind_front(&LoopVariables::pass, this)};
    for (size_t i = 0; i < kinds_.size(); ++i) {
      if (kinds_[i] == Kind::Unchanged) continue;
      rest.initial.push_back(loop_.initial[i]);
      rest.names.push_back(i < loop_.names.size() ? loop_.names[i] : "");
    }
    return rest;
  }

  // Puts the unchanged values back among the carried ones, with which `data` starts.
  Data completed(Data data) const {
    for (size_t i = 0; i < kinds_.size(); ++i) {
      if (kinds_[i] == Kind::Unchanged) data.insert(data.begin() + i, loop_.initial[i]);
    }
    return data;
  }

 private:
  enum class Kind : uint8_t { Other, Unchanged, Counter };

  PassResults pass(const Dim& index, const Data& carried) {
    Data arguments = completed(carried);
    for (size_t i = 0; i < kinds_.size(); ++i) {
      if (kinds_[i] != Kind::Counter) continue;
      const Value first = std::get<Value>(loop_.initial[i]);
      const Value number = dim_value(first.graph(), index + *small_integer(first));
      arguments[i] = reshape(cast(number, first.dtype()), first.shape());
    }
    PassResults results = loop_.pass(index, arguments);
    if (learn(arguments, results.next)) throw Learned();
    for (size_t i = kinds_.size(); i-- > 0;) {
      if (kinds_[i] == Kind::Unchanged) results.next.erase(results.next.begin() + i);
    }
    return results;
  }

  bool learn(const Data& arguments, const Data& next) {
    const std::vector<Kind> earlier = kinds_;
    for (size_t i = 0; i < kinds_.size(); ++i) {
      const Value* before = std::get_if<Value>(&arguments[i]);
      const Value* after = std::get_if<Value>(&next[i]);
      if (kinds_[i] != Kind::Other || before == nullptr || after == nullptr) continue;
      if (after->id() == before->id()) {
        kinds_[i] = Kind::Unchanged;
      } else if (counts_up(*before, *after) && small_integer(std::get<Value>(loop_.initial[i]))) {
        kinds_[i] = Kind::Counter;
      }
    }
    return kinds_ != earlier;
  }

  const ModelLoop& loop_;
  std::vector<Kind> kinds_;
};

}  // namespace

Data with_known_variables(const ModelLoop& loop, const std::function<Data(const ModelLoop&)>& add) {
  LoopVariables variables(loop);
  while (true) {
    try {
      return variables.completed(add(variables.reduced()));
    } catch (const LoopVariables::Learned&) {
      continue;
    }
  }
}

}  // namespace tenon::frontend
