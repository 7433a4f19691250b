// The client of `tenon serve`: another machine, on which a context's models run.
#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tenon/abi/runtime_api.h"
#include "tenon/serve/worker.h"

namespace tenon::serve {

// It needs a host, a command or both.
struct Destination {
  // As ssh takes it.
  std::optional<std::string> host;
  // For a shell: the host's, or else this machine's. By default `tenon serve`.
  std::optional<std::string> command;
  // For the far side's context. Its own settings decide the rest.
  std::optional<int> threads;
  bool uses_caches = true;
  // By the target's name, as the user chose them.
  std::map<std::string, std::string> devices;
};

// For one thread at a time. What the far side throws is thrown here, with its status.
class Connection : public abi::FarSide {
 public:
  explicit Connection(const Destination& destination);
  ~Connection() override;

  const std::string& host() const override { return host_; }
  std::string probe(const std::string& target) override;
  std::string native_attributes(const std::string& kind, const std::string& name) override;

  // One of requests.h. A handle in the answer is released when its last copy goes.
  Value ask(const Value& request, const Announce& announce = {});
  // Sends what the far side lacks of an artifact. The path that it gives is good until the next.
  std::string upload(const std::string& artifact);

  // The rest is for a process whose child uses the connection.

  // In the child: messages go to its parent, which passes them on.
  void go_through(const Channel& parent);
  void end_worker();
  // In the parent. Only send() and receive() throw.
  const Channel& channel() const { return *channel_; }
  void send(const Value& outgoing);
  Value receive();
  void abandon_worker();

 private:
  void start(const Destination& destination);
  void await_greeting();
  Value exchange(const Value& outgoing, const Announce& announce = {});
  // Ends the command, and says how that went.
  std::string hang_up();
  [[noreturn]] void lose(const std::string& cause = "");

  std::string name_;
  std::string host_;
  std::map<std::string, std::string> devices_;
  pid_t command_ = -1;
  std::optional<Channel> own_channel_;
  const Channel* channel_ = nullptr;
  // Why it was lost, once it is.
  std::string loss_;
  bool may_have_worker_ = false;
  bool awaits_abandoning_ = false;
  // Handles that nothing holds any more.
  std::shared_ptr<std::vector<Value>> released_ = std::make_shared<std::vector<Value>>();
  // By kind and name.
  std::map<std::pair<std::string, std::string>, std::string> native_attributes_;
};

// Null if the context's models run here.
inline Connection* connection_of(const abi::Context& context) {
  return dynamic_cast<Connection*>(context.far_side());
}

}  // namespace tenon::serve
