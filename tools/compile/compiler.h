// One compile under CompileOptions. A tool that needs to see more of it derives from this.
#pragma once

#include <chrono>

#include "tenon/compile/compile.h"
#include "tenon/compile/dump_folder.h"
#include "tenon/compile/record_book.h"
#include "tenon/compile/source_export.h"
#include "tenon/compile/target_resolver.h"
#include "tenon/driver/pipeline.h"

namespace tenon::compiler {

class Compiler : public driver::Observer {
 public:
  Compiler(const abi::Context& context, const CompileOptions& options);
  Compiler(const Compiler&) = delete;
  Compiler& operator=(const Compiler&) = delete;
  ~Compiler() override = default;

  // Its settings may be changed before the compile.
  Environment& environment() { return environment_; }

  // The targets of each variant. It checks all that can be checked of them without a model.
  std::vector<std::vector<Target>> resolve_variants();
  // Call it once.
  Summary compile(driver::Job job);

  // The answer of the target's candidates hook, which is an empty list if it has none.
  abi::Value ask_for_candidates(const Target& target, const Graph& region);

 protected:
  void start(driver::Stage stage, const Target* target) override;
  void warn(const std::string& message) override;
  void after_import(wire::Imported& model) override;
  void before_passes(Graph& graph, const std::vector<Target>& targets) override;
  void after_pass(const PassRecord& pass, const Graph& result) override;
  void before_build(const Target& target, wire::BuildOptions& options) override;
  void after_build(const Target& target, driver::BuiltRegion& built) override;
  void after_link(const Graph& graph, driver::Variant& variant) override;
  void before_commit(std::span<const driver::Variant> variants, int64_t bytes) override;

  // The variant that is being compiled.
  size_t variant_index() const { return summary_.variants.size() - 1; }

 private:
  using Clock = std::chrono::steady_clock;

  void follow_recipe(Graph& graph);
  void time_from_now(std::string stage);
  void add_time(const std::string& stage, std::chrono::duration<double> time);
  void dump_graph(const std::string& name, const Graph& graph);
  void export_for_the_web(const driver::LinkedProgram& program);
  void claim_outputs();

  CompileOptions options_;
  Environment environment_;
  TargetResolver resolver_;
  UsedFiles used_files_;
  DumpFolder ir_dumps_;
  DumpFolder code_dumps_;
  std::optional<RecordBook> records_;
  std::vector<std::vector<Target>> variants_;
  std::string artifact_;
  std::optional<AtomicFile> page_;
  ExportKind export_kind_ = ExportKind::None;
  ExportedFiles exported_;
  // Where a web export has a copy of the artifact, if it needs one.
  std::string exported_artifact_;
  // As wire::Imported::operators.
  std::map<std::string, std::string> operators_;
  // The stage that is being timed, if any.
  std::string stage_;
  Clock::time_point stage_start_;
  Summary summary_;
};

}  // namespace tenon::compiler
