#include "command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "commands.h"
#include "option_values.h"
#include "tenon/abi/error.h"
#include "tenon/support/suggest.h"

namespace tenon::cli {
namespace {

constexpr const char* kVersion = "tenon " TENON_VERSION;
constexpr const char* kCompileGroup = "Options for compiling a model";

// CLI11's own range check spells out the limits of the type.
template <typename Number>
CLI::Validator at_least(Number least) {
  return {[least](const std::string& text) {
            Number value{};
            const bool valid = CLI::detail::lexical_cast(text, value) && value >= least;
            const char* kind = std::is_integral_v<Number> ? "whole number" : "number";
            return valid ? "" : fmt::format("'{}' is not a {} of at least {}", text, kind, least);
          },
          ""};
}

// Newer releases of CLI11 leave this line without its label.
class LabelledUsage : public CLI::Formatter {
 public:
  std::string make_usage(const CLI::App* app, std::string name) const override {
    const std::string usage = CLI::detail::trim_copy(Formatter::make_usage(app, std::move(name)));
    return (usage.starts_with("Usage") ? "" : "Usage: ") + usage + '\n';
  }
};

class Parser {
 public:
  Parser() {
    app_.formatter(std::make_shared<LabelledUsage>());
    app_.footer("Run `tenon COMMAND --help` for a command's options.");
    app_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    app_.get_formatter()->label("Positionals", "Arguments");
    app_.get_formatter()->label("REQUIRED", "");
    app_.require_subcommand(0, 1);
    add_common_options(app_);
    add_compile();
    add_quantize();
    add_run();
    add_bench();
    add_generate();
    add_verify();
    add_tune();
    add_inspect();
    CLI::App& targets = add_command(app_, "targets", "List the targets, and whether they work here",
                                    targets_command);
    add_json(targets);
    add_remote(targets);
    add_command(app_, "serve", "Run models for another machine's --remote", serve_command);
    add_command(app_, "config", "Show each setting in force, and where it came from",
                config_command);
    CLI::App& plugins = add_command(app_, "plugins", "Work with plugins", nullptr);
    add_json(
        add_command(plugins, "list", "List the plugins that were found", plugins_list_command));
    add_plugins_check(plugins);
    add_plugins_new(plugins);
  }

  std::function<void()> parse(int argc, const char* const* argv) {
    const auto print = [](const std::string& text) {
      return [text] { std::fputs(text.c_str(), stdout); };
    };
    try {
      app_.parse(argc, argv);
    } catch (const CLI::CallForHelp&) {
      return print(chosen().help(parent_path(chosen())));
    } catch (const CLI::CallForVersion&) {
      return print(fmt::format("{}\n", kVersion));
    } catch (const CLI::ParseError& error) {
      throw UsageError(
          fmt::format("{}\nRun `{} --help` for the usage.", explain(error), path(chosen())));
    }
    const Command command = commands_[&chosen()];
    if (command == nullptr) {
      throw UsageError("a command is needed\n\n" + chosen().help(parent_path(chosen())));
    }
    for (const CLI::Option* option : chosen().parse_order()) {
      if (option->get_group() != kCompileGroup) continue;
      options_.compile.first_given = option->get_name();
      break;
    }
    expand_paths(options_);
    return [command, options = options_] { command(options); };
  }

 private:
  using Command = void (*)(const Options&);

  static std::string parent_path(CLI::App& command) {
    return command.get_parent() == nullptr ? "" : path(*command.get_parent());
  }
  static std::string path(CLI::App& command) {
    const std::string parent = parent_path(command);
    return parent.empty() ? command.get_name() : parent + " " + command.get_name();
  }

  // The innermost command that the arguments name.
  CLI::App& chosen() {
    CLI::App* command = &app_;
    while (!command->get_subcommands().empty()) command = command->get_subcommands().front();
    return *command;
  }

  std::string explain(const CLI::ParseError& error) {
    const std::vector<std::string> unknown = app_.remaining(true);
    if (unknown.empty()) return error.what();
    const std::string& word = unknown.front();
    std::vector<std::string> known;
    if (word.starts_with('-')) {
      for (const CLI::Option* option : chosen().get_options()) known.push_back(option->get_name());
      return fmt::format("unknown option '{}'{}", word,
                         did_you_mean(word.substr(0, word.find('=')), known));
    }
    for (const CLI::App* command : chosen().get_subcommands({}))
      known.push_back(command->get_name());
    if (known.empty()) return fmt::format("unexpected argument '{}'", word);
    return fmt::format("unknown command '{}'{}", word, did_you_mean(word, known));
  }

