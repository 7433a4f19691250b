#include "tenon/serve/connection.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <csignal>
#include <cstring>
#include <system_error>
#include <thread>
#include <utility>

#include "tenon/serve/artifact_pieces.h"
#include "tenon/serve/protocol.h"
#include "tenon/support/platform.h"

namespace tenon::serve {
namespace {

// ssh may put the name into a shell command of the user's config, such as a ProxyCommand.
void check_host(const std::string& host) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("._-+@:%/[]").find(c) != std::string_view::npos;
  };
  if (!host.empty() && host[0] != '-' && std::ranges::all_of(host, is_plain)) return;
  fail(
      "--remote takes a host such as board or user@board, not '{}'. Give ssh's options in "
      "~/.ssh/config, or use --remote-command 'ssh OPTIONS HOST tenon serve'",
      host);
}

std::vector<std::string> words_of(const Destination& destination) {
  const std::string command = destination.command.value_or("tenon serve");
  if (!destination.host) return {"/bin/sh", "-c", command};
  check_host(*destination.host);
  // Unless it asks, ssh never notices a link that has gone silent.
  return {"ssh", "-T", "-o", "ServerAliveInterval=10", "--", *destination.host, command};
}

}  // namespace

Connection::Connection(const Destination& destination)
    : name_(destination.host.value_or("the far side")), devices_(destination.devices) {
  start(destination);
  try {
    await_greeting();
    const Value threads = destination.threads ? Value::integer(*destination.threads) : Value();
    host_ = exchange(message("hello", {threads, Value::integer(destination.uses_caches ? 1 : 0)}))
                .as_bytes();
  } catch (const Error&) {
    hang_up();
    throw;
  }
}

Connection::~Connection() { hang_up(); }

void Connection::start(const Destination& destination) {
  if (platform::is_privileged()) unavailable("a set-uid process starts no remote command");
  std::vector<std::string> words = words_of(destination);
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);

  const auto [ours, theirs] = socket_pair();
  channel_ = &own_channel_.emplace(ours, ours);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, theirs, STDOUT_FILENO);
  const int error =
      posix_spawnp(&command_, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  ::close(theirs);
  if (error == 0) return;
  unavailable("cannot run {}: {}; install it, or name another way there with --remote-command",
              words[0], std::generic_category().message(error));
}

// A login script may print before the server does.
void Connection::await_greeting() {
  constexpr size_t kMostNoise = 1 << 16;
  std::string line;
  for (size_t count = 0; count < kMostNoise; ++count) {
    const std::string next = channel_->read(1);
    if (next.empty()) break;
    if (next != "\n") {
      line += next;
    } else if (const std::string whole = std::exchange(line, {}); whole.starts_with(kGreeting)) {
      const std::string version = whole.substr(kGreeting.size());
      if (version == kVersion) return;
      unavailable("{} has Tenon {}, but this is {}; install the same version on both", name_,
                  version, kVersion);
    }
  }
  unavailable(
      "`tenon serve` did not start on {}: {}. That machine needs Tenon {} or its runtime. If the "
      "command is not on the PATH there, give its whole path with --remote-command",
      name_, hang_up(), TENON_VERSION);
}

std::string Connection::hang_up() {
  using namespace std::chrono_literals;
  own_channel_.reset();
  const pid_t command = std::exchange(command_, -1);
  if (command < 0) return "";
  int status = 0;
  for (auto left = 2000ms; waitpid(command, &status, WNOHANG) == 0; left -= 2ms) {
    if (left == 0ms) kill(command, SIGKILL);
    std::this_thread::sleep_for(2ms);
  }
  if (WIFSIGNALED(status)) return fmt::format("the command ended: {}", strsignal(WTERMSIG(status)));
  return fmt::format("the command ended with status {}", WEXITSTATUS(status));
}

