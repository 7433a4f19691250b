#include "tenon/tune/worker.h"

namespace tenon::tuning {
namespace {

// A device's name or a plugin's message need not be UTF-8.
std::string json_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

serve::Outcome answer_in_child(const Work& work, const serve::Announce& announce) {
  Json reply;
  abi::Value data;
  std::string latest;
  try {
    Answer answer = work.run([&](std::string_view activity) { announce(latest = activity); });
    reply["answer"] = std::move(answer.json);
    data = answer.data;
  } catch (const Error& error) {
    reply = {{"status", error.status()}, {"message", error.what()}, {"activity", latest}};
  }
  return {serve::Verdict::Passed, json_text(reply), data};
}

}  // namespace

std::string Workshop::load_options() const {
  // The tuned model and the untuned one must draw the same random numbers.
  Json options{{"devices", request.devices}, {"seed", 0}};
  if (request.variant) options["variant"] = *request.variant;
  return json_text(options);
}

std::string Workshop::load_options(const std::string& target) const {
  Json devices = Json::object();
  if (request.devices.contains(target)) devices[target] = request.devices.at(target);
  return json_text({{"devices", devices}, {"seed", 0}});
}

WorkResult run_in_child(const Workshop& workshop, const Work& work) {
  WorkResult result;
  Moment announced = Clock::now();
  bool has_hung = false;
  const auto watch = [&](std::string_view activity) {
    const Moment now = Clock::now();
    if (activity != result.last_announcement) {
      result.last_announcement = activity;
      announced = now;
    }
    workshop.listener.progress(fmt::format(
        "{:.0f} of {:g} s: {}{}{}", (now - workshop.start).count(), workshop.request.budget.count(),
        work.title, activity.empty() ? "" : ": ", activity));
    has_hung = now - announced > work.patience;
    return !has_hung && now < work.deadline && !workshop.listener.is_interrupted();
  };
  const serve::Outcome outcome = serve::run_isolated(
      workshop.context,
      [&](const serve::Announce& announce) { return answer_in_child(work, announce); }, kForever,
      watch);

  if (has_hung) {
    result.failure.emplace(
        TENON_FAILED,
        fmt::format("it hung while {}: there was no answer in {:.0f} s; if it is only slow, raise "
                    "--timeout",
                    result.last_announcement, work.patience.count()));
  } else if (outcome.timed_out) {
    return result;
  } else if (outcome.verdict != serve::Verdict::Passed) {
    result.failure.emplace(TENON_BUG, outcome.message);
  } else if (const Json reply = Json::parse(outcome.message); reply.contains("answer")) {
    result.answer = Answer{reply.at("answer"), outcome.data};
  } else {
    result.last_announcement = reply.at("activity");
    result.failure.emplace(reply.at("status").get<TenonStatus>(),
                           reply.at("message").get<std::string>());
  }
  return result;
}

}  // namespace tenon::tuning
