// From the settings' lists, tables and presets to targets whose attributes are checked and
// complete.
#pragma once

#include "tenon/driver/data_files.h"
#include "tenon/driver/target.h"

namespace tenon::compiler {

class TargetResolver {
 public:
  // `environment` must outlive this.
  explicit TargetResolver(const driver::Environment& environment);

  // The targets of one program, in order, all with the same host. Later wins among the manifest's
  // defaults, the settings' table of the target's name, a preset and the target's own options; but
  // a table whose kind is a preset wins over that preset. A far side gives the host, and defaults
  // for its hardware.
  std::vector<driver::Target> resolve(const std::vector<driver::Located>& list);

  // A kind, a preset or a named target, by itself.
  driver::Target resolve_name(const std::string& name);

  // Checks every [target.NAME] table, listed or not, unless its plugin is not installed.
  void check_tables();

  // The presets that have been read, and the files that the resolved targets' attributes name.
  const std::set<std::string>& files() const { return files_; }
  // A warning for each attribute in a list of targets that was left out for want of trust.
  const std::set<std::string>& ignored() const { return ignored_; }

 private:
  std::vector<std::string> names() const;
  driver::TargetSpec without_preset(const driver::TargetSpec& spec);
  driver::TargetSpec with_table(const driver::TargetSpec& spec);
  std::vector<driver::Located> far_host() const;
  driver::TargetSpec with_far_defaults(driver::TargetSpec spec) const;
  driver::Target check(driver::TargetSpec spec, std::vector<driver::Located>& hosts);
  driver::Attribute check_option(const std::string& kind,
                                 const driver::TargetSpec::Option& option) const;
  void set_attribute(driver::Target& target, const driver::TargetSpec::Option& option);
  void note_files(const driver::Target& target);
  [[noreturn]] void refuse_unknown(const std::string& name, const std::string& origin,
                                   const std::string& context = "") const;

  const driver::Environment& environment_;
  std::map<std::string, std::string> presets_;
  driver::Packages packages_;
  std::set<std::string> files_;
  std::set<std::string> ignored_;
};

}  // namespace tenon::compiler
