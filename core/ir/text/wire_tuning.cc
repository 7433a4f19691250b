#include "tenon/ir/wire.h"
#include "tenon/ir/wire_json.h"

namespace tenon::wire {

abi::Value encode(const std::vector<TuningProblem>& problems) {
  std::vector<abi::Value> list;
  for (const TuningProblem& problem : problems) {
    Json json;
    json["machine"] = utf8(problem.machine);
    json["name"] = utf8(problem.name);
    json["origins"] = utf8(std::vector(problem.origins.begin(), problem.origins.end()));
    json["parameters"] = utf8(problem.parameters);
    json["candidates"] = problem.candidates;
    list.push_back(abi::Value::list({to_value(json), encode(problem.sample)}));
  }
  return abi::Value::list(std::move(list));
}

std::vector<TuningProblem> decode_tuning_problems(const abi::Value& value) {
  std::vector<TuningProblem> problems(value.size());
  for (size_t i = 0; i < problems.size(); ++i) {
    TuningProblem& problem = problems[i];
    read_json(value[i][0], "tuning problem", [&](const Json& json) {
      problem.machine = json.value("machine", "");
      problem.name = string(json.at("name"));
      for (const Json& origin : items(json.at("origins"))) problem.origins.insert(string(origin));
      problem.parameters = strings(items(json.at("parameters")));
      for (const Json& candidate : items(json.at("candidates"))) {
        problem.candidates.push_back(integers<int64_t>(candidate));
        if (candidate.size() == problem.parameters.size()) continue;
        fail("a candidate has {} values for {} parameters", candidate.size(),
             problem.parameters.size());
      }
      if (problem.candidates.empty()) fail("it lacks the default candidate");
      problem.sample = decode_graph(value[i][1]);
    });
  }
  return problems;
}

}  // namespace tenon::wire
