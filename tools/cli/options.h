// What the user typed, once its form has been checked.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace tenon::cli {

struct CompileFlags {
  std::optional<std::string> target;
  std::optional<std::string> host;
  std::optional<int> opt_level;
  std::vector<std::string> enabled_passes;
  std::vector<std::string> disabled_passes;
  std::map<std::string, std::vector<int64_t>> shapes;
  // The least and the greatest size.
  std::map<std::string, std::pair<int64_t, int64_t>> dims;
  // An input's name, and the file that holds its value.
  std::map<std::string, std::string> bindings;
  // An input's name, and that of the output which it becomes.
  std::vector<std::pair<std::string, std::string>> state;
  // The output to differentiate, and the inputs and weights with respect to which.
  std::optional<std::string> gradient;
  std::vector<std::string> wrt;
  std::string weights;
  std::string recipe;
  std::string tuning;
  std::string dump_ir;
  std::string dump_code;
  bool time_passes = false;
  // One of the above as it was spelled, such as "--dim"; empty if none was given.
  std::string first_given;
};

struct InputFile {
  // Absent where the file is given alone.
  std::optional<std::string> name;
  std::string path;
};

struct RunFlags {
  std::vector<InputFile> inputs;
  std::optional<int> threads;
  std::optional<int> variant;
  std::optional<int> seed;
  bool no_native_code = false;
  // By the target's name.
  std::map<std::string, std::string> devices;
};

struct CheckFlags {
  std::optional<std::string> targets;
  std::vector<std::string> only;
  bool quick = false;
  double timeout = 60;
  std::string junit;
  std::vector<std::string> models;
};

// In seconds.
struct TuneFlags {
  double budget = 60;
  double timeout = 20;
};

struct QuantizeFlags {
  std::vector<std::string> samples;
  std::optional<double> max_error;
  std::string ranges = "headroom";
  std::string goal = "speed";
  std::string saved_recipe;
};

struct TokenFlags {
  std::optional<int> prompt;
  std::optional<int> generate;
  std::optional<int> depth;
};

struct Options {
  // The model, the artifact or the plugin.
  std::string file;
  std::optional<std::string> config;
  std::optional<std::string> output;
  bool json = false;
  // The machine on which models run, if it is another.
  std::optional<std::string> remote;
  std::optional<std::string> remote_command;
  // The page to write, if any.
  std::string report;
  CompileFlags compile;
  RunFlags run;

  // For `compile`.
  std::string depfile;
  std::string export_folder;

  // For `quantize`, which also takes those.
  QuantizeFlags quantize;

  // For `bench`.
  std::optional<int> repeat;
  bool profile = false;
  TokenFlags tokens;

  // For `verify`.
  std::optional<double> relative_tolerance;
  std::optional<double> absolute_tolerance;

  // For `tune`, which also takes the relative tolerance.
  TuneFlags tune;
  bool uses_caches = true;

  // For `plugins check`, which also takes the relative tolerance.
  CheckFlags check;
  // A plugin's own folder, to look in before those of the settings.
  std::optional<std::string> plugin_folder;

  // For `plugins new`.
  std::string plugin_kind = "target";
};

}  // namespace tenon::cli