  void add_common_options(CLI::App& command) {
    command.set_help_flag("-h,--help", "Print this help");
    command.set_version_flag("--version", kVersion, "Print the version");
    command.add_option("--config", options_.config, "Read this instead of ./tenon.toml")
        ->type_name("FILE");
  }

  CLI::App& add_command(CLI::App& parent, const std::string& name, const std::string& summary,
                        Command run) {
    CLI::App& command = *parent.add_subcommand(name, summary);
    command.footer("")->group("Commands");
    add_common_options(command);
    commands_[&command] = run;
    return command;
  }

  void add_file(CLI::App& command, const std::string& name, const std::string& help) {
    command.add_option(name, options_.file, help)->required()->type_name("");
  }

  void add_json(CLI::App& command) { command.add_flag("--json", options_.json, "Print JSON"); }

  // An option that takes one value each time that it is given.
  template <typename Flags>
  static CLI::Option* add_repeated(CLI::App& command, const std::string& name,
                                   const std::string& form, const std::string& help, Flags& flags,
                                   void (*add)(std::string_view, Flags&)) {
    const auto add_all = [&flags, add](const CLI::results_t& values) {
      for (const std::string& value : values) add(value, flags);
      return true;
    };
    return command.add_option(name, CLI::callback_t(add_all), help)->type_name(form)->take_all();
  }

  void add_compile_options(CLI::App& command) {
    CompileFlags& flags = options_.compile;
    const std::string group = command.option_defaults()->get_group();
    command.option_defaults()->group(kCompileGroup);
    command.add_option("--target", flags.target, "Targets in order of preference, between commas")
        ->type_name("LIST");
    command.add_option("--host", flags.host, "The architecture that loads the artifact")
        ->type_name("TRIPLE");
    command.add_option("-O", flags.opt_level, "How much to optimise")
        ->type_name("0..3")
        ->check(CLI::Range(0, 3).description(""));
    add_repeated(command, "--shape", "NAME=1x3x8x8", "Fix an input's shape; ? leaves a size open",
                 flags, add_shape);
    add_repeated(command, "--dim", "NAME=N|MIN..MAX", "Fix or bound a named dim", flags, add_dim);
    add_repeated(command, "--bind", "NAME=FILE.npy", "Make an input a constant", flags,
                 add_binding);
    command
        .add_option("--weights", flags.weights,
                    "Quantise them: int8, int4, float16, or an encoding")
        ->type_name("FORMAT");
    command
        .add_option("--recipe", flags.recipe, "Quantise as `tenon quantize --save-recipe` wrote")
        ->type_name("FILE");
    command.add_option("--tuning", flags.tuning, "Use the records that `tenon tune` wrote")
        ->type_name("FILE");
    command.add_option("--enable-pass", flags.enabled_passes, "Run a pass at any -O")
        ->type_name("NAME")
        ->allow_extra_args(false)
        ->delimiter(',');
    command.add_option("--disable-pass", flags.disabled_passes, "Skip a pass")
        ->type_name("NAME")
        ->allow_extra_args(false)
        ->delimiter(',');
    command.add_flag("--time-passes", flags.time_passes, "Show the time that each pass takes");
    command.add_option("--dump-ir", flags.dump_ir, "Write the IR of every stage")->type_name("DIR");
    command.add_option("--dump-code", flags.dump_code, "Write the generated code")
        ->type_name("DIR");
    command.add_option("--report", options_.report, "Write a page that shows what was done")
        ->type_name("FILE.html");
    command.option_defaults()->group(group);
  }

  void add_threads(CLI::App& command) {
    command
        .add_option("--threads", options_.run.threads,
                    "Threads to work on; 0 is one for each processor")
        ->type_name("N")
        ->check(at_least(0));
  }

  void add_remote(CLI::App& command) {
    // Newer releases of CLI11 would take an empty value for none, and the work would be done here.
    const auto into = [](std::optional<std::string>& option) {
      return [&option](const std::string& value) { option = value; };
    };
    command
        .add_option_function<std::string>("--remote", into(options_.remote),
                                          "Work for this machine, which ssh reaches")
        ->type_name("HOST");
    command
        .add_option_function<std::string>("--remote-command", into(options_.remote_command),
                                          "What starts `tenon serve`: on HOST, or else from here")
        ->type_name("COMMAND");
  }

