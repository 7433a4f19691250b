// Targets that have been checked against their manifests.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tenon/driver/data_files.h"

namespace tenon::driver {

struct Target : wire::Target {
  std::string plugin;
  std::string device;

  bool is_on_host() const { return device == TENON_HOST_DEVICE; }
  bool operator==(const Target&) const = default;
};

// The canonical form, which resolves to the same targets: each kind, its name if that differs, its
// host, and every attribute that has a value, in alphabetical order.
std::string to_string(const Target& target);
std::string to_string(const std::vector<Target>& targets);

// What the installation lacks to compile for a target, if anything. It opens no library.
std::optional<std::string> why_cannot_compile(const Environment& environment, const Target& target);

class TargetResolver {
 public:
  // `environment` must outlive this.
  explicit TargetResolver(const Environment& environment);

  // The targets of one program, in order, all with the same host. Later wins among the manifest's
  // defaults, the settings' table of the target's name, a preset and the target's own options; but
  // a table whose kind is a preset wins over that preset.
  std::vector<Target> resolve(const std::vector<Located>& list);

  // A kind, a preset or a named target, by itself.
  Target resolve_name(const std::string& name);

  // Checks every [target.NAME] table, listed or not, unless its plugin is not installed.
  void check_tables();

  // The presets that have been read, and the files that the resolved targets' attributes name.
  const std::set<std::string>& files() const { return files_; }
  // A warning for each attribute in a list of targets that was left out for want of trust.
  const std::set<std::string>& ignored() const { return ignored_; }

 private:
  std::vector<std::string> names() const;
  TargetSpec without_preset(const TargetSpec& spec);
  TargetSpec with_table(const TargetSpec& spec);
  Target check(const TargetSpec& spec, std::vector<Located>& hosts);
  Attribute check_option(const std::string& kind, const TargetSpec::Option& option) const;
  void set_attribute(Target& target, const TargetSpec::Option& option);
  void note_files(const Target& target);
  [[noreturn]] void refuse_unknown(const std::string& name, const std::string& origin,
                                   const std::string& context = "") const;

  const Environment& environment_;
  std::map<std::string, std::string> presets_;
  Packages packages_;
  std::set<std::string> files_;
  std::set<std::string> ignored_;
};

}  // namespace tenon::driver