void Connection::lose(const std::string& cause) {
  if (loss_.empty()) {
    const std::string end = hang_up();
    loss_ = fmt::format("the connection to {} was lost: {}", name_, cause.empty() ? end : cause);
  }
  fail("{}", loss_);
}

void Connection::send(const Value& outgoing) {
  // The server reads nothing while it writes a reply that was meant for a child that is gone.
  while (awaits_abandoning_) awaits_abandoning_ = name_of(receive()) != "abandoned";
  may_have_worker_ = true;
  if (!loss_.empty() || !channel_->send(outgoing)) lose();
}

Value Connection::receive() {
  std::optional<Value> received;
  try {
    if (loss_.empty()) received = channel_->receive();
  } catch (const Error& error) {
    lose(error.what());
  }
  if (!received) lose();
  return *received;
}

Value Connection::exchange(const Value& outgoing, const Announce& announce) {
  send(outgoing);
  Value reply = receive();
  for (; name_of(reply) == "announce"; reply = receive()) {
    if (announce) announce(reply[1].as_bytes());
  }
  if (name_of(reply) == "answer") return reply[1];
  throw Error(static_cast<TenonStatus>(reply[1].as_integer()),
              fmt::format("on {}: {}", name_, reply[2].as_bytes()));
}

Value Connection::ask(const Value& request, const Announce& announce) {
  const Value released = Value::list(std::exchange(*released_, {}));
  Value answer = exchange(message("ask", {released, request}), announce);
  if (answer.raw().kind != TENON_VALUE_POINTER) return answer;
  const auto release = [queue = released_, number = number_of(answer)](const void*) {
    queue->push_back(handle(number));
  };
  return {answer.raw(), std::shared_ptr<const void>(nullptr, release)};
}

std::string Connection::upload(const std::string& artifact) {
  // So that a damaged file is refused under its own name.
  abi::describe_artifact(artifact);
  const RegularFile file(artifact);
  const std::vector<Piece> pieces = cut_into_pieces(file);
  std::vector<Value> offer;
  for (const Piece& piece : pieces) {
    offer.push_back(Value::list({text(piece.digest), Value::integer(piece.bytes)}));
  }
  std::vector<Value> batch;
  int64_t batch_bytes = 0;
  const std::vector<Value> lacking = items_of(exchange(message("offer", {Value::list(offer)})));
  for (const Value& number : lacking) {
    if (number.as_integer() < 0 || number.as_integer() >= std::ssize(pieces)) {
      lose("it asked for a piece that does not exist");
    }
    const Piece& piece = pieces[number.as_integer()];
    batch.push_back(Value::text(read_piece(file, piece)));
    batch_bytes += piece.bytes;
    if (batch_bytes < kLargestPiece && &number != &lacking.back()) continue;
    exchange(message("pieces", {Value::list(std::exchange(batch, {}))}));
    batch_bytes = 0;
  }
  return std::string(exchange(message("complete")).as_bytes());
}

std::string Connection::probe(const std::string& target) {
  return std::string(ask(message("probe", {text(target)})).as_bytes());
}

std::string Connection::native_attributes(const std::string& kind, const std::string& name) {
  const std::pair key(kind, name);
  if (!native_attributes_.contains(key)) {
    const std::string device = devices_.contains(name) ? devices_.at(name) : "";
    const Value answer = ask(message("native", {text(kind), text(device)}));
    native_attributes_[key] = answer.as_bytes();
  }
  return native_attributes_.at(key);
}

void Connection::go_through(const Channel& parent) {
  command_ = -1;
  own_channel_.reset();
  channel_ = &parent;
  may_have_worker_ = awaits_abandoning_ = false;
}

void Connection::end_worker() {
  if (may_have_worker_) exchange(message("end"));
}

void Connection::abandon_worker() {
  if (!loss_.empty() || !std::exchange(may_have_worker_, false)) return;
  channel_->send(message("abandon"));
  awaits_abandoning_ = true;
}

}  // namespace tenon::serve
