// How the IR crosses a plugin's boundary: as versioned text, with constants by reference.
#pragma once

#include <map>

#include "tenon/abi/call.h"
#include "tenon/abi/runtime.h"
#include "tenon/ir/graph.h"
#include "tenon/ir/program.h"

namespace tenon::wire {

// [text, [bytes of each constant that the text refers to]]. Node ids survive the trip.
abi::Value encode(const Graph& graph);
// The tensors share `value`'s memory and its owner.
Graph decode_graph(const abi::Value& value);

// A DLPack view, which shares the tensor's memory.
abi::Value encode_tensor(Tensor tensor);

// [JSON with dims as text, payload, [bytes of each constant], IR dumps, code dumps]. Dumps are
// lists of [name, contents], and may be left out.
abi::Value encode(const Program& program);
// `symbols` are those of the region. A program that refers to what it lacks is an error.
Program decode_program(const abi::Value& value, const std::vector<Symbol>& symbols);

// The answer of a claim hook. It crosses as JSON: {"groups": [[id...]...], "reasons": {id: text}}.
struct Claims {
  // A group's nodes go to the target together or not at all. Inputs and constants are in no group:
  // they go wherever they are used.
  std::vector<std::vector<NodeId>> groups;
  // Why the target does not take a node.
  std::map<NodeId, std::string> reasons;
};
abi::Value encode(const Claims& claims);
Claims decode_claims(const abi::Value& value);

// The first argument of claim and build hooks. It crosses as the JSON object
// {"kind", "name", "host", "attributes": {...}}, with the manifest's defaults filled in.
struct Target {
  using Attribute = std::variant<bool, int64_t, std::string, std::vector<std::string>>;

  std::string kind;
  std::string name;
  std::string host;  // A triple.
  std::map<std::string, Attribute, std::less<>> attributes;

  template <typename T>
  T get(std::string_view attribute, T otherwise = {}) const {
    const auto found = attributes.find(attribute);
    if (found == attributes.end()) return otherwise;
    if (const T* value = std::get_if<T>(&found->second)) return *value;
    fail("the attribute '{}' of target {} has the wrong type", attribute, name);
  }
  bool operator==(const Target&) const = default;
};
abi::Value encode(const Target& target);
Target decode_target(const abi::Value& value);

// A template's parameters, by name.
using Parameters = std::map<std::string, int64_t>;

// The parameters that were measured best for a TuningProblem. It comes from a user's file, so any
// part of it may be wrong.
struct TuningRecord {
  std::string machine;
  std::string problem;
  Parameters parameters;
};

// The last argument of build and candidates hooks, after the target and the region. It crosses as a
// JSON object.
struct BuildOptions {
  int opt_level = 2;
  // Passes that the user has turned off, of which some may be the target's own.
  std::vector<std::string> disabled_passes;
  bool dump_ir = false;
  bool dump_code = false;
  std::vector<TuningRecord> records;
  // How many the hook may work on, its caller's included.
  int threads = 1;
  // It may be null, and crosses as its address. It is valid during the call.
  const TenonCancellation* cancellation = nullptr;
  // For calling other plugins' hooks: tenon_function_call and its context. Both cross as addresses.
  std::pair<decltype(&tenon_function_call), const TenonContext*> registry;
};
abi::Value encode(const BuildOptions& options);
BuildOptions decode_build_options(const abi::Value& value);

// A choice among a template's parameters that tuning may make by measuring.
struct TuningProblem {
  // What the code is made for, such as a CPU's model; it may be empty.
  std::string machine;
  // The template and the sizes that it works on, and nothing that is peculiar to the model.
  std::string name;
  // Of the nodes that pose it, as their steps give them.
  std::set<std::string> origins;
  std::vector<std::string> parameters;
  // Each has a value for each parameter. The first is the default, and likelier ones come earlier.
  std::vector<Ints> candidates;
  // A small region that poses the problem, on which the candidates are run.
  Graph sample;
};
// The answer of a candidates hook. It crosses as [[JSON, sample]...].
abi::Value encode(const std::vector<TuningProblem>& problems);
std::vector<TuningProblem> decode_tuning_problems(const abi::Value& value);

// The argument of an import hook. It crosses as [JSON, [bytes of each tensor]].
struct ImportRequest {
  std::string path;
  // Whole shapes, by the input's name. A size of -1 is left open.
  std::map<std::string, Ints> shapes;
  // By the dim's name. A range of more than one value leaves the dim symbolic.
  std::map<std::string, Interval> dims;
  // Inputs that become constants.
  std::map<std::string, Tensor> bound;
  // Inputs that the model is about to run on. They fix the dims that are still open, and one whose
  // value decides a shape or an axis becomes a constant.
  std::map<std::string, Tensor> samples;
  // Asks for no graph, but for a JSON object with the model's `inputs` and `outputs` (each a name,
  // a dtype and a shape of numbers and names) and its `operators` (name to count). It may also have
  // `unsupported` (those operators' names), `subgraphs` (a count) and `metadata`.
  bool describe = false;
  // As in BuildOptions. The driver sets it.
  const TenonCancellation* cancellation = nullptr;
  // Weights that become inputs of the same names, after the model's own. Other names are ignored.
  std::vector<std::string> variables;
};
abi::Value encode(const ImportRequest& request);
ImportRequest decode_import_request(const abi::Value& value);

// What a session keeps from one run to the next. sdk/frontend/state.h declares it.
struct State {
  // An input and an output of one type, which the caller neither gives nor gets. The input starts
  // as zeros, and is then the last run's output.
  struct Tensor {
    std::string input;
    std::string output;
    // Whether a run reads only what earlier runs appended below `length`, and changes none of that.
    bool grows = false;
  };

  std::vector<Tensor> tensors;
  // A symbol that starts as 0 and is then the last run's `next_length`, unless nothing grows.
  Dim length;
  Dim next_length;
};

// The answer of an import hook. It crosses as [graph, [path...], [[origin, operator]...], state,
// [[input, reason]...], forms, [[name, contents]...]], where the state is JSON, and the last four
// may be left out.
struct Imported {
  Graph graph;
  // Every file that was read.
  std::vector<std::string> files;
  // The model's name for the operator of each origin, such as "Gemm".
  std::map<std::string, std::string> operators;
  State state;
  // For an input whose shape says more than the model declares: which node needs that.
  std::map<std::string, std::string> shape_reasons;
  // JSON, which sdk/frontend/port_forms.h describes. It is empty if all ports are plain tensors.
  std::string forms;
  // What the artifact carries for the programs that use it, such as a vocabulary. By name.
  std::map<std::string, std::string> attachments;
};
abi::Value encode(const Imported& imported);
Imported decode_imported(const abi::Value& value);

}  // namespace tenon::wire
