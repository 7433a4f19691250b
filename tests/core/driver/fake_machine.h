// A folder with a plugin's manifest, and contexts in which its hooks are registered functions.
//
// The kinds `cpu` and `library` work on the host; `gpu` and `npu` have memory of their own, and
// `missing` lacks its libraries. Each computes a node in one launch, with the reference evaluator.
// Their attributes, which list operations by their names in the IR, say how they behave:
//
//   refuses    not claimed               declines   claimed, but a region with one is declined
//   fuses      claimed in one group with its first operand
//   overwrites computed in a buffer that starts as its first operand
//   breaks     computed wrongly          scratch    the bytes that each launch asks for
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tenon/compile/compile.h"

namespace tenon::driver {

using compiler::compile_model;
using compiler::CompileOptions;
using compiler::import_model;
using compiler::Summary;

struct Calls {
  std::vector<std::string> claims;  // The targets' names.
  std::vector<std::pair<std::string, Graph>> builds;
  std::vector<std::string> passes;
  int imports = 0;
};

class FakeMachine {
 public:
  FakeMachine();
  FakeMachine(const FakeMachine&) = delete;
  FakeMachine& operator=(const FakeMachine&) = delete;
  ~FakeMachine();

  std::string path(const std::string& name) const { return folder_ + '/' + name; }
  std::string read(const std::string& name) const;
  // Relative to `name`, sorted.
  std::vector<std::string> files_under(const std::string& name) const;
  void write(const std::string& name, const std::string& contents) const;

  // `config` is the text of tenon.toml.
  abi::Context context(const std::string& config);

  // What any file named *.fake imports as.
  wire::Imported model;
  Calls calls;

 private:
  std::string folder_;
};

// The status and the message of the Error that `body` throws.
std::pair<TenonStatus, std::string> error_of(const std::function<void()>& body);

}  // namespace tenon::driver
