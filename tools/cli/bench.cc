#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "array_summary.h"
#include "commands.h"
#include "json.h"
#include "peaks.h"
#include "profile.h"
#include "tenon/report/page.h"
#include "terminal.h"
#include "timing.h"
#include "token_runner.h"

namespace tenon::cli {
namespace {

using serve::Effort;

constexpr Effort kWarmUp{.least_runs = 1, .seconds = 0.1};
constexpr Effort kDefaultEffort{.least_runs = 5, .seconds = 1};
// A profile takes longer to read than a small model takes to run.
constexpr size_t kMostProfiledRuns = 25;

Json to_json(const Times& times, const Json& program, const NamedArrays& inputs) {
  Json shapes = Json::object();
  for (const auto& [name, array] : inputs) shapes[name] = array.shape();
  return {{"median_ms", times.median() * 1e3},   {"min_ms", times.quantile(0) * 1e3},
          {"p10_ms", times.quantile(0.1) * 1e3}, {"p90_ms", times.quantile(0.9) * 1e3},
          {"max_ms", times.quantile(1) * 1e3},   {"runs", times.count()},
          {"threads", program.at("threads")},    {"variant", program.at("variant")},
          {"devices", program.at("devices")},    {"input_shapes", shapes}};
}

void add_targets(Table& table, const Json& program) {
  for (const auto& device : program.at("devices").items()) {
    table.add({"Target", fmt::format("{} on {}", device.key(), device.value().get<std::string>())});
  }
}

Table tabulate(const Times& times, const Json& program, const NamedArrays& inputs, bool made_up) {
  const auto at = [&](double share) { return format_seconds(times.quantile(share)); };
  Table table("<<");
  for (const auto& [name, array] : inputs) {
    table.add({"Input",
               fmt::format("{}: {}{}", name, describe_type(array), made_up ? " (made up)" : "")});
  }
  add_targets(table, program);
  table.add({"Runs", fmt::format("{}, on {}", times.count(),
                                 format_count(program.at("threads"), "thread"))});
  table.add({"Spread", fmt::format("{} to {} for 80% of runs; fastest {}, slowest {}", at(0.1),
                                   at(0.9), at(0), at(1))});
  table.add({"Median", at(0.5)});
  return table;
}

struct Measured {
  Json result;
  Table table;
  // One more run, for --profile.
  std::function<std::string()> profile;
};

Measured time_runs(const Options& options, const LoadedModel& loaded, const Json& program) {
  serve::Session session(loaded.model.value());
  const serve::Buffers buffers = loaded.make_buffers(session);
  session.time(buffers, kWarmUp);
  const Times times(session.time(
      buffers, options.repeat ? Effort{.least_runs = *options.repeat} : kDefaultEffort));
  return {to_json(times, program, loaded.inputs),
          tabulate(times, program, loaded.inputs, options.run.inputs.empty()),
          [session, buffers]() mutable {
            session.empty_caches();
            return session.profile(buffers);
          }};
}

// As llama-bench does: the prompt and the generation each start from a context of `depth` tokens.
Measured time_tokens(const Options& options, const LoadedModel& loaded, const Json& program) {
  const auto runner = std::make_shared<TokenRunner>(loaded);
  const int64_t depth = options.tokens.depth.value_or(0);
  const int64_t room = std::max<int64_t>(runner->context() - depth, 1);
  const int64_t prompt = options.tokens.prompt.value_or(std::min<int64_t>(512, room));
  const int64_t generated = options.tokens.generate.value_or(std::min<int64_t>(128, room));
  if (prompt + generated == 0)
    fail("there is nothing to time; raise --prompt-tokens or --generate-tokens");
  if (const int64_t needed = depth + std::max(prompt, generated); needed > runner->context()) {
    fail(
        "this takes a context of {0} tokens, but the model's holds {1}; compile it with --dim "
        "context={0}",
        needed, runner->context());
  }
  runner->append(depth);
  std::optional<Times> last;
  Json rates{{"prompt_tokens", prompt}, {"generate_tokens", generated}, {"depth", depth}};
  Table table("<<");
  add_targets(table, program);
  table.add({"Context", fmt::format("{} at the start, on {}", format_count(depth, "token"),
                                    format_count(program.at("threads"), "thread"))});
  const auto time = [&](const char* key, const char* title, int64_t runs, int64_t tokens) {
    rates[key] = nullptr;
    if (runs * tokens == 0) return;
    const auto run = [&](int64_t count) {
      runner->rewind(depth);
      double seconds = 0;
      for (int64_t i = 0; i < count; ++i) seconds += runner->append(tokens);
      return seconds;
    };
    run(1);
    std::vector<double> seconds(options.repeat.value_or(kDefaultEffort.least_runs));
    std::ranges::generate(seconds, std::bind_front(run, runs));
    last = Times(seconds);
    const double rate = static_cast<double>(runs * tokens) / last->median();
    rates[key] = rate;
    table.add({title, fmt::format("{:.1f} tokens/s, over {}", rate,
                                  format_count(runs * tokens, "token"))});
  };
  time("prefill_tokens_per_s", "Prefill", 1, prompt);
  time("decode_tokens_per_s", "Decode", generated, 1);
  Json result = to_json(last.value(), program, {});
  result.update(rates);
  return {result, table, [=] {
            runner->rewind(depth);
            return runner->profile(generated > 0 ? 1 : prompt);
          }};
}

}  // namespace

void bench_command(const Options& options) {
  const LoadedModel loaded(options, AbsentInputs::MakeUp);
  const Json program = parse_json(loaded.description);
  const bool counts_tokens = TokenRunner::takes(program) && options.run.inputs.empty();
  if (!counts_tokens &&
      (options.tokens.prompt || options.tokens.generate || options.tokens.depth)) {
    fail(
        "--prompt-tokens, --generate-tokens and --depth are for a language model, with no -i: a "
        "GGUF "
        "file, an ONNX decoder's folder, or an artifact of either");
  }
  show_progress("timing...");
  auto [result, table, profile_a_run] =
      (counts_tokens ? time_tokens : time_runs)(options, loaded, program);
  Json peaks;
  if (options.profile) {
    peaks = measure_peaks(loaded.context, program);
    profile_a_run();  // Measuring has emptied the caches.
    result["profile"] =
        profile(profile_a_run, std::min(result.at("runs").get<size_t>(), kMostProfiledRuns), peaks);
  }
  show_progress("");

  if (!peaks.empty()) result["peaks"] = peaks;
  if (!options.report.empty()) {
    AtomicFile page(options.report);
    report::write_page({options.file, loaded.description, loaded.explanation, to_text(result)},
                       page);
  }
  if (options.json) return print_json(result);
  if (options.profile) {
    print_profile(result["profile"], peaks);
    print_line();
  }
  table.print();
}

}  // namespace tenon::cli
