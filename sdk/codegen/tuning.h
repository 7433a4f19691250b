// Lets measurements choose a template's parameters. A target passes each such choice through one
// Tuning: in its build hook that applies the records, and in its candidates hook it also lists the
// choices.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tenon/ir/wire.h"

namespace tenon::sdk {

// One number of a record. Together a template's must tell its choices apart.
template <typename Choice>
struct Parameter {
  const char* name;
  int64_t (*value)(const Choice&);
};

// The node for which a choice is made, and the problem's name (wire::TuningProblem).
struct TuningSite {
  const Graph& graph;
  const Node& node;
  std::string problem;
};

// "3x224x224". A bounded size is its range, such as "1..512", so that no model's name for it shows.
std::string describe_sizes(const Shape& sizes);

class Tuning {
 public:
  enum class Purpose : uint8_t { Build, ListCandidates };

  // Only the records for `machine` apply.
  Tuning(Purpose purpose, std::string machine, const wire::BuildOptions& options);

  // The choice that the problem's record names, else `standard`. `others()` gives the choices that
  // are valid here, likelier ones first, and may repeat itself. A record that names none of them is
  // refused, so the template never sees a value from a file.
  template <typename Choice, typename Others>
  Choice choose(const TuningSite& site, const Choice& standard, const Others& others,
                std::span<const Parameter<std::type_identity_t<Choice>>> parameters) {
    if (!needs_candidates(site)) return standard;
    std::vector<Choice> choices = others();
    choices.insert(choices.begin(), standard);
    std::vector<std::string> names;
    std::vector<Ints> candidates(choices.size());
    for (const auto& [name, value] : parameters) {
      names.emplace_back(name);
      for (size_t i = 0; i < choices.size(); ++i) candidates[i].push_back(value(choices[i]));
    }
    return choices[pick(site, names, candidates)];
  }

  // For the build hook's program.
  const Program::RecordUse& record_use() const { return use_; }
  // The answer of the candidates hook.
  const std::vector<wire::TuningProblem>& problems() const { return problems_; }

 private:
  struct Record {
    size_t position = 0;
    wire::Parameters parameters;
  };

  bool needs_candidates(const TuningSite& site);
  size_t pick(const TuningSite& site, const std::vector<std::string>& names,
              const std::vector<Ints>& candidates);
  wire::TuningProblem* find_problem(const std::string& name);

  Purpose purpose_;
  std::string machine_;
  std::map<std::string, Record> records_;  // By problem.
  Program::RecordUse use_;
  std::vector<wire::TuningProblem> problems_;
};

}  // namespace tenon::sdk
