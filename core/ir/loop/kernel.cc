#include "tenon/ir/kernel.h"

namespace tenon::loop {

void for_each_statement(const Block& block, const std::function<void(const Statement&)>& visit) {
  for (const Statement& statement : block) {
    visit(statement);
    if (const auto* loop = std::get_if<For>(&statement)) for_each_statement(loop->body, visit);
    if (const auto* branch = std::get_if<If>(&statement)) {
      for_each_statement(branch->then, visit);
      for_each_statement(branch->otherwise, visit);
    }
  }
}

}  // namespace tenon::loop
