#include "tenon/serve/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <utility>

#include "tenon/support/platform.h"

namespace tenon::serve {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMarker = "\x89TNM";
constexpr size_t kValueBytes = 1 + sizeof(uint64_t);
constexpr int kDeepestList = 16;

void append_number(std::string& bytes, uint64_t number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

uint64_t number_at(std::string_view bytes) {
  uint64_t number = 0;
  std::memcpy(&number, bytes.data(), sizeof number);
  return number;
}

void append_value(std::string& bytes, const Value& value) {
  const TenonValue& raw = value.raw();
  bytes += static_cast<char>(raw.kind);
  switch (raw.kind) {
    case TENON_VALUE_NONE: return append_number(bytes, 0);
    case TENON_VALUE_INTEGER: return append_number(bytes, raw.as.integer);
    case TENON_VALUE_REAL: return append_number(bytes, std::bit_cast<uint64_t>(raw.as.real));
    case TENON_VALUE_POINTER: return append_number(bytes, number_of(value));
    case TENON_VALUE_BYTES:
      append_number(bytes, raw.size);
      bytes += value.as_bytes();
      return;
    case TENON_VALUE_LIST:
      append_number(bytes, raw.size);
      for (size_t i = 0; i < raw.size; ++i) append_value(bytes, value[i]);
      return;
    default: bug("a value of kind {} cannot go to another process", raw.kind);
  }
}

class Decoder {
 public:
  explicit Decoder(std::string bytes)
      : whole_(std::make_shared<const std::string>(std::move(bytes))), rest_(*whole_) {}

  Value only_value() {
    Value result = value(0);
    require(rest_.empty());
    return result;
  }

 private:
  static void require(bool holds) {
    if (!holds) fail("a message is malformed");
  }

  std::string_view take(uint64_t count) {
    require(count <= rest_.size());
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  Value value(int depth) {
    const std::string_view head = take(kValueBytes);
    const uint64_t number = number_at(head.substr(1));
    switch (head[0]) {
      case TENON_VALUE_INTEGER: return Value::integer(static_cast<int64_t>(number));
      case TENON_VALUE_REAL: return Value::real(std::bit_cast<double>(number));
      case TENON_VALUE_POINTER: return handle(number);
      case TENON_VALUE_BYTES: return Value::bytes(take(number).data(), number, whole_);
      case TENON_VALUE_LIST: {
        require(depth < kDeepestList);
        std::vector<Value> items;
        while (items.size() < number) items.push_back(value(depth + 1));
        return Value::list(std::move(items));
      }
      default: require(head[0] == TENON_VALUE_NONE && number == 0); return {};
    }
  }

  std::shared_ptr<const std::string> whole_;
  std::string_view rest_;
};

}  // namespace

Value message(std::string_view name, std::vector<Value> arguments) {
  arguments.insert(arguments.begin(), text(name));
  return Value::list(std::move(arguments));
}

std::vector<Value> items_of(const Value& list) {
  std::vector<Value> items;
  for (size_t i = 0; i < list.size(); ++i) items.push_back(list[i]);
  return items;
}

double real_of(const Value& value) {
  if (value.raw().kind != TENON_VALUE_REAL) fail("expected a real number");
  return value.raw().as.real;
}

Value handle(uint64_t number) {
  return Value::pointer(std::bit_cast<const void*>(static_cast<uintptr_t>(number)));
}

uint64_t number_of(const Value& handle) { return std::bit_cast<uintptr_t>(handle.as_pointer()); }

std::string encode(const Value& value) {
  std::string bytes;
  append_value(bytes, value);
  return bytes;
}

Value decode(std::string bytes) { return Decoder(std::move(bytes)).only_value(); }

Channel::~Channel() {
  ::close(input_);
  if (output_ != input_) ::close(output_);
}

std::string Channel::frame(const Value& message) {
  std::string bytes(kMarker);
  append_number(bytes, 0);
  const size_t start = bytes.size();
  append_value(bytes, message);
  const uint64_t length = bytes.size() - start;
  std::memcpy(&bytes[kMarker.size()], &length, sizeof length);
  return bytes;
}

std::optional<Value> Channel::receive() const {
  const std::string marker = read(kMarker.size());
  if (marker.size() < kMarker.size()) return std::nullopt;
  if (marker != kMarker) fail("something other than Tenon wrote to the connection");
  const std::string length = read(sizeof(uint64_t));
  if (length.size() < sizeof(uint64_t)) return std::nullopt;
  std::string bytes = read(number_at(length));
  if (bytes.size() < number_at(length)) return std::nullopt;
  return decode(std::move(bytes));
}

bool Channel::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    ssize_t count = ::send(output_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == ENOTSOCK) count = ::write(output_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

std::string Channel::read(uint64_t count) const {
  constexpr uint64_t kFirstRoom = 1 << 16;
  std::string bytes;
  size_t done = 0;
  while (done < count) {
    if (done == bytes.size())
      bytes.resize(std::min(count, std::max<uint64_t>(2 * done, kFirstRoom)));
    const ssize_t got = ::read(input_, &bytes[done], bytes.size() - done);
    if (got == 0 || (got < 0 && errno != EINTR)) break;
    if (got > 0) done += got;
  }
  bytes.resize(done);
  return bytes;
}

const Channel* Channel::first_ready(std::initializer_list<const Channel*> channels,
                                    Seconds longest_wait) {
  std::vector<pollfd> waiting;
  for (const Channel* each : channels) waiting.push_back({each ? each->input_ : -1, POLLIN, 0});
  ::poll(waiting.data(), waiting.size(), static_cast<int>(1000 * longest_wait.count()) + 1);
  const auto ready = std::ranges::find_if(waiting, &pollfd::revents);
  return ready == waiting.end() ? nullptr : channels.begin()[ready - waiting.begin()];
}

std::pair<int, int> socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail("cannot start a process: {}", platform::last_error());
  }
  return {ends[0], ends[1]};
}

}  // namespace tenon::serve
