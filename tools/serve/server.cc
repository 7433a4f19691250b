#include "tenon/serve/server.h"

#include <fcntl.h>
#include <unistd.h>

#include <map>
#include <nlohmann/json.hpp>

#include "tenon/serve/artifact_store.h"
#include "tenon/serve/protocol.h"
#include "tenon/serve/requests.h"
#include "tenon/serve/worker.h"

namespace tenon::serve {
namespace {

Value error_reply(TenonStatus status, std::string_view cause) {
  return message("error", {Value::integer(status), text(cause)});
}

// Nothing if `answer` gives nothing.
std::optional<Value> reply_with(const std::function<std::optional<Value>()>& answer) {
  try {
    std::optional<Value> value;
    abi::check([&](TenonResult* error) { return abi::guard(error, [&] { value = answer(); }); });
    if (!value) return std::nullopt;
    return message("answer", {*value});
  } catch (const Error& error) {
    return error_reply(error.status(), error.what());
  }
}

// A worker's objects, which its client knows by number.
class Handles {
 public:
  // No number of an earlier worker's is given again.
  explicit Handles(uint64_t worker) : last_(worker << 32) {}

  Value resolve(const Value& request) const {
    if (request.raw().kind == TENON_VALUE_POINTER) {
      const auto found = objects_.find(number_of(request));
      if (found == objects_.end()) fail("the model is gone, since the process that had it ended");
      return found->second;
    }
    if (request.raw().kind != TENON_VALUE_LIST) return request;
    std::vector<Value> items = items_of(request);
    for (Value& item : items) item = resolve(item);
    return Value::list(std::move(items));
  }

  Value keep(const Value& answer) {
    if (answer.raw().kind != TENON_VALUE_POINTER) return answer;
    objects_[++last_] = answer;
    return handle(last_);
  }

  void release(const Value& handles) {
    for (const Value& each : items_of(handles)) objects_.erase(number_of(each));
  }

 private:
  std::map<uint64_t, Value> objects_;
  uint64_t last_;
};

void answer_requests(const abi::Context& context, uint64_t worker, const Channel& server) {
  const auto announce = [&](std::string_view activity) {
    server.send(message("announce", {text(activity)}));
  };
  Handles handles(worker);
  for (std::optional<Value> next; (next = server.receive()) && name_of(*next) == "ask";) {
    server.send(reply_with([&] {
                  handles.release((*next)[1]);
                  return handles.keep(execute(context, handles.resolve((*next)[2]), announce));
                }).value_or(Value()));
  }
}

class Server {
 public:
  Server(const Channel& client, const OpenContext& open_context)
      : client_(client), open_context_(open_context) {}

  void run() {
    constexpr Seconds kLongestSleep{3600};
    client_.write(fmt::format("\n{}{}\n", kGreeting, kVersion));
    while (true) {
      const Channel* ready = Channel::first_ready(
          {&client_, pending_.empty() ? nullptr : &worker_->channel()}, kLongestSleep);
      if (ready == nullptr) continue;
      if (ready != &client_) {
        client_.send(next_from_worker());
        continue;
      }
      const std::optional<Value> received = client_.receive();
      if (!received) return;
      if (name_of(*received) == "abandon") {
        drop_worker();
        client_.send(message("abandoned"));
      } else if (const auto reply = reply_with([&] { return answer(*received); })) {
        client_.send(*reply);
      }
    }
  }

 private:
  // Nothing if the worker will answer.
  std::optional<Value> answer(const Value& received) {
    const std::string_view name = name_of(received);
    if (!pending_.empty() || (name == "hello") == store_.has_value()) {
      fail("the message '{}' is out of turn", name);
    }
    if (name == "hello") return greet(received);
    if (name == "offer") return store_->offer(received[1]);
    if (name == "complete") return text(store_->complete());
    if (name == "pieces") {
      store_->add_pieces(received[1]);
      return Value();
    }
    if (name != "ask" && name != "end") fail("there is no message '{}'", name);
    if (name == "end" && !worker_) return Value();
    activity_ = name == "end" ? "exiting" : activity_of(received[2]);
    if (!worker_) {
      ++workers_;
      worker_.emplace([&](const Channel& server) { answer_requests(*context_, workers_, server); },
                      Worker::Printing::Shown);
    }
    worker_->channel().send(received);
    pending_ = name;
    return std::nullopt;
  }

  Value greet(const Value& hello) {
    std::optional<int> threads;
    if (!hello[1].is_none()) threads = static_cast<int>(hello[1].as_integer());
    context_ = open_context_(threads, hello[2].as_integer() != 0);
    const nlohmann::json config = nlohmann::json::parse(context_->config());
    sdk::CacheSettings cache = sdk::CacheSettings::of(config.at("settings"));
    cache.folder = config.at("cache_dir");
    store_.emplace(cache);
    return text(TENON_MACHINE_TRIPLE);
  }

  Value next_from_worker() {
    if (const std::optional<Value> reply = worker_->channel().receive()) {
      if (name_of(*reply) == "announce") {
        activity_ = (*reply)[1].as_bytes();
      } else {
        pending_.clear();
      }
      return *reply;
    }
    const std::optional<std::string> fault = worker_->stop(activity_);
    const bool was_asked_to = pending_ == "end";
    drop_worker();
    if (was_asked_to && !fault) return message("answer", {Value()});
    return error_reply(TENON_BUG, fault.value_or("it ended the process" + during(activity_)));
  }

  void drop_worker() {
    worker_.reset();
    pending_.clear();
  }

  const Channel& client_;
  const OpenContext& open_context_;
  std::optional<abi::Context> context_;
  std::optional<ArtifactStore> store_;
  std::optional<Worker> worker_;
  uint64_t workers_ = 0;
  // The name of the message that the worker has yet to answer, if any.
  std::string pending_;
  std::string activity_;
};

}  // namespace

void serve(const Channel& client, const OpenContext& open_context) {
  Server(client, open_context).run();
}

void serve_standard_streams(const OpenContext& open_context) {
  if (::isatty(STDIN_FILENO) != 0 || ::isatty(STDOUT_FILENO) != 0) {
    fail(
        "`tenon serve` is for another Tenon to start, as `tenon run --remote HOST` does, and takes "
        "no terminal; give ssh no -t");
  }
  const auto private_copy = [](int stream) {
    return ::fcntl(stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  };
  const Channel client(private_copy(STDIN_FILENO), private_copy(STDOUT_FILENO));
  ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  serve(client, open_context);
}

}  // namespace tenon::serve
