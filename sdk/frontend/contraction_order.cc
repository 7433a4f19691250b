#include "tenon/sdk/frontend/contraction_order.h"

#include <algorithm>
#include <bit>

namespace tenon::frontend {
namespace {

// The search takes 3 to the power of this many steps.
constexpr size_t kMostSearchedOperands = 10;
// Storing an element costs as much as this many multiply-adds.
constexpr double kCostOfAnElement = 64;

// The product of some operands, as a bit for each.
using Factors = uint64_t;

class ContractionPlanner {
 public:
  ContractionPlanner(const std::vector<Extents>& operands, const Ints& kept) {
    for (size_t i = 0; i < operands.size(); ++i) {
      products_.push_back(Factors{1} << i);
      for (const auto& [name, size] : operands[i]) {
        Label& label = labels_[name];
        label = {std::max(label.size, size), label.operands | products_.back(),
                 std::ranges::count(kept, name) != 0};
      }
    }
  }

  std::vector<Contraction> plan() && {
    while (products_.size() > kMostSearchedOperands) contract_best_pair();
    search();
    return std::move(order_);
  }

 private:
  struct Label {
    double size = 1;
    Factors operands = 0;
    bool is_kept = false;

    // A label is summed over once no other operand has it.
    bool is_axis_of(Factors product) const {
      return (operands & product) != 0 && (is_kept || (operands & ~product) != 0);
    }
  };

  // The cheapest way to make a product, and the subset that its last step takes first.
  struct Recipe {
    Factors factors = 0;
    double cost = 0;
    size_t first = 0;
  };

  // How many combinations the labels of either product have.
  double volume(Factors a, Factors b = 0) const {
    double total = 1;
    for (const auto& [name, label] : labels_) {
      if (label.is_axis_of(a) || label.is_axis_of(b)) total *= label.size;
    }
    return total;
  }

  double cost_of(Factors a, Factors b) const {
    return volume(a, b) + (kCostOfAnElement * volume(a | b));
  }

  void add_step(Factors a, Factors b) {
    order_.emplace_back(std::countr_zero(a), std::countr_zero(b));
  }

  // The pair that frees the most memory. Outer products come last, since they sum nothing away.
  void contract_best_pair() {
    const auto badness = [&](const Contraction& pair) {
      const Factors a = products_[pair.first];
      const Factors b = products_[pair.second];
      const bool is_outer = volume(a, b) == volume(a) * volume(b);
      return std::pair(is_outer, volume(a | b) - volume(a) - volume(b));
    };
    std::vector<Contraction> pairs;
    for (size_t second = 1; second < products_.size(); ++second) {
      for (size_t first = 0; first < second; ++first) pairs.emplace_back(first, second);
    }
    const auto [first, second] = std::ranges::min(pairs, {}, badness);
    add_step(products_[first], products_[second]);
    products_[first] |= products_[second];
    products_.erase(products_.begin() + static_cast<ptrdiff_t>(second));
  }

  // Finds the recipe of each subset of the products from those of its own subsets.
  void search() {
    std::vector<Recipe> recipes(size_t{1} << products_.size());
    for (size_t set = 1; set < recipes.size(); ++set) {
      const size_t others = set & (set - 1);
      Recipe& best = recipes[set];
      best.factors = recipes[others].factors | products_[std::countr_zero(set)];
      for (size_t second = others; second != 0; second = (second - 1) & others) {
        const Recipe& a = recipes[set ^ second];
        const Recipe& b = recipes[second];
        const double cost = a.cost + b.cost + cost_of(a.factors, b.factors);
        if (best.first == 0 || cost < best.cost) best = {best.factors, cost, set ^ second};
      }
    }
    follow(recipes, recipes.size() - 1);
  }

  void follow(const std::vector<Recipe>& recipes, size_t set) {
    const size_t first = recipes[set].first;
    if (first == 0) return;
    follow(recipes, first);
    follow(recipes, set ^ first);
    add_step(recipes[first].factors, recipes[set ^ first].factors);
  }

  std::map<int64_t, Label> labels_;
  // Those not multiplied yet, in the order of their first operands.
  std::vector<Factors> products_;
  std::vector<Contraction> order_;
};

}  // namespace

std::vector<Contraction> contraction_order(const std::vector<Extents>& operands, const Ints& kept) {
  return ContractionPlanner(operands, kept).plan();
}

}  // namespace tenon::frontend
