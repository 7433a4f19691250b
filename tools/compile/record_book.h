// The tuning records of one compile: which are offered to a target, and what became of them.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tenon/compile/summary.h"
#include "tenon/compile/tuning_file.h"

namespace tenon::compiler {

class RecordBook {
 public:
  // It takes the entries that have parameters.
  explicit RecordBook(std::vector<TuningEntry> entries = {});

  // Those of the target's kind. Compiling needs no device, so the target's is asked for its name
  // only where the records of one machine come from several.
  std::vector<wire::TuningRecord> offer(const abi::Context& context, const Target& target);
  // `use` is from a build with the target's offer.
  void note(const Target& target, const Program::RecordUse& use);

  // Adds the counts, and a warning for whatever could not be used.
  void add_to(Summary& summary) const;

 private:
  std::vector<size_t> select(const abi::Context& context, const Target& target);

  std::vector<TuningEntry> records_;
  // Positions in `records_`. The offers are by the targets' canonical forms.
  std::map<std::string, std::vector<size_t>> offers_;
  std::set<size_t> used_;
  std::set<size_t> refused_;
  std::vector<std::string> warnings_;
};

}  // namespace tenon::compiler
