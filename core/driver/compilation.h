// The stages of one compile, and the report and dumps that they share.
#pragma once

#include <string>
#include <vector>

#include "tenon/driver/artifact_writer.h"
#include "tenon/driver/compile.h"
#include "tenon/driver/dump_folder.h"
#include "tenon/driver/record_book.h"
#include "tenon/driver/source_export.h"
#include "tenon/passes/runner.h"

namespace tenon::driver {

class Compilation {
 public:
  Compilation(const abi::Context& context, const CompileOptions& options);
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  ~Compilation() = default;

  // The targets of one program. It checks all that can be checked of them without a model.
  std::vector<Target> resolve(const std::vector<Located>& list);
  // The same for each variant of the settings, and for the pins.
  std::vector<std::vector<Target>> resolve_variants();

  wire::Imported import(const wire::ImportRequest& request);

  Graph optimize(Graph graph, const std::vector<Target>& targets,
                 const std::vector<std::string>& also_disabled = {});
  // Partitions, builds and links a graph without dead nodes, as the artifact's next variant.
  void add_variant(const Graph& graph, const std::vector<Target>& targets, const Pinned& pinned);
  // Optimises a model too, under the settings' pins.
  void add_variants(wire::Imported model, const std::vector<std::vector<Target>>& variants);

  // For tuning: records in the place of a file's, and a look at each region that is built.
  void use_records(std::vector<TuningEntry> entries) { records_.emplace(std::move(entries)); }
  using RegionWatcher = std::function<void(size_t variant, const Target&, const Graph&)>;
  void watch_regions(RegionWatcher watcher) { region_watcher_ = std::move(watcher); }
  // The answer of the target's candidates hook, which is an empty list if it has none.
  abi::Value ask_for_candidates(const Target& target, const Graph& region);

  // As it will be written, for a caller that instruments it.
  Variant& last_variant() { return variants_.back(); }

  Report write(const std::string& path) &&;

 private:
  void announce(const std::string& activity) const;
  void dump_graph(const std::string& name, const Graph& graph);

  PassOptions pass_options(const std::vector<Target>& targets) const;
  std::string advice_for_unclaimed(const std::vector<Target>& targets) const;
  std::vector<BuiltRegion> build_regions(Partitioner& partitioner,
                                         const std::vector<Target>& targets, size_t first_number);
  Program build(const Region& region, const Target& target);
  void warn_of_untrusted_settings();
  wire::BuildOptions build_options(const Target& target);

  CompileOptions options_;
  Environment environment_;
  TargetResolver resolver_;
  UsedFiles used_files_;
  DumpFolder ir_dumps_;
  DumpFolder code_dumps_;
  std::vector<Variant> variants_;
  ExportedFiles exported_;
  std::string model_file_;
  // As wire::Imported::operators.
  std::map<std::string, std::string> operators_;
  std::set<std::string> missing_functions_;
  std::optional<RecordBook> records_;
  RegionWatcher region_watcher_;
  Report report_;
};

}  // namespace tenon::driver