  void add_run_options(CLI::App& command) {
    RunFlags& flags = options_.run;
    add_repeated(command, "-i,--input", "[NAME=]FILE", "Inputs, in a .npz or a .npy file", flags,
                 add_input);
    add_threads(command);
    add_repeated(command, "--device", "TARGET=DEVICE", "Choose a target's device", flags,
                 add_device);
    command.add_option("--variant", flags.variant, "Take this variant, counted from 0")
        ->type_name("N")
        ->check(at_least(0));
    command.add_flag("--no-native-code", flags.no_native_code, "Take only a variant of bytecode");
    add_remote(command);
  }

  void add_compile() {
    add_artifact_options(
        add_command(app_, "compile", "Compile a model into an artifact", compile_command), true);
  }

  void add_quantize() {
    QuantizeFlags& flags = options_.quantize;
    CLI::App& command =
        add_command(app_, "quantize", "Compile a model with smaller numbers", quantize_command);
    CLI::Option* samples =
        command
            .add_option("--samples", flags.samples, "Inputs to calibrate on: files, or a folder")
            ->type_name("FILE");
    command
        .add_option("--max-error", flags.max_error,
                    "Of the outputs, as a share of their spread; by default 0.1")
        ->type_name("X")
        ->check(at_least(0.0))
        ->needs(samples);
    command.add_option("--ranges", flags.ranges, "How to clip activations; by default headroom")
        ->type_name("headroom|min-max|percentile|kl")
        ->check(CLI::IsMember({"headroom", "min-max", "percentile", "kl"}).description(""))
        ->needs(samples);
    command.add_option("--goal", flags.goal, "size also quantises layers that get slower")
        ->type_name("speed|size")
        ->check(CLI::IsMember({"speed", "size"}).description(""))
        ->needs(samples);
    command.add_option("--save-recipe", flags.saved_recipe, "Write the decisions, for --recipe")
        ->type_name("FILE.toml");
    add_artifact_options(command, false);
  }

  void add_artifact_options(CLI::App& command, bool takes_gradient) {
    add_file(command, "MODEL", "The model");
    command.add_option("-o,--output", options_.output, "The artifact; by default ./MODEL.tenon")
        ->type_name("FILE");
    add_repeated(command, "--state", "INPUT=OUTPUT", "Keep an output as an input of the next run",
                 options_.compile, add_state);
    if (takes_gradient) add_gradient_options(command);
    command.add_option("--depfile", options_.depfile, "Write the files that were read, for make")
        ->type_name("FILE");
    command
        .add_option("--export", options_.export_folder,
                    "Also write the model as source, or as an ES module, that needs no Tenon")
        ->type_name("DIR");
    add_threads(command);
    add_remote(command);
    add_compile_options(command);
  }

  void add_gradient_options(CLI::App& command) {
    CLI::Option* gradient = command
                                .add_option("--gradient", options_.compile.gradient,
                                            "Compute this output and its gradients")
                                ->type_name("OUTPUT");
    gradient->needs(command
                        .add_option("--wrt", options_.compile.wrt,
                                    "An input or a weight to differentiate with respect to")
                        ->type_name("NAME")
                        ->allow_extra_args(false)
                        ->needs(gradient));
  }

  void add_run() {
    CLI::App& command = add_command(app_, "run", "Run an artifact or a model", run_command);
    add_file(command, "FILE", "An artifact, or a model to compile first");
    add_run_options(command);
    command.add_option("-o,--output", options_.output, "Save the outputs instead of showing them")
        ->type_name("FILE.npz");
    command
        .add_option("--seed", options_.run.seed, "For random operators; by default a random one")
        ->type_name("N")
        ->check(at_least(0));
    add_compile_options(command);
  }

  void add_bench() {
    CLI::App& command = add_command(app_, "bench", "Time an artifact or a model", bench_command);
    add_file(command, "FILE", "An artifact, or a model to compile first");
    add_run_options(command);
    command.add_option("--repeat", options_.repeat, "Runs to time; by default a second's worth")
        ->type_name("N")
        ->check(at_least(1));
    command.add_flag("--profile", options_.profile, "Time each kernel too");
    const auto add_count = [&](const char* name, std::optional<int>& count, const char* help) {
      command.add_option(name, count, help)->type_name("N")->check(at_least(0));
    };
    add_count("--prompt-tokens", options_.tokens.prompt,
              "Of a language model's prompt; by default 512");
    add_count("--generate-tokens", options_.tokens.generate,
              "To decode one by one; by default 128");
    add_count("--depth", options_.tokens.depth,
              "Tokens in the context before either; by default 0");
    add_json(command);
    add_compile_options(command);
    // Here it applies to an artifact too.
    command.get_option("--report")
        ->group(command.option_defaults()->get_group())
        ->description("Write a page of the program, with the times of --profile");
  }

