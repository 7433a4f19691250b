#include "tenon/serve/isolation.h"

#include <algorithm>
#include <optional>

#include "tenon/serve/connection.h"

namespace tenon::serve {
namespace {

void check_in_child(const Check& check, Connection* far_side, const Channel& parent) {
  const auto announce = [&](std::string_view activity) {
    parent.send(message("announce", {text(activity)}));
  };
  // The parent passes on whole messages, so killing the child cannot leave half of one.
  if (far_side != nullptr) far_side->go_through(parent);
  Outcome outcome;
  try {
    outcome = check(announce);
    if (far_side != nullptr) far_side->end_worker();
  } catch (const std::exception& error) {
    outcome = {Verdict::Failed, error.what()};
  } catch (...) {
    outcome = {Verdict::Failed, "an exception crossed the plugin's boundary"};
  }
  parent.send(message("outcome", {Value::integer(static_cast<int64_t>(outcome.verdict)),
                                  text(outcome.message), outcome.data}));
  announce("exiting");
}

// The parent's side.
class Supervisor {
 public:
  Supervisor(Worker& worker, Connection* far_side) : worker_(worker), far_side_(far_side) {}

  Outcome run(Seconds timeout, const Watch& watch) {
    const bool has_ended = wait_for_end(timeout, watch);
    const std::optional<std::string> fault = worker_.stop(activity_);
    if (far_side_ != nullptr) far_side_->abandon_worker();

    Outcome outcome{Verdict::Failed};
    if (sent_ && ((has_ended && !fault) || sent_->verdict == Verdict::Failed)) {
      outcome = *sent_;
    } else if (has_ended) {
      outcome.message =
          fault.value_or(fmt::format("it ended the process{}, with status 0", during(activity_)));
    } else {
      outcome.message = fmt::format(
          "it hung{}: there was no answer in {:g} s; if it is only slow, raise --timeout",
          during(activity_), timeout.count());
    }
    outcome.printed = worker_.printed();
    outcome.timed_out = !has_ended;
    return outcome;
  }

 private:
  bool wait_for_end(Seconds timeout, const Watch& watch) {
    constexpr Seconds kLongestSleep{0.2};
    const auto start = std::chrono::steady_clock::now();
    const auto may_go_on = [&] { return !watch || watch(activity_); };
    while (true) {
      const Seconds left = timeout - (std::chrono::steady_clock::now() - start);
      if (left.count() <= 0 || !may_go_on()) return false;
      try {
        if (!take_message(std::min(left, kLongestSleep))) return true;
      } catch (const Error&) {
        // An interrupt at the terminal ends the connection's program too.
        if (may_go_on()) throw;
        return false;
      }
    }
  }

  // False once the child is gone.
  bool take_message(Seconds longest_wait) {
    const Channel& child = worker_.channel();
    const Channel* ready = Channel::first_ready(
        {&child, is_relaying_ ? &far_side_->channel() : nullptr}, longest_wait);
    if (ready == nullptr) return true;
    if (ready != &child) {
      child.send(far_side_->receive());
      return true;
    }
    const std::optional<Value> received = child.receive();
    if (!received) return false;
    const Value& items = *received;
    if (name_of(items) == "announce") {
      activity_ = items[1].as_bytes();
    } else if (name_of(items) == "outcome") {
      sent_ = {static_cast<Verdict>(items[1].as_integer()), std::string(items[2].as_bytes()),
               items[3]};
    } else if (far_side_ != nullptr) {
      far_side_->send(items);
      is_relaying_ = true;
    }
    return true;
  }

  Worker& worker_;
  Connection* far_side_;
  bool is_relaying_ = false;
  std::string activity_;
  std::optional<Outcome> sent_;
};

}  // namespace

Outcome run_isolated(const abi::Context& context, const Check& check, Seconds timeout,
                     const Watch& watch) {
  Connection* far_side = connection_of(context);
  Worker worker([&](const Channel& parent) { check_in_child(check, far_side, parent); },
                Worker::Printing::Kept);
  return Supervisor(worker, far_side).run(timeout, watch);
}

}  // namespace tenon::serve