  // It is listed here, and the Python package's command runs it.
  void add_generate() {
    CLI::App& command =
        add_command(app_, "generate", "Stream a language model's text", [](const Options&) {
          unavailable(
              "generate is part of the Python package; run pip install 'tenon-compiler[text]', "
              "and then python -m tenon generate");
        });
    command.allow_extras()->footer("`python -m tenon generate --help` lists its options.");
  }

  void add_verify() {
    CLI::App& command = add_command(
        app_, "verify", "Compare a compiled model with the reference evaluator", verify_command);
    add_file(command, "MODEL", "The model");
    add_run_options(command);
    command
        .add_option("--rtol", options_.relative_tolerance,
                    "The error allowed, as a share of each element's scale")
        ->type_name("X")
        ->check(at_least(0.0));
    command.add_option("--atol", options_.absolute_tolerance, "The error allowed on top of that")
        ->type_name("X")
        ->check(at_least(0.0));
    add_compile_options(command);
  }

  static void add_duration(CLI::App& command, const std::string& name, double& seconds,
                           const std::string& help) {
    const auto store = [name, &seconds](const std::string& text) {
      seconds = parse_duration(name, text);
    };
    command
        .add_option_function<std::string>(name, store,
                                          fmt::format("{}; by default {:g}s", help, seconds))
        ->type_name("TIME");
  }

  void add_tune() {
    CLI::App& command =
        add_command(app_, "tune", "Search for faster kernels on this machine", tune_command);
    add_file(command, "MODEL", "The model");
    command.add_option("-o,--output", options_.output, "The records; a second run adds to them")
        ->required()
        ->type_name("FILE");
    add_duration(command, "--budget", options_.tune.budget, "How long to take");
    add_duration(command, "--timeout", options_.tune.timeout, "After which a candidate has hung");
    command
        .add_option("--rtol", options_.relative_tolerance,
                    "How far the tuned model's outputs may be from the untuned one's")
        ->type_name("X")
        ->check(at_least(0.0));
    add_run_options(command);
    add_compile_options(command);
  }

  void add_inspect() {
    CLI::App& command =
        add_command(app_, "inspect", "Describe an artifact or a model", inspect_command);
    add_file(command, "FILE", "An artifact or a model");
    add_json(command);
  }

  void add_plugins_check(CLI::App& plugins) {
    CheckFlags& flags = options_.check;
    CLI::App& command =
        add_command(plugins, "check", "Run the conformance kit on a plugin", plugins_check_command);
    add_file(command, "PLUGIN", "A plugin's name, or its folder");
    command.add_flag("--quick", flags.quick, "Run each operation once, all in one case");
    command.add_option("--only", flags.only, "Run the cases whose names match")
        ->type_name("GLOB")
        ->allow_extra_args(false);
    command.add_option("--target", flags.targets, "The plugin's targets, with their attributes")
        ->type_name("LIST");
    command.add_option("--model", flags.models, "Also verify a model, on MODEL.inputs.npz if any")
        ->type_name("FILE")
        ->allow_extra_args(false);
    command.add_option("--timeout", flags.timeout, "Seconds after which a case has hung")
        ->type_name("N")
        ->capture_default_str()
        ->check(at_least(0.001));
    command
        .add_option("--rtol", options_.relative_tolerance, "The error allowed in any float type")
        ->type_name("X")
        ->check(at_least(0.0));
    command.add_option("--junit", flags.junit, "Also write the results as JUnit XML")
        ->type_name("FILE");
    add_remote(command);
  }

  void add_plugins_new(CLI::App& plugins) {
    CLI::App& command =
        add_command(plugins, "new", "Write a small plugin to start from", plugins_new_command);
    add_file(command, "NAME", "The name of the plugin and of its target");
    command
        .add_option("--kind", options_.plugin_kind,
                    "A device with generated kernels (the default), or calls to a library")
        ->type_name("target|library")
        ->check(CLI::IsMember({"target", "library"}).description(""));
    command.add_option("-o,--output", options_.output, "The folder to make; by default ./NAME")
        ->type_name("DIR");
  }

  CLI::App app_{"Tenon compiles machine-learning models ahead of time, and runs them.", "tenon"};
  Options options_;
  std::map<const CLI::App*, Command> commands_;
};

}  // namespace

std::function<void()> parse_command_line(int argc, const char* const* argv) {
  return Parser().parse(argc, argv);
}

}  // namespace tenon::cli
